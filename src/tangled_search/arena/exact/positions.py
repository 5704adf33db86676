"""Positions that a user names, and an agent's answers on many of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.arena.cluster.runner import Runner
from tangled_search.arena.context import Context, PathLike
from tangled_search.arena.costs.bill import Bill
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import derive_seed
from tangled_search.core.storage.files import user_path
from tangled_search.core.workers import run_blocks
from tangled_search.games.base import Game
from tangled_search.search.decisions import Decisions

MAX_STATES = 1_000_000
_POSITIONS_PER_BLOCK = 256


def gather_states(game: Game, states: str | Sequence[str], file: PathLike | None) -> Array:
    """The given states, then those in `file`. With neither, the game's first position."""
    parsed = [game.parse_state(text) for text in ([states] if isinstance(states, str) else states)]
    if file is not None:
        parsed += game.read_states(user_path(file), MAX_STATES)
        if not parsed:
            raise InputError(f"{file} holds no states.")
    return np.array(parsed) if parsed else game.starts(1)


def bill_for_asking(bill: Bill, agent: Agent[Any], positions: int) -> None:
    bill.trainings([agent])
    batch = min(positions, _POSITIONS_PER_BLOCK)
    bill.moves(agent, positions, batch, positions / batch, 0, "fewer positions")


def ask(
    context: Context,
    agent: Agent[Any],
    states: Array,
    advance: Callable[[int], None] | None = None,
    runner: Runner | None = None,
) -> Decisions:
    """One seed serves every position and every command, so what `audit` finds, `analyze` shows again."""
    where = runner or Runner(context.workers)

    def decide(start: int) -> Decisions:
        block = states[start : start + _POSITIONS_PER_BLOCK]
        return where.consult(agent, block, np.full(len(block), derive_seed(context.seed, "agent"), np.uint64))

    parts = []
    starts = range(0, len(states), _POSITIONS_PER_BLOCK)
    for part in run_blocks(decide, starts, min(where.threads, max(len(starts), 1))):
        parts.append(part)
        if advance is not None:
            advance(len(part.moves))
    return Decisions.join(parts or [Decisions.blank(agent.game, 0)])
