"""The learners against MoHex and Zebra, and the local network against the sparse one, with one thread a side.

    python benchmarks/specialists.py [PART ...] --mohex COMMAND --zebra COMMAND --out runs/specialists

The engines are not part of this project. Zebra's command must speak GTP, with no book, and is given three more words:
its depth, and the empty cells from which it solves for the score and for the winner. A part is skipped if its engine is
not given. Trainings and matches are kept in --out, so a run can be stopped and resumed.

Our time a move is fixed, near or below what the engine took on a Zen 5. Each line shows what both sides did take.

On Hex 9x9 the openings are all 41 first moves up to symmetry, from both seats, and on 11x11 every sixth of the 61.
Zebra is from hoshir/zebra, and plays paired random openings. At depth 8 it solves for the score from 14 empty cells and
for the winner from 16, and at depth 12 from 18 and 20.
"""

import argparse
import shlex
from pathlib import Path

from full_size import BREAKTHROUGH, HEX, LEARNERS, SOLVED_HEX, WIDE_ALPHAZERO, WIDE_DESCENT, Runs, chosen_parts

import tangled_search as ts

BARE = "alphazero:network=local,network.inputs=board"
BARE_HEX = (
    f"{BARE},network.width=32,network.depth=5,train.budget=80,train.resign=0.85,train.reuse=4,train.parallel_games=8,"
    "train.replay=100000,train.window=0.15,train.lookahead=12,train.learning_rate=0.02"
)
LINKED_HEX = "alphazero:network=local,network.width=32,network.depth=4,train.learning_rate=0.02"
EXIT_HEX = "exit:network=local,network.depth=5,train.budget=100"
LONG_OTHELLO = (
    "descent:network=sparse,network.width=384,train.budget=200,train.replay=600000,train.learning_rate=0.0015,"
    "train.batch_size=1024,train.random_openings=0.25,train.reuse=1.5,train.parallel_games=32"
)
COMPARED = {
    "hex": LEARNERS,
    "havannah": LEARNERS,
    **dict.fromkeys((HEX, "hex:size=13"), ("descent",)),
    **dict.fromkeys(("clobber", "amazons"), ("alphazero", "descent")),
    **dict.fromkeys(("breakthrough", "othello", "surakarta"), ("alphazero",)),
}
KEPT = "reuse_tree=true"
EXIT_PLAY = f"exit:policy_weight=120,value_weight=20,rave=false,{KEPT}"  # For a search of many thousands of leaves.


def against_mohex(
    runs: Runs, engines: argparse.Namespace, agent: str, model: Path, size: int, step: int = 1, seconds: float = 0.1
) -> None:
    """Each `step`th first move, up to a half turn of the board, from both seats."""
    cells = [f"{'abcdefghijk'[cell % size]}{cell // size + 1}" for cell in range(0, size**2 // 2 + 1, step)]
    (openings := engines.out / f"first-moves-{size}.txt").write_text("\n".join(cells))
    rival = {"name": "gtp", "command": engines.mohex, "setup": "param_mohex max_games 10000", "label": "MoHex"}
    runs.duel(f"hex:size={size}", agent, model, seconds, rival, games=2 * len(cells), openings=openings)


def mohex(runs: Runs, engines: argparse.Namespace) -> None:
    against_mohex(runs, engines, f"alphazero:{KEPT}", runs.trained(BARE_HEX, HEX, 10), 9)


def mohex_exit(runs: Runs, engines: argparse.Namespace) -> None:
    against_mohex(runs, engines, EXIT_PLAY, runs.trained(EXIT_HEX, HEX, 12), 9, seconds=0.2)


def mohex_11(runs: Runs, engines: argparse.Namespace) -> None:
    against_mohex(runs, engines, f"alphazero:{KEPT}", runs.trained(LINKED_HEX, "hex:size=11", 6), 11, step=6)


def zebra(runs: Runs, engines: argparse.Namespace) -> None:
    model = runs.trained(LONG_OTHELLO, "othello", 40)
    for depths, seconds in (("8 14 16", 0.007), ("8 14 16", 0.008), ("12 18 20", 0.055)):
        rival = {"name": "gtp", "command": engines.zebra + depths.split(), "label": f"Zebra {depths}"}
        runs.duel("othello", f"descent:visit_bonus=0.2,{KEPT}", model, seconds, rival)


def bare(runs: Runs, engines: argparse.Namespace) -> None:
    """`local` with the bare board, against the strongest learner with `sparse` and its designed inputs."""
    for game, local, sparse in (
        (HEX, BARE_HEX, WIDE_ALPHAZERO),
        (BREAKTHROUGH, f"{BARE},network.depth=5", WIDE_DESCENT),
        ("othello", f"{BARE},network.depth=4,train.resign=0.95", WIDE_DESCENT),
    ):
        rival = f"{sparse.partition(':')[0]}:model={runs.trained(sparse, game, 10)},seconds=0.005"
        runs.duel(game, "alphazero", runs.trained(local, game, 10), 0.005, rival, games=100)


def networks(runs: Runs, engines: argparse.Namespace) -> None:
    """Each network with its defaults, after a training of about the length that a duel gives."""
    for game, learners in COMPARED.items():
        for learner in learners:
            local, sparse = (runs.trained(f"{learner}:network={name}", game, 0.2) for name in ("local", "sparse"))
            runs.duel(game, learner, local, 0.001, f"{learner}:model={sparse},seconds=0.001", games=100)


def hex13(runs: Runs, engines: argparse.Namespace) -> None:
    for learner in LEARNERS:
        model = runs.trained(learner, "hex:size=13", 3)
        runs.duel("hex:size=13", learner, model, 0.01, "mcts:rave=true,seconds=0.01", games=60)


def hex7(runs: Runs, engines: argparse.Namespace) -> None:
    model = runs.trained(LINKED_HEX, "hex", 4)
    result = ts.audit(f"alphazero:model={model},seconds=0.01", game="hex", file=SOLVED_HEX, workers=1)
    print(f"hex: alphazero errs on {result.error_rate:.1%} of the solved positions", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mohex", type=shlex.split)
    parser.add_argument("--zebra", type=shlex.split)
    every = mohex, mohex_exit, mohex_11, zebra, bare, networks, hex13, hex7
    parts, runs, engines = chosen_parts(parser, "runs/specialists", *every)
    for part in parts:
        if getattr(engines, engine := part.__name__.partition("_")[0], True) is None:
            print(f"Skipping {part.__name__}, which needs --{engine}.")
        else:
            part(runs, engines)


if __name__ == "__main__":
    main()
