"""The model that an agent trains on first use, and its place in the cache."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.sources import PACKAGE, package_digest
from tangled_search.core.storage.cache import cached, entry_folder, is_cached
from tangled_search.core.storage.files import write_atomically
from tangled_search.core.user_code import is_own
from tangled_search.games.base import Game
from tangled_search.learning.driver import CHECKPOINT_FILE, read_log, run_training
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import MODEL_FILE, Model

# The code that a training of any game may run: these files, and these modules with what they import.
_TRAINING_FILES = tuple(f"{folder}/**/*.py" for folder in ("core", "search", "nets", "learning"))
_TRAINING_MODULES = tuple(f"{PACKAGE}.{name}" for name in ("games.openings", "games.referee"))


@cache
def _training_digest(kind: type[Game], rules: type) -> str:
    """A hash of the package's code that can change a model of this game."""
    files = [*_TRAINING_FILES, *kind.code_files]
    if is_own(kind):  # It may use any part of a built-in game.
        files.append("games/**/*.py")
    return package_digest(files, [*_TRAINING_MODULES, *(each.__module__ for each in (kind, rules) if not is_own(each))])


class CachedModel:
    """The cache key includes a hash of the training code, so a model that other code trained is never reused."""

    def __init__(self, identity: dict[str, Any], game: Game, device: str) -> None:
        """`identity` covers the user's own code. `device` is the kind that trains: cpu or cuda."""
        code = _training_digest(type(game), type(game.rules))
        self._key = identity | {"code": code, "device": device}
        self._game = game
        self.path = entry_folder("models", self._key) / MODEL_FILE

    @property
    def exists(self) -> bool:
        return is_cached("models", self._key)

    def train(self, open_training: Callable[[], AbstractContextManager[Training]], label: str) -> bool:
        """Train the model unless it is cached, and return whether it was trained. An interrupted training resumes."""
        run, trained = entry_folder("trainings", self._key), []

        def build(folder: Path) -> None:
            self._clear_if_damaged(run)
            with open_training() as training:
                trained.append(training)
                run_training(run, training, label)
            (run / MODEL_FILE).replace(folder / MODEL_FILE)

        cached("models", self._key, build)
        if trained:
            shutil.rmtree(run, ignore_errors=True)
        return bool(trained)

    def keep(self, content: bytes) -> None:
        """Put a model that was trained elsewhere into the cache."""
        cached("models", self._key, lambda folder: write_atomically(folder / MODEL_FILE, content))

    def _clear_if_damaged(self, run: Path) -> None:
        if (run / CHECKPOINT_FILE).exists():
            try:
                Model.load(run / CHECKPOINT_FILE, None, self._game)
                list(read_log(run))
            except InputError as error:
                notice(f"{error} The training starts again.")
                shutil.rmtree(run)
