"""A setting means the same when a clock paces the training. The clocks here count games, so nothing is timed."""

from functools import partial
from itertools import groupby

import numpy as np
import pytest
from toy_game import toy_game

from tangled_search.games.referee import Referee
from tangled_search.learning import blocks, driver, training as training_module
from tangled_search.learning.methods.exit import ExitLearner
from tangled_search.learning.methods.exit_settings import ExitTraining
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.training import Training

GAMES = 300  # That each training has time for, at a second a game.
LIMITS = {"games": {"games": GAMES}, "cpu_seconds": {"cpu_seconds": GAMES}, "seconds": {}}


@pytest.fixture(params=LIMITS)
def rounds_of(request, monkeypatch, tmp_path):
    """Train, and list for each round its plan, the teacher's tag as it was planned and as it was learned from."""
    now, tags, rounds = [0.0], {}, []
    self_play, plan, learn = ExitLearner.self_play, Training._plan, Training._learn

    def ticking(learner, play):
        now[0] += len(play.starts)
        return self_play(learner, play)

    def planning(training, progress):
        if (planned := plan(training, progress)) is not None:
            tags[planned.first_game] = training.state.tag("teacher")
        return planned

    def learning(training, *arguments):
        planned = training._planned[0]
        rounds.append((planned, tags[planned.first_game], training.state.tag("teacher")))
        return learn(training, *arguments)

    class Time:
        def monotonic():
            return now[0]

    for owner, name, replacement in [
        *((ExitLearner, "self_play", ticking), (Training, "_plan", planning), (Training, "_learn", learning)),
        *((blocks, "cpu_seconds", Time.monotonic), (training_module, "time", Time)),
        *((training_module, clock, Time.monotonic) for clock in ("cpu_seconds", "elapsed_seconds")),
        (blocks, "uncharged_seconds", float),
        (driver, "_SECONDS_BETWEEN_CHECKPOINTS", 0),
    ]:
        monkeypatch.setattr(owner, name, replacement)

    def run(pauses=(), late=None, **keys):
        small = {"network": {"name": "mlp", "width": 8, "depth": 1}, "budget": 2, "reuse": 1, "parallel_games": 80}
        settings = ExitTraining(**small, **keys, **LIMITS[request.param], lag=3)
        for pause in (*pauses, None):
            training = Training("exit", ExitLearner(toy_game(), settings), Rewards(Referee(toy_game()), late), "cpu")
            go = partial(driver.run_training, tmp_path, training, "exit", GAMES if request.param == "seconds" else None)
            if pause is None:
                go()
            else:
                interrupt_after(go, training, pause)
        return rounds

    return run


def interrupt_after(go, training, games):
    def next_round(progress):
        if training.cost.games >= games:
            raise KeyboardInterrupt
        return Training.next_round(training, progress)

    training.next_round = next_round
    with pytest.raises(KeyboardInterrupt):
        go()


@pytest.mark.parametrize("pauses", [(), (20, 90, 180)], ids=["unbroken", "resumed"])
@pytest.mark.parametrize("iterations", [3, 20])
def test_each_batch_learns_from_its_own_equal_share_of_the_labels(rounds_of, iterations, pauses):
    rounds = rounds_of(pauses, dataset="batch", iterations=iterations)
    assert all(planned_in == learned_in for _, planned_in, learned_in in rounds)
    labels = np.bincount([tag for _, tag, _ in rounds], [planned.games for planned, _, _ in rounds], iterations)
    np.testing.assert_allclose(labels[:-1], GAMES / iterations, atol=1)
    assert labels[-1] > 0.7 * GAMES / iterations


def test_the_late_adjudicator_and_the_learning_rate_keep_to_their_shares(rounds_of):
    plans = [planned for planned, _, _ in rounds_of(late=Referee(toy_game()), late_from=0.7)]
    (early, _), (late, first_late) = [(late, next(group)) for late, group in groupby(plans, lambda each: each.late)]
    assert (early, late) == (False, True) and first_late.first_game == pytest.approx(0.7 * GAMES, abs=1)
    np.testing.assert_allclose([each.rate_progress for each in plans], [each.first_game / GAMES for each in plans])
