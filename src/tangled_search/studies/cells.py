"""The parts of a study: its cells, and the matches and audits that measure them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AgentLike
from tangled_search.core.storage.run_format import stored_names
from tangled_search.matches.block import Openings
from tangled_search.matches.context import Context
from tangled_search.matches.match import Match

MAX_SEEDS = 100


@dataclass(frozen=True)
class PlannedCell:
    """One combination of an experiment's values, or one learner of a race."""

    label: str
    spec: AgentLike
    settings: dict[str, Any]  # Its value on each axis of the grid.
    context: Context
    agents: list[Agent[Any]]  # One for each seed.
    opponents: list[list[Agent[Any]]]  # [opponent][seed]
    swept: dict[str, str] = field(default_factory=dict)  # The names of its values on the axes that have several.


class Measurement:
    """One seed's audit of one agent, or match between two. It must be made before they are trained.

    `size` counts positions or openings. `held` has the names of the measurements that the run's folder holds.
    """

    def __init__(
        self,
        context: Context,
        agents: tuple[Agent[Any], ...],
        size: int,
        opening_plies: int = 0,
        held: Collection[str] = (),
    ) -> None:
        self.context, self.agents, self.size = context, agents, size
        self.match = None
        if len(agents) == 2:
            self.match = Match(context.judge, agents, Openings(context.seed, opening_plies), size)
        players = [
            [agent.identity, agent.training_identity if isinstance(agent, LearnedAgent) else None] for agent in agents
        ]
        extent = size if self.match is None else opening_plies  # A match can be extended, so its size is left out.
        game = {**context.game.identity, **context.game.own_code}
        names = stored_names([game, context.judge.identity, context.seed, players, extent])
        self.key = next((name for name in names if name in held), names[0])  # The name of its files.

    @property
    def costly(self) -> bool:
        referees = self.context.judge, *(agent.referee for agent in self.agents)
        return any(referee.spending is not None for referee in referees)
