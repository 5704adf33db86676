"""AlphaZero's settings."""

from typing import Annotated, Literal

from pydantic import Field

from tangled_search.core.tuned import Tuned
from tangled_search.learning.default_games import TypicalGame
from tangled_search.learning.settings import MAX_TRAINING_BUDGET, TrainSettings
from tangled_search.search.built_in.gumbel import Gumbel
from tangled_search.search.built_in.puct import Puct
from tangled_search.search.own_rule import RuleKeys


class PolicySearchSettings(RuleKeys):
    """The keys of AlphaZero's search. Matches and self-play each have their own values."""

    built_in_keys = "search", "exploration", "unvisited", "candidates", "value_scale", "value_range"

    exploration: Annotated[float, Tuned(times=20, when={"search": "puct"})] = Field(1.25, ge=0, le=1e6)
    """PUCT's constant, for values on [0, 1]."""
    unvisited: Literal["loss", "parent"] = "parent"
    """What an unvisited move is worth to PUCT: a loss, as published, or its parent's mean value."""
    candidates: int = Field(16, ge=1, le=256)
    """How many of the root's moves Gumbel search considers."""
    value_scale: Annotated[float, Tuned(times=10, when={"search": "gumbel"})] = Field(0.1, gt=0, le=1e6)
    """Gumbel search's c_scale: the weight of values against the policy."""
    value_range: Literal["node", "fixed"] = "node"
    """Gumbel search stretches each node's values to fill [0, 1], as published, or maps a loss to 0 and a win to 1."""

    def built_in_rule(self, search: str, *, gumbel_noise: float) -> Puct | Gumbel:
        if search == "gumbel":
            return Gumbel(self.candidates, self.value_scale, self.value_range == "node", gumbel_noise)
        return Puct(self.exploration, self.unvisited == "parent")


class AlphaZeroTraining(PolicySearchSettings, TrainSettings):
    method = "alphazero"

    budget: Annotated[int, Tuned(times=4)] = Field(48, ge=2, le=MAX_TRAINING_BUDGET)
    """Leaves valued for each move of self-play."""
    search: Literal["puct", "gumbel"] = "puct"
    """The search of self-play. Default: gumbel if that is the agent's search."""
    noise_weight: Annotated[float, Tuned(0, 0.5, when={"search": "puct"})] = Field(0.25, ge=0, le=1)
    """The share of Dirichlet noise in the root's priors."""
    noise_concentration: float = Field(10.83, gt=0, le=1e6)
    """Dirichlet's α times the number of legal moves."""
    sampled_plies: int = Field(30, ge=0)
    """Until this many moves have been played, a move is drawn in proportion to its visits. Published: 30."""
    search_value_weight: Annotated[float, Tuned(0, 1)] = Field(0.75, ge=0, le=1)
    """The share of the value target that is the best move's search value. The rest is the game's result."""
    lookahead: float = Field(0.0, ge=0, le=1e6)
    """Take that search value from later moves too, with weights that fall geometrically and average this many moves
    ahead: a TD(λ) return."""
    resign: float = Field(1.0, gt=0, le=1)
    """A player resigns when its search's value is below minus this, as in AlphaGo Zero, so 1 means never. A tenth of
    the games are played out all the same."""

    def leaves_per_game(self, typical: TypicalGame) -> float:
        return typical.plies * self.budget
