"""The sparse network on full-size boards, against plain search and against engines, with one thread a side.

Trainings and matches are kept in --out, so a run can be stopped and resumed. All parts take under four CPU hours.
Run: python benchmarks/full_size.py [PART ...] --out runs/full-size

Each model is from one seed, and games have paired openings. A wide network has 256 units, `train.replay=60000` and
twice the usual `train.parallel_games`. On Breakthrough, Fairy-Stockfish has `nodes=100000`. After the default training
of 30 to 80 CPU seconds, each match has 200 games at 5 ms a move.
"""

import argparse
import re
import zlib
from pathlib import Path

import numpy as np

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.core.workers import cpu_seconds
from tangled_search.games.openings import random_cuts
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game

LEARNERS = ("alphazero", "exit", "descent")
SPARSE = {learner: f"{learner}:network=sparse" for learner in LEARNERS}
DEFAULT_GAMES = ("hex", "othello", "breakthrough", "clobber", "amazons", "surakarta", "havannah")
HEX, BREAKTHROUGH, CLOBBER = "hex:size=9", "breakthrough:size=8", "clobber:size=10"
GRHINO = "gtp:command=/usr/games/gtp-rhino -l 3 -b 0,label=GRhino level 3"
FAIRY = "uci:command=/usr/games/fairy-stockfish,nodes={0},label=Fairy-Stockfish at {0} nodes"
TIMED_FAIRY = "uci:command=/usr/games/fairy-stockfish,seconds={0},label=Fairy-Stockfish at {0} s"
WIDE_ALPHAZERO = "alphazero:network=sparse,network.width=256,train.parallel_games=64,train.replay=60000"
WIDE_DESCENT = "descent:network=sparse,network.width=256,train.parallel_games=16,train.replay=60000"
SOLVED_HEX = Path(__file__).parents[1] / "tests" / "reference" / "hex7.csv"


class Runs:
    def __init__(self, folder: Path, workers: int | None) -> None:
        self._folder, self._workers = folder, workers

    def trained(self, spec: str, game: str, minutes: float | None = None) -> Path:
        """Train for `minutes` of CPU time, or else for the default length, and return the run folder."""
        out, seconds = self._folder_for(game, spec, minutes or "default"), minutes and 60 * minutes
        result = ts.train(spec, game=game, cpu_seconds=seconds, measures=0, out=out, workers=self._workers)
        print(f"{game}: {spec} trained on {result.games:,} games in {result.cpu_seconds:.0f} CPU s", flush=True)
        return out

    def duel(self, game: str, agent: str, model: Path, seconds: float, opponent, games: int = 200, **options) -> None:
        """`agent` is a spec, which may have keys."""
        spec = f"{agent}{',' if ':' in agent else ':'}model={model},seconds={seconds}"
        out = self._folder_for(model.name, agent, seconds, opponent)
        result = ts.duel(spec, opponent, game=game, games=games, out=out, workers=self._workers, **options)
        costs = (
            f"{each.evaluations / each.moves:,.0f} leaves in {1000 * each.cpu_seconds / each.moves:.1f} ms"
            for each in result.agents
        )
        print(
            f"{game}: {agent} against {result.agents[1].label}: {result.wins}, {result.draws}, {result.losses}, "
            f"or {result.mean_score:.1%}; {' against '.join(costs)}",
            flush=True,
        )

    def _folder_for(self, *parts: object) -> Path:
        words = re.sub(r"[^\w.]+", "-", " ".join(map(str, parts)))
        return self._folder / f"{words[:60]}-{zlib.crc32(words.encode()):08x}"


def hex9(runs: Runs) -> None:
    models = {learner: runs.trained(SPARSE[learner], HEX, 3) for learner in LEARNERS}
    for agent, model in (models | {"alphabeta": models["descent"]}).items():
        runs.duel(HEX, agent, model, 0.01, "mcts:seconds=0.01")
    for learner in ("alphazero", "descent"):
        runs.duel(HEX, learner, models[learner], 0.01, "mcts:rave=true,seconds=0.1")
    longer = runs.trained(WIDE_ALPHAZERO, HEX, 10)
    runs.duel(HEX, "alphazero", longer, 0.01, "mcts:rave=true,seconds=0.1")


def leaves(runs: Runs) -> None:
    """Leaves per second. The agents take turns to search the same positions, from the first half of random games."""
    judge, seeds = Referee(make_game(HEX)), np.arange(300, dtype=np.uint64)
    states = random_cuts(judge.game, np.linspace(0, 0.5, len(seeds)), seeds)
    specs = ["mcts:", *(f"{learner}:model={runs.trained(SPARSE[learner], HEX, 3)}," for learner in LEARNERS)]
    agents = [make_agent(f"{spec}seconds=0.01", judge) for spec in specs]
    counts, seconds = np.zeros((2, len(agents)))
    for agent in agents:
        agent.decide(states[:1], seeds[:1])  # To load its kernels.
    for row in range(len(states)):
        for number, agent in enumerate(agents):
            start = cpu_seconds()
            counts[number] += agent.decide(states[row : row + 1], seeds[row : row + 1]).evaluations[0]
            seconds[number] += cpu_seconds() - start
    for agent, rate in zip(agents, rates := counts / seconds, strict=True):
        print(f"{HEX}: {agent.name} values {rate:,.0f} leaves a second, {rate / rates[0]:.2f} times as many as mcts")


def othello(runs: Runs) -> None:
    model = runs.trained("descent", "othello", 3)
    for seconds in (0.01, 0.05):
        runs.duel("othello", "descent", model, seconds, GRHINO)


def breakthrough(runs: Runs) -> None:
    model = runs.trained(WIDE_DESCENT, BREAKTHROUGH, 10)
    runs.duel(BREAKTHROUGH, "descent", model, 0.04, FAIRY.format(10_000))
    runs.duel(BREAKTHROUGH, "descent", model, 0.1, FAIRY.format(100_000), games=100)


def clobber(runs: Runs) -> None:
    model = runs.trained(WIDE_DESCENT, CLOBBER, 10)
    runs.duel(CLOBBER, "descent", model, 0.04, TIMED_FAIRY.format(0.04), games=100)
    runs.duel(CLOBBER, "descent", model, 0.04, "mcts:seconds=0.04", games=100)


def defaults(runs: Runs) -> None:
    for game in DEFAULT_GAMES:
        models = {learner: runs.trained(SPARSE[learner], game) for learner in LEARNERS}
        for learner, model in models.items():
            runs.duel(game, learner, model, 0.005, "mcts:seconds=0.005")
        runs.duel(game, "alphazero", models["alphazero"], 0.005, f"descent:model={models['descent']},seconds=0.005")


def hex7(runs: Runs) -> None:
    specs = [f"{learner}:model={runs.trained(SPARSE[learner], 'hex')},seconds=0.01" for learner in LEARNERS]
    for spec in (*specs, "mcts:seconds=0.01"):
        result = ts.audit(spec, game="hex", file=SOLVED_HEX, workers=1)
        print(f"hex: {spec.partition(':')[0]} errs on {result.error_rate:.1%} of the solved positions", flush=True)


def chosen_parts(parser: argparse.ArgumentParser, out: str, *parts) -> tuple[list, Runs, argparse.Namespace]:
    """Read the command line, on which each of `parts` goes by its function's name."""
    named = {part.__name__: part for part in parts}
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(named)}. Default: all")
    parser.add_argument("--out", type=Path, default=Path(out))
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - named.keys():
        parser.error(f"there is no part {unknown.pop()}")
    return [named[name] for name in arguments.parts or named], Runs(arguments.out, arguments.workers), arguments


def main() -> None:
    every = hex9, leaves, othello, breakthrough, clobber, defaults, hex7
    parts, runs, _ = chosen_parts(argparse.ArgumentParser(description=__doc__), "runs/full-size", *every)
    for part in parts:
        part(runs)


if __name__ == "__main__":
    main()
