"""Zhao and Müller's three experiments on random SPCGs. Their result tables were not recovered, only their claims.

Run: python benchmarks/reproductions/zhao_mueller.py [--instances 100]
"""

import argparse
import math
import time

import numpy as np

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.cli.terminal import say, show_table
from tangled_search.core.progress import task
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.openings import random_openings
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.stats.intervals import Z_95

ENDINGS = 200
SOLVERS = {
    "history alone": "",
    "dm 2, 16 playouts, nc 10": ",ordering_depth=2,playouts=16,samples=10",
    "dm 4, 16 playouts, nc 10": ",ordering_depth=4,playouts=16,samples=10",
    "dm 4, 16 playouts, exact endings": ",ordering_depth=4,playouts=16",
    "dm 6, 16 playouts, nc 10": ",ordering_depth=6,playouts=16,samples=10",
}
DEPTHS, SAMPLES = (1, 2, 3), (1, 10, 100)


def mean_and_error(values: list[float], decimals: int) -> str:
    return f"{np.mean(values):.{decimals}f} ± {Z_95 * np.std(values, ddof=1) / math.sqrt(len(values)):.{decimals}f}"


def terminal_errors(games: list[str]) -> None:
    squares: dict[int, list[float]] = {samples: [] for samples in (1, 10, 100, 1000, 10_000)}
    variances = []
    for spec in games:
        game = make_game(spec)
        exact, seeds = Referee(game), draw_seeds(generator(spec), ENDINGS)
        states = random_openings(game, np.full(ENDINGS, game.max_length), seeds)[0]
        states = game.play(states, game.random_moves(states, seeds))
        truth = (1 + exact.outcomes(states).results) / 2
        variances.append(np.mean(truth * (1 - truth)))
        for samples, found in squares.items():
            found.append(np.mean(((1 + exact.sampling(samples).outcomes(states).results) / 2 - truth) ** 2))
    say(
        "The error of Monte-Carlo terminal evaluation, in winning probability. Published: a plot, not recovered.",
        "bold",
    )
    show_table(
        ["samples (nc)", "RMS error", "binomial theory"],
        (
            [f"{nc:,}", f"{np.mean(found) ** 0.5:.4f}", f"{(np.mean(variances) / nc) ** 0.5:.4f}"]
            for nc, found in squares.items()
        ),
    )


def solver_times(games: list[str]) -> None:
    rows = []
    for name, keys in SOLVERS.items():
        milliseconds, leaves = [], []
        for spec in [games[0], *games]:  # The first run loads the kernels.
            game = make_game(spec)
            solver = make_agent(f"alphabeta:solver=true{keys}", Referee(game))
            start = time.thread_time()
            leaves.append(solver.decide(game.starts(1), np.zeros(1, np.uint64)).evaluations[0])
            milliseconds.append(1000 * (time.thread_time() - start))
        rows.append([name, mean_and_error(milliseconds[1:], 1), mean_and_error(leaves[1:], 0)])
    rows.append(["published, 14 subgames, 2.4 GHz in 2005", "about 8,000", "-"])
    say("Solving from the first position, with and without Monte-Carlo move ordering.", "bold")
    say("The paper spent 90% of its time on exact endings, which cost far less here, so ordering has less to save.")
    show_table(["ordering", "CPU ms", "leaves, playouts included"], rows)


def player_against_perfect(games: list[str]) -> None:
    def score(agent: str) -> str:
        duels = (
            ts.duel(agent, "perfect", game=game, games=2, opening_plies=0, positions=0, workers=1) for game in games
        )
        scores = [duel.mean_score for duel in duels]
        advance(1)
        return mean_and_error(scores, 4)

    player = "alphabeta:depth={},samples={},score_weight=0,budget=10000000"
    with task("Playing against perfect", len(DEPTHS) * len(SAMPLES) + 1) as advance:
        rows = [[f"depth {depth}", *(score(player.format(depth, nc)) for nc in SAMPLES)] for depth in DEPTHS]
        baseline = score("random")
    say("The Monte-Carlo player's winning probability against perfect play, over both seats.", "bold")
    say(f"Published: close to the perfect player's 0.5. Random play gets {baseline}.")
    show_table(["", *(f"nc {nc}" for nc in SAMPLES)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=100, help="random games, at least 2; the paper has 100")
    parser.add_argument("--subgames", type=int, default=14, help="the paper has 14")
    options = parser.parse_args()
    games = [f"spcg:n={options.subgames},seed={seed}" for seed in range(max(options.instances, 2))]
    say(f"{len(games)} random games of {options.subgames} subgames. ± is a 95% interval over the games.\n")
    with ts.show_progress():
        terminal_errors(games)
        solver_times(games)
        player_against_perfect(games)


if __name__ == "__main__":
    main()
