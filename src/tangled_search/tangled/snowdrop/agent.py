"""One of our agents as a `GameAgentBase`. Importing this module imports snowdrop."""

from itertools import count
from typing import Any

from snowdrop_tangled_game_engine import Game, GameAgentBase

from tangled_search.agents.registry import AgentLike, parse_agent
from tangled_search.core.specs import SpecLike
from tangled_search.matches.context import GameLike
from tangled_search.tangled.snowdrop.boards import BoardKey, board_key, game_for
from tangled_search.tools.embedding.agent import RESIGN_NAME, LoadedAgent, load_agent

_serials = count(1)


class TangledSearchAgent(GameAgentBase):  # type: ignore[misc]
    def __init__(
        self, agent: AgentLike, player_id: str | None, game: GameLike | None, judge: SpecLike | None, seed: int
    ) -> None:
        # Snowdrop tells whose turn it is by the id, so two agents with one spec need different ones.
        super().__init__(player_id or f"{parse_agent(agent).text} #{next(_serials)}")
        self._spec, self._game, self._judge, self._seed = agent, game, judge, seed
        self._agents: dict[BoardKey, LoadedAgent] = {}

    def make_move(self, game: Any) -> tuple[int, int, int]:
        shown = game.get_game_state()
        if game.is_game_over():
            return Game.MoveType.NONE.value, 0, 0
        if (key := board_key(shown)) not in self._agents:
            board = game_for(key, self._game)
            self._agents[key] = load_agent(self._spec, game=board, judge=self._judge, seed=self._seed)
        agent = self._agents[key]
        agent.new_game()  # Snowdrop does not say when a game begins, so each move takes the next seed.
        if (move := agent.choose(agent.start(shown))) == RESIGN_NAME:
            return Game.MoveType.QUIT.value, 0, 0
        edge, colour = divmod(agent.game.move_numbers[move], 3)
        return Game.MoveType.EDGE.value, edge, colour + 1
