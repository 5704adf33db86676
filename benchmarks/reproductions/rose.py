"""Rose's nine-agent tournament and his two open questions, with `schrodinger` standing in for hardware.

Run: python benchmarks/reproductions/rose.py [--scale 1] [--out DIR]
"""

import argparse
import math
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.cli.terminal import say, show, show_table
from tangled_search.core.arrays import Array
from tangled_search.core.storage.delimited import format_csv
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.results.description import signed
from tangled_search.stats.estimates import percent_interval
from tangled_search.stats.intervals import across_seeds, wilson_interval
from tangled_search.tangled.adjudicators.tables.table import table_colourings, table_indices
from tangled_search.tangled.game.rules import SCORE_UNIT
from tangled_search.tangled.game.symmetry import automorphisms, edge_images

AGENTS = Path(__file__).parents[2] / "agents" / "rose"
EPSILONS = (0.5, 0.25, 0.1, 0.05, 0.01, 0)
SMALL_EPSILON = 0.01
NEAR_ZERO = 0.05
CALLS = 1000
STRONG = "mcts:budget=2000"
SEEDS = range(3)


def rose_agents(board: str, scale: float) -> list[dict[str, Any]]:
    specs = [tomllib.loads(path.read_text()) for path in sorted(AGENTS.glob("*.toml"), reverse=True)]
    games = make_agent("alphazero:network=mlp", make_referee(make_game(board))).settings.train.games
    for spec in specs:
        if "train" in spec:
            spec["train"] |= {"games": math.ceil(scale * games), "lag": 0}
    return specs


def tournaments(boards: list[str], scale: float, out: Path) -> None:
    rows = []
    for board in boards:
        for name, plies in (("empty board", 0), ("paired openings", None)):
            folder = out / f"{board}-{name.replace(' ', '-')}"
            games = math.ceil(400 * scale)
            result = ts.tournament(rose_agents(board, scale), game=board, games=games, opening_plies=plies, out=folder)
            show(result.describe())
            say()
            best = [rating.agent for rating in result.ratings[:4]]
            among = [each for each in result.crosstable if each.agent in best and each.opponent in best]
            drawn = sum(each.draws for each in among) / sum(each.games for each in among)
            low, high = (signed(end, 0) for end in result.first_move_advantage_interval)
            edge = f"{signed(result.first_move_advantage, 0)} ({low} to {high})"
            rows.append([f"{board}, {name}", f"{drawn:.0%}", edge, ", ".join(best)])
    rows.append(["published: cube, empty board", "most", "red has an edge", "no ratings recovered"])
    say("The tournaments beside Rose's. Each network is from one training seed.", "bold")
    show_table(["", "draws among the best four", "red's advantage", "best four"], rows, left=(0, 3))


def epsilon_sweep(board: str, scale: float) -> None:
    rows = []
    for epsilon in EPSILONS:
        game = f"{board}:epsilon={epsilon}"
        compared, solved = ts.compare_tables("sa", "schrodinger", game=game), ts.solve(game=game)
        row = [epsilon, f"{compared.disagree / compared.unique:.1%}", signed(solved.value, 0) + "?" * solved.uncertain]
        for first, second in (("perfect", "perfect:adjudicator=sa"), (STRONG, f"{STRONG},adjudicator=sa")):
            for plies in (0, None):
                games = math.ceil(1000 * scale)
                result = ts.duel(first, second, game=game, games=games, opening_plies=plies, positions=0)
                row.append(f"{result.mean_score:.3f}")
        rows.append(row)
    say(f"A sweep of ε on {board}. Published: only ε = 0.5; the rest is Rose's question.", "bold")
    say("Scores are those of an agent that knows the judge, against its twin that believes sa. ? is a fragile value.")
    scores = [f"{agent}, {start}" for agent in ("perfect", STRONG) for start in ("empty board", "openings")]
    show_table(["ε", "boards that sa misjudges", "red's value", *scores], rows)


def endings(agent: str, game: str, games: int, seed: int, folder: Path) -> Array:
    """The table index of the last board of each self-play game."""
    ts.duel(agent, agent, game=game, games=games, opening_plies=0, positions=0, seed=seed, out=folder)
    run = ts.read_match(folder)
    return table_indices(run.game.colourings(run.games.final_states(run.game)))


def near_zero_endings(board: str, scale: float, out: Path) -> None:
    rows = []
    for epsilon in (0.5, SMALL_EPSILON):
        game = f"{board}:epsilon={epsilon}"
        scores = make_referee(make_game(game)).rules.table / SCORE_UNIT
        for index, agent in enumerate(("random", "mcts:budget=100", STRONG, "perfect")):
            last = np.abs(scores[endings(agent, game, math.ceil(2000 * scale), 0, out / f"endings-{epsilon}-{index}")])
            rows.append(
                [
                    f"{agent}, ε = {epsilon}",
                    f"{np.median(last):.3f}",
                    f"{(last < NEAR_ZERO).mean():.0%}",
                    f"{(last == 0).mean():.0%}",
                ]
            )
    say(f"Where self-play on {board} ends. Published: Rose's conjecture that strong agents end near zero.", "bold")
    show_table(["", "median size of the score", f"under {NEAR_ZERO}", "exactly 0"], rows)


def worth_of_calls(board: str, scale: float, out: Path) -> None:
    """Correct sa's table on the chosen boards, and play perfectly from it: all that those calls can teach."""
    spec = f"{board}:epsilon={SMALL_EPSILON}"
    game = make_game(spec)
    cheap, costly = (make_referee(game, name).rules.table / SCORE_UNIT for name in ("sa", "schrodinger"))
    colourings = table_colourings(game.board, np.arange(len(cheap)))
    images = edge_images(game.board, automorphisms(game.board, fix_owners=True))
    # As Rose counts them, one call serves the boards that are equal under the maps that fix both owners.
    kinds = np.min([table_indices(colourings[:, image]) for image in images], axis=0)
    unique = np.unique(kinds)
    positions, games = math.ceil(20_000 * scale), math.ceil(4000 * scale)
    scores: dict[str, list[float]] = {}
    rates: dict[str, list[float]] = {}
    spent: dict[str, list[int]] = {}
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        met = kinds[endings(f"{STRONG},adjudicator=sa", spec, games, seed, out / f"self-play-{seed}")]
        met, counts = np.unique(met, return_counts=True)
        calls = min(CALLS, len(met))  # The same for every way of spending them.
        near = unique[np.abs(cheap[unique]) < NEAR_ZERO]
        choices = {
            "no calls": unique[:0],
            "at random": rng.permutation(unique),
            "at random, near zero by sa": rng.permutation(near),
            "the commonest endings of strong self-play": met[np.argsort(-(counts + rng.random(len(met))))],
        }
        for index, (name, chosen) in enumerate(choices.items()):
            agent: Any = "perfect:adjudicator=sa"
            if len(paid := np.flatnonzero(np.isin(kinds, chosen[:calls]))):
                path = out / f"calls-{seed}-{index}.csv"
                rows = [("".join(map(str, colourings[row])), f"{costly[row]:.6f}") for row in paid]
                path.write_text(format_csv([("state", "score"), *rows]), newline="")
                agent = {"name": "perfect", "adjudicator": {"name": "table", "path": str(path), "fallback": "sa"}}
            rates.setdefault(name, []).append(ts.audit(agent, game=spec, positions=positions, seed=seed).error_rate)
            match = ts.duel(agent, "perfect", game=spec, games=games, opening_plies=0, positions=0, seed=seed)
            scores.setdefault(name, []).append(match.mean_score)
            spent.setdefault(name, []).append(len(chosen[:calls]))
    say(f"What costly calls teach on {spec}. Published: Rose's conjecture that calls near zero teach more.", "bold")
    say("Each agent plays perfectly from sa's table, corrected by its calls. Against perfect play, 50% is the most.")
    show_table(
        ["calls spent", "calls", "errors in random positions", "score against perfect, from the empty board"],
        (
            [name, round(np.mean(spent[name])), over_seeds(rates[name], positions), over_seeds(scores[name], games)]
            for name in rates
        ),
    )


def over_seeds(shares: list[float], samples: int) -> str:
    mean = float(np.mean(shares))
    return percent_interval(mean, across_seeds(shares, wilson_interval(mean, len(shares) * samples)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies training, games and positions")
    parser.add_argument("--boards", nargs="+", default=["barbell", "cube"], help="the last serves the open questions")
    parser.add_argument("--out", type=Path, help="keeps the matches, so that the run can be resumed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ts.show_progress():
        out, board = options.out or Path(scratch), options.boards[-1]
        tournaments(options.boards, options.scale, out)
        epsilon_sweep(board, options.scale)
        near_zero_endings(board, options.scale, out)
        worth_of_calls(board, options.scale, out)


if __name__ == "__main__":
    main()
