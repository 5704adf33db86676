"""Any agent, for a program that asks it for one move at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tangled_search.agents.base import Agent, announce_model_warnings, prepare
from tangled_search.agents.choices import Choices
from tangled_search.agents.given_game import game_for
from tangled_search.agents.learned import has_training
from tangled_search.agents.own.player import Position, Unpacked
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.agents.seat import Seat
from tangled_search.core.arrays import Array
from tangled_search.core.checked import Seed, checked_number
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.seeds import derive_seed
from tangled_search.core.specs import SpecLike
from tangled_search.games.openings import RESIGN, moves_of
from tangled_search.games.referee import Referee
from tangled_search.games.spending import caps_of
from tangled_search.matches.context import Context, GameLike, known
from tangled_search.matches.executor import Executor
from tangled_search.search.decisions import Decisions
from tangled_search.tools.embedding.positions import PROGRAM, hold_cap, position_of

RESIGN_NAME = "resign"


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A move with its evidence. Values are the first player's. What the agent does not estimate is None or left out."""

    move: str
    value: float | None
    evaluations: int  # The leaves that were valued.
    line: list[str]  # The expected continuation.
    visits: dict[str, int]  # These three are by move.
    values: dict[str, float]
    priors: dict[str, float]


class LoadedAgent:
    """What `load_agent` returns. It follows one game at a time, in either seat or both, and is not thread-safe."""

    def __init__(self, agent: Agent[Any], judge: Referee, seed: int) -> None:
        self.label, self.game = agent.label, agent.game
        self._agent, self._seat, self._judge = agent, Seat(agent), judge
        self._asked: Unpacked | None = None
        self.new_game(seed)

    def start(self, state: str | Sequence[str] | None = None) -> Position:
        """As the function `start`, with this agent's game and judge."""
        return position_of(self._judge, self._seed, state)

    def choose(self, position: Position) -> str:
        """One of `position.moves`, or `resign` from an outside engine that gives up."""
        return self._name(self._decide(position).moves[0])

    def analyze(self, position: Position) -> Choice:
        """Search as `choose` does, and return the evidence too."""
        decisions, names = self._decide(position), self.game.move_names
        legal = np.flatnonzero(Unpacked.of(position).legal).tolist()

        def by_move(figures: Array) -> dict[str, float]:
            return {names[move]: figure for move in legal if (figure := known(figures[move])) is not None}

        return Choice(
            move=self._name(decisions.moves[0]),
            value=known(decisions.values[0]),
            evaluations=int(decisions.evaluations[0]),
            line=[self._name(move) for move in moves_of(decisions.lines[0])],
            visits={names[move]: int(decisions.visits[0, move]) for move in legal},
            values=by_move(decisions.move_values[0]),
            priors=by_move(decisions.priors[0]),
        )

    def new_game(self, seed: int | None = None) -> None:
        """Forget the last game, and take the next random stream, or the first one of `seed`."""
        if seed is not None:
            self._seed, self._games = checked_number("seed", seed, Seed), 0
        self._games += 1
        self._seeds = np.array([derive_seed(self._seed, "embedded", self._games)], np.uint64)
        self._seat.close()

    def close(self) -> None:
        """End the game's session, and stop any engine. Asking for another move starts it again."""
        self._seat.close()
        self._agent.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<LoadedAgent {self.label} for {self.game.label}>"

    def _decide(self, position: Position) -> Decisions:
        if not isinstance(position, Position):
            raise InputError(f"{self.label} takes a Position, as `start` returns, and not {shorten(repr(position))}.")
        asked, before = Unpacked.of(position), self._asked
        if before is None or asked.referee is not before.referee:
            self._require_own(asked.referee)
        if position.is_over:
            raise InputError(f"The game is over in {position.state}, so there is no move to make.")
        if before is not None and not asked.continues(before):
            self._seat.close()
        self._asked = asked
        history = asked.moves if asked.origin is None else None
        return self._seat.decide([0], asked.states, self._seeds, [history])

    def _require_own(self, judge: Referee) -> None:
        if judge.game.identity != self.game.identity:
            raise InputError(
                f"{self.label} was loaded for {self.game.label}, and this position is of another game, "
                f"{judge.game.label}. Give load_agent the same game."
            )
        if judge.identity != self._judge.identity:
            raise InputError(
                f"{self.label} was loaded for the judge {self._judge.label}, and this position has another, "
                f"{judge.label}. Give load_agent the same judge. To search with another, give the agent adjudicator=."
            )

    def _name(self, move: int) -> str:
        return RESIGN_NAME if move == RESIGN else self.game.move_names[move]


def load_agent(
    agent: AgentLike,
    *,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> LoadedAgent:
    """`agent`, ready to play. A learner with no `model` is trained now, on `workers` threads, unless it is cached.

    `game` defaults to that of the agent's model, if it is given one.
    """
    with caps_of(PROGRAM):
        context = Context(game_for(game, [agent]), judge, seed, workers)
        made = make_agent(agent, context.judge, Choices(lone_game=True))
    for referee in filter(None, (context.judge, made.referee, *(made.rewards if has_training(made) else ()))):
        hold_cap(referee)
    # Unlike `make_ready`, this leaves a table of scores to the first search that reads it.
    Executor(context.workers).train([made])
    prepare(made)
    announce_model_warnings(made)
    return LoadedAgent(made, context.judge, context.seed)
