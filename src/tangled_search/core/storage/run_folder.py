"""An `--out` folder, which belongs to one run and is never overwritten by another."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from filelock import FileLock, Timeout

from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import blaming_damage, read_record
from tangled_search.core.storage.files import require_writable, user_path, write_json
from tangled_search.core.storage.run_format import in_older_form, upgrade
from tangled_search.core.version import VERSION

FORMAT = 1  # Of every kind of run.
RUN_FILE = "run.json"
RESULT_FILE = "result.json"
SPENDING_FOLDER = "spending"
_RECORDS = (RUN_FILE, f"matches/{RUN_FILE}", "audits/*.json", f"*/*/{RUN_FILE}")
_LOCK_FILE = ".lock"
_NOT_GIVEN = "(left out)"

Finished = TypeVar("Finished", bound="_Result")


class _Result(Protocol):
    def as_dict(self) -> dict[str, Any]: ...


class RunFolder:
    """`run.json` holds the run's `kind`, its `format` version, the `identity` that defines it, and a description.

    Constructing a RunFolder only reads the folder, which need not exist.
    """

    def __init__(self, path: Path, kind: str) -> None:
        self.path = path
        self.kind = kind
        self.stored = self._read()

    def require(self, identity: Mapping[str, Any]) -> None:
        """Refuse the folder if it holds a run that differs from `identity`."""
        if self.stored is not None:
            difference = first_difference(self.stored.get("identity"), json.loads(json.dumps(identity)))
            if difference is not None:
                raise _already_holds(self.path, f"a different run: {difference}")

    def claim(self, identity: Mapping[str, Any], description: Mapping[str, Any]) -> None:
        """Record the run, unless it is being resumed."""
        self.require(identity)
        if self.stored is None:
            described = {"kind": self.kind, "format": FORMAT, "version": VERSION, **description}
            self.update(described | {"identity": identity})

    def update(self, description: Mapping[str, Any]) -> None:
        """Add `description` to the run.json of a claimed run, replacing any keys that it repeats."""
        self.stored = {**(self.stored or {}), **description}
        write_json(self.path / RUN_FILE, self.stored)

    def finish(self, result: Finished) -> Finished:
        """Keep the command's result, and return it."""
        write_json(self.path / RESULT_FILE, result.as_dict())
        return result

    def _read(self) -> dict[str, Any] | None:
        if not (self.path / RUN_FILE).exists():
            _require_empty(self.path)
            return None
        try:
            stored = read_record(self.path / RUN_FILE)
            kind, version = stored["kind"], int(stored["format"])
        except (ValueError, KeyError, TypeError):
            raise _already_holds(self.path, f"a {RUN_FILE} that is damaged or is not tangled-search's") from None
        if kind != self.kind:
            raise _already_holds(self.path, f"a run of `{kind}`")
        require_format(self.path, version)
        if not isinstance(stored.get("identity"), dict):
            raise _already_holds(self.path, f"a {RUN_FILE} that is damaged")
        with blaming_damage(self.path / RUN_FILE):
            return upgrade(stored)


def require_format(folder: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(f"The run in {folder} has format {version}, which needs a newer tangled-search.")


def is_of_another_version(folder: Path) -> bool:
    """Whether another version began the run. Its defaults may have differed, so the run's record replaces them."""
    with suppress(OSError, ValueError, LookupError, TypeError):  # `RunFolder` reports any damage.
        return upgrade(read_record(folder / RUN_FILE))["version"] != VERSION
    return False


def recorded_agents(folder: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each agent that the run's matches and audits describe, with the label of its game."""
    found = []
    for path in (path for pattern in _RECORDS for path in sorted(folder.glob(pattern))):
        with suppress(ValueError, LookupError, TypeError):  # Damage is reported by whatever needs the record.
            record = upgrade(read_record(path))
            if record.get("kind") == "train":
                agents = [{"spec": record["agent"], "settings": {"train": record["identity"]["train"]}}]
            else:
                agents = record.get("agents") or [record["agent"]]
            found += [(str(record["game"]), dict(agent)) for agent in agents]
    return found


@contextmanager
def open_run_folder(out: str | os.PathLike[str], kind: str) -> Iterator[RunFolder]:
    """Make or reopen the folder, and keep other processes out of it meanwhile."""
    RunFolder(path := user_path(out), kind)  # Refuse a folder that holds something else before leaving a lock in it.
    with _lock(path):
        yield RunFolder(path, kind)


@contextmanager
def open_empty_folder(out: str | os.PathLike[str]) -> Iterator[Path]:
    """Make and lock an empty folder, for a command whose only record is its result."""
    _require_empty(path := user_path(out))
    with _lock(path):
        _require_empty(path)
        yield path


def _lock(path: Path) -> AbstractContextManager[Any]:
    require_writable(path)
    try:
        return FileLock(path / _LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is writing to {path}.") from None


def _require_empty(path: Path) -> None:
    """A match is recorded only once its agents are trained, and their trainings may have spent something by then."""
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else []
    if any(not name.startswith(".") and name != SPENDING_FOLDER for name in names):
        raise _already_holds(path, "other files")


def _already_holds(path: Path, content: str) -> InputError:
    return InputError(f"{path} already holds {content}. Nothing was changed; choose another folder.")


def first_difference(stored: Any, wanted: Any, key: str = "") -> str | None:
    """Words for the first place where two JSON values differ.

    A setting that is missing equals one that is null. An option does not, since a user's class gives it its default.
    """
    if isinstance(stored, dict) and isinstance(wanted, dict):
        missing = _NOT_GIVEN if "options" in key.split(".") else None
        places = [
            (stored.get(name, missing), wanted.get(name, missing), f"{key}.{name}" if key else name)
            for name in wanted | stored
        ]
    elif isinstance(stored, list) and isinstance(wanted, list) and len(stored) == len(wanted):
        places = [(old, new, f"{key}[{index}]") for index, (old, new) in enumerate(zip(stored, wanted, strict=True))]
    else:
        return None if stored in (wanted, in_older_form(wanted)) else f"its {key} is {stored!s:.60}, not {wanted!s:.60}"
    return next(filter(None, (first_difference(*place) for place in places)), None)
