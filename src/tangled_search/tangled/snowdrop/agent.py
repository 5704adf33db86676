"""One of our agents as a `GameAgentBase`. Importing this module imports snowdrop."""

from itertools import count
from typing import Any

import numpy as np
from snowdrop_tangled_game_engine import Game, GameAgentBase

from tangled_search.agents.base import Agent, announce_model_warnings
from tangled_search.agents.choices import Choices
from tangled_search.agents.registry import AgentLike, make_agent, parse_agent
from tangled_search.agents.seat import consult
from tangled_search.core.seeds import derive_seed
from tangled_search.core.specs import SpecLike
from tangled_search.games.openings import RESIGN
from tangled_search.matches.context import Context, GameLike
from tangled_search.tangled.snowdrop.boards import BoardKey, board_key, game_for

_serials = count(1)


class TangledSearchAgent(GameAgentBase):  # type: ignore[misc]
    def __init__(
        self, agent: AgentLike, player_id: str | None, game: GameLike | None, judge: SpecLike | None, seed: int
    ) -> None:
        # Snowdrop tells whose turn it is by the id, so two agents with one spec need different ones.
        super().__init__(player_id or f"{parse_agent(agent).text} #{next(_serials)}")
        self._spec, self._game, self._judge, self._seed = agent, game, judge, seed
        self._agents: dict[BoardKey, Agent[Any]] = {}
        self._moves_made = 0

    def make_move(self, game: Any) -> tuple[int, int, int]:
        shown = game.get_game_state()
        if game.is_game_over():
            return Game.MoveType.NONE.value, 0, 0
        if (key := board_key(shown)) not in self._agents:
            context = Context(game_for(key, self._game), self._judge, self._seed, None)
            made = make_agent(self._spec, context.judge, Choices(lone_game=True))
            made.prepare()
            announce_model_warnings(made)
            self._agents[key] = made
        agent = self._agents[key]
        state = agent.game.parse_state(shown)
        # Snowdrop's games all start from the empty board, so one seed for every move would repeat one game.
        self._moves_made += 1
        seeds = np.array([derive_seed(self._seed, "snowdrop", self._moves_made)], np.uint64)
        if (move := int(consult(agent, state[None], seeds).moves[0])) == RESIGN:
            return Game.MoveType.QUIT.value, 0, 0
        edge, colour = divmod(move, 3)
        return Game.MoveType.EDGE.value, edge, colour + 1
