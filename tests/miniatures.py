"""Tiny training runs, for the learners' tests."""

import tangled_search as ts
from tangled_search.nets.model_file import Model


def train(learner):
    while learner.cost.games < learner.settings.games:
        learner.play_next_round(learner.cost.games / learner.settings.games)
    return learner


def resumed_and_unbroken(make_learner, folder):
    """All that two runs end with, one of which is read back from its file by a new learner before every round."""
    path = folder / "checkpoint.safetensors"
    learner = make_learner()
    while learner.cost.games < learner.settings.games:
        learner.checkpoint().save(path)
        learner = make_learner()
        learner.restore(Model.load(path, learner.method, learner.game))
        learner.play_next_round(learner.cost.games / learner.settings.games)
    return [(run.checkpoint().arrays, run.cost.evaluations) for run in (learner, train(make_learner()))]


def error_rate(spec):
    return ts.audit(spec, game="diamond", positions=1000, workers=1).error_rate
