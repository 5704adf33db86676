"""Solve Othello problems on one core, and check their published scores. Run: python benchmarks/endings.py FILE.obf"""

import argparse
import time
from pathlib import Path

import numpy as np

import tangled_search as ts
from tangled_search.games.position_files import read_suite
from tangled_search.games.registry import make_game

GAME = "othello:empties=winner"
TARGET_SECONDS = 1.0  # The mean over FForum problems 1 to 19.
MAX_PROBLEMS = 10_000
WARM_UP = "xooooooo/xxxxoo.o/xoxxxooo/ooxxxooo/.xxxoxo./xxxxxxxo/.xooxxxx/.ox.oxx.:o"


def main(path: Path) -> None:
    game = make_game(GAME)
    problems = read_suite(game, path, MAX_PROBLEMS)
    if not all(problem.scores for problem in problems):
        raise ts.InputError(f"{path} gives no scores. It must be OBF, with scores such as C4:+2;")
    ts.solve(WARM_UP, game=GAME, workers=1)  # Compiles or loads the kernels.
    print(f"{'problem':>7} {'empties':>7} {'published':>9} {'found':>6} {'moves agree':>11} {'CPU s':>7}")
    seconds, right = [], 0
    for number, problem in enumerate(problems, 1):
        state, sign = game.format_state(problem.setup.state), int(game.signs(problem.setup.state[None])[0])
        start = time.process_time()  # The whole command, with new tables: every move's result and score, and a line.
        result = ts.solve(state, game=GAME, scores=True, workers=1)
        seconds.append(time.process_time() - start)
        if result.minimax_score is None or result.move_scores is None:
            raise ts.InputError(f"Problem {number} has too much left to be solved for its score.")
        published, found = max(problem.scores.values()), round(sign * result.minimax_score)
        agree = sum(
            sign * result.move_scores[game.format_move(move)] == score for move, score in problem.scores.items()
        )
        right += found == published and agree == len(problem.scores)
        moves = f"{agree} of {len(problem.scores)}"
        print(
            f"{number:>7} {state.count('.'):>7} {published:>+9} {found:>+6} {moves:>11} {seconds[-1]:>7.2f}", flush=True
        )
    print(
        f"{right} of {len(problems)} problems have every published score. The mean is {np.mean(seconds):.2f} s "
        f"and the slowest {max(seconds):.2f} s. The target for FForum 1 to 19 is a mean under {TARGET_SECONDS:.0f} s."
    )
    if right < len(problems):
        raise SystemExit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Solve the Othello problems of an OBF file.")
    parser.add_argument("file", type=Path)
    try:
        main(parser.parse_args().file)
    except ts.InputError as error:
        raise SystemExit(f"Error: {error}") from None
