"""Classes by name. Games, agents, networks and adjudicators each have one registry."""

import pkgutil
from collections.abc import Collection, Iterator, Mapping
from importlib.metadata import entry_points
from typing import TypeVar

from tangled_search.core.errors import InputError
from tangled_search.core.specs import Spec, SpecLike, parse_spec

OWN = "python"  # The name in a spec whose key `class` names a class of the user's own.

Kind = TypeVar("Kind")


class Registry(Mapping[str, type[Kind]]):
    """Each name stands for `module:Class`, as in an entry point, and is imported when it is first used.

    As a mapping it holds the built-in classes.
    """

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = f"tangled_search.{group}"
        self._built_in = built_in

    def __getitem__(self, name: str) -> type[Kind]:
        return pkgutil.resolve_name(f"tangled_search.{self._built_in[name]}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._built_in)

    def __len__(self) -> int:
        return len(self._built_in)

    def installed(self) -> dict[str, str]:
        """The class behind each name that another package has registered. A built-in name wins."""
        points = entry_points(group=self._group)
        return {at.name.lower(): f"{at.module}:{at.attr}" for at in points if at.name.lower() not in self._built_in}

    def parse(self, spec: SpecLike, others: Collection[str] = (), *, allow_files: bool = False) -> Spec:
        """`others` are more names that it may have. One that another package has registered becomes `python`."""
        try:
            return parse_spec(spec, self._kind, [*self, *others], allow_files=allow_files)
        except InputError:  # Looking through the installed packages takes time, so it is left until now.
            installed = self.installed()
            parsed = parse_spec(spec, self._kind, [*self, *others, *installed], allow_files=allow_files)
            return Spec(OWN, parsed.options | {"class": installed[parsed.name]}, parsed.text)
