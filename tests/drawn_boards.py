"""Reading and clicking the board that the play page and a report's viewer draw."""

import re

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
