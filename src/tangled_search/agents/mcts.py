from typing import Literal

from pydantic import Field

from tangled_search.agents.searching import SearchingAgent, TreeSettings
from tangled_search.search.driver import TreeSearch
from tangled_search.search.mcts.expert import Expert, ExpertParameters
from tangled_search.search.mcts.uct import Uct, UctParameters


class MctsSettings(TreeSettings):
    exploration: float = Field(0.35, ge=0, le=1e6)
    """The c of mean + c √(ln N / n), for results on [0, 1]."""
    rave: bool = False
    """Also judge a move by the playouts in which its player made it later."""
    rave_equivalence: float = Field(3000.0, gt=0, le=1e9)
    """With rave, the visits to a position at which RAVE's statistics and UCT's count equally."""
    solver: bool = False
    """MCTS-Solver: prove exact values where the tree reaches the end of the game, and stop once the root is proven."""
    unvisited: Literal["first", "parent"] = "first"
    """Try every move before repeating one, as published, or count an untried one as one visit at its parent's mean."""


class MctsAgent(SearchingAgent[MctsSettings]):
    """Monte-Carlo tree search: UCT with random playouts, and optionally RAVE and MCTS-Solver."""

    name = "mcts"
    settings_class = MctsSettings

    def search(self) -> TreeSearch:
        settings = self.settings
        parameters = ExpertParameters(
            settings.exploration,
            rave_equivalence=settings.rave_equivalence if settings.rave else 0.0,
            unvisited_first=settings.unvisited == "first",
            solver=settings.solver,
        )
        if parameters == ExpertParameters(settings.exploration):
            return Uct(self.referee, UctParameters(settings.exploration))
        return Expert(self.referee, None, parameters)
