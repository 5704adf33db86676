"""Tiny training runs, for the learners' tests."""

import numpy as np

import tangled_search as ts
from tangled_search.core.compiled.kernels import kernel
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.self_play import CURRENT, SelfPlay
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import Model


def training_of(learner_class, settings, referee):
    return Training(settings.method, learner_class(referee.game, settings), Rewards(referee), "cpu")


def evaluator(training):
    return training.state.network.evaluator(padded=False)


def self_play(training, starts, **networks):
    """The examples from games that begin at `starts`, and their number of leaves. `networks` replace the learner's."""
    networks = {CURRENT: evaluator(training)} | networks
    play = SelfPlay(training.rewards.early, starts, np.random.default_rng(0), networks)
    return training.player.examples(play), play.leaves


def step(training):
    return training.next_round(training.cost.games / training.settings.games)


def train(training):
    while training.cost.games < training.settings.games:
        step(training)
    return training


def resumed_and_unbroken(make_training, folder):
    """The final arrays and leaf counts of two runs. The first is saved and restored before every round."""
    path = folder / "checkpoint.safetensors"
    training = make_training()
    while training.cost.games < training.settings.games:
        training.checkpoint().save(path)
        training = make_training()
        training.restore(Model.load(path, training.method, training.game))
        step(training)
    return [(run.checkpoint().arrays, run.cost.evaluations) for run in (training, train(make_training()))]


def error_rate(spec):
    return ts.audit(spec, game="diamond", positions=1000, workers=1).error_rate


@kernel
def value_children(rules, network, parents, rows, moves, children, values):
    for index in range(len(children)):
        if index == 0 or rows[index] != rows[index - 1]:
            network.set_parent(rules, parents[rows[index]])
        values[index] = network.child_value(rules, children[index], moves[index])
