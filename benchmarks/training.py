"""Train on Hex 9x9 with one worker and with two, timing the whole command, and compare the models.

python benchmarks/training.py [AGENT...]

With --cluster ADDRESS, the second training runs on that cluster instead.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import COMMAND

from tangled_search.cli.terminal import show_table
from tangled_search.nets.model_file import read_model

GAME = "hex:size=9"
AGENTS = ["alphazero:network=mlp", "descent:network=mlp,heuristic=mixed", "exit:network=mlp", "reinforce:network=mlp"]


def trained(agent, *options):
    """The seconds of the whole command, its result, and its model's checksum."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["train", agent, "--game", GAME, "--measures", "0", "--out", folder, "--json", *options]
        start = time.perf_counter()
        done = subprocess.run([*COMMAND, *command], capture_output=True, check=True)
        return time.perf_counter() - start, json.loads(done.stdout), read_model(Path(folder)).checksum


def row(agent, spread):
    trained(agent, "--games", "4", *spread)  # Compiles.
    (alone, one, first), (shared, two, second) = trained(agent, "--workers", "1"), trained(agent, *spread)
    training = [f"{one['seconds']:.1f}", f"{two['seconds']:.1f}", f"{one['seconds'] / two['seconds']:.2f}"]
    return [agent, f"{one['games']:,}", *training, f"{alone / shared:.2f}", "same" if first == second else "DIFFERENT"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--cluster")
    options = parser.parse_args()
    spread = ["--cluster", options.cluster] if options.cluster else ["--workers", "2"]
    columns = ["agent", "games", "one worker, s", "spread, s", "ratio", "ratio of whole commands", "weights"]
    show_table(columns, [row(agent, spread) for agent in options.agents])
