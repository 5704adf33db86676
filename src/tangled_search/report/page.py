"""The parts of a report, and how they are rendered as one HTML file."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tangled_search.core.version import VERSION
from tangled_search.stats.estimates import Estimate, open_interval_notes
from tangled_search.studies.chart_parts import Chart

_ARROWS_NOTE = "An arrow means that the games set no limit on that side. A hollow marker is a limit, not an estimate."
CRITICAL_ERRORS_NOTE = (
    "An error is a move that worsens the exact result, and a position is critical if it has such a move."
)
_PICTURE_DPI = 200
# Text stays text in an SVG, and the same records give the same bytes.
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "tangled-search", "pdf.fonttype": 42}
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class Section:
    name: str  # The section's anchor in the page, and the stem of its figure's file.
    title: str
    caption: str = ""
    figure: Chart | None = None
    table: Sequence[Sequence[object]] = ()  # The first row holds the headings.
    wide: bool = False


@dataclass(frozen=True, kw_only=True)
class Page:
    kind: str
    title: str
    game: str
    judge: str
    seed: int
    lead: list[str]  # The finding first, then notes and warnings.
    sections: list[Section]
    viewers: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[str, Any]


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
        pictures={part.name: _svg_addresses(part.figure) for part in page.sections if part.figure},
        style=_assets("board.css", "report.css", "viewer.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        version=VERSION,
    )


def table_caption(estimates: Iterable[Estimate], *sentences: str) -> str:
    """The sentences, followed by an explanation of open-ended intervals if the table has any."""
    return " ".join(filter(None, [*sentences, *open_interval_notes(estimates)]))


def figure_caption(estimates: Iterable[Estimate], *sentences: str) -> str:
    """The sentences, followed by an explanation of the arrows if the figure has any."""
    return " ".join(filter(None, [*sentences, _ARROWS_NOTE * any(each.is_open for each in estimates)]))


def format_tally(record: Mapping[str, Any]) -> str:
    return "{wins:,} / {draws:,} / {losses:,}".format_map(record)


def without_empty_columns(rows: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """The first row holds the headings. A column is empty if every other cell is blank or a dash."""
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) - {"", "-"}]
    return list(zip(*columns, strict=True))


def warning_lines(texts: Iterable[str]) -> list[str]:
    return [f"Warning: {text}" for text in dict.fromkeys(texts)]


def _svg_addresses(chart: Chart) -> dict[str, str]:
    return {
        layout: f"data:image/svg+xml;base64,{_base64(picture_bytes(chart.figure(narrow=layout == 'narrow'), 'svg'))}"
        for layout in ("wide", "narrow")
    }


def _assets(*names: str) -> str:
    return "".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
