"""Draw a description, with figures and recorded games, as one HTML file."""

import base64
import hashlib
import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, TypeVar

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from pydantic import TypeAdapter, ValidationError

from tangled_search.results.description import BREAK, Finding, Heading, Local, Part, Section
from tangled_search.stats.estimates import Estimate

_ARROWS_NOTE = "An arrow means that the games set no limit on that side. A hollow marker is a limit, not an estimate."
_PICTURE_DPI = 200
_WARNING_COLOUR = "#c2500a"
_WARNING_LETTERS_PER_INCH, _WARNING_LINE_INCHES = 11, 0.18
# Text stays text in an SVG, and the same records give the same bytes.
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "tangled-search", "pdf.fonttype": 42}
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}

ResultT = TypeVar("ResultT")


@dataclass
class Card:
    """One box of the page: a section of the description, or a figure."""

    name: str  # Its anchor in the page, and the stem of its figure's file.
    title: str
    caption: str = ""
    figure: Callable[..., Figure] | None = None  # Draws it, and for a phone if it is given `narrow=True`.
    table: Sequence[Sequence[str]] = ()  # The first row holds the headings.
    wide: bool = False


@dataclass(frozen=True)
class Page:
    heading: Heading
    lead: list[str]  # The findings, and then the other sentences that are about the whole run.
    cards: list[Card]
    settings: dict[str, Any]
    viewers: Sequence[dict[str, Any]]


def lay_out(parts: Iterable[Part | Card], settings: dict[str, Any], viewers: Sequence[dict[str, Any]] = ()) -> Page:
    """A card replaces an earlier one of the same name, as a figure may show a table better."""
    headings, lead, cards, card = [], [], {}, None
    for part in parts:
        if isinstance(part, Heading):
            headings.append(part)
        elif isinstance(part, Section):
            table = list(zip(*([heading, *cells] for heading, cells in part.columns.items()), strict=True))
            card = cards[part.name] = Card(part.name, part.title, table=table, wide=True)
        elif isinstance(part, Card):
            cards.pop(part.name, None)
            card, cards[part.name] = None, part
        elif part == BREAK:
            card = None
        elif card is not None and not isinstance(part, Local):
            card.caption = f"{card.caption}\n{part}".strip()
        elif not isinstance(part, Local):
            lead.append(part)
    lead.sort(key=lambda sentence: not isinstance(sentence, Finding))
    return Page(headings[0], lead, list(cards.values()), settings, viewers)


def load_result(kind: type[ResultT], record: dict[str, Any]) -> ResultT:
    """A result from its JSON. Raises ValueError."""
    try:
        return TypeAdapter(kind).validate_python(record)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"its {'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from None


def picture_bytes(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's own fonts draw an SVG's text.
        figure.savefig(buffer, format=kind, dpi=_PICTURE_DPI, metadata=_NO_DATE[kind])
    return buffer.getvalue()


def render(page: Page) -> str:
    script = _assets("controls.js", "zoom.js", "places.js", "board.js", "report.js", "viewer.js")
    environment = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html").render(
        page=page,
        pictures={card.name: _svg_addresses(card.figure) for card in page.cards if card.figure},
        style=_assets("board.css", "report.css", "viewer.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def figure_caption(estimates: Iterable[Estimate], caption: str) -> str:
    """The caption, followed by an explanation of the arrows if the figure has any."""
    return f"{caption} {_ARROWS_NOTE}".strip() if any(each.is_open for each in estimates) else caption


def with_warning(draw: Callable[..., Figure], warning: str, *, narrow: bool = False) -> Figure:
    """The figure under a warning, which then stays with it when it is saved without its caption."""
    figure = draw(narrow=narrow)
    lines = textwrap.wrap(warning, int(_WARNING_LETTERS_PER_INCH * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + _WARNING_LINE_INCHES * len(lines))
    # It starts at the left edge, since a legend may fill the top right corner.
    figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize="medium", color=_WARNING_COLOUR, parse_math=False)
    return figure


def _svg_addresses(draw: Callable[..., Figure]) -> dict[str, str]:
    figures = {"wide": draw(), "narrow": draw(narrow=True)}
    return {name: f"data:image/svg+xml;base64,{_base64(picture_bytes(each, 'svg'))}" for name, each in figures.items()}


def _assets(*names: str) -> str:
    return "".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
