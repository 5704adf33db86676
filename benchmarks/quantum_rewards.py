"""Do a few quantum answers make a stronger player? A simulation gives the answers, and judges every game.

python benchmarks/quantum_rewards.py FOLDER [--scale 1] [--seeds 6] [--calls 30 300 3000] [--workers N]

On moser-fast, it finds the exact score of the best reply to a player who is perfect under `sa`. On mobius-kantor,
AlphaZero trains and searches with `fitted`, or with `sa` and the same answers looked up. Each then plays its twin,
which has the same seed, games and leaves, and `sa` alone. Every seed has a fit of its own.

The run has its own store and cache in the folder, and the same command resumes it.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from fitted import save_look_ups
from measuring import use_home

import tangled_search as ts
from tangled_search.games.registry import make_game
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import across_seeds
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import whole_table

SMALL, OPENING_PLIES = "moser-fast", 3
LARGE = "mobius-kantor"
QUANTUM = {"name": "mps", "tolerance": 1}  # The default adds passes on dense boards, at several times the cost.
CALLS, TRAINING_GAMES, MATCH_GAMES = (30, 300, 3000), 4096, 240
SEARCH = {"name": "alphazero", "budget": 64, "search": "gumbel"}
TRAINING = {  # As in agents/large-boards.toml.
    "network": "graph",
    "search": "gumbel",
    "budget": 16,
    "candidates": 16,
    "value_scale": 0.3,
    "search_value_weight": 0.3,
    "parallel_games": 128,
    "replay": 60_000,
    "reuse": 2,
    "batch_size": 128,
    "learning_rate": 0.006,
    "lag": 0,
}


def exact_worth(name):
    """By backward induction over all positions. The classical player picks evenly among its best moves."""
    game = make_game(name)
    edges = len(game.board.edges)
    coloured = sum(np.indices((4,) * edges, np.int8, sparse=True)[edge] > 0 for edge in range(edges)).ravel()
    endings = np.flatnonzero(coloured == edges)  # In the order of a table.
    # Red's result: as `sa` expects it, under perfect play, and when red or blue makes the best reply.
    believed, perfect, red_replies, blue_replies = np.zeros((4, 4**edges), np.float32)
    classical, quantum = (whole_table(make_adjudicator(judge, game.board)).scores for judge in ("sa", "schrodinger"))
    believed[endings] = game.results(classical)
    perfect[endings] = red_replies[endings] = blue_replies[endings] = game.results(quantum)
    for ply in reversed(range(edges)):
        states, sign = np.flatnonzero(coloured == ply), -1 if ply % 2 else 1
        free = np.nonzero(states[:, None] >> 2 * np.arange(edges) & 3 == 0)[1].reshape(len(states), -1)
        children = (states[:, None, None] + (np.arange(1, 4) << 2 * free[..., None])).reshape(len(states), -1)
        replier, other = (red_replies, blue_replies)[::sign]
        for values in (believed, perfect, replier):
            values[states] = sign * (sign * values[children]).max(axis=1)
        is_chosen = believed[children] == believed[states, None]
        other[states] = (other[children] * is_chosen).sum(axis=1) / is_chosen.sum(axis=1)
    for plies in (0, OPENING_PLIES):
        starts = coloured == plies
        shares = ", ".join(f"{np.mean(perfect[starts] == result):.1%}" for result in (1, 0, -1))
        score = 0.5 + (red_replies[starts].mean() - blue_replies[starts].mean()) / 4
        print(f"{name} after {plies} random moves: red, draw, blue {shares}. The best reply scores {score:.4f}.")


def against_twin(folder, label, adjudicator, seed, given):
    def agent(name, keys):
        training = TRAINING | {"games": round(given.scale * TRAINING_GAMES), "seed": seed}
        return SEARCH | {"label": name, "adjudicator": keys, "train": training}

    return ts.duel(
        agent(label, adjudicator),
        agent("sa", {"name": "sa"}),
        game=LARGE,
        judge=QUANTUM,
        games=round(given.scale * MATCH_GAMES),
        seeds=1,
        seed=seed,
        equal_time=False,
        positions=0,
        workers=given.workers,
        out=folder / f"{label} seed {seed}",
    )


def report(label, duels):
    means, games = [duel.mean_score for duel in duels], sum(duel.games for duel in duels)
    reach = fmean((duel.score_interval[1] - duel.score_interval[0]) / 2 for duel in duels) / len(duels) ** 0.5
    score = Estimate(fmean(means), *across_seeds(means, (fmean(means) - reach, fmean(means) + reach)))
    draws = sum(duel.draws for duel in duels) / games
    by_seed = ", ".join(f"{mean:.3f}" for mean in means)
    print(f"{label}: {score.as_elo().in_table()} Elo over {games} games, {draws:.1%} drawn. By seed: {by_seed}")


def study(folder, given):
    for calls in given.calls:
        duels = {"fitted": [], "looked up": []}
        for seed in range(given.seeds):
            files = {kind: folder / f"{kind} {calls} seed {seed}.safetensors" for kind in duels}
            if not files["looked up"].exists():
                files["fitted"].unlink(missing_ok=True)
                judge = {"name": "fitted", "costly": QUANTUM, "calls": calls, "seed": seed}
                fit = ts.fit(files["fitted"], game=LARGE, judge=judge, workers=given.workers)
                print(
                    f"  Seed {seed}: RMS error {fit.rms_error:.2f} held back, in {fit.cpu_seconds:.0f} CPU s",
                    flush=True,
                )
                save_look_ups(files["fitted"], files["looked up"], LARGE)
            for kind, file in files.items():
                duels[kind].append(
                    against_twin(folder, f"{kind} {calls}", {"name": "fitted", "model": file}, seed, given)
                )
        for kind, results in duels.items():
            report(f"{calls} answers, {kind}", results)
        print(f"  {time.process_time() / 60:.1f} CPU minutes so far", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the games of trainings and matches.")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--calls", type=int, nargs="+", default=CALLS)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    use_home(given.folder.resolve() / "home")
    exact_worth(SMALL)
    study(given.folder.resolve(), given)


if __name__ == "__main__":
    main()
