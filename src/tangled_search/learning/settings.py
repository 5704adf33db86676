"""The settings that every training has."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import NestedSpec, Settings, Spec
from tangled_search.core.tuned import Tuned
from tangled_search.core.units import format_bytes
from tangled_search.games.base import Game
from tangled_search.learning.default_games import TypicalGame
from tangled_search.nets.network import Architecture
from tangled_search.nets.objective import Heads
from tangled_search.nets.settings import NetworkSettings
from tangled_search.search.rule_search import Setting

MAX_TRAINING_BUDGET = 100_000
MAX_TRAINING_SECONDS = 10**12
MAX_STEP_BYTES = 900_000_000
MAX_ROUND_BYTES = 900_000_000
_ROUNDS_PER_LAG = 25
LENGTH_KEYS = ("games", "cpu_seconds")


class TrainSettings(Settings):
    """The keys that every training has. A method's subclass adds its own, and says how large its work is."""

    method: ClassVar[str] = ""  # The name under which a network may have tuned defaults for it.
    learns_policy: ClassVar[bool] = True
    most_default_lag: ClassVar[int] = 3

    games: int | None = Field(None, ge=0, le=10**12)
    """Self-play games; 0 leaves the network untrained. Default: a count that takes each method about equally long."""
    cpu_seconds: float | None = Field(None, gt=0, le=MAX_TRAINING_SECONDS)
    """CPU time to train for, summed over all workers, instead of a count of games. Such a training does not repeat."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Seed of the first weights and of self-play."""
    adjudicator: NestedSpec | None = None
    """Gives the rewards in training. Default: the agent's."""
    late_adjudicator: NestedSpec | None = None
    """Takes over the rewards late in training, such as a hybrid with a narrow band and a cap on calls."""
    late_from: float = Field(0.8, ge=0, le=1)
    """The share of the training after which the late adjudicator takes over."""
    network: NetworkSettings = NetworkSettings()
    parallel_games: int = Field(256, ge=1, le=8192)
    """Self-play games in a round. The network learns after each round. The default is halved until a round fits in
    memory."""
    blocks: int = Field(1, ge=1, le=1024)
    """A round's games are cut into this many blocks, each played as one batch. Up to blocks × (lag + 1) run at once."""
    lag: int = Field(1, ge=0, le=64)
    """A round plays with weights that have not learned from this many rounds before it, so that they can overlap.
    Default: 1 for every 25 rounds of the training, from 1 to 3."""
    random_openings: Annotated[float, Tuned(0, 1)] = Field(1.0, ge=0, le=1)
    """Each game starts with random moves, up to a uniformly drawn point within this share of its length."""
    symmetries: bool = True
    """Show each position under a random symmetry of the game. With patterns, up to 48 images share weights."""
    replay: Annotated[int, Tuned(times=4)] = Field(100_000, ge=1, le=100_000_000)
    """How many of the latest positions are kept to learn from, in at most 400 MB."""
    window: float = Field(1.0, gt=0, le=1)
    """Of those, learn only from this latest share of all the positions so far. The first are then soon forgotten."""
    reuse: Annotated[float, Tuned(times=4)] = Field(6.0, gt=0, le=1000)
    """How often a position is learned from, on average. For Adam, a round's learning is rounded up to whole batches."""
    batch_size: int = Field(256, ge=2, le=65_536)
    """Positions in each step of Adam. The patterns network takes a step for each of them."""
    learning_rate: Annotated[float, Tuned(times=30)] = Field(0.006, gt=0, le=1)
    """The rate at the start. It falls linearly to 2% of this at the end."""
    weight_decay: float = Field(0.01, ge=0, le=1)
    """Decoupled weight decay, as in AdamW. With patterns, a row decays whenever it learns."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.games is not None and self.cpu_seconds is not None:
            raise ValueError("games and cpu_seconds are alternatives: give one")
        return self

    @property
    def heads(self) -> Heads:
        return Heads(policy=self.learns_policy, bounded_value=True)

    @property
    def learns_value(self) -> bool:
        return True

    def search_setting(self, game: Game, **choices: Any) -> Setting:
        """The setting of a search with this training's network."""
        return Setting(has_policy=self.heads.policy, **choices)

    def stored(self) -> dict[str, Any]:
        """These settings as JSON values. The adjudicators are left out, to be recorded by their identities."""
        return self.model_dump(mode="json", exclude={"adjudicator", "late_adjudicator"})

    def with_keys(self, keys: Mapping[str, Any], source: str) -> Self:
        """These settings as if their spec had also given `keys`. An error names `source`."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return Spec("train", {**given, **keys}, source).settings(type(self))

    def for_game(self, game: Game, *, scale: float = 1.0, own_loss: bool = False, on_gpu: bool = False) -> Self:
        """These settings with the defaults that depend on the game filled in, and the length multiplied by `scale`."""
        network = self.network.for_game(game, self.method, own_loss=own_loss, on_gpu=on_gpu)
        defaults = network.on(game, self.heads).defaults_for(self.method)
        open_keys = type(self).model_fields.keys() - self.model_fields_set

        def filled_with(settings: Self, keys: dict[str, Any]) -> Self:
            return settings.model_copy(update={key: value for key, value in keys.items() if key in open_keys})

        filled = filled_with(self, defaults).model_copy(update={"network": network})
        typical = filled.typical_game(game)
        usual = typical.default_games(filled.leaves_per_game(typical), filled.examples_per_game(typical) * filled.reuse)
        if self.cpu_seconds is None:
            games = math.ceil((usual if self.games is None else self.games) * scale)
            filled = filled.model_copy(update={"games": games})
        else:
            seconds = self.cpu_seconds * scale
            games = int(usual * seconds / typical.target_seconds)
            filled = filled.model_copy(update={"cpu_seconds": seconds})
        round_games = filled.round_games(usual)
        while round_games > 1 and filled.round_bytes(game, round_games) > MAX_ROUND_BYTES:
            round_games //= 2
        filled = filled_with(filled, {"parallel_games": round_games})
        lag = min(max(games // filled.parallel_games // _ROUNDS_PER_LAG, 1), self.most_default_lag)
        return filled_with(filled, {"lag": lag})

    def round_games(self, usual_games: int) -> int:
        """The default `parallel_games`, given the number of games in the default training."""
        return self.parallel_games

    def architecture(self, game: Game) -> Architecture:
        return self.network.on(game, self.heads)

    def typical_game(self, game: Game) -> TypicalGame:
        return TypicalGame.of(self.architecture(game), self.random_openings, self.method)

    def leaves_per_game(self, typical: TypicalGame) -> float:
        """The leaves that one game values. This and `examples_per_game` set the default count of games."""
        return typical.plies * typical.branching

    def examples_per_game(self, typical: TypicalGame) -> float:
        return typical.plies

    def stage_ends(self, games: int) -> list[int]:
        """The counts of games at which a training of `games` games changes, which no round may straddle."""
        return []

    def round_bytes(self, game: Game, games: int) -> int:
        """The memory for a round of so many games. Its examples are held twice while they are joined."""
        example_bytes = game.start().nbytes + 16 + 4 * game.action_count * self.heads.policy
        return round(2 * games * self.examples_per_game(self.typical_game(game)) * example_bytes)

    def require_room(self, game: Game) -> None:
        """Refuse a gradient step or a round of self-play that would take too much memory."""
        games = min(self.parallel_games, self.parallel_games if self.games is None else self.games)
        for key, needed, limit in (
            ("batch_size", self.batch_size * self.architecture(game).training_bytes, MAX_STEP_BYTES),
            ("parallel_games", self.round_bytes(game, games), MAX_ROUND_BYTES),
        ):
            if games and needed > limit:
                raise InputError(
                    f"With these settings, train.{key}={getattr(self, key)} would need about {format_bytes(needed)} "
                    f"on {game.label}, and the limit is {format_bytes(limit)}. Make it smaller."
                )
