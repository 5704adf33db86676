"""The files that pictures are saved as. Nothing here imports Matplotlib, so a bad name is refused at once."""

from pathlib import Path

from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import require_writable, user_path
from tangled_search.matches.context import PathLike

PICTURE_FORMATS = ("svg", "png", "pdf")


def picture_format(path: PathLike) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in PICTURE_FORMATS:
        raise InputError(f"The name of a picture ends in .png, .svg or .pdf, which {path} does not.")
    return kind


def require_picture(file: PathLike) -> None:
    """Refuse a path that a picture cannot be saved to. Commands call this before they start their work."""
    picture_format(file)
    path = user_path(file)
    if path.is_dir():
        raise InputError(f"{path} is a folder, so a picture cannot have that name.")
    require_writable(path.parent)
