"""A person's games against an agent. The terminal and the play page both use this."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tangled_search.agents.base import announce_model_warnings
from tangled_search.agents.choices import Choices
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.agents.seat import Seat, consult
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten, unknown
from tangled_search.core.seeds import derive_seed
from tangled_search.games.base import Ruling
from tangled_search.games.drawing import Explanation
from tangled_search.games.openings import RESIGN
from tangled_search.matches.context import Context, known
from tangled_search.matches.executor import Executor
from tangled_search.search.decisions import Decisions
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import solution_for


@dataclass(frozen=True)
class Opinion:
    """The agent's view of a position. Values are from the person's side, and None if the agent has none."""

    move: str
    value: float | None
    move_values: dict[str, float]


@dataclass(frozen=True)
class NamedRuling:
    """A ruling as a person is shown it, with the winner by name."""

    judge: str
    winner: str  # A seat, or "draw".
    score: float  # The first player's score.
    influence: list[float | None] | None = None  # By vertex, in Tangled.


class Session:
    """One game at a time against one agent. It is not safe to call from several threads at once."""

    def __init__(self, context: Context, agent: AgentLike, seat: str | None = None) -> None:
        self.context, self.game = context, context.game
        self.agent = make_agent(agent, context.judge, Choices(lone_game=True))
        self._games_started = 0
        self._seat = Seat(self.agent)
        self._known_rulings: dict[bytes, list[Ruling]] = {}  # By finished state.
        self.restart(seat or self.game.seats[0])

    def restart(self, seat: str) -> None:
        """Start a new game, with the person in `seat`: the game's name for it, or first or second."""
        seats = {name: index for names in (self.game.seats, ("first", "second")) for index, name in enumerate(names)}
        if seat.lower() not in seats:
            raise unknown("seat", shorten(seat), seats)
        self.seat = seats[seat.lower()]
        self.moves: list[str] = []
        self._history = [self.game.starts(1)]
        self._games_started += 1
        self.agent_resigned = False
        self._seat.close()

    def prepare(self) -> None:
        """Train, load and compile now, so that the first and last replies are as quick as the others."""
        Executor(self.context.workers).make_ready([self.agent])
        announce_model_warnings(self.agent)
        if self.agent.own_class is None and self.agent.referee.instant and self.agent.repeatable:
            self._decide()
        if self.context.judge.instant:
            states, seeds = self.game.starts(1), np.zeros(1, np.uint64)
            while not self.game.is_over(states)[0]:
                states = self.game.play(states, self.game.random_moves(states, seeds))
            self.context.judge.rulings(states[0])

    @property
    def state(self) -> Array:
        return self._history[-1][0]

    @property
    def states(self) -> Array:
        """uint64 [moves + 1, words]: the first position, and the position after each move."""
        return np.concatenate(self._history)

    @property
    def is_over(self) -> bool:
        return self.agent_resigned or bool(self.game.is_over(self._history[-1])[0])

    @property
    def persons_turn(self) -> bool:
        return not self.is_over and self._mover(-1) == self.seat

    @property
    def legal_moves(self) -> list[str]:
        """The names of the person's legal moves, which are none unless it is the person's turn."""
        moves = np.flatnonzero(self.game.legal(self._history[-1])[0]).tolist() if self.persons_turn else []
        return [self.game.move_names[move] for move in moves]

    @property
    def can_undo(self) -> bool:
        return bool(self._persons_plies())

    def play(self, move: str) -> None:
        self._require_turn()
        if move not in self.legal_moves:
            raise InputError(f"{shorten(move)} is not a legal move here.")
        self._push(self.game.move_numbers[move])

    def reply(self) -> list[str]:
        """The agent's moves, until it is the person's turn or the game is over."""
        before = len(self.moves)
        while not self.is_over and not self.persons_turn:
            if (move := int(self._decide(own=True).moves[0])) == RESIGN:
                self.agent_resigned = True
            else:
                self._push(move)
        return self.moves[before:]

    def undo(self) -> None:
        """Take back the person's last turn, and the replies to it."""
        if not self.can_undo:
            raise InputError("You have no move to take back.")
        ply, self.agent_resigned = self._persons_plies()[-1], False
        ply -= ply % self.game.turn_parts
        del self.moves[ply:], self._history[ply + 1 :]

    def opinion(self) -> Opinion:
        self._require_turn()
        decisions = self._decide()
        return Opinion(
            "resign" if decisions.moves[0] == RESIGN else self.game.move_names[decisions.moves[0]],
            known((1 - 2 * self.seat) * decisions.values[0]),
            self._for_person(decisions.move_values[0]),
        )

    @cached_property
    def solution(self) -> Solution | None:
        """The exact solution, if it takes no more than seconds of CPU time and nothing else."""
        with suppress(InputError):
            if (solution := solution_for(self.context.judge)).is_quick:
                return solution
        return None

    def exact_values(self) -> dict[str, float]:
        """The person's result under perfect play after each legal move. Empty if there is no `solution`."""
        self._require_turn()
        return {} if self.solution is None else self._for_person(self.solution.move_values(self._history[-1])[0])

    def rulings(self) -> list[NamedRuling]:
        """The judge's ruling on a finished game. In Tangled, a classical or quantum judge's may follow it."""
        if self.agent_resigned:
            return [NamedRuling("resignation", self.game.seats[self.seat], 1.0 - 2 * self.seat)]
        return [
            NamedRuling(judge, self._winner(result), score, None if influence is None else list(map(known, influence)))
            for judge, result, score, influence in self._rulings()
        ]

    def result_in_words(self) -> str:
        """Who won the finished game, as the person is told it."""
        if self.game.results_are_probabilities and not self.agent_resigned:
            return f"You win with probability {(1 + (1 - 2 * self.seat) * self._rulings()[0].result) / 2:.1%}"
        results = {"draw": "It is a draw", self.game.seats[self.seat]: "You win"}
        return results.get(self.rulings()[0].winner, f"{self.agent.label} wins")

    def explain_result(self) -> Explanation:
        """Why the finished game was won or drawn."""
        if self.agent_resigned:
            return Explanation(f"{self.agent.label} has resigned.")
        return self.game.explain_result(self.state, self._rulings()[0])

    def _rulings(self) -> list[Ruling]:
        if (key := self.state.tobytes()) not in self._known_rulings:
            self._known_rulings[key] = self.context.judge.rulings(self.state)
        return self._known_rulings[key]

    def _winner(self, result: float) -> str:
        return "draw" if result == 0 else self.game.seats[int(result < 0)]

    def _for_person(self, values: Array) -> dict[str, float]:
        own = {move: known((1 - 2 * self.seat) * values[self.game.move_numbers[move]]) for move in self.legal_moves}
        return {move: value for move, value in own.items() if value is not None}

    def _decide(self, *, own: bool = False) -> Decisions:
        """With `own`, the agent makes its own move, through its `GameSession`. Otherwise it only gives advice."""
        seeds = np.array([derive_seed(self.context.seed, "play", self._games_started)], np.uint64)
        asked = self._history[-1], seeds, [[self.game.move_numbers[move] for move in self.moves]]
        return self._seat.decide([0], *asked) if own else consult(self.agent, *asked)

    def _push(self, move: int) -> None:
        self._history.append(self.game.play(self._history[-1], np.array([move])))
        self.moves.append(self.game.move_names[move])

    def _mover(self, ply: int) -> int:
        return int(self.game.movers(self._history[ply])[0])

    def _persons_plies(self) -> list[int]:
        return [ply for ply in range(len(self.moves)) if self._mover(ply) == self.seat]

    def _require_turn(self) -> None:
        if not self.persons_turn:
            raise InputError("The game is over." if self.is_over else "It is not your turn.")
