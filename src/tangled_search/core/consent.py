"""Which classes a stored file may name.

A run folder or a model may come from anyone, and importing the class that it names would run code of their choice. So
a class is imported for a file only if the user has named it in a spec on this machine, or has installed it.
"""

import importlib.util
import sys
from contextlib import suppress
from pathlib import Path

from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.files import cache_folder, write_atomically
from tangled_search.core.user_code import look_in_current_folder


def note_named(name: str) -> None:
    with suppress(OSError):  # It can always be named again.
        if not (mark := _mark(name)).exists():
            write_atomically(mark, name.encode())


def was_named(name: str) -> bool:
    """Or is a class that the program has loaded already. Nothing is imported."""
    module, _, attribute = name.replace(":", ".").rpartition(".")
    loaded = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    return isinstance(loaded, type) or _mark(name).exists()


def _mark(name: str) -> Path:
    """It holds for the place that the module is imported from, and not for a namesake in another folder."""
    look_in_current_folder()
    name, place = name.replace(":", "."), None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name.partition(".")[0])
        place = spec and (spec.origin or list(spec.submodule_search_locations or ()))
    return cache_folder() / "named" / fingerprint([name, place])
