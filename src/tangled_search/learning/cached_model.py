"""The model that an agent trains on first use, and its place in the cache."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import code_digest
from tangled_search.core.progress import notice
from tangled_search.core.sources import folders_digest
from tangled_search.core.storage.cache import cached, entry_folder, is_cached
from tangled_search.core.storage.files import write_atomically
from tangled_search.core.user_code import is_own
from tangled_search.games.base import Game
from tangled_search.learning.driver import CHECKPOINT_FILE, Driver, read_log
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import MODEL_FILE, Model

# All the code that a training runs, except the adjudicators, whose identities have versions of their own.
_TRAINING_FOLDERS = ("core", "games", "search", "nets", "learning")


class CachedModel:
    """The cache key includes a hash of the training code, so a model that other code trained is never reused."""

    def __init__(self, identity: dict[str, Any], game: Game) -> None:
        own_rules = code_digest(*filter(is_own, (type(game), type(game.rules))))
        self._key = identity | {"code": [folders_digest(*_TRAINING_FOLDERS), own_rules]}
        self._game = game
        self.path = entry_folder("models", self._key) / MODEL_FILE

    @property
    def exists(self) -> bool:
        return is_cached("models", self._key)

    def train(
        self,
        make_training: Callable[[], Training],
        label: str,
        spread: Callable[[Training], AbstractContextManager[None]],
    ) -> bool:
        """Train the model unless it is cached, and return whether it was trained. An interrupted training resumes."""
        run, trained = entry_folder("trainings", self._key), []

        def build(folder: Path) -> None:
            self._clear_if_damaged(run)
            trained.append(training := make_training())
            with spread(training):
                Driver(run, training).go(label)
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
