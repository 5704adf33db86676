"""`sa` with `least_reads`: few reads for a board whose result is clear, and all of them near a draw line.

A board is *clear* if its score is more than three standard errors from both draw lines. Until it is, its reads are
doubled, up to half of `reads`. A board that is still unclear gets exactly the score that the full adjudicator gives it.

One kernel call screens a whole batch. It takes each board as it is, with no classes or orbits, since finding those
costs more than a clear board's reads do.
"""

import math
import threading
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR, Adjudication, Adjudicator, Scores
from tangled_search.tangled.adjudicators.classes.measurements import READS_PER_WORD, ReadBlocks
from tangled_search.tangled.adjudicators.classical.metropolis import (
    Workspace,
    anneal_word,
    load_graph,
    uphill_chances,
    words_per_call,
)
from tangled_search.tangled.adjudicators.tables.table import FRAGILE_STANDARD_ERRORS
from tangled_search.tangled.game.game import whole_millionths
from tangled_search.tangled.game.rules import SCORE_UNIT
from tangled_search.tangled.game.symmetry import Adjacency, SignedGraph, find_generators

_KEPT_COOLINGS = 64
# A word of tallies holds four 16-bit counts, of reads that lie 16 bits apart. Each has room for 2 · MAX_VERTICES.
_TALLY_BITS = 16
_TALLY_ONES = np.uint64(0x0001000100010001)
_TALLY_MASK = np.uint64(0xFFFF)


class Spent(NamedTuple):
    boards: int
    reads: int  # The screening's reads, plus the full number for each board that stayed unclear.


class _ScreeningSettings(NamedTuple):
    edges: SignedGraph  # The whole graph, with each edge's index in place of its coupling.
    least_words: int
    most_words: int
    draw_line: int
    seed: np.uint64


class _Scratch(NamedTuple):
    graph: SignedGraph  # With room for every edge.
    workspace: Workspace
    members: Array  # int64 [2, vertices]: each owner, then the rest of its component.
    seen: Array  # bool [vertices]
    tallies: Array  # uint64 [_TALLY_BITS]
    words: Array  # uint64 [most words, vertices]: the reads of the latest board.


class _Findings(NamedTuple):
    """What the screening found. Each array has one entry for each board."""

    scores: Array  # int64, in millionths.
    errors: Array  # int64, in millionths.
    words: Array  # int64
    clear: Array  # bool


class Screened(Adjudicator):
    name = "sa"
    sampled = True

    def __init__(self, full: Adjudicator) -> None:
        super().__init__(full.board, full.settings, full.label)
        self.spent = Spent(0, 0)  # By calls to `scores` in this process.
        self._full = full
        self._adjacency = Adjacency(full.board)
        betas, degree = full.settings.betas, full.board.max_degree
        self._chances = lru_cache(_KEPT_COOLINGS)(lambda coupled_edges: uphill_chances(betas(coupled_edges), degree))
        self._lock = threading.Lock()

    @property
    def identity(self) -> dict[str, Any]:
        return self._full.identity | {"least_reads": self.settings.least_reads, "epsilon": self.board.epsilon}

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        colourings = self.checked(colourings)
        owners = self.owners_of(colourings, owners)
        findings = self._screen(colourings, owners)[0]
        scores, errors = findings.scores / SCORE_UNIT, findings.errors / SCORE_UNIT
        unclear = np.flatnonzero(~findings.clear)
        if len(unclear):
            scores[unclear], errors[unclear] = self._full.scores(colourings[unclear], owners[unclear])
        reads = READS_PER_WORD * int(findings.words.sum()) + len(unclear) * self.settings.reads
        with self._lock:
            self.spent = Spent(self.spent.boards + len(colourings), self.spent.reads + reads)
        return Scores(scores, errors)

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        colourings = self.checked(colourings)
        owners = self.owners_of(colourings, owners)
        count, vertices = len(colourings), self.board.vertices
        result = Adjudication(np.empty(count), np.empty(count), np.empty((count, vertices, vertices)))
        unclear = np.ones(count, np.bool_)
        for row, colouring in enumerate(colourings):
            findings, words = self._screen(colouring[None], owners[row, None])
            if findings.clear[0]:
                unclear[row] = False
                result.scores[row] = findings.scores[0] / SCORE_UNIT
                result.errors[row] = findings.errors[0] / SCORE_UNIT
                result.correlations[row] = self._correlations(colouring, words)
        for whole, part in zip(result, self._full.adjudicate(colourings[unclear], owners[unclear]), strict=True):
            whole[unclear] = part
        return result

    def _correlations(self, colouring: Array, words: Array) -> Array:
        reads = ReadBlocks(words.T, np.full(len(words), READS_PER_WORD))
        spins = reads.spins().astype(np.float32)  # Sums of under 2^24 signs are exact.
        components = find_generators(self._adjacency.signed(COUPLING_OF_COLOUR[colouring])).components
        joined = (components == components[:, None]) & ~np.eye(len(components), dtype=np.bool_)
        return np.where(joined, (spins.T @ spins).astype(np.float64) / len(spins), 0.0)

    @cached_property
    def _plan(self) -> _ScreeningSettings:
        settings = self.settings
        least = settings.least_reads // READS_PER_WORD
        doublings = (settings.reads // (2 * settings.least_reads)).bit_length() - 1
        edges = self._adjacency.signed(np.arange(1, len(self.board.edges) + 1))
        edges = edges._replace(couplings=edges.couplings - 1)
        draw_line = whole_millionths(self.board.epsilon)
        return _ScreeningSettings(edges, least, least << doublings, draw_line, np.uint64(settings.seed))

    def _screen(self, colourings: Array, owners: Array) -> tuple[_Findings, Array]:
        """Screen the boards. Also returns their reads, uint64 [words, vertices], which are valid for a single board."""
        plan, settings, count, vertices = self._plan, self.settings, len(colourings), self.board.vertices
        couplings = np.ascontiguousarray(COUPLING_OF_COLOUR[colourings])
        owners = np.array(owners, np.int64, order="C")
        findings = _Findings(*(np.zeros(count, kind) for kind in (np.int64, np.int64, np.int64, np.bool_)))
        starts, neighbours, _ = plan.edges
        graph = SignedGraph(np.empty_like(starts), np.empty_like(neighbours), np.empty(len(neighbours), np.int8))
        words = np.empty((plan.most_words, vertices), np.uint64)
        room = np.empty((2, vertices), np.int64), np.empty(vertices, np.bool_), np.empty(_TALLY_BITS, np.uint64), words
        step = max(1, words_per_call(vertices, settings.sweeps) // plan.most_words)
        # The cooling depends on the number of coupled edges, so boards with the same number go together.
        coupled = np.count_nonzero(couplings, axis=1)
        for edges in np.unique(coupled).tolist():
            scratch = _Scratch(graph, Workspace.of(vertices, self._chances(edges)), *room)
            rows = np.flatnonzero(coupled == edges)
            for first in range(0, len(rows), step):
                stop_if_cancelled()
                _screen_rows(plan, scratch, couplings, owners, rows[first : first + step], findings)
        return findings, words[: findings.words[-1] if count else 0]


@kernel
def _screen_rows(
    plan: _ScreeningSettings, scratch: _Scratch, couplings: Array, owners: Array, rows: Array, findings: _Findings
) -> None:
    """Anneal each board until it is not fragile, checking after `least_words` and after each doubling."""
    for row in rows:
        seed = _lay_out(plan, couplings[row], scratch.graph)
        load_graph(scratch.graph, scratch.workspace)
        red_size, blue_size = _gather(scratch, 0, owners[row, 0]), _gather(scratch, 1, owners[row, 1])
        words, next_look, total, read_squares, word_squares = 0, plan.least_words, 0, 0.0, 0.0
        while next_look <= plan.most_words and not findings.clear[row]:
            while words < next_look:
                anneal_word(scratch.graph, scratch.workspace, seed + np.uint64(words))
                for site in range(len(scratch.seen)):
                    scratch.words[words, site] = scratch.workspace.spins[site]
                word_total, squares = _score_word(scratch, red_size, blue_size)
                total += word_total
                read_squares += squares
                word_squares += float(word_total) ** 2
                words += 1
            next_look *= 2
            reads, summands = READS_PER_WORD * words, red_size + blue_size - 2
            # Take the larger variance: reads in a word are correlated, and a few words give a noisy estimate.
            by_read = (read_squares - float(total) ** 2 / reads) * reads / (reads - 1)
            by_word = (word_squares - float(total) ** 2 / words) * words / max(words - 1, 1)
            error = math.ceil(SCORE_UNIT * math.sqrt(max(by_read, by_word, 4.0 * summands)) / reads)
            size = (2 * SCORE_UNIT * abs(total) + reads) // (2 * reads)
            findings.scores[row], findings.errors[row] = size if total > 0 else -size, error
            findings.clear[row] = not error or abs(size - plan.draw_line) > FRAGILE_STANDARD_ERRORS * error
        findings.words[row] = words


@inline
def _lay_out(plan: _ScreeningSettings, couplings: Array, graph: SignedGraph) -> np.uint64:
    """Write a board's coupled edges into `graph`, and return the seed of its reads."""
    whole, kept = plan.edges, 0
    graph.starts[0] = 0
    for site in range(len(whole.starts) - 1):
        for place in range(whole.starts[site], whole.starts[site + 1]):
            graph.neighbours[kept], graph.couplings[kept] = whole.neighbours[place], couplings[whole.couplings[place]]
            kept += graph.couplings[kept] != 0
        graph.starts[site + 1] = kept
    seed = mix(plan.seed)
    for edge in range(len(couplings)):
        seed = mix(seed + np.uint64(couplings[edge] + 2))
    return seed


@inline
def _gather(scratch: _Scratch, side: int, owner: int) -> int:
    """List the owner's component in `members[side]`, and return its size."""
    graph, members, seen = scratch.graph, scratch.members[side], scratch.seen
    for site in range(len(seen)):
        seen[site] = site == owner
    members[0], head, size = owner, 0, 1
    while head < size:
        for place in range(graph.starts[members[head]], graph.starts[members[head] + 1]):
            if not seen[graph.neighbours[place]]:
                seen[graph.neighbours[place]], members[size] = True, graph.neighbours[place]
                size += 1
        head += 1
    return size


@inline
def _score_word(scratch: _Scratch, red_size: int, blue_size: int) -> tuple[int, int]:
    """The sum of the 64 reads' scores, and of their squares. Each read tallies the spins that count against red."""
    spins, tallies = scratch.workspace.spins, scratch.tallies
    for shift in range(_TALLY_BITS):
        tallies[shift] = 0
    for side in range(2):
        members = scratch.members[side]
        favoured = ~spins[members[0]] if side else spins[members[0]]
        for member in range(1, blue_size if side else red_size):
            against = favoured ^ spins[members[member]]
            for shift in range(_TALLY_BITS):
                tallies[shift] += (against >> np.uint64(shift)) & _TALLY_ONES
    total, squares = 0, 0
    for shift in range(_TALLY_BITS):
        for field in range(0, READS_PER_WORD, _TALLY_BITS):
            score = red_size + blue_size - 2 - 2 * int(np.int64((tallies[shift] >> np.uint64(field)) & _TALLY_MASK))
            total += score
            squares += score * score
    return total, squares
