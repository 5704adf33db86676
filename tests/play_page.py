"""Opening the play page in Chromium, and using it as a person would."""

from contextlib import contextmanager

import chromium
from drawn_boards import cells_in, centre
from play_server import serving


@contextmanager
def tab(browser, server, **options):
    with chromium.visit(browser, f"http://127.0.0.1:{server.port}/", **options) as page:
        settle(page)
        yield page


@contextmanager
def playing(browser, played, **options):
    with serving(played) as server, tab(browser, server, **options) as page:
        yield page


def settle(page):
    page.wait_for_function("() => document.querySelector('main').ariaBusy === 'false'", polling=5)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def click_cell(page, cell):
    page.mouse.click(*centre(page, cell))
    settle(page)


def click_move(page, name):
    """Play a move as a person would who knows only its name."""
    if ":" in name:
        cell, option = name.split(":")
        click_cell(page, cell)
        page.get_by_role("menuitem", name=option).click()
    elif cells := cells_in(name):
        for cell in cells:
            click_cell(page, cell)
    else:
        page.locator("#buttons").get_by_role("button", name=name, exact=True).click()
    settle(page)


def focused_cell(page):
    """The cell that has the focus, which must be visible."""
    return page.evaluate(
        """() => {
            const cell = document.activeElement, outline = cell.querySelector(".outline");
            return cell.dataset.cell && getComputedStyle(outline).stroke !== "none" ? cell.dataset.cell : null;
        }"""
    )
