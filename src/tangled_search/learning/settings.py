"""The settings that every training has."""

from typing import Any, ClassVar, Self

from pydantic import Field

from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import NestedSpec, Settings
from tangled_search.core.units import format_bytes
from tangled_search.games.base import Game
from tangled_search.learning.effort import Effort
from tangled_search.nets.objective import Heads
from tangled_search.nets.settings import NetworkSettings

MAX_TRAINING_BUDGET = 100_000
MAX_STEP_BYTES = 900_000_000
MAX_ROUND_BYTES = 900_000_000


class TrainSettings(Settings):
    """The keys that every training has. A method's subclass adds its own, and says how large its work is."""

    method: ClassVar[str] = ""  # The name under which a network may have tuned defaults for it.
    learns_policy: ClassVar[bool] = True

    games: int | None = Field(None, ge=0, le=10**12)
    """Self-play games; 0 leaves the network untrained. Default: a count that takes each method about equally long."""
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
    """Games played in step between two spells of learning."""
    random_openings: float = Field(1.0, ge=0, le=1)
    """Self-play takes over a random game at a uniform point within this share of its length."""
    symmetries: bool = True
    """Show each position under a random symmetry of the game. With patterns, up to 48 images share weights."""
    replay: int = Field(100_000, ge=1, le=100_000_000)
    """How many of the latest positions are kept to learn from."""
    reuse: float = Field(6.0, gt=0, le=1000)
    """How often a position is learned from, on average."""
    batch_size: int = Field(256, ge=2, le=65_536)
    """Positions in each step of Adam. The patterns network takes a step for each of them."""
    learning_rate: float = Field(0.006, gt=0, le=1)
    """The rate at the start. It falls linearly to 2% of this at the end."""
    weight_decay: float = Field(0.01, ge=0, le=1)
    """Decoupled weight decay, as in AdamW. With patterns, a row decays whenever it learns."""

    @property
    def heads(self) -> Heads:
        return Heads(policy=self.learns_policy, bounded_value=True)

    def stored(self) -> dict[str, Any]:
        """As JSON values. The adjudicators are left out, to be recorded by their identities."""
        return self.model_dump(mode="json", exclude={"adjudicator", "late_adjudicator"})

    def for_game(self, game: Game) -> Self:
        """With the defaults that depend on the game filled in."""
        network = self.network.for_game(game, self.method)
        defaults = network.on(game).defaults_for(self.method)
        update = {key: value for key, value in defaults.items() if key not in self.model_fields_set}
        filled = self.model_copy(update=update | {"network": network})
        if self.games is not None:
            return filled
        effort = filled.effort(game)
        games = effort.games(filled.leaves_per_game(effort), filled.examples_per_game(effort) * filled.reuse)
        return filled.model_copy(update={"games": games})

    def effort(self, game: Game) -> Effort:
        return Effort.of(self.network.on(game), self.random_openings, policy=self.heads.policy)

    def leaves_per_game(self, effort: Effort) -> float:
        """With the next, it gives the default count of games, which takes each method about equally long."""
        return effort.plies * effort.branching

    def examples_per_game(self, effort: Effort) -> float:
        return effort.plies

    def stage_ends(self) -> list[int]:
        """The counts of games at which the training changes or ends, which no round may straddle."""
        return [] if self.games is None else [self.games]

    def require_room(self, game: Game) -> None:
        """Refuse a gradient step or a round of self-play that would take too much memory."""
        games = min(self.parallel_games, self.parallel_games if self.games is None else self.games)
        example_bytes = game.start().nbytes + 16 + 4 * game.action_count * self.heads.policy
        # A round's examples are held twice while they are joined.
        round_bytes = round(2 * games * self.examples_per_game(self.effort(game)) * example_bytes)
        for key, needed, limit in (
            ("batch_size", self.batch_size * self.network.on(game).training_bytes, MAX_STEP_BYTES),
            ("parallel_games", round_bytes, MAX_ROUND_BYTES),
        ):
            if games and needed > limit:
                raise InputError(
                    f"With these settings, train.{key}={getattr(self, key)} would need about {format_bytes(needed)} "
                    f"on {game.label}, and the limit is {format_bytes(limit)}. Make it smaller."
                )
