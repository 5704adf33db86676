"""A trained network on disk: one safetensors file, whose metadata says what it is for and what it cost."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.games.base import Game
from tangled_search.nets.objective import Heads
from tangled_search.nets.tensor_file import checksum, read_tensors, write_tensors

MODEL_FILE = "model.safetensors"
KEPT_FOLDER = "kept"
FORMAT = 1
NETWORK_SECTION = "network."
_ALL_BUT_DONE = 0.98  # A training for a CPU time ends just short of it.


class TrainingCost(BaseModel):
    games: int = 0
    evaluations: int = 0  # Leaves valued in self-play.
    positions: int = 0  # Positions given to the network to learn, each counted once.
    cpu_seconds: float = 0.0
    seconds: float = 0.0  # Wall-clock time, which also counts waiting for a GPU or an annealer.
    costly_calls: int = 0
    costly_answers: int = 0  # Answers taken from allowances, whether they were paid for or found in the store.
    overturned: int = 0  # The costly answers that changed a board's result.
    unconverged: int = 0  # Rewards that missed their adjudicator's tolerance: the largest count in any one command.


class ModelCard(BaseModel):
    method: str
    game: dict[str, Any]  # Its identity.
    game_label: str
    game_definition: dict[str, Any] | None = None
    adjudicator: dict[str, Any]  # Its identity.
    adjudicator_label: str  # Names both, if another took over late in training.
    parent: int | None = None  # The checksum of the model that it was fine-tuned from.
    parent_name: str | None = None
    parent_cost: TrainingCost | None = None  # With the parent's own parent. None with a parent if it is not known.
    settings: dict[str, Any]  # The training settings, with every default resolved.
    heads: dict[str, bool]
    cost: TrainingCost  # The cost of this model's own run, without its parent's.
    device: str
    version: str
    interim: bool = False  # Whether its training was still to replace it.

    @model_validator(mode="after")
    def _describes_a_network(self) -> Self:
        """The checksum covers only the arrays, so this checks the keys that are read without a settings class."""
        has_settings = isinstance(self.settings.get("network"), dict) and "symmetries" in self.settings
        if not has_settings or self.heads.keys() != set(Heads._fields):
            raise ValueError("it does not describe a network")
        return self

    @property
    def total_cost(self) -> TrainingCost:
        earlier = self.parent_cost or TrainingCost()
        return TrainingCost(**{key: value + getattr(earlier, key) for key, value in self.cost})


@dataclass(frozen=True)
class Model:
    card: ModelCard
    arrays: dict[str, Array]

    @property
    def checksum(self) -> int:
        return checksum(self.arrays)

    def save(self, path: Path) -> None:
        write_tensors(path, self.arrays, {"format": FORMAT, "card": self.card.model_dump()})

    @staticmethod
    def load(path: Path, method: str | None, game: Game, *, may_differ: Collection[str] = ()) -> "Model":
        """Read a model file or a run folder's model. Refuse it unless it is for `game`, and for `method` if given.

        `may_differ` lists keys of the game's identity that need not match.
        """
        model = read_model(path)
        card = model.card
        if method not in (None, card.method):
            raise InputError(f"The model {path} was trained by {card.method}, not {method}.")
        wanted, found = game.identity, card.game
        keys = [key for key in wanted | found if key not in may_differ]
        if differences := ", ".join(key for key in keys if wanted.get(key) != found.get(key)):
            raise InputError(
                f"The model {path} was made for another game, {card.game_label}, "
                f"which differs from {game.label} in: {differences}."
            )
        return model


def section(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """The arrays whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def prefixed(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def kept_models(folder: Path) -> dict[int, Path]:
    """A training run's kept checkpoints, by their numbers from 1."""
    paths = (folder / KEPT_FOLDER).glob("*.safetensors")
    return dict(sorted((int(path.stem), path) for path in paths if re.fullmatch("[0-9]{1,9}", path.stem)))


def model_path(path: Path) -> Path:
    """The file that a path stands for: itself, the model in a folder, or for DIR@3 that run's third kept one."""
    if not path.exists() and (numbered := re.fullmatch("(.+)@([0-9]{1,9})", str(path))):
        if (found := (kept := kept_models(Path(numbered[1]))).get(int(numbered[2]))) is None:
            held = f"It has: {', '.join(map(str, kept))}." if kept else "A run keeps some only with --keep."
            raise InputError(f"There is no checkpoint {numbered[2]} in {numbered[1]}. {held}")
        return found
    return path / MODEL_FILE if path.is_dir() else path


def read_model(path: Path) -> Model:
    path = model_path(path)
    arrays, metadata = read_tensors(path, FORMAT)
    if "kind" in metadata:
        raise InputError(f"{path} holds a {metadata['kind']}, and not an agent's model.")
    with blaming_damage(path):
        card = upgrade(metadata["card"], is_kept=path.parent.name == KEPT_FOLDER)
        return Model(ModelCard.model_validate(card), arrays)


def upgrade(card: dict[str, Any], *, is_kept: bool = False) -> dict[str, Any]:
    """A stored card of any version, in today's form. `is_kept` says that the model is a run's kept checkpoint."""
    settings = {"blocks": 1, "lag": 0} | card["settings"]
    card = card | {"settings": settings}
    if card.get("parent") is not None and card.get("parent_name") is None:
        card["parent_name"] = f"the model with the checksum {card['parent']}"
    if card.get("interim") is None:
        cost = TrainingCost.model_validate(card["cost"])
        if seconds := settings.get("cpu_seconds"):
            is_short = cost.cpu_seconds < _ALL_BUT_DONE * seconds
        else:
            is_short = cost.games < (settings.get("games") or 0)
        card["interim"] = is_short and not is_kept
    return card
