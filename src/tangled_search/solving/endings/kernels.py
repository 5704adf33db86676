"""Alpha-beta to the end of the game, with a null window: each test asks whether a value reaches a threshold.

A test returns a lower bound if the value reaches the threshold, and otherwise an upper bound. It returns NaN if it must
wait for a referee, or if it is a *probe*, a test with a depth limit, and has met that limit. All of the search's state
is in `Line` and `Roots`, so it can pause before any position.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.rules import Rules
from tangled_search.solving.endings.tables import (
    LOWER,
    MOVE,
    NO_ROW,
    STAMP,
    UPPER,
    Bounds,
    Judged,
    claim_bounds,
    find_bounds,
    judged_value,
    want_judged,
)

# A root is done when its bounds meet. Its `move` reaches the mover's bound, or is NO_MOVE if any move does.
ROOT = np.dtype(
    [("low", "f8"), ("high", "f8"), ("move", "i8"), ("spent", "i8"), ("spent_on_probes", "i8"), ("probes", "i8")]
)
TEST = np.dtype(
    [
        ("root", "i8"),
        ("depth", "i8"),  # The depth at which the test resumes, or NO_TEST.
        ("threshold", "f8"),
        ("horizon", "i8"),  # A probe's depth limit, or 0 in a full test.
        ("prover", "i8"),  # The side for which a probe seeks a proof.
        ("until", "i8"),  # The test is dropped once its root has spent this many positions.
        ("stamp", "i8"),  # Stored with each position that gave NaN, which is retried only under a new stamp.
    ]
)
FRAME = np.dtype(
    [
        ("best", "f8"),  # The best bound for the mover so far.
        ("mover", "i8"),
        ("move", "i8"),  # The one that is being tried.
        ("untried", "i8"),
        ("unknown", "i8"),  # Moves that gave NaN.
        ("failed", "i8"),  # Moves that are known not to settle the test.
        ("spent_before", "i8"),
    ]
)
NO_TEST = -1

_NEVER = 2**62
_BEFORE_FIRST_PROBE = 200  # Positions.
_PROBE_SHARE = 4  # Probes get at most about a quarter of the work.


class Roots(NamedTuple):
    states: Array  # uint64 [roots, words]
    facts: Array  # ROOT [roots]


class Line(NamedTuple):
    """The test that is under way, and the line that it has reached, by depth."""

    test: Array  # TEST [1]
    states: Array  # uint64 [depths, words]
    frames: Array  # FRAME [depths]
    moves: Array  # int32 [depths, max_branching]
    ranks: Array  # float64 [depths, max_branching]: the lowest goes first.
    history: Array  # float64 [2, actions]: the work of the searches that each side's move has cut short.


class Goal(NamedTuple):
    for_score: bool
    waits: bool  # Whether finished games are valued by a referee, so that few should be asked about.
    step: float  # How far a threshold goes beyond a bound, at least, while the other bound is infinite.
    allowance: int  # A root that has spent more positions is given up.


@kernel
def advance(rules: Rules, roots: Roots, line: Line, bounds: Bounds, judged: Judged, goal: Goal, most: int) -> None:
    """Test each root until it is done or waits. Pause after about `most` positions, or when `judged` is full."""
    test = line.test[0]
    while test.root < len(roots.states) and most > 0 and judged.size[0] < len(judged.states):
        root = roots.facts[test.root]
        if root.low >= root.high or root.spent > goal.allowance:
            test.root, test.depth = test.root + 1, NO_TEST
            continue
        if test.depth == NO_TEST or root.spent >= test.until:
            copy_words(roots.states[test.root], line.states[0])
            _begin(test, root, goal)
        before = root.spent
        stop = min(before + most, test.until, goal.allowance + 1)
        value, root.spent = _search(rules, line, bounds, judged, goal, before, stop)
        most -= root.spent - before
        root.spent_on_probes += root.spent - before if test.horizon else 0
        if test.depth != NO_TEST:
            continue
        if math.isnan(value):
            test.root += not test.horizon
            continue
        if value >= test.threshold:
            root.low = value
        else:
            root.high = value
        if _cuts(line.frames[0].mover, value, test.threshold):
            root.move = line.frames[0].move


@inline
def _begin(test: Any, root: Any, goal: Goal) -> None:
    """Start the root's next test. Depth-first search can get lost in long lines where a short one wins, as in a race.

    So each time that its work has doubled, a search for the result pauses for probes. These seek a proof for each side
    in turn, with a depth limit that grows. The transposition table keeps what the paused search had proven.
    """
    test.depth, test.threshold = 0, _threshold(root.low, root.high, goal.step)
    test.horizon, test.until = 0, _NEVER
    if goal.waits or goal.for_score:
        return
    test.stamp += 1
    if _PROBE_SHARE * root.spent_on_probes < root.spent - _BEFORE_FIRST_PROBE:
        test.horizon, test.prover = 2 + root.probes // 2, root.probes % 2
        root.probes += 1
    else:
        test.until = 2 * root.spent + _BEFORE_FIRST_PROBE


@inline
def _threshold(low: float, high: float, step: float) -> float:
    """The next threshold, in (low, high]. It moves away from 0 until both bounds are finite, and then bisects."""
    if math.isinf(high):
        return 0.0 if math.isinf(low) else low + max(step, abs(low) / 2)
    if math.isinf(low):
        return high - max(step, abs(high) / 2)
    middle = low / 2 + high / 2
    return middle if middle > low else high


@inline
def _cuts(mover: int, value: float, threshold: float) -> bool:
    """Whether a bound settles the test in the mover's favour. NaN does not."""
    return value < threshold if mover else value >= threshold


@inline
def _search(
    rules: Rules, line: Line, bounds: Bounds, judged: Judged, goal: Goal, spent: int, stop: int
) -> tuple[float, int]:
    """Go on with the test until it ends or `spent` reaches `stop`. Returns its bound, and `spent`."""
    test = line.test[0]
    depth, value, entering = test.depth, math.nan, True
    while depth != NO_TEST:
        frame, state = line.frames[depth], line.states[depth]
        if entering:
            if depth + 2 > len(line.states):  # No allowance would help.
                spent = _NEVER
            if spent >= stop or judged.size[0] == len(judged.states):
                break
            frame.mover, frame.move, frame.spent_before = rules.mover(state), NO_MOVE, spent
            spent += 1
            if rules.is_over(state):
                value = _outcome(rules, judged, goal, state)
                if math.isnan(value):
                    want_judged(judged, state)
                depth, entering = depth - 1, False
                continue
            row = find_bounds(bounds, state)
            if row != NO_ROW:
                value, frame.move = _proven(bounds, row, test.threshold), bounds.notes[row, MOVE]
                if not math.isnan(value) or bounds.notes[row, STAMP] == np.int32(test.stamp):
                    depth, entering = depth - 1, False
                    continue
            spent += _expand(rules, line, bounds, judged, goal, depth)
        else:
            _take(frame, value)
        entering = frame.untried > 0 and not _cuts(frame.mover, frame.best, test.threshold) and _tries_more(test, frame)
        if entering:
            _descend(rules, line, depth)
            depth += 1
        else:
            value = _close(line, bounds, goal, depth, spent - frame.spent_before)
            depth -= 1
    test.depth = depth
    return value, spent


@inline
def _tries_more(test: Any, frame: Any) -> bool:
    """Whether to try another move, though some have given NaN.

    In a probe, one such move by the prover's opponent means that there is no proof here. Otherwise NaN means waiting
    for the referee, and each move that fails to settle the test lets one more move wait. So few boards are asked for
    while a single move may settle the position, and more as it turns out that every move must be searched.
    """
    if test.horizon:
        return bool(frame.mover == test.prover or not frame.unknown)
    return bool(frame.unknown <= frame.failed)


@inline
def _outcome(rules: Rules, judged: Judged, goal: Goal, state: Array) -> float:
    result, score = rules.outcome(state)
    if math.isnan(result):
        return judged_value(judged, state)
    return score if goal.for_score else result


@inline
def _proven(bounds: Bounds, row: int, threshold: float) -> float:
    """The bound that settles the test, or NaN."""
    lower, upper = bounds.values[row, LOWER], bounds.values[row, UPPER]
    return float(lower if lower >= threshold else upper if upper < threshold else math.nan)


@inline
def _take(frame: Any, value: float) -> None:
    if math.isnan(value):
        frame.unknown += 1
    else:
        frame.best = min(frame.best, value) if frame.mover else max(frame.best, value)
        frame.failed += 1


@inline
def _expand(rules: Rules, line: Line, bounds: Bounds, judged: Judged, goal: Goal, depth: int) -> int:
    """Play each move, use the children whose bounds are known, and rank the rest. Returns how many were played.

    The move that settled an earlier test comes first, then those that leave the fewest replies, and then by history.
    """
    test, frame, state, child = line.test[0], line.frames[depth], line.states[depth], line.states[depth + 1]
    moves, hint = line.moves[depth], frame.move
    frame.best, frame.untried, frame.unknown, frame.failed = math.inf if frame.mover else -math.inf, 0, 0, 0
    count = rules.legal_moves(state, moves)
    for index in range(count):
        move = frame.move = moves[index]
        copy_words(state, child)
        rules.play(child, move)
        value = math.nan
        if rules.is_over(child):
            value = _outcome(rules, judged, goal, child)
        elif goal.waits:
            row = find_bounds(bounds, child)
            value = math.nan if row == NO_ROW else _proven(bounds, row, test.threshold)
        if not math.isnan(value) or depth + 1 == test.horizon:
            _take(frame, value)
            if _cuts(frame.mover, value, test.threshold):
                return index + 1
            continue
        rank = 1 / (2 + line.history[frame.mover, move])
        if count > 1 and not test.horizon:
            replies = rules.legal_moves(child, line.moves[depth + 1])
            rank += -replies if rules.mover(child) == frame.mover else replies
        moves[frame.untried], line.ranks[depth, frame.untried] = move, -math.inf if move == hint else rank
        frame.untried += 1
    return count


@inline
def _descend(rules: Rules, line: Line, depth: int) -> None:
    """Play the best-ranked move that is left."""
    frame, moves, ranks = line.frames[depth], line.moves[depth], line.ranks[depth]
    first = 0
    for index in range(1, frame.untried):
        if ranks[index] < ranks[first]:
            first = index
    frame.move, frame.untried = moves[first], frame.untried - 1
    moves[first], ranks[first] = moves[frame.untried], ranks[frame.untried]
    copy_words(line.states[depth], line.states[depth + 1])
    rules.play(line.states[depth + 1], frame.move)


@inline
def _close(line: Line, bounds: Bounds, goal: Goal, depth: int, work: int) -> float:
    """Record what the search of a position showed, and return it."""
    test, frame = line.test[0], line.frames[depth]
    cut = _cuts(frame.mover, frame.best, test.threshold)
    value = frame.best if cut or not frame.unknown else math.nan
    row = claim_bounds(bounds, line.states[depth], work)
    if math.isnan(value):
        bounds.notes[row, STAMP] = test.stamp
    else:
        bounds.values[row, LOWER if value >= test.threshold else UPPER] = value
    if cut:
        bounds.notes[row, MOVE] = frame.move
    # If the move order changed between rounds, each round would ask the referee about different finished games.
    if not goal.waits and (cut or (frame.unknown and frame.untried)):
        line.history[frame.mover, frame.move] += work
    return float(value)
