"""Training settings. They are apart from the learners so that specs can be checked without loading Torch."""

from typing import Any, ClassVar, Literal, Self, TypeAlias

from pydantic import Field

from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import NestedSpec, Settings
from tangled_search.core.units import format_bytes
from tangled_search.games.base import Game, Referee
from tangled_search.learning.effort import Effort
from tangled_search.learning.objective import Objective
from tangled_search.nets.settings import PATTERN_EDGES, Heads, NetworkSettings
from tangled_search.search.mcts.gumbel import GumbelParameters
from tangled_search.search.mcts.puct import PuctParameters
from tangled_search.search.minimax.kernels import MinimaxParameters

MAX_TRAINING_BUDGET = 100_000
MAX_STEP_BYTES = 900_000_000
MAX_ROUND_BYTES = 900_000_000

# Where the default of a key depends on the network, by the network's name.
NetworkDefaults: TypeAlias = dict[str, dict[str, Any]]
PATTERN_DEFAULTS = {"learning_rate": 0.5, "weight_decay": 0.0, "batch_size": 2048, "parallel_games": 512}
GRAPH_DEFAULTS = {"batch_size": 128, "replay": 50_000}


def rewards_identity(referee: Referee, late_referee: Referee | None) -> dict[str, Any]:
    return referee.identity | ({} if late_referee is None else {"late": late_referee.identity})


class TrainSettings(Settings):
    network_defaults: ClassVar[NetworkDefaults] = {}
    pattern_edges: ClassVar[int] = PATTERN_EDGES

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
        return Heads(policy=True, bounded_value=True)

    @property
    def objective(self) -> Objective:
        return Objective("squared")

    def stored(self) -> dict[str, Any]:
        """As JSON values. The adjudicators are left out, to be recorded by their identities."""
        return self.model_dump(mode="json", exclude={"adjudicator", "late_adjudicator"})

    def for_game(self, game: Game) -> Self:
        """With the defaults that depend on the game filled in."""
        network = self.network.for_game(game, self.pattern_edges)
        defaults = self.network_defaults.get(network.name, {})
        update = {key: value for key, value in defaults.items() if key not in self.model_fields_set}
        filled = self.model_copy(update=update | {"network": network})
        return filled if self.games is not None else filled.model_copy(update={"games": filled.default_games(game)})

    def effort(self, game: Game) -> Effort:
        return Effort.of(game, self.network, self.random_openings, policy=self.heads.policy)

    def default_games(self, game: Game) -> int:
        """The count that takes as long as the other methods' do, from `effort`."""
        raise NotImplementedError

    def examples_per_game(self, effort: Effort) -> float:
        return effort.plies

    def require_room(self, game: Game) -> None:
        """Refuse a gradient step or a round of self-play that would take too much memory."""
        games = min(self.parallel_games, self.parallel_games if self.games is None else self.games)
        example_bytes = game.start().nbytes + 16 + 4 * game.action_count * self.heads.policy
        # A round's examples are held twice while they are joined.
        round_bytes = round(2 * games * self.examples_per_game(self.effort(game)) * example_bytes)
        for key, needed, limit in (
            ("batch_size", self.batch_size * self.network.training_bytes(game), MAX_STEP_BYTES),
            ("parallel_games", round_bytes, MAX_ROUND_BYTES),
        ):
            if games and needed > limit:
                raise InputError(
                    f"With these settings, train.{key}={getattr(self, key)} would need about {format_bytes(needed)} "
                    f"on {game.label}, and the limit is {format_bytes(limit)}. Make it smaller."
                )


class PolicySearchSettings(Settings):
    """AlphaZero has one set of these for matches, and one for self-play."""

    exploration: float = Field(1.25, ge=0, le=1e6)
    """PUCT's constant, for values on [0, 1]."""
    unvisited: Literal["loss", "parent"] = "parent"
    """What an unvisited move is worth to PUCT: a loss, as published, or its parent's mean value."""
    candidates: int = Field(16, ge=1, le=256)
    """How many of the root's moves Gumbel search considers."""
    value_scale: float = Field(0.1, gt=0, le=1e6)
    """Gumbel search's c_scale: the weight of values against the policy."""
    value_range: Literal["node", "fixed"] = "node"
    """Gumbel search stretches each node's values to fill [0, 1], as published, or maps a loss to 0 and a win to 1."""

    def puct_parameters(self) -> PuctParameters:
        return PuctParameters(self.exploration, self.unvisited == "parent")

    def gumbel_parameters(self, *, noise: float) -> GumbelParameters:
        return GumbelParameters(self.candidates, self.value_scale, self.value_range == "node", noise)


class AlphaZeroTraining(PolicySearchSettings, TrainSettings):
    network_defaults: ClassVar[NetworkDefaults] = {
        "patterns": PATTERN_DEFAULTS
        | {"budget": 32, "replay": 50_000, "reuse": 4.0, "exploration": 0.7, "noise_weight": 0.4},
        # With far more moves than leaves, visit counts make a poor target.
        "graph": GRAPH_DEFAULTS
        | {
            "search": "gumbel",
            "budget": 16,
            "value_scale": 0.3,
            "search_value_weight": 0.3,
            "reuse": 2.0,
            "parallel_games": 128,
        },
    }

    budget: int = Field(48, ge=2, le=MAX_TRAINING_BUDGET)
    """Leaves valued for each move of self-play."""
    search: Literal["puct", "gumbel"] = "puct"
    """The search of self-play. Default: gumbel if that is the agent's search."""
    noise_weight: float = Field(0.25, ge=0, le=1)
    """The share of Dirichlet noise in the root's priors."""
    noise_concentration: float = Field(10.83, gt=0, le=1e6)
    """Dirichlet's α times the number of legal moves."""
    sampled_plies: int = Field(30, ge=0)
    """Until this many moves have been played, a move is drawn in proportion to its visits."""
    search_value_weight: float = Field(0.75, ge=0, le=1)
    """The share of the value target that is the best move's search value. The rest is the game's result."""

    def default_games(self, game: Game) -> int:
        effort = self.effort(game)
        return effort.games(effort.plies * self.budget, effort.plies * self.reuse)


class DescentTraining(TrainSettings):
    network_defaults: ClassVar[NetworkDefaults] = {
        "patterns": PATTERN_DEFAULTS | {"heuristic": "classic"},
        "graph": GRAPH_DEFAULTS | {"parallel_games": 4},  # One game gives thousands of examples.
    }
    pattern_edges: ClassVar[int] = PATTERN_EDGES + 1  # Its trees give it examples enough to fill larger tables.

    reuse: float = Field(2.0, gt=0, le=1000)
    """How often a position is learned from, on average."""
    budget: int = Field(30, ge=1, le=MAX_TRAINING_BUDGET)
    """Leaves valued for each move of self-play. The iteration under way is always finished."""
    heuristic: Literal["classic", "score", "mixed", "depth"] = "mixed"
    """A finished game's worth: its result, its score, the result plus half the score, or the result by its speed."""
    completion: bool = True
    """Keep track of proven results, and never search a resolved position again."""
    learning: Literal["tree", "root", "terminal"] = "tree"
    """Learn the values of the whole tree, the search values of the positions played, or those positions' result."""
    search: Literal["descent", "minimax"] = "descent"
    """The search of self-play: Descent, or plain unbounded minimax."""

    @property
    def heads(self) -> Heads:
        return Heads(policy=False, bounded_value=self.heuristic == "classic")

    def for_game(self, game: Game) -> Self:
        settings = super().for_game(game)
        if game.results_are_probabilities and "heuristic" not in self.model_fields_set:
            # A higher score can mean a lower chance of winning, and no proof of a win or a loss overrules it.
            return settings.model_copy(update={"heuristic": "classic"})
        return settings

    def minimax_parameters(self, game: Game, *, descend: bool) -> MinimaxParameters:
        result_weight, depth_weight, score_weight = {
            "classic": (1.0, 0.0, 0.0),
            "score": (0.0, 0.0, 1 / game.score_scale),
            "mixed": (1.0, 0.0, 0.5 / game.score_scale),
            # The additive depth heuristic, ±(P - p + 1), over P.
            "depth": (1 + 1 / game.max_length, 1 / game.max_length, 0.0),
        }[self.heuristic]
        return MinimaxParameters(descend, self.completion, result_weight, depth_weight, score_weight)

    def default_games(self, game: Game) -> int:
        effort = self.effort(game)
        return effort.games(self.leaves_per_game(effort), self.examples_per_game(effort) * self.reuse)

    def examples_per_game(self, effort: Effort) -> float:
        return 2.7 * self.leaves_per_game(effort) / effort.branching if self.learning == "tree" else effort.plies

    def leaves_per_game(self, effort: Effort) -> float:
        """Proofs and the lasting table save about half of them, and more where a win can end the game early."""
        share = 0.55 if effort.fixed_length else 0.33
        return share * ((self.search == "descent") * effort.descent_leaves + 0.75 * effort.plies * self.budget)
