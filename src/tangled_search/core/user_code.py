"""Importing what a user names, and explaining its errors."""

import inspect
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.errors import InputError, TangledSearchError, unknown
from tangled_search.core.sources import LIBRARY_FOLDERS, PACKAGE, PACKAGE_FOLDER, is_current

_given: dict[str, Any] = {}  # Classes that a program gave as objects and that no import would find, by `name_of`.


def import_class(name: str) -> Any:
    """`module.Name`, from an installed package or else from the current folder."""
    if name in _given:
        return _given[name]
    if not all(part.isidentifier() for part in name.replace(":", ".").split(".")) or name.isidentifier():
        raise InputError(f"{name} should be of the form module.Name, such as mine.Greedy for Greedy in mine.py.")
    here = look_in_current_folder()
    module, _, attribute = name.replace(":", ".").rpartition(".")
    try:
        # With a colon, an error inside a submodule is raised rather than taken for the end of the module's name.
        return pkgutil.resolve_name(name if ":" in name else f"{module}:{attribute}")
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise InputError(f"Importing {name} raised {describe(error)}.") from error
        raise InputError(f"Cannot import {name}: no module {error.name} is installed or in {here}.") from None
    except (Exception, SystemExit) as error:
        if isinstance(error, AttributeError) and module in sys.modules:
            members = vars(sys.modules[module]).items()
            own = [key for key, value in members if inspect.isclass(value) and value.__module__.startswith(module)]
            raise unknown("class", attribute, own, f"in {module}") from None
        raise InputError(f"Importing {name} raised {describe(error)}.") from error


def look_in_current_folder() -> str:
    """Add the current folder to the import path, and return it."""
    # It goes last, so that no file of the user's hides a library. It stays, since a module may import others later.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    invalidate_caches()
    return here


def name_of(defined: Any) -> str:
    """The name under which `import_class` finds this class or function, in this process at least."""
    name = full_name(defined)
    if is_current(defined) and "." not in defined.__qualname__:
        return name
    while _given.setdefault(name, defined) is not defined:
        name += "'"
    return name


def full_name(defined: Any) -> str:
    """`module.Name` of a class or a function. Any other object is named by its class."""
    named = defined if hasattr(defined, "__qualname__") else type(defined)
    return f"{named.__module__}.{named.__qualname__}"


def is_own(defined: Any) -> bool:
    return str(defined.__module__).partition(".")[0] != PACKAGE


def require_subclass(kind: Any, base: type, base_name: str, role: str) -> None:
    """Refuse `kind` unless it is a concrete subclass of `base`. `role` is a phrase such as "an adjudicator"."""
    name = getattr(kind, "__name__", None) or f"{kind!r:.60}"
    if not (inspect.isclass(kind) and issubclass(kind, base)):
        raise InputError(f"{name} is not {role}: it should be a subclass of {base_name}.")
    require_concrete(kind)


def require_concrete(kind: type) -> None:
    if inspect.isabstract(kind):
        raise InputError(f"{kind.__name__} does not define {', '.join(sorted(vars(kind)['__abstractmethods__']))}.")


def require_shape(
    who: str,
    what: str,
    array: Any,
    shape: tuple[int, ...],
    kinds: str = "biuf",
    error_class: type[Exception] = TangledSearchError,
) -> None:
    """Refuse an array from a user's code unless it has this shape, and a dtype whose NumPy letter is in `kinds`."""
    if not isinstance(array, np.ndarray):
        found = f"a {type(array).__name__}"
    elif array.shape != shape:
        found = f"an array of shape {array.shape}"
    elif array.dtype.kind not in kinds:
        found = f"an array of {array.dtype}"
    else:
        return
    elements = "numbers" if "f" in kinds else "integers"
    raise error_class(f"{who} returned {found} as its {what}, where {elements} of shape {shape} should be.")


@contextmanager
def blaming(who: str, error_class: type[TangledSearchError] = TangledSearchError) -> Iterator[None]:
    """Wrap a call of a user's code, so that its exception becomes a message that names `who` and the line."""
    try:
        yield
    except (TangledSearchError, CancelledError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise error_class(f"{who} failed with {describe(error)}.") from error


def describe(error: BaseException) -> str:
    """The error with the last line of the user's own code that it passed through, in place of a traceback."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(PACKAGE_FOLDER)
        and not frame.filename.startswith(("<frozen", sys.base_prefix))
    ]
    frames = [frame for frame in frames if not frame.filename.startswith(LIBRARY_FOLDERS)] or frames
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}{f': {error}' if str(error) else ''}{where}"
