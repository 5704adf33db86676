"""A trained network that a program can query."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.specs import Spec
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.files import user_path
from tangled_search.games.base import Game
from tangled_search.games.registry import make_game, rebuild_game
from tangled_search.nets.model_file import Model, ModelCard, read_model
from tangled_search.nets.network import DeviceName, Network
from tangled_search.nets.objective import Heads
from tangled_search.nets.settings import NetworkSettings
from tangled_search.search.policy_alone import move_probabilities


class Predictions(NamedTuple):
    values: Array  # float32 [positions], the first player's.
    policies: Array | None  # float32 [positions, actions], 0 at illegal moves. None if the network has no policy.


class TrainedModel:
    """A trained network. `method`, `settings` and `cost` say how it was trained. Safe to call from several threads."""

    def __init__(self, model: Model, game: Game, network: Network) -> None:
        self.game, self.method, self.settings = game, model.card.method, model.card.settings
        self.cost = model.card.total_cost.model_dump()
        self._network, self._evaluator = network, network.evaluator(padded=True)

    def evaluate(self, states: str | Sequence[str] | Array) -> Predictions:
        """Evaluate unfinished positions, given in the game's notation or as uint64 [positions, words]."""
        game, words = self.game, len(self.game.start())
        if not isinstance(states, np.ndarray):
            parsed = [game.parse_state(text) for text in ([states] if isinstance(states, str) else states)]
            states = np.array(parsed, np.uint64).reshape(-1, words)
        if states.dtype != np.uint64 or states.shape[1:] != (words,) or not len(states):
            raise InputError(f"Give one state or more, as text or as uint64 of shape (positions, {words}).")
        states = np.array(states, order="C")
        if (over := game.is_over(states)).any():
            raise InputError(f"The game is over in {game.format_state(states[over.argmax()])}: ask its judge instead.")
        with self._network.running():
            logits, values = self._evaluator(states)
        return Predictions(values, move_probabilities(logits, game.legal(states)) if logits.shape[1] else None)


def load_model(
    path: str | os.PathLike[str], *, game: Any = None, network: str | type | None = None, device: DeviceName = "cpu"
) -> TrainedModel:
    """The model in a file or in a training run's folder.

    Its game is rebuilt from the file. A class of your own that you have not yet named on this machine, and that the
    program has not imported, must be named here: by a spec as `game`, or as `network`.
    """
    card = read_model(path := user_path(path)).card
    rules = game_of(card, path) if game is None else make_game(game)
    model = Model.load(path, None, rules)
    if card.interim:
        notice(f"The training of the model {path} is unfinished, after {card.cost.games:,} games.")
    return TrainedModel(model, rules, network_of(model, path, rules, network, device))


def game_of(card: ModelCard, path: Path) -> Game:
    """The game of the model at `path`."""
    with blaming_damage(path):
        return rebuild_game(card.game_definition, card.game_label)


def network_of(
    model: Model, path: Path, game: Game, named: str | type | None = None, device: DeviceName = "cpu"
) -> Network:
    """The network of `model`, which was read from `path`. `named` is a class that the user has named for it."""
    source = f"The model {path}"
    stored = Spec("network", model.card.settings["network"], source).settings(NetworkSettings)
    if named is None:
        stored.require_consent(NetworkSettings(), source)
    else:
        stored = Spec("network", stored.model_dump() | {"class": named}).settings(NetworkSettings)
    architecture = stored.on(game, Heads(**model.card.heads))
    architecture.require_device(device)
    network = architecture.build(device, symmetric=False)
    network.load_weights(model.arrays)
    return network
