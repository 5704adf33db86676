"""A run folder's own copy of each model, so that the run goes on whatever happens to the cache or the original."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import in_older_form
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.eviction import MANIFEST
from tangled_search.core.storage.files import user_path, write_atomically
from tangled_search.core.storage.run_folder import RUN_FILE, SPENDING_FOLDER
from tangled_search.nets.model_file import model_path, read_model

MODELS_FOLDER = "models"
_RECORDS = (RUN_FILE, f"matches/{RUN_FILE}", f"*/*/{RUN_FILE}", "audits/*.json")


class RunModels:
    """A copy is named by how the run asks for it: by the identity of its training, or by the path that was given."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def trained(self, identity: dict[str, Any]) -> Path | None:
        """The model that the run has used for this training, if it has used one."""
        copy = self._copy(identity)
        return copy if copy.exists() else self._left_in_cache.get(self._copy(in_older_form(identity)))

    def spending_of(self, identity: dict[str, Any]) -> Path:
        """Where the run keeps what this training has spent, since the training itself is only in the cache."""
        return self._folder / SPENDING_FOLDER / fingerprint(identity)

    def given(self, path: Path) -> Path:
        """The run's copy if the model that was given as `path` is gone, and otherwise `path`."""
        with suppress(InputError):
            if model_path(user_path(path)).exists():
                return path
        return copy if (copy := self._copy(str(path))).exists() else path

    def resolve(self, settings: Any) -> Any:
        """An agent's settings, with `model` as `given` finds it."""
        path = getattr(settings, "model", None)
        return settings.model_copy(update={"model": self.given(path)}) if isinstance(path, Path) else settings

    def keep(self, asked: Path | dict[str, Any], source: Path) -> None:
        """Copy the model at `source`, which the run asked for by a path or by a training's identity."""
        copy, source = self._copy(str(asked) if isinstance(asked, Path) else asked), model_path(user_path(source))
        if not copy.exists() and source.parent != copy.parent:
            write_atomically(copy, source.read_bytes())

    def _copy(self, name: object) -> Path:
        return self._folder / MODELS_FOLDER / f"{fingerprint(name)}.safetensors"

    @cached_property
    def _left_in_cache(self) -> dict[Path, Path]:
        """Upgrades a folder that only names its models' places in the cache. The keys are the copies' paths."""
        found = {}
        for place, checksum in set(self._recorded_models()):
            with suppress(OSError, ValueError, LookupError, TypeError, InputError):  # It has left the cache.
                key = read_record(Path(place).with_name(MANIFEST))["key"]
                if read_model(Path(place)).checksum == checksum:
                    found[self._copy({name: key[name] for name in key if name not in ("code", "device")})] = Path(place)
        return found

    def _recorded_models(self) -> Iterator[tuple[str, int]]:
        for path in (path for pattern in _RECORDS for path in self._folder.glob(pattern)):
            with suppress(ValueError, LookupError, TypeError):  # Damage is reported by whatever needs the record.
                record = read_record(path)
                for agent in record.get("agents") or [record["agent"]]:
                    if agent["model"] is not None:
                        yield str(agent["model"]["path"]), int(agent["settings"]["weights"])
