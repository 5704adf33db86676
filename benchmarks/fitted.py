"""How well `fitted` stands in for a quantum simulation, and what it costs.

python benchmarks/fitted.py [small] [large] [c60] [speed]

small  With 100 answers, the errors of a perfect player who trusts it, on 5,000 critical positions.
large  With 300 answers, its error on unseen random boards of Möbius-Kantor at 40 ns, and on an agent's endings.
c60    The same on random boards of mutant-c60. Its answers take about half an hour.
speed  The CPU time of a board beside that of `sa`, and of a fit to 3,000 answers on 20 vertices.

It uses your own store, so a second run pays for no answer.
"""

import sys
import tempfile
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np

import tangled_search as ts
from tangled_search.games.registry import make_game
from tangled_search.matches.match_run import read_match
from tangled_search.tangled.adjudicators.fitted.model import FittedModel
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.commands.comparison import random_endings

AGENT = Path(__file__).parents[1] / "agents" / "large-boards.toml"
QUANTUM, FITTED = "mps:tolerance=1", "fitted:costly=mps,costly.tolerance=1"


def save_look_ups(fit, target, game):
    """A model with the same answers and no learning: networks with no weights pass on the correlations of `sa`."""
    model, cheap = FittedModel.load(fit), make_adjudicator("sa", make_game(game).board)
    card = model.card.model_copy(update={"cheap": {"name": "sa"}, "cheap_identity": cheap.identity})
    replace(model, card=card, ensemble=np.zeros_like(model.ensemble)).save(target)


def small(folder):
    for number, game in enumerate(("moser", "petersen:epsilon=0.05")):
        judges = {"sa": {"name": "sa"}}
        for plan in ("priority", "random"):
            judges[plan] = {"name": "fitted", "model": (file := folder / f"{number}-{plan}")}
            ts.fit(file, game=game, judge=f"fitted:calls=100,plan={plan}")
        judges["looked up"] = {"name": "fitted", "model": folder / f"{number}-looked-up"}
        save_look_ups(judges["priority"]["model"], judges["looked up"]["model"], game)
        for label, judge in judges.items():
            audit = ts.audit({"name": "perfect", "adjudicator": judge}, game=game, positions=5000)
            print(f"{game}, {label}: {audit.error_rate:.2%} errors", flush=True)


def compare(label, game, file, states):
    """Boards whose class has an answer are left out."""
    fitted, boards = make_adjudicator({"name": "fitted", "model": file}, game.board), game.colourings(states)
    classes = fitted.classify(boards)
    pairs = zip(classes.representatives, classes.members, strict=True)
    boards = boards[np.concatenate([rows for couplings, rows in pairs if fitted.model.answer(couplings) is None])]
    truth, cheap = (make_adjudicator(spec, game.board).scores(boards).scores for spec in (QUANTUM, "sa"))
    scores, errors = fitted.scores(boards)
    rms, cheap_rms = (np.sqrt(np.mean((each - truth) ** 2)) for each in (scores, cheap))
    print(
        f"{label}, {len(boards)} boards: RMS error {rms:.3f} against {cheap_rms:.3f} for sa. 95% errors cover "
        f"{np.mean(np.abs(scores - truth) <= 1.96 * errors):.1%}, and their median is {1.96 * np.median(errors):.3f}. "
        f"Fitting took {fitted.model.card.cpu_seconds:.0f} CPU s.",
        flush=True,
    )


def large(folder):
    game, file = make_game("mobius-kantor:anneal_ns=40"), folder / "large"
    spec = ts.fit(file, game=game, judge=f"{FITTED},calls=300").spec
    compare("Random boards", game, file, random_endings(game, 200, 1))
    agent = tomllib.loads(AGENT.read_text(encoding="utf-8")) | {"budget": 64, "adjudicator": None}
    agent["train"]["games"] = 4096
    ts.duel(agent, agent, game=game, judge=spec, games=200, seeds=1, positions=0, out=folder / "duel")
    compare("An agent's endings", game, file, np.unique(read_match(folder / "duel").games.endings(game), axis=0))


def c60(folder):
    game = make_game("mutant-c60")
    ts.fit(folder / "c60", game=game, judge=f"{FITTED},calls=300,plan=random")
    compare("Random boards", game, folder / "c60", random_endings(game, 60, 1))


def seconds_a_board(judge, boards):
    start = time.process_time()
    judge.scores(boards)
    return (time.process_time() - start) / len(boards)


def speed(folder):
    """The time of a fit does not depend on whose answers it learns, so a slow classical anneal gives them here."""
    keys = "fitted:costly=sa,costly.sweeps=64,costly.reads=1024"
    fit = ts.fit(folder / "largest", game=nx.dodecahedral_graph(), judge=f"{keys},calls=3000")
    print(f"3,000 answers on the dodecahedron: {fit.cpu_seconds:.0f} CPU s")
    for game in map(make_game, ("petersen", "mobius-kantor", "mutant-c60")):
        specs = "sa", f"{keys},calls=6,steps=1", f"{keys},calls=6,steps=1,cheap=sa"
        judges = [make_adjudicator(spec, game.board) for spec in specs]
        batches = np.split(game.colourings(random_endings(game, 550, 2)), 11)
        times = np.median([[seconds_a_board(judge, batch) for judge in judges] for batch in batches], axis=0)
        print(f"{game.label}: sa {1000 * times[0]:.2f} ms. fitted {times[1] / times[0]:.2f} times that, ", end="")
        print(f"or {times[2] / times[0]:.2f} with cheap=sa")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, large, c60, speed)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
