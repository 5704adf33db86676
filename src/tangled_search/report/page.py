"""The parts of a report, and the one file that they become."""

import base64
import hashlib
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tangled_search.core.version import VERSION

_PICTURE_DPI = 200
# Text stays text in an SVG, and the same records give the same bytes.
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "tangled-search", "pdf.fonttype": 42}
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class Section:
    name: str  # Its anchor in the page, and the stem of its figure's file.
    title: str
    caption: str = ""
    figure: Figure | None = None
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
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's own fonts draw it.
        figure.savefig(buffer, format=kind, dpi=_PICTURE_DPI, metadata=_NO_DATE[kind])
    return buffer.getvalue()


def render(page: Page) -> str:
    script = _assets("zoom.js", "board.js", "report.js", "viewer.js")
    environment = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html").render(
        page=page,
        pictures={part.name: _base64(picture_bytes(part.figure, "svg")) for part in page.sections if part.figure},
        style=_assets("board.css", "report.css", "viewer.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        version=VERSION,
    )


def with_interval(value: float, interval: Sequence[float], form: str = "+z.0f") -> str:
    """An interval of no width, as an anchor has, is left out."""
    low, high = interval
    return f"{value:{form.lstrip('+')}}" if low == high else f"{value:{form}} ({low:{form}} to {high:{form}})"


def _assets(*names: str) -> str:
    return "".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
