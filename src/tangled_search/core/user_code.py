"""Importing what a user names, and explaining its errors."""

import inspect
import pkgutil
import sys
import traceback
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError, unknown

_PACKAGE = Path(__file__).parents[1]


def import_class(name: str) -> Any:
    """`module.Name`, from an installed package or else from the current folder."""
    if not all(part.isidentifier() for part in name.replace(":", ".").split(".")) or name.isidentifier():
        raise InputError(f"{name} should be of the form module.Name, such as mine.Greedy for Greedy in mine.py.")
    # Last, so that no file of the user's hides a library. It stays, since the module may import its neighbours later.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    invalidate_caches()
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


def describe(error: BaseException) -> str:
    """The error with the last line of the user's own code that it passed through, in place of a traceback."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_PACKAGE)
        and not frame.filename.startswith(("<frozen", sys.base_prefix))
    ]
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}{f': {error}' if str(error) else ''}{where}"
