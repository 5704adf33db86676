"""Solve random SPCGs on one core, beside the time that Zhao and Müller published. Run: python benchmarks/spcg.py"""

import time

from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.solving.solvers import solution_for

GAMES_BY_SIZE = {8: 100, 10: 100, 12: 100, 14: 100, 16: 20, 18: 6, 20: 3}
PAPER_SUBGAMES, PAPER_SECONDS = 14, 8.0  # On a 2.4 GHz machine of 2005.
TARGET_SECONDS = 0.04


def solve_seconds(subgames: int, seed: int) -> float:
    """CPU time from the spec to the first position's exact value, with new tables."""
    start = time.process_time()
    game = make_game(f"spcg:n={subgames},seed={seed}")
    solution_for(Referee(game)).values(game.starts(1))
    return time.process_time() - start


def main() -> None:
    solve_seconds(4, 0)  # Compiles or loads the kernels.
    print(f"{'subgames':>8} {'games':>6} {'mean ms':>10} {'slowest ms':>11} {'growth':>7}")
    means: dict[int, float] = {}
    for subgames, games in GAMES_BY_SIZE.items():
        seconds = [solve_seconds(subgames, seed) for seed in range(games)]
        mean = means[subgames] = sum(seconds) / games
        growth = f"{mean / means[subgames - 2]:.1f}x" if subgames - 2 in means else "-"
        print(f"{subgames:>8} {games:>6} {1000 * mean:>10.1f} {1000 * max(seconds):>11.1f} {growth:>7}", flush=True)
    mean = means[PAPER_SUBGAMES]
    print(
        f"At {PAPER_SUBGAMES} subgames: {1000 * mean:.1f} ms against a target of {1000 * TARGET_SECONDS:.0f} ms. "
        f"The paper took about {PAPER_SECONDS:.0f} s in 2005, {PAPER_SECONDS / mean:.0f} times as long."
    )


if __name__ == "__main__":
    main()
