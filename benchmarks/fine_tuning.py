"""Does fine-tuning on a hybrid undo what training on `sa` got wrong? AlphaZero on Moser, judged by `schrodinger`.

python benchmarks/fine_tuning.py

For each seed, one model is trained on `sa`, and is then trained for as many games again in each of three ways. Each way
starts with an empty store, so it pays for every call that it needs. `schrodinger` stands in for hardware.

Each stage has 15,000 games, with `network=mlp` and `train.lag=0`. The hybrids have a band of 0.25. Errors are counted
on 4,000 critical positions, at `budget=100`.
"""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import tangled_search as ts
from tangled_search.core.storage.files import HOME_VARIABLE, cache_folder

SEEDS = range(3)
GAMES = 15_000
POSITIONS = 4000
HYBRID = {"name": "hybrid", "cheap": "sa", "costly": "schrodinger", "band": 0.25}
CONTINUATIONS = {
    "sa for as long again": {"name": "sa"},
    "hybrid, by board": HYBRID,
    "hybrid, cover=class": HYBRID | {"cover": "class"},
}


def study(seed):
    """For each way of training: the error rate searching with its own rewards, then with the judge's, and its calls."""
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        first = Path(scratch, "first")
        for number, (name, rewards) in enumerate({"sa": {"name": "sa"}, **CONTINUATIONS}.items()):
            home = Path(scratch, f"home{number}")
            home.mkdir()
            (home / "cache").symlink_to(cache)
            os.environ[HOME_VARIABLE] = str(home)
            run = ts.train(
                {"name": "alphazero", "network": "mlp", "adjudicator": rewards, "train": {"lag": 0}},
                game="moser",
                games=GAMES,
                seed=seed,
                measures=0,
                out=home / "run" if number else first,
                start_from=first if number else None,
                workers=1,
            )
            agent = {"name": "alphazero", "model": run.model, "budget": 100}
            rates = [
                ts.audit(agent | {"adjudicator": searched_by}, game="moser", positions=POSITIONS, workers=1).error_rate
                for searched_by in (rewards, "schrodinger")
            ]
            rows[name] = (*rates, run.costly_calls)
    return rows


def main():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        studies = list(pool.map(study, SEEDS))
    table = Table(
        "Training", "Errors, searching with its rewards", "Searching with the judge's", "Costly calls", box=None
    )
    for name in studies[0]:
        own, judges, calls = np.array([rows[name] for rows in studies]).T
        cells = [f"{rates.mean():.1%} ({', '.join(f'{rate:.1%}' for rate in rates)})" for rates in (own, judges)]
        table.add_row(name, *cells, ", ".join(f"{count:.0f}" for count in calls))
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
