"""Train on Hex 9x9 with one worker, with two, and on a Dask cluster of two processes, and compare the models.

python benchmarks/training.py [AGENT...] [--share 0.5]

Each training is that share of the default one. The run with one worker also times three parts: self-play, the gradient,
and the rest, which one thread does. The limits for 8 and 64 workers follow from those by Amdahl's law. They assume
enough blocks of self-play, a core for each part of a batch, and no cost for sending work, so real gains will be lower.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from distributed import LocalCluster

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.cli.terminal import show_table
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.learning.blocks import BlockPlayer
from tangled_search.nets import parts
from tangled_search.nets.model_file import read_model

GAME = "hex:size=9"
AGENTS = ["alphazero", "exit", "descent"]


def trained(agent, games, **spread):
    """The training's result, and its model's checksum."""
    with tempfile.TemporaryDirectory() as folder:
        result = ts.train(agent, game=GAME, games=games, measures=0, out=folder, **spread)
        return result, read_model(Path(folder)).checksum


def in_parts(agent, games):
    """`trained` on one worker, and the seconds of its self-play and of its gradients, and a batch's parts."""
    seen = Counter()

    def timed(name, work):
        def call(*arguments):
            start, result = time.perf_counter(), work(*arguments)
            seen[name] += time.perf_counter() - start
            if name == "gradient":
                seen["parts"] = len(result)
            return result

        return call

    def forget_first_round(record):
        """The command's own estimate is timed before it."""
        if record.round == 1:
            seen.clear()
            seen["before"] = record.seconds

    with (
        patch.object(BlockPlayer, "play", timed("self-play", BlockPlayer.play)),
        patch.object(parts, "share_out", timed("gradient", parts.share_out)),
    ):
        result, checksum = trained(agent, games, workers=1, on_round=forget_first_round)
    whole = result.seconds - seen["before"]
    return result, checksum, seen["self-play"] / whole, seen["gradient"] / whole, seen["parts"] or 1


def row(agent, share, cluster):
    games = round(share * make_agent(agent, Referee(make_game(GAME))).settings.train.games)
    for spread in ({"workers": 2}, {"cluster": cluster}):
        trained(agent, max(games // 20, 4), **spread)  # Loads the kernels.
    one, checksum, playing, gradient, count = in_parts(agent, games)
    (two, threads_checksum), (far, cluster_checksum) = (
        trained(agent, games, workers=2),
        trained(agent, games, cluster=cluster),
    )
    rest = 1 - playing - gradient
    limits = (1 / max(1 / workers, rest + gradient / min(workers, count)) for workers in (8, 64))
    return [
        agent,
        f"{one.seconds:.1f}",
        *(f"{one.seconds / each.seconds:.2f}" for each in (two, far)),
        "same" if checksum == threads_checksum == cluster_checksum else "DIFFERENT",
        f"{playing:.0%}, {gradient:.0%} in {count}, {rest:.1%}",
        *(f"{limit:.1f}" for limit in limits),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--share", type=float, default=0.5)
    options = parser.parse_args()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as dask:
        rows = [row(agent, options.share, dask.scheduler_address) for agent in options.agents]
    show_table(["agent", "one, s", "two", "cluster", "weights", "self-play, gradient, rest", "8", "64"], rows)
