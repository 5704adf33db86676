"""Time is kept by a CPU clock that ticks as on Windows. The machine is simulated, so the true times are known."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from brute_force import seeds
from small_games import random_positions, referee, tiny_training

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.agents.seat import Seat
from tangled_search.core import workers
from tangled_search.learning.blocks import BlockPlayer
from tangled_search.search.driver import TreeSearch
from tangled_search.search.lone_tree import LoneTree
from tangled_search.studies.costs import samples
from tangled_search.tangled.adjudicators.timing import board_seconds
from tangled_search.tangled.commands import bench

TICK, MOVE = 1 / 64, 0.005
GAME = "hex:size=7"


class Machine:
    """One thread, which has `share` of a core while it works. Reading its CPU clock takes a microsecond."""

    def __init__(self):
        self.cpu = self.real = 0.0
        self.share = 1.0

    def work(self, seconds):
        self.cpu += seconds
        self.real += seconds / self.share

    def thread_time(self):
        self.work(1e-6)
        return self.cpu // TICK * TICK


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(time, "thread_time", machine.thread_time)
    monkeypatch.setattr(workers, "perf_counter", lambda: machine.real)
    monkeypatch.setattr(workers, "_thread", workers._ThreadState())
    workers.tick_seconds()
    return machine


@pytest.fixture
def slow_leaves(machine, monkeypatch):
    step = LoneTree._step

    def slow(tree, forest, *limits):
        before, more = forest.spent, step(tree, forest, *limits)
        machine.work(1e-5 * (forest.spent - before))
        return more

    monkeypatch.setattr(LoneTree, "_step", slow)


def timed_moves(machine, agent, count):
    """The true and the reported CPU seconds of each move. The thread is idle between them, for times that vary."""
    seat, times = Seat(agent), []
    for idle in np.random.default_rng(0).uniform(0, 0.02, 1 + count):
        machine.real += idle
        before = np.array([machine.cpu, seat.cpu_seconds])
        seat.decide([0], agent.game.starts(1), seeds(1), [None])
        times.append([machine.cpu, seat.cpu_seconds] - before)
    return np.transpose(times[1:])  # The first includes the warm-up.


@pytest.mark.parametrize(("step", "tick"), [(1e-7, 0), (0.001, 0.001), (TICK, TICK), (1e9, 0)])
def test_the_tick_is_observed_whenever_the_clock_is_replaced(machine, monkeypatch, step, tick):
    def clock():
        machine.work(1e-6)
        return machine.cpu // step * step

    monkeypatch.setattr(time, "thread_time", clock)
    before = workers.cpu_seconds()
    assert workers.tick_seconds() == pytest.approx(tick)
    assert workers.cpu_seconds() - before < 1e-5 + tick


def test_a_fine_system_clock_is_read_as_it_is(machine, monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: machine.work(1e-7) or machine.cpu)
    with workers.FineClock().running():
        start = workers.cpu_seconds()
        machine.real += 1
        assert workers.cpu_seconds() - start == pytest.approx(1e-7)


@pytest.mark.parametrize("spec", ["mcts", "alphabeta"])
@pytest.mark.parametrize("seconds", [0.002, MOVE, 0.04])
def test_a_search_takes_its_time_and_reports_it(machine, slow_leaves, spec, seconds):
    true, reported = timed_moves(machine, make_agent(f"{spec}:seconds={seconds}", referee(GAME)), 20)
    np.testing.assert_allclose(true, seconds, rtol=0.1)
    np.testing.assert_allclose(reported, true, rtol=0.05)


@pytest.mark.parametrize("method", ["alphazero", "exit", "descent"])
def test_a_search_that_waits_for_a_network_takes_its_time(machine, method):
    agent = make_agent(tiny_training(method, 0, seconds=MOVE, network="mlp"), referee(GAME))
    agent.prepare()
    network = agent.evaluator
    agent.evaluator = lambda states: machine.work(2e-4) or network(states)
    np.testing.assert_allclose(timed_moves(machine, agent, 10)[0], MOVE, rtol=0.1)


def test_on_a_busy_machine_moves_come_to_their_cpu_time_and_not_to_their_real_time(machine, slow_leaves):
    machine.share = 0.4
    true, reported = timed_moves(machine, make_agent(f"mcts:seconds={MOVE}", referee(GAME)), 500)
    assert true[300:].mean() == pytest.approx(MOVE, rel=0.05)
    assert reported.sum() == pytest.approx(true.sum(), abs=3 * TICK)  # Even while the first moves fall short.


def test_a_long_move_is_within_two_ticks_of_its_time_however_busy_the_machine(machine, slow_leaves):
    machine.share = 0.1
    true, _ = timed_moves(machine, make_agent("mcts:seconds=0.2", referee(GAME)), 3)
    np.testing.assert_allclose(true, 0.2, atol=2 * TICK)


@pytest.fixture
def player(machine):
    class Napper(ts.Player):
        def choose(self, position):
            machine.work(MOVE)
            machine.real += 0.002
            return position.moves[0]

    return make_agent(Napper, referee(GAME))


def test_a_users_player_is_charged_for_working_and_not_for_waiting(machine, player):
    assert timed_moves(machine, player, 100)[1].mean() == pytest.approx(MOVE, rel=0.05)


@pytest.mark.parametrize(("seconds", "warnings"), [(MOVE, 0), (MOVE / 4, 1)])
def test_a_match_warns_of_an_overrun_that_the_ticks_cannot_explain(machine, player, seconds, warnings):
    machine.cpu += 0.95 * TICK - machine.cpu % TICK  # So that on k3 its few moves span more ticks than they fill.
    spec = {"name": "python", "class": player.own_class, "seconds": seconds}
    result = ts.duel(spec, "random", game="k3" if seconds == MOVE else GAME, games=2, positions=0, workers=1)
    assert result.agents[0].cpu_seconds > 1.1 * seconds * result.agents[0].moves
    assert str(result.warnings).count("ms a move") == warnings


def test_a_users_player_is_estimated_at_its_real_time(player):
    cost = samples.time_move(player, random_positions(player.game, 16), seconds=0.1)
    assert cost.seconds == pytest.approx(MOVE + 0.002, rel=0.05)


def test_a_search_is_estimated_from_timings_that_are_shorter_than_a_tick(machine, monkeypatch):
    decide = TreeSearch.decide

    def slow(search, states, seeds, budget):
        machine.work(1e-5 * budget * len(states))
        return decide(search, states, seeds, budget)

    monkeypatch.setattr(TreeSearch, "decide", slow)
    agent = make_agent("mcts:budget=20", referee(GAME))
    assert samples.time_move(agent, agent.game.starts(16), 16, 0.01).seconds == pytest.approx(20e-5, rel=0.05)


def test_an_adjudicator_is_estimated_from_timings_that_are_shorter_than_a_tick(machine):
    adjudicator = SimpleNamespace(
        costly=False,
        spending=None,
        nominal_seconds=lambda boards: 1e-5,
        scores=lambda boards: machine.work(1e-4 * len(boards)) or SimpleNamespace(scores=boards),
    )
    assert board_seconds(adjudicator, np.zeros((9, 3)), 0.01) == pytest.approx(1e-4, rel=0.05)


def test_bench_times_rounds_that_are_shorter_than_a_tick(machine, monkeypatch):
    monkeypatch.setattr(bench, "_fine_clock", workers.FineClock())
    work = bench._Work("work", "units", lambda rng: bench._Round(1, bench._timed(machine.work, 0.001)[1]))
    assert bench._measure(work, 0.002, 0).rate == pytest.approx(1000, rel=0.05)


def test_a_training_does_not_take_a_round_between_two_ticks_to_be_free(machine, monkeypatch, tmp_path):
    examples, games = BlockPlayer.examples, []

    def slow(player, play):
        machine.work(5e-4 * len(play.starts))
        games.append(len(play.starts))
        return examples(player, play)

    monkeypatch.setattr(BlockPlayer, "examples", slow)
    spec = "reinforce:train.parallel_games=256,train.lag=3"
    ts.train(spec, game="diamond", cpu_seconds=0.2, measures=0, workers=1, out=tmp_path)
    assert 5e-4 * sum(games) == pytest.approx(0.2, abs=2 * TICK)
