"""Descent against AlphaZero on seven games of the 2020 Computer Olympiad, after equal tuning and equal training.

python benchmarks/reproductions/olympiad.py FOLDER [--scale 1] [--workers N]

`--scale` multiplies the CPU time of every tuning and training. The same command resumes from the folder.
"""

import argparse
from pathlib import Path

import tangled_search as ts
from tangled_search.core.specs import format_spec

PUBLISHED_WINNERS = {
    "othello:size=10": "Descent",
    "breakthrough:size=8": "Descent",
    "surakarta": "Descent",
    "amazons:size=10": "Descent",
    "clobber:size=10": "Descent",
    "hex:size=13,swap=true": "AlphaZero",
    "havannah:size=8,swap=true": "AlphaZero",
}
METHODS = "descent", "alphazero"
TUNING_SECONDS, TRIAL_SECONDS, TRAINING_SECONDS, MOVE_SECONDS = 150, 6, 25, 0.003
SEEDS, GAMES = 6, 300


def compare(game, folder, scale, workers):
    """The tuning's own check is kept small, since the duel that follows has fresh seeds."""
    tuning = ts.tune(
        METHODS,
        game=game,
        cpu_seconds=scale * TUNING_SECONDS,
        train_seconds=scale * TRIAL_SECONDS,
        seeds=2,
        games=60,
        workers=workers,
        out=folder / "tuning",
    )
    equal = {"train.cpu_seconds": scale * TRAINING_SECONDS, "seconds": MOVE_SECONDS}
    agents = [
        format_spec({"name": each.agent, "label": each.agent, **each.best_settings, **equal}) for each in tuning.methods
    ]
    duel = ts.duel(*agents, game=game, seeds=SEEDS, games=GAMES, seed=100, workers=workers, out=folder / "duel")
    return tuning, duel


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    for game, published in PUBLISHED_WINNERS.items():
        tuning, duel = compare(game, given.folder / game.partition(":")[0], given.scale, given.workers)
        print(f"{game}: Descent leads by {duel.lead.in_table()} Elo. Better: {duel.better}. Published: {published}.")
        for each in tuning.methods:
            print(f"  {each.agent}, after {each.trials} trials: {each.best_settings or 'its defaults'}", flush=True)


if __name__ == "__main__":
    main()
