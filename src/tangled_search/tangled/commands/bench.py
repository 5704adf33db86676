"""How fast the product's own kernels are on one core of this machine.

Each kind of work is timed in rounds, on the cube. One round is:

- for a search, 256 random positions at a budget of 200, with an untrained default network if it needs one
- for self-play, one round of default training, without the fitting
- for an adjudicator, one random finished board
- for the table, every finished board with `schrodinger`
- for the solve, all 4^12 positions, from that table

No round reuses another's results, or a cached table or solution in place of the one that it times.
"""

import math
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import make_agent
from tangled_search.core.arrays import Array
from tangled_search.core.checked import checked
from tangled_search.core.defaults import BENCH_SECONDS
from tangled_search.core.progress import task
from tangled_search.core.seeds import draw_seeds, fingerprint, generator
from tangled_search.core.workers import FineClock, cpu_seconds
from tangled_search.games.openings import random_cuts
from tangled_search.learning.blocks import SelfPlayBlock
from tangled_search.matches.context import Context, Result
from tangled_search.results.description import Description, Note, Section
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.estimates import format_figures
from tangled_search.studies.wording import heading
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import compute_table
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.rules import GREY, PURPLE
from tangled_search.tangled.referees.referee import TangledReferee, tangled_referee
from tangled_search.tangled.solvers.fixed_owners import TangledSolution

MAX_SECONDS = 3600
_GAME, _JUDGE = "cube", "schrodinger"
_BUDGET = 200
_POSITIONS = 256
_UNTRAINED = "train.games=0,device=cpu"
_SEARCHES = {
    "mcts": "mcts:",
    "mcts with rave and solver": "mcts:rave=true,solver=true",
    "alphabeta": "alphabeta:",
    "alphazero": f"alphazero:search=puct,{_UNTRAINED}",
    "alphazero with gumbel": f"alphazero:search=gumbel,{_UNTRAINED}",
    "exit": f"exit:{_UNTRAINED}",
    "descent": f"descent:{_UNTRAINED}",
}
_SIGNATURE_DIGITS = 8
_PROGRESS_STEPS = 100
_fine_clock = FineClock()


@dataclass(frozen=True, kw_only=True)
class Rate:
    work: str
    rate: float  # Units for each CPU second.
    unit: str
    cpu_seconds: float
    signature: str | None  # A hash of a search's moves in its first round, so it does not depend on the run's length.


@dataclass(frozen=True, kw_only=True)
class BenchResult(Result):
    machine: dict[str, str]  # The processor and the operating system.
    libraries: dict[str, str]  # The versions of Python and the main libraries.
    rates: list[Rate]

    def describe(self) -> Description:
        yield heading(self, "Speed on one core, with compiling left out")
        table = [
            {
                "work": each.work,
                "each CPU second": format_figures(each.rate, 3),
                "": each.unit,
                "signature": each.signature,
            }
            for each in self.rates
        ]
        yield Section(table, left=["", "signature"])
        yield Note("A signature is a hash of a search's moves: versions with the same signature chose the same moves.")
        yield Note(", ".join(self.machine.values()))
        yield Note(", ".join(f"{name} {release}" for name, release in self.libraries.items()))

    def _tables(self) -> Tables:
        return {"rates": rows(self.rates)}


class _Round(NamedTuple):
    units: int
    seconds: float
    moves: Array | None = None  # Integers that record the moves chosen.


class _Work(NamedTuple):
    name: str
    unit: str
    # Draws a new input each time, and shares no object that remembers results with an earlier round.
    play_round: Callable[[np.random.Generator], _Round]


@checked
def bench(*, seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)] = BENCH_SECONDS, seed: int = 0) -> BenchResult:
    """Time each search, self-play, the adjudicators, a table and a solve, for about `seconds` of CPU time in all."""
    context = Context(_GAME, _JUDGE, seed, 1)
    works = list(_works(tangled_referee(context.judge)))
    rates = [_measure(work, seconds / len(works), context.seed) for work in works]
    libraries = {"python": platform.python_version()} | {name: version(name) for name in ("numpy", "numba", "torch")}
    machine = {"cpu": _cpu_name(), "system": platform.platform()}
    return BenchResult(**context.header(), machine=machine, libraries=libraries, rates=rates)


def _measure(work: _Work, seconds: float, seed: int) -> Rate:
    """The first round compiles, imports and loads whatever the work needs, so it is not counted."""
    rng = generator(seed, "bench")
    count, spent, shown = 0, 0.0, 0
    with task(f"Timing {work.name}", _PROGRESS_STEPS) as advance:
        moves = work.play_round(rng).moves
        start = cpu_seconds()
        while shown < _PROGRESS_STEPS:
            played = work.play_round(rng)
            count, spent = count + played.units, spent + played.seconds
            done = math.floor(_PROGRESS_STEPS * min((cpu_seconds() - start) / seconds, 1))
            advance(done - shown)
            shown = done
    signature = None if moves is None else fingerprint(moves.tolist())[:_SIGNATURE_DIGITS]
    return Rate(work=work.name, rate=count / spent, unit=work.unit, cpu_seconds=spent, signature=signature)


def _works(judge: TangledReferee) -> Iterator[_Work]:
    for name, spec in _SEARCHES.items():
        yield _Work(name, "leaves", partial(_search, judge, spec))
    for method in ("alphazero", "descent"):
        yield _Work(f"{method} self-play", "leaves", partial(_self_play, judge, method))
    board = judge.game.board
    for name in ("sa", "schrodinger"):
        yield _Work(name, "boards", partial(_scoring, board, name))
    yield _Work("table", "boards", partial(_table, board))
    yield _Work("solve", "positions", partial(_solve, judge))


def _search(judge: TangledReferee, spec: str, rng: np.random.Generator) -> _Round:
    agent = make_agent(f"{spec},budget={_BUDGET}", judge)
    agent.prepare()
    seeds = draw_seeds(rng, _POSITIONS)
    states = random_cuts(judge.game, rng.random(_POSITIONS), seeds)
    decisions, seconds = _timed(agent.decide, states, seeds)
    return _Round(int(decisions.evaluations.sum()), seconds, decisions.moves)


def _self_play(judge: TangledReferee, method: str, rng: np.random.Generator) -> _Round:
    agent = make_agent(f"{method}:device=cpu", judge)
    assert isinstance(agent, LearnedAgent)
    training = agent.training()
    networks = training.learner.begin_round(training.state)
    block = SelfPlayBlock(int(rng.integers(2**62)), training.settings.parallel_games, False, networks)
    played, seconds = _timed(training.player.play, block)
    return _Round(played.leaves, seconds, played.examples.states)


def _scoring(board: Board, name: str, rng: np.random.Generator) -> _Round:
    """Score one board at a time, so that no two boards of one class share a simulation."""
    colourings = rng.integers(GREY, PURPLE, (1, len(board.edges)), np.uint8, endpoint=True)
    return _Round(1, _timed(make_adjudicator(name, board).scores, colourings)[1])


def _table(board: Board, rng: np.random.Generator) -> _Round:
    table, seconds = _timed(compute_table, make_adjudicator(_JUDGE, board), 1)
    return _Round(len(table.scores), seconds)


def _solve(judge: TangledReferee, rng: np.random.Generator) -> _Round:
    return _Round(4 ** len(judge.game.board.edges), _timed(TangledSolution(judge).compute_planes)[1])


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    with _fine_clock.running():
        start = cpu_seconds()
        result = function(*arguments)
        return result, cpu_seconds() - start


def _cpu_name() -> str:
    """On Linux, `platform.processor` gives only the architecture, so the name is read from /proc."""
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
