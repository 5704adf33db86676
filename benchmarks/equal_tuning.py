"""Check `tune`, and tune the defaults of the sparse network with it. Each part resumes from the folder.

python benchmarks/equal_tuning.py FOLDER [recovery] [defaults] [gains]

recovery  Tune the four learners on Hex from settings that are ten times wrong, and play the settings made by hand.
defaults  Tune the four learners on three games, starting from the settings made by hand, and merge the results.
gains     Play the merged settings against those made by hand, on all seven board games, at equal time.

`defaults` and `gains` write their records into benchmarks/tuning.

`recovery` starts from a wrong learning rate and a wrong exploration, which is `train.entropy` for `reinforce` and
`train.random_openings` for `descent`. Its results play 2,000 games, with five seeds and 15 CPU seconds of training.
`defaults` uses Hex 7x7, Breakthrough 6x6 and Othello 8x8, with trainings of 6 seconds. `gains` plays 600 games, with
three other seeds and 10 CPU seconds of training.
"""

import csv
import json
import sys
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean

import tangled_search as ts
from tangled_search.core.specs import format_spec

RECORDS = Path(__file__).parent / "tuning"
BY_HAND = json.loads((RECORDS / "by-hand.json").read_text())
TEN_TIMES_WRONG = {
    "alphazero": {"train.learning_rate": 0.03, "train.exploration": 7, "exploration": 3.5},
    "exit": {"train.learning_rate": 0.03, "train.exploration": 2.5, "exploration": 2.5},
    "descent": {"train.learning_rate": 0.01, "train.random_openings": 0.04},  # It explores only by its openings.
    "reinforce": {"train.learning_rate": 0.03, "train.entropy": 1},
}
TUNED_ON = "hex", "breakthrough", "othello"
HELD_OUT = "clobber", "amazons", "surakarta", "havannah"
BUDGET = {"cpu_seconds": 300, "train_seconds": 6, "seeds": 3, "games": 400}
# The gains are measured with longer trainings than the tuning had, and from other seeds.
GAIN_SECONDS, GAIN_MATCH = 10, {"seeds": 3, "seed": 100, "positions": 0}


def spec(method, keys, label=None, **more):
    return format_spec({"name": method, "network": "sparse", **keys, **more, "label": label or method})


def moves(result):
    return " and ".join(f"{1000 * side.cpu_seconds / side.moves:.3f}" for side in result.agents) + " ms a move"


def recovery(folder):
    starts = {method: BY_HAND[method] | keys for method, keys in TEN_TIMES_WRONG.items()}
    result = ts.tune(
        [spec(*each) for each in starts.items()], game="hex:size=7", cpu_seconds=900, out=folder / "recovery"
    )
    length = {"train.cpu_seconds": result.train_seconds}
    for each in result.methods:
        tuned = spec(each.agent, starts[each.agent] | each.best_settings, "tuned", **length)
        by_hand = spec(each.agent, BY_HAND[each.agent], **length)
        against = ts.duel(tuned, by_hand, game="hex:size=7", seeds=5, games=2000)
        print(f"{each.agent}: {each.cpu_seconds:.0f} s, {each.trials} trials, {each.lead.in_table()} over its start,")
        print(f"  {against.lead.in_table()} over the settings made by hand, at {moves(against)}", flush=True)


def merged(rows):
    """One value from a key's rows for several games: the mean on the key's own scale."""
    mean = float(f"{(geometric_mean if rows[0].range.endswith('log') else fmean)([row.tuned for row in rows]):.2g}")
    return round(mean) if isinstance(rows[0].untuned, int) else mean


def defaults(folder):
    """A learner changes only if its tuning led on every game. A choice, such as a heuristic, never does."""
    rows, checks, unchanged = {}, [], set()
    for game in TUNED_ON:
        result = ts.tune([spec(*each) for each in BY_HAND.items()], game=game, out=folder / game, **BUDGET)
        (RECORDS / f"{game}.csv").unlink(missing_ok=True)
        ts.export_games(result.folder, RECORDS / f"{game}.csv")
        for each in result.keys:
            rows.setdefault(each.agent, {}).setdefault(each.key, []).append(each)
        for each in result.methods:
            unchanged |= set() if each.lead.value > 0 else {each.agent}
            kept = json.dumps(each.best_settings)
            checks.append([game, each.agent, f"{each.cpu_seconds:.1f}", each.trials, each.lead.in_table(), kept])
            print(*checks[-1], flush=True)
    write_csv("checks.csv", ["game", "agent", "cpu_seconds", "trials", "elo", "best_settings"], checks)
    changed = [agent for agent in BY_HAND if agent not in unchanged]
    settings = {agent: {key: merged(rows[agent][key]) for key in BY_HAND[agent]} for agent in changed}
    (RECORDS / "merged.json").write_text(json.dumps(settings, indent=2) + "\n")


def gains(folder):
    """Merged settings become defaults only if they are weaker on no game. Those then meet the other methods."""
    changed = json.loads((RECORDS / "merged.json").read_text())
    versions, table = {"by hand": BY_HAND, "merged": BY_HAND | changed}, []

    def side(game, method, version):
        keys = versions[version][method] | {"train.cpu_seconds": GAIN_SECONDS}
        if (game, method) == ("surakarta", "reinforce"):  # As by default, since a whole round is too large.
            keys["train.parallel_games"] //= 2
        return spec(method, keys, f"{method} {version}")

    def play(game, games, *sides):
        labels = [" ".join(each) for each in sides]
        out = folder / "gains" / game / " v ".join(labels)
        result = ts.duel(*(side(game, *each) for each in sides), game=game, games=games, out=out, **GAIN_MATCH)
        table.append([game, *labels, result.lead.in_table(), result.better, moves(result)])
        print(*table[-1], sep=" | ", flush=True)
        write_csv("gains.csv", ["game", "first", "second", "elo", "better", "times"], table)
        return result.lead

    for method in changed:
        leads = [play(game, 600, (method, "merged"), (method, "by hand")) for game in (*HELD_OUT, *TUNED_ON)]
        if all(lead.sign >= 0 for lead in leads):
            others = [other for other in BY_HAND if other != method]
            for game, other, version in product((*HELD_OUT, *TUNED_ON), others, versions):
                play(game, 120, (method, version), (other, "by hand"))


def write_csv(name, headings, rows):
    with (RECORDS / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([headings, *rows])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recovery, defaults, gains)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
