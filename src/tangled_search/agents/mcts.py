from pydantic import Field

from tangled_search.agents.base import AgentSettings, SearchingAgent
from tangled_search.search.uct import Uct, UctParameters


class MctsSettings(AgentSettings):
    exploration: float = Field(0.35, ge=0)
    """The c of mean + c √(ln N / n), for results on [0, 1]."""


class MctsAgent(SearchingAgent[MctsSettings]):
    """Monte-Carlo tree search: UCT with random playouts."""

    name = "mcts"
    settings_class = MctsSettings

    def search(self) -> Uct:
        return Uct(self.referee, UctParameters(self.settings.exploration))
