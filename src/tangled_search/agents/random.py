from tangled_search.agents.base import Agent, AgentSettings
from tangled_search.core.arrays import Array
from tangled_search.search.decisions import Decisions


class RandomAgent(Agent[AgentSettings]):
    """Plays a uniformly random legal move."""

    name = "random"

    def decide(self, states: Array, seeds: Array) -> Decisions:
        return Decisions.of_moves(self.game, self.game.random_moves(states, seeds))
