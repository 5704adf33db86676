"""OpenSpiel's bots, which play on its own rules. The package is optional."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

from pydantic import Field

from tangled_search.agents.base import AgentSettings
from tangled_search.agents.seat import SessionAgent
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.workers import stop_if_cancelled, uncharged
from tangled_search.games.base import position_streams
from tangled_search.games.openings import line_to
from tangled_search.games.openspiel import import_openspiel, own_move
from tangled_search.games.referee import Referee

_MAX_SIMULATIONS, _MAX_MEGABYTES = 2**31 - 1, 4000


class OpenSpielSettings(AgentSettings):
    bot: Literal["mcts", "random"] = "mcts"
    """OpenSpiel's C++ MCTS with one random playout for each leaf, or its uniformly random bot."""
    exploration: float = Field(2.0, ge=0, le=1e6)
    """The exploration constant uct_c, for results on [-1, 1]."""
    solver: bool = True
    """Back up proven results, as MCTS-Solver does."""


class OpenSpielAgent(SessionAgent[OpenSpielSettings]):
    """One of OpenSpiel's bots."""

    name = "openspiel"
    is_outside = True
    settings_class = OpenSpielSettings

    def __init__(self, settings: OpenSpielSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        if (name := self.game.dialects.openspiel) is None:
            raise InputError(f"OpenSpiel does not have {self.game.label}.")
        self.spiel = import_openspiel()
        self.rules = self.spiel.load_game(name)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"engine": f"OpenSpiel {version('open-spiel')}"}

    def choose(self, opened: None, states: Array, seeds: Array, history: Sequence[int] | None) -> tuple[int, int]:
        game, settings = self.game, self.settings
        stop_if_cancelled()
        with uncharged():
            position = self.rules.new_initial_state()
            for move in line_to(game, states[0]) if history is None else history:
                position.apply_action(
                    next(each for each in position.legal_actions() if own_move(game, position, each) == move)
                )
        seed, leaves = int(position_streams(states, seeds)[0, 0] >> 33), 0
        if settings.bot == "random":
            action = self.spiel.make_uniform_random_bot(position.current_player(), seed).step(position)
        else:
            root = self.spiel.MCTSBot(
                self.rules,
                self.spiel.RandomRolloutEvaluator(1, seed),
                settings.exploration,
                max(settings.budget, 2) if self.keeps_budget else _MAX_SIMULATIONS,  # The first only values the root.
                _MAX_MEGABYTES,
                settings.solver,
                seed,
                False,
                max_wall_clock_time=self.move_seconds or -1.0,
            ).mcts_search(position)
            if not root.children:
                raise InputError(f"{self.label} had no time to try a move. Give it more seconds.")
            action, leaves = root.best_child().action, root.explore_count
        return own_move(game, position, action), leaves
