"""Alpha-beta with Monte-Carlo move ordering and evaluation (Zhao and Müller, 2005), as a state machine.

Each step returns the next step. All state is in `Stacks`, so a tree can pause before any leaf without changing what it
goes on to do.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words, mix, random_below
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.rules import Rules, playout
from tangled_search.search.alphabeta.tree import (
    NO_SLOT,
    PLAYOUTS_AT_ONCE,
    PROVEN,
    TO_THE_END,
    Memory,
    Stacks,
    claim_entry,
    find_slot,
)
from tangled_search.search.leaves import NO_TICKET, InKernel, Leaves, ask_evaluator, ask_referee

# A tree can pause before _ENTER or _SAMPLE, which spend leaves, and before the next three, which read answers.
_DEEPEN, _ENTER, _SAMPLE, _ENDED, _ADD_UP, _VALUED, _EXPAND, _DESCEND, _RETURN, _CLOSE, DONE = range(11)
_SUREST_ESTIMATE = 1 - 1e-7  # Scales estimates, so that none ties with a proven result or ends a search.
_ENDING_WORK = 8  # Finished positions are few and costly to value, so the table prefers them to small subtrees.


class Plan(NamedTuple):
    depth: int  # The depth of the last iteration.
    solver: bool  # Search to that depth at once, with no shallower iterations.
    ordering_depth: int
    for_score: bool
    score_weight: float
    score_scale: float
    learned: bool  # A network estimates a position, in place of playouts.
    unbounded: bool  # The network's values can leave [-1, 1].
    # The next two are indexed by the number of moves played, [max_length + 1].
    playouts: Array  # int64: for one estimate.
    endgame: Array  # float64: a frontier position that would get this many playouts is searched to the end instead.


class Requests(NamedTuple):
    """Positions that only Python can value. A solver has one referee for each of the two kinds."""

    endings: Leaves  # The finished games that the search itself reached, and the positions for a network.
    playouts: Leaves


@kernel
def advance(
    rules: Rules,
    network: InKernel,
    playout_rules: Rules,
    stacks: Stacks,
    memory: Memory,
    requests: Requests,
    plan: Plan,
    budget: int,
) -> None:
    """Search in each tree until its budget is spent, its last iteration is over, or it must wait for a referee."""
    for tree in range(len(stacks.headers)):
        header, row = stacks.headers[tree], tree % len(memory.entries)
        step, waiting = header.step, False
        while step != DONE and not waiting:
            if header.spent >= budget and step in (_ENTER, _SAMPLE):
                break
            if step == _DESCEND:
                step = _descend(rules, stacks, tree)
            elif step == _ENTER:
                step = _enter(rules, stacks, tree, memory, row, requests.endings, plan)
                if step == _VALUED:
                    _ask_network(rules, network, stacks, tree, requests.endings)
                waiting = step in (_ENDED, _VALUED) and header.ticket != NO_TICKET
            elif step == _VALUED:
                step = _take_value(stacks, tree, requests.endings, plan)
            elif step == _RETURN:
                step = _return(stacks, tree)
            elif step == _EXPAND:
                step = _expand(rules, stacks, tree, memory, row, plan)
            elif step == _CLOSE:
                step = _close(stacks, tree, memory, row)
            elif step == _ENDED:
                step = _end(stacks, tree, memory, row, requests.endings, plan)
            elif step == _SAMPLE:
                step, waiting = _ADD_UP, _sample(playout_rules, stacks, tree, requests.playouts, plan, budget)
            elif step == _ADD_UP:
                step = _add_up(rules, stacks, tree, memory, row, requests.playouts, plan)
            else:
                step = _deepen(rules, stacks, tree, plan)
        header.step = step


@inline
def _deepen(rules: Rules, stacks: Stacks, tree: int, plan: Plan) -> int:
    """Start an iteration. At depth 1 the playouts double first, so that any budget sees as many moves as it can."""
    header, root = stacks.headers[tree], stacks.frames[tree, 0]
    if not header.iteration:
        root.depth, header.playouts = (plan.depth, 2**31 - 1) if plan.solver else (1, 1)
    elif header.proven:
        return DONE
    elif root.depth == 1 and header.playouts < plan.playouts[rules.moves_played(stacks.states[tree, 0]) + 1]:
        header.playouts *= 2
    elif root.depth < plan.depth:
        root.depth += 1
    else:
        return DONE
    header.iteration += 1
    root.high = math.inf if plan.for_score else 1.0
    root.low, root.hint = -root.high, root.best_move if header.iteration > 1 else NO_MOVE
    return _EXPAND


@inline
def _wanted_playouts(rules: Rules, stacks: Stacks, tree: int, plan: Plan) -> int:
    header = stacks.headers[tree]
    return min(header.playouts, plan.playouts[rules.moves_played(stacks.states[tree, header.ply])])


@inline
def _enter(rules: Rules, stacks: Stacks, tree: int, memory: Memory, row: int, endings: Leaves, plan: Plan) -> int:
    """Choose the next step for a position. A position that the transposition table settles counts as a leaf."""
    header = stacks.headers[tree]
    frame, state = stacks.frames[tree, header.ply], stacks.states[tree, header.ply]
    frame.hint, header.total, header.sampled = NO_MOVE, 0.0, 0
    slot = find_slot(memory, row, state)
    if slot != NO_SLOT:
        entry = memory.entries[row, slot]
        frame.hint, header.total, header.sampled = entry.move, entry.total, entry.playouts
        header.proven = entry.iteration == PROVEN
        current = header.proven or (entry.iteration == header.iteration and entry.depth >= frame.depth)
        if current and (entry.upper <= frame.low or entry.lower >= min(frame.high, entry.upper)):
            header.value = entry.upper if entry.upper <= frame.low else entry.lower
            header.spent += 1
            return _RETURN
    if rules.is_over(state):
        result, score = rules.outcome(state)
        header.value = score if plan.for_score else result
        header.ticket = ask_referee(endings, state) if math.isnan(result) else NO_TICKET
        header.spent += 1
        return _ENDED
    if frame.depth:
        return _EXPAND
    if plan.learned:
        return _VALUED
    wanted = _wanted_playouts(rules, stacks, tree, plan)
    if wanted >= plan.endgame[rules.moves_played(state)] and not stacks.frames[tree, header.ply - 1].ordering:
        frame.depth = TO_THE_END
        return _EXPAND
    if header.sampled < wanted:
        return _SAMPLE
    header.spent += 1
    return _ADD_UP


@inline
def _ask_network(rules: Rules, network: InKernel, stacks: Stacks, tree: int, leaves: Leaves) -> None:
    header, state = stacks.headers[tree], stacks.states[tree, stacks.headers[tree].ply]
    header.value = network.position_value(rules, state)
    header.ticket = ask_evaluator(leaves, state) if math.isnan(header.value) else NO_TICKET
    header.spent += 1


@inline
def _take_value(stacks: Stacks, tree: int, leaves: Leaves, plan: Plan) -> int:
    header = stacks.headers[tree]
    value = header.value if header.ticket == NO_TICKET else leaves.values[header.ticket]
    header.value, header.proven = _SUREST_ESTIMATE * (value / (1 + abs(value)) if plan.unbounded else value), False
    return _RETURN


@inline
def _end(stacks: Stacks, tree: int, memory: Memory, row: int, endings: Leaves, plan: Plan) -> int:
    header = stacks.headers[tree]
    if header.ticket != NO_TICKET:
        header.value = endings.scores[header.ticket] if plan.for_score else endings.results[header.ticket]
    entry = claim_entry(memory, row, stacks.states[tree, header.ply], _ENDING_WORK)
    entry.lower, entry.upper, entry.iteration, header.proven = header.value, header.value, PROVEN, True
    return _RETURN


@inline
def _sample(rules: Rules, stacks: Stacks, tree: int, leaves: Leaves, plan: Plan, budget: int) -> bool:
    """Play some of a position's playouts, and say whether any of them waits for the referee."""
    header = stacks.headers[tree]
    missing = _wanted_playouts(rules, stacks, tree, plan) - header.sampled
    header.pending = min(missing, budget - header.spent, PLAYOUTS_AT_ONCE)
    header.spent += header.pending
    waiting = False
    for index in range(header.pending):
        # Common random numbers: every position's k-th playout draws the same numbers, so that luck largely cancels
        # between rival moves. Each estimate is still unbiased.
        stacks.stream[0] = mix(stacks.streams[tree, 0] + np.uint64(header.sampled + index + 1))
        copy_words(stacks.states[tree, header.ply], stacks.state)
        playout(rules, stacks.state, stacks.stream, stacks.playout_moves)
        played = stacks.playouts[tree, index]
        played.result, played.score = rules.outcome(stacks.state)
        if math.isnan(played.result):
            played.ticket, waiting = ask_referee(leaves, stacks.state), True
    return waiting


@inline
def _add_up(rules: Rules, stacks: Stacks, tree: int, memory: Memory, row: int, leaves: Leaves, plan: Plan) -> int:
    """Playouts are added in their own order, so the sum does not depend on which of them the kernel could value."""
    header = stacks.headers[tree]
    for index in range(header.pending):
        played = stacks.playouts[tree, index]
        result, score = played.result, played.score
        if math.isnan(result):
            result, score = leaves.results[played.ticket], leaves.scores[played.ticket]
        margin = score / (abs(score) + plan.score_scale)
        header.total += score if plan.for_score else result + plan.score_weight * (margin - result)
    header.sampled += header.pending
    header.pending = 0
    if header.sampled < _wanted_playouts(rules, stacks, tree, plan):
        return _SAMPLE
    entry = claim_entry(memory, row, stacks.states[tree, header.ply], 1)
    entry.total, entry.playouts = header.total, header.sampled
    header.value, header.proven = header.total / header.sampled * _SUREST_ESTIMATE, False
    return _RETURN


@inline
def _expand(rules: Rules, stacks: Stacks, tree: int, memory: Memory, row: int, plan: Plan) -> int:
    """List a position's moves, ranked by the history heuristic or, at the root, by the iteration before."""
    header = stacks.headers[tree]
    ply = header.ply
    frame, state = stacks.frames[tree, ply], stacks.states[tree, ply]
    moves, ranks, side = stacks.moves[tree, ply], stacks.ranks[tree, ply], rules.mover(state)
    frame.count, frame.index, frame.sign = rules.legal_moves(state, moves), 0, 1 - 2 * side
    frame.first_low, frame.first_high, frame.spent_before = frame.low, frame.high, header.spent
    frame.best, frame.best_move, frame.proven = -frame.sign * math.inf, NO_MOVE, True
    revisited = not ply and header.iteration > 1
    frame.ordering = ply < plan.ordering_depth and frame.depth > 1 and frame.count > 1 and not revisited
    if not ply:  # Ties fall to the earlier move, so the rules' own order must leave no trace.
        stacks.stream[0] = stacks.streams[tree, 0]
        for index in range(frame.count):
            other = random_below(stacks.stream, index + 1)
            moves[index], moves[other] = moves[other], moves[index]
    for index in range(frame.count):
        move = moves[index]
        rank = frame.sign * stacks.root_moves[tree, move].value if revisited else memory.history[row, side, move]
        ranks[index] = math.inf if move == frame.hint else rank
    return _DESCEND


@inline
def _descend(rules: Rules, stacks: Stacks, tree: int) -> int:
    """Step into the best-ranked move that is left."""
    header = stacks.headers[tree]
    ply = header.ply
    frame, child = stacks.frames[tree, ply], stacks.frames[tree, ply + 1]
    moves, ranks, index = stacks.moves[tree, ply], stacks.ranks[tree, ply], frame.index
    if frame.ordering:
        child.depth, child.low, child.high = 0, -math.inf, math.inf
    else:
        child.depth, child.low, child.high = frame.depth - 1, frame.low, frame.high
        top, top_rank = index, ranks[index]
        for other in range(index + 1, frame.count):
            if ranks[other] > top_rank:
                top, top_rank = other, ranks[other]
        moves[index], moves[top], ranks[top] = moves[top], moves[index], ranks[index]
    copy_words(stacks.states[tree, ply], stacks.states[tree, ply + 1])
    rules.play(stacks.states[tree, ply + 1], moves[index])
    header.ply += 1
    return _ENTER


@inline
def _return(stacks: Stacks, tree: int) -> int:
    """Hand a position's value to its parent."""
    header = stacks.headers[tree]
    header.ply -= 1
    frame, value = stacks.frames[tree, header.ply], header.value
    move = stacks.moves[tree, header.ply, frame.index]
    if not header.ply:
        known = stacks.root_moves[tree, move]
        known.value, known.proven = value, header.proven
        known.leaves += header.spent - header.move_start
        header.move_start = header.spent
    if frame.ordering:
        stacks.ranks[tree, header.ply, frame.index] = math.inf if move == frame.hint else frame.sign * value
        frame.index = (frame.index + 1) % frame.count
        frame.ordering = frame.index > 0
        return _DESCEND
    frame.index += 1
    frame.proven &= header.proven
    if frame.sign * value > frame.sign * frame.best:
        frame.best, frame.best_move = value, move
        if frame.sign > 0:
            frame.low = max(frame.low, value)
        else:
            frame.high = min(frame.high, value)
        if frame.low >= frame.high:
            frame.proven = header.proven  # A cut-off rests on this move alone.
            return _CLOSE
    return _DESCEND if frame.index < frame.count else _CLOSE


@inline
def _close(stacks: Stacks, tree: int, memory: Memory, row: int) -> int:
    """Record what a position's search showed: its value if that lies inside the window, and otherwise a bound."""
    header = stacks.headers[tree]
    frame = stacks.frames[tree, header.ply]
    work = header.spent - frame.spent_before
    entry = claim_entry(memory, row, stacks.states[tree, header.ply], work)
    iteration = PROVEN if frame.proven else header.iteration
    if entry.iteration != iteration or not (frame.proven or entry.depth == frame.depth):
        entry.lower, entry.upper, entry.iteration, entry.depth = -math.inf, math.inf, iteration, frame.depth
    if frame.best > frame.first_low:
        entry.lower = max(entry.lower, frame.best)
    if frame.best < frame.first_high:
        entry.upper = min(entry.upper, frame.best)
    improved = frame.best > frame.first_low if frame.sign > 0 else frame.best < frame.first_high
    if improved or entry.move == NO_MOVE:
        entry.move = frame.best_move
    if improved:
        memory.history[row, int(frame.sign < 0), frame.best_move] += work
    header.value, header.proven = frame.best, frame.proven
    return _RETURN if header.ply else _DEEPEN


@kernel
def follow_lines(rules: Rules, stacks: Stacks, memory: Memory, lines: Array) -> None:
    """Continue each line from its first move, for as long as the table remembers a best one."""
    for tree in range(len(lines)):
        row = tree % len(memory.entries)
        copy_words(stacks.states[tree, 0], stacks.state)
        for ply in range(1, lines.shape[1]):
            rules.play(stacks.state, lines[tree, ply - 1])
            slot = find_slot(memory, row, stacks.state)
            if slot == NO_SLOT or memory.entries[row, slot].move == NO_MOVE:
                break
            lines[tree, ply] = memory.entries[row, slot].move
