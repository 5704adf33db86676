"""The first `Position` of a game that a program steps through."""

from collections.abc import Mapping, Sequence
from typing import Any

from tangled_search.agents.base import AgentSettings
from tangled_search.agents.own.player import Position, Turn
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.seeds import derive_seed
from tangled_search.core.specs import SpecLike
from tangled_search.games.notation import parse_setup
from tangled_search.games.referee import Referee
from tangled_search.games.spending import caps_of
from tangled_search.matches.context import Context, GameLike

PROGRAM = "the program"  # The owner of the caps of all positions and loaded agents.
_DEFAULT_BUDGET = AgentSettings().budget
_capped: dict[int, Referee] = {}  # One for each cap, by its id.


def start(
    game: GameLike = DEFAULT_GAME,
    *,
    judge: SpecLike | None = None,
    state: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Position:
    """The first position of `game`, or the one that `state` gives, in the game's notation or as a list of moves.

    `judge` is asked only by `result` and `score`. `seed` fixes the `rng` that the position and its successors share.
    """
    with caps_of(PROGRAM):
        context = Context(game, judge, seed, None)
    hold_cap(context.judge)
    return position_of(context.judge, context.seed, state)


def position_of(judge: Referee, seed: int, state: Any = None) -> Position:
    turn, game = Turn(judge, derive_seed(seed, "start"), _DEFAULT_BUDGET, None), judge.game
    if isinstance(state, list | tuple) and all(isinstance(move, str) for move in state):
        state = " ".join(state) or None
    if not isinstance(state, str | None) and not (game.adjudicated and isinstance(state, Mapping)):  # Snowdrop's.
        raise InputError(f"A state is text or a list of moves, and not {shorten(repr(state))}.")
    return Position(turn, game.start(), []) if state is None else Position(turn, *parse_setup(game, state))


def hold_cap(referee: Referee) -> None:
    """Equal referees share a cap only while one of them lives, so a loop over `start` would get a new cap each time."""
    if (spending := referee.spending) is not None:
        _capped.setdefault(id(spending.cap), referee)
