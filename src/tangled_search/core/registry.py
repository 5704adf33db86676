"""Classes by name. Games, agents, networks and adjudicators each have one registry.

A run folder or a model may come from anyone, and importing the class that it names would run code of their choice. So
a class is imported for a file only if the user has named it in a spec on this machine, or has installed it.
"""

import importlib.util
import pkgutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import Distribution, entry_points
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, create_model

from tangled_search.core.errors import InputError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.sources import PACKAGE, PACKAGE_FOLDER
from tangled_search.core.specs import SettingsT, Spec, SpecLike, parse_spec
from tangled_search.core.storage.files import cache_folder, write_atomically
from tangled_search.core.user_code import import_class, look_in_current_folder

OWN = "python"  # The name in a spec whose key `class` names a class of the user's own.

Kind = TypeVar("Kind")


class Registry(Mapping[str, type[Kind]]):
    """Each name stands for `module:Class`, as in an entry point, and is imported when it is first used.

    As a mapping it holds the classes that come with this package: `built_in`, and those of each folder that plugs in
    through an `entry_points.txt`.
    """

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = f"{PACKAGE}.{group}"
        folders = (Distribution.at(file.parent) for file in sorted(PACKAGE_FOLDER.glob("*/entry_points.txt")))
        bundled = {at.name: at.value for folder in folders for at in folder.entry_points.select(group=self._group)}
        self._built_in = bundled | {name: f"{PACKAGE}.{place}" for name, place in built_in.items()}

    def __getitem__(self, name: str) -> type[Kind]:
        return pkgutil.resolve_name(self._built_in[name])

    def __contains__(self, name: object) -> bool:
        return name in self._built_in

    def __iter__(self) -> Iterator[str]:
        return iter(self._built_in)

    def __len__(self) -> int:
        return len(self._built_in)

    def installed(self) -> dict[str, str]:
        """The class behind each name that another package has registered. A built-in name wins."""
        points = entry_points(group=self._group)
        return {at.name.lower(): f"{at.module}:{at.attr}" for at in points if at.name.lower() not in self._built_in}

    def parse(self, spec: SpecLike | type, others: Collection[str] = (), *, allow_files: bool = False) -> Spec:
        """`others` are further valid names. A class, or a name from another package, becomes a `python` spec."""
        if isinstance(spec, type):
            return Spec(OWN, {"class": spec}, spec.__name__)
        try:
            return parse_spec(spec, self._kind, [*self, *others], allow_files=allow_files)
        except InputError:  # Looking through the installed packages takes time, so it is left until now.
            installed = self.installed()
            parsed = parse_spec(spec, self._kind, [*self, *others, *installed], allow_files=allow_files)
            return Spec(OWN, parsed.options | {"class": installed[parsed.name]}, parsed.text)

    def require_consent(self, name: str, source: str, remedy: str) -> None:
        """Refuse a class that a stored file names, unless the user has shown that it may be imported."""
        module, _, attribute = name.replace(":", ".").rpartition(".")
        is_loaded = isinstance(getattr(sys.modules.get(module), "__dict__", {}).get(attribute), type)
        if not (is_loaded or _consent_path(name).exists() or name in self.installed().values()):
            raise InputError(
                f"{source} needs the class {name:.200}, and importing that runs its code. If you trust it, {remedy}."
            )


def own_class(spec: Spec) -> tuple[Any, Spec]:
    """What the key `class` of a `python` spec names, and the spec without that key."""
    options = dict(spec.options)
    if (given := options.pop("class", None)) is None:
        raise InputError(f"{spec.text or spec.name!r} needs the key 'class'.")
    if isinstance(given, str):
        name, given = given, import_class(given)
        with suppress(OSError):  # If the consent cannot be written, the user only has to name the class again.
            if not (consent := _consent_path(name)).exists():
                write_atomically(consent, name.encode())
    return given, replace(spec, options=options)


def class_keys(base: type[SettingsT], what: str, *, options: bool = True, required: bool = True) -> type[SettingsT]:
    """`base` with the keys `class` and `options`. A class body cannot declare the first, which is a Python keyword."""
    description = f"module.Name: {what}, installed or in the current folder."
    fields: dict[str, Any] = {"class": (Any, Field(... if required else None, description=description))}
    if options:
        fields["options"] = dict[str, Any], Field({}, description="The class's own arguments, such as options.depth=3.")
    return create_model(f"Own{base.__name__}", __base__=base, **fields)


def own_settings(kind: type, base: type[SettingsT]) -> type[SettingsT]:
    """The `settings_class` of a user's class."""
    found = getattr(kind, "settings_class", None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{kind.__name__}.settings_class should be a subclass of tangled_search.{base.__name__}.")
    return found


def _consent_path(name: str) -> Path:
    """The path depends on where the module lies, so consent does not cover a module of the same name elsewhere."""
    look_in_current_folder()
    name, place = name.replace(":", "."), None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name.partition(".")[0])
        place = spec and (spec.origin or list(spec.submodule_search_locations or ()))
    return cache_folder() / "named" / fingerprint([name, place])
