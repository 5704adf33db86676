"""Positions that a user names, and an agent's answers on many of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent, AgentError
from tangled_search.agents.seat import Histories, consult
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import derive_seed
from tangled_search.core.storage.files import user_path
from tangled_search.core.workers import run_blocks
from tangled_search.games.base import Game, Setup
from tangled_search.games.notation import parse_setup
from tangled_search.games.openings import RESIGN
from tangled_search.games.position_files import RECORD_SUFFIXES, read_setups
from tangled_search.matches.context import Context, PathLike
from tangled_search.matches.executor import Executor
from tangled_search.search.decisions import Decisions
from tangled_search.studies.costs.work import ToAsk

MAX_STATES = 1_000_000
ASKING_ADVICE = "give the agent a smaller budget or fewer seconds, or ask for fewer positions"
_POSITIONS_PER_BLOCK = 256


def gather_setups(game: Game, states: str | Sequence[str], file: PathLike | None) -> tuple[Array, Histories]:
    """`states` and then the states in `file`, or else the first position, each with its move history if known."""
    setups: list[Setup] = []
    for text in [states] if isinstance(states, str) else states:
        is_file = isinstance(text, str) and text.lower().endswith((*RECORD_SUFFIXES, ".obf", ".pgn"))
        setups += read_setups(game, user_path(text), MAX_STATES) if is_file else [parse_setup(game, text)]
    if file is not None:
        setups += read_setups(game, user_path(file), MAX_STATES)
    if not setups and (file is not None or len(states)):
        raise InputError(f"{file or states} holds no states.")
    setups = setups or [Setup(game.start(), [])]
    return np.array([setup.state for setup in setups]), [setup.line for setup in setups]


def to_ask(agent: Agent[Any], positions: int) -> ToAsk:
    """The work of `ask`."""
    return ToAsk(agent, positions, min(positions, _block_size(agent)))


def _block_size(agent: Agent[Any]) -> int:
    return _POSITIONS_PER_BLOCK if agent.openings_at_once is None else 2 * agent.openings_at_once


def asking_seeds(context: Context, count: int) -> Array:
    """Every command uses the same seed, so `analyze` repeats an error that `audit` found."""
    return np.full(count, derive_seed(context.seed, "agent"), np.uint64)


def require_moves(agent: Agent[Any], states: Array, decided: Decisions) -> Decisions:
    if (resigned := decided.moves == RESIGN).any():
        state = agent.game.format_state(states[resigned.argmax()])
        raise AgentError(f"{agent.label} resigned in {state}, where this command needs a move.")
    return decided


def ask(
    context: Context,
    agent: Agent[Any],
    states: Array,
    advance: Callable[[int], None] | None = None,
    executor: Executor | None = None,
    histories: Histories | None = None,
    *,
    may_resign: bool = False,
) -> Decisions:
    """The agent's decisions, with each position as a game of its own."""
    where, size = executor or Executor(context.workers), _block_size(agent)

    def decide(start: int) -> Decisions:
        block, lines = states[start : start + size], histories and histories[start : start + size]
        decided = where.call(consult, [agent], block, asking_seeds(context, len(block)), lines)
        return decided if may_resign else require_moves(agent, block, decided)

    parts = []
    starts = range(0, len(states), size)
    for part in run_blocks(decide, starts, min(where.threads, max(len(starts), 1))):
        parts.append(part)
        if advance is not None:
            advance(len(part.moves))
    return Decisions.join(parts or [Decisions.blank(agent.game, 0)])
