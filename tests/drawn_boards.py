"""Reading and clicking the board that the play page and a report's viewer draw."""

import re
from itertools import combinations

import pytest

PHONE_WIDTH = 390
BOARD_GAMES = [
    "hex:size=4,swap=true",
    "havannah:size=3,swap=true",
    "othello:size=6",
    "breakthrough:size=5",
    "clobber:rows=3,columns=4",
    "amazons:size=6",
    "surakarta",
]
_SYMBOLS = {"black": "x", "white": "o", "grey": "*", "none": "."}
_DIGITS = {"faint": "0", "grey": "1", "green": "2", "purple": "3"}


def drawn_pieces(page):
    """The name of each cell and the colour of its piece, in the order in which they are drawn."""
    script = "all => all.map(each => [each.dataset.on, each.className.baseVal.split(' ')[2]])"
    return page.eval_on_selector_all("#board .piece", script)


def drawn_colouring(page):
    return "".join(_DIGITS[colour] for _, colour in drawn_pieces(page) if colour in _DIGITS)


def assert_draws(page, game, state):
    """The pieces on the page are those in the game's own notation for `state`."""
    if game.adjudicated:
        assert drawn_colouring(page) == game.format_state(state).partition("/")[0]
        owned = {colour: name for name, colour in drawn_pieces(page) if colour in game.seats}
        owners = zip(game.seats, game.details(state)["owners"], strict=True)
        assert owned == {seat: game.board.vertex_names[vertex] for seat, vertex in owners if vertex is not None}
    else:
        drawn = "".join(_SYMBOLS[colour] for _, colour in drawn_pieces(page))
        assert drawn == game.format_state(state).partition(":")[0].replace("/", "")


def cells_in(text):
    """The cells that a board game's move or turn names."""
    return re.findall(r"[a-z]\d+", text)


def cells_with(page, kind):
    return set(page.eval_on_selector_all(f".cell.{kind}", "all => all.map(each => each.dataset.cell)"))


def dotted_cells(page):
    script = """all => all.map(dot => document.querySelector(
        `.cell[transform="${dot.getAttribute("transform")}"]`).dataset.cell)"""
    return set(page.eval_on_selector_all("#board .dot", script))


def centre(page, cell):
    box = page.eval_on_selector(f"[data-cell='{cell}']", "cell => cell.getBoundingClientRect().toJSON()")
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def assert_fits_the_screen(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def assert_zooms_and_pans(page, cell):
    """Enlarge the board, drag `cell` to the middle of the frame, and return where it then is."""
    element, frame = page.locator(f"[data-cell='{cell}']"), page.locator("#frame")
    small = element.bounding_box()["width"]
    for _ in range(3):
        page.click("#zoom-in")
    assert element.bounding_box()["width"] > 3 * small
    assert_fits_the_screen(page)
    frame.scroll_into_view_if_needed()
    box = frame.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def is_in_frame(x, y):
        return box["x"] < x < box["x"] + box["width"] - 20 and box["y"] < y < box["y"] + box["height"] - 20

    assert not is_in_frame(*centre(page, cell))
    for _ in range(8):
        steps = [max(-100, min(to - at, 100)) for at, to in zip(centre(page, cell), middle, strict=True)]
        if max(map(abs, steps)) > 20:
            page.mouse.move(*middle)
            page.mouse.down()
            page.mouse.move(middle[0] + steps[0], middle[1] + steps[1], steps=2)
            page.mouse.up()
    assert is_in_frame(*centre(page, cell))
    return centre(page, cell)


def boxes(page, selector):
    """The label and the rectangle on the screen of each match that is shown."""
    script = """all => all.filter(each => each.checkVisibility()).map(
        each => [each.id || each.textContent, each.getBoundingClientRect().toJSON()])"""
    return page.eval_on_selector_all(selector, script)


def assert_apart(page, selector):
    def overlap(first, second):
        return all(
            min(first[end], second[end]) > max(first[start], second[start])
            for start, end in (("left", "right"), ("top", "bottom"))
        )

    pairs = combinations(boxes(page, selector), 2)
    assert [(first, second) for first, second in pairs if overlap(first[1], second[1])] == []


def assert_fit_for_fingers(page):
    controls = boxes(page, "button, select, summary, label, a")
    assert controls
    assert [name for name, box in controls if min(box["width"], box["height"]) < 43.9] == []


def hold(page, key, after_each=lambda page: None):
    """Every press of a key that is already down is sent as a repeat."""
    for _ in range(4):
        page.keyboard.down(key)
        after_each(page)
    page.keyboard.up(key)


def double_click(page, selector, after_each=lambda page: None):
    """The second click lands on whatever is then under the pointer."""
    page.hover(selector)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        after_each(page)


def focused(page):
    """The id of the element that has the focus, which must be shown. The page itself has none."""
    return page.evaluate("() => document.activeElement.getBoundingClientRect().height && document.activeElement.id")


def assert_zooms_by_key_and_keeps_the_focus(page):
    def width():
        return page.locator("#board").bounding_box()["width"]

    whole = width()
    for key, zoom in (("+", 1.5), ("=", 2.25), ("-", 1.5)):
        page.keyboard.press(key)
        assert width() == pytest.approx(zoom * whole, rel=0.05)
    for button in ("zoom-out", "zoom-in", "zoom-reset"):
        page.focus(f"#{button}")
        hold(page, "Enter")
        page.evaluate("() => new Promise(requestAnimationFrame)")  # A disabled button loses the focus when it is drawn.
        assert (page.is_disabled(f"#{button}"), focused(page)) == (True, button)
    assert width() == whole
