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
    """Record that the user has named this class in a spec."""
    with suppress(OSError):  # If the record cannot be written, the user only has to name the class again.
        if not (record := _record_path(name)).exists():
            write_atomically(record, name.encode())


def was_named(name: str) -> bool:
    """Whether the user has named this class, or the program has loaded it already. Nothing is imported."""
    module, _, attribute = name.replace(":", ".").rpartition(".")
    loaded = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    return isinstance(loaded, type) or _record_path(name).exists()


def _record_path(name: str) -> Path:
    """The path depends on where the module lies, so consent does not cover a module of the same name elsewhere."""
    look_in_current_folder()
    name, place = name.replace(":", "."), None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name.partition(".")[0])
        place = spec and (spec.origin or list(spec.submodule_search_locations or ()))
    return cache_folder() / "named" / fingerprint([name, place])
