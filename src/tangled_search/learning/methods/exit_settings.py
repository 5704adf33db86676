"""Expert Iteration's settings."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from tangled_search.core.tuned import Tuned
from tangled_search.games.base import Game
from tangled_search.learning.default_games import TypicalGame
from tangled_search.learning.settings import MAX_TRAINING_BUDGET, TrainSettings
from tangled_search.search.built_in.expert import Expert
from tangled_search.search.own_rule import RuleKeys

_WHOLE_DATASET = {"replay": 250_000, "window": 1.0}


class ExpertSettings(RuleKeys):
    """The expert's keys. Matches and labelling each have their own values. Constants are for results on [0, 1]."""

    built_in_keys = (
        *("search", "exploration", "rave", "rave_equivalence", "policy_weight", "temperature", "value_weight"),
        *("unvisited", "expansion_threshold", "solver"),
    )

    exploration: Annotated[float, Tuned(times=20)] = Field(0.25, ge=0, le=1e6)
    """c_b: UCT's exploration constant."""
    rave: bool = True
    """Also judge a move by the playouts in which its player made it later."""
    rave_equivalence: float = Field(3000.0, gt=0, le=1e9)
    """c_RAVE: the visits to a position at which RAVE's statistics and UCT's count equally."""
    policy_weight: Annotated[float, Tuned(times=4)] = Field(3.0, ge=0, le=1e6)
    """w_a: a move's bonus is this times its prior, over one more than its visits."""
    temperature: float = Field(1.0, ge=1e-6, le=1e6)
    """τ, which divides the apprentice's logits to give the priors."""
    value_weight: Annotated[float, Tuned(times=4)] = Field(1.5, ge=0, le=1e6)
    """w_v: the weight of the value head's mean, where the playouts' mean has weight 1. Unused with no value head."""
    unvisited: Literal["first", "parent"] = "parent"
    """Try every move before repeating one, as UCT does, or count an untried one as one visit at its parent's means."""
    expansion_threshold: int = Field(0, ge=0, le=1_000_000)
    """The visits that a leaf has from playouts alone before the network is asked about it."""
    solver: bool = False
    """MCTS-Solver, which the published expert lacks. Moves that it rules out are also left out of the target."""

    def expert(self, *, value_head: bool) -> Expert:
        return Expert(
            self.exploration,
            self.rave_equivalence if self.rave else 0.0,
            self.unvisited == "first",
            self.solver,
            self.policy_weight,
            self.temperature,
            self.value_weight if value_head else 0.0,
            self.expansion_threshold,
        )


class ExitTraining(ExpertSettings, TrainSettings):
    method = "exit"

    budget: Annotated[int, Tuned(times=4)] = Field(64, ge=2, le=MAX_TRAINING_BUDGET)
    """Leaves that the expert values to label one position."""
    target: Literal["cat", "tpt"] = "tpt"
    """Imitate the expert's chosen action, or its tree policy: the shares of its visits."""
    dataset: Literal["batch", "buffer", "exponential"] = "buffer"
    """batch trains a new network on each iteration's labels. buffer goes on learning from the latest labels, and
    exponential from all of them, up to the limit that replay sets."""
    iterations: int = Field(3, ge=1, le=1000)
    """With dataset=batch, the equal parts into which the training is cut."""
    growth: float = Field(0.1, ge=0, le=1)
    """Unless dataset=batch, an iteration ends once it has added this share to the labels that are kept."""
    replay: int = Field(50_000, ge=1, le=100_000_000)
    """How many of the latest labels are kept to learn from. Default: 250,000 unless dataset=buffer."""
    parallel_games: int = Field(512, ge=1, le=8192)
    """Self-play games in a round. The network learns after each round."""
    value_head: bool = True
    """Also learn the result of apprentice play, and let the expert use it."""
    play_temperature: float = Field(1.0, ge=1e-6, le=1e6)
    """Divides the apprentice's logits when it draws the moves of its own games."""
    search_value_weight: Annotated[float, Tuned(0, 1, when={"value_head": True})] = Field(0.0, ge=0, le=1)
    """The share of the value target that is the expert's value of its move. The rest is the apprentice's result."""
    imitation_games: int = Field(0, ge=0, le=10**12)
    """Begin with this many games that are played and labelled by search with no network."""

    @property
    def learns_value(self) -> bool:
        return self.value_head

    def for_game(self, game: Game, **choices: Any) -> Self:
        whole = {key: value for key, value in _WHOLE_DATASET.items() if key not in self.model_fields_set}
        if self.dataset != "buffer" and whole:
            return self.model_copy(update=whole).for_game(game, **choices)
        return super().for_game(game, **choices)

    def stage_ends(self, games: int) -> list[int]:
        ends = [self.imitation_games]
        if self.dataset == "batch":
            ends += [math.ceil(games * part / self.iterations) for part in range(1, self.iterations)]
        return ends

    def examples_per_game(self, typical: TypicalGame) -> float:
        return 1.0

    def leaves_per_game(self, typical: TypicalGame) -> float:
        """A leaf also has a playout, whose moves RAVE records."""
        return typical.plies + 1.3 * self.budget
