"""Clocks, kept trees, and what an agent may remember in a game. The clock here is simulated."""

import subprocess
import sys
import time
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from brute_force import seeds
from small_games import referee, tiny_training

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.agents.seat import Seat, consult
from tangled_search.core import workers
from tangled_search.core.compiled import kernels
from tangled_search.core.processes import family_seconds
from tangled_search.games.base import position_streams
from tangled_search.games.notation import parse_setup
from tangled_search.games.openings import line_to, positions_along, random_cuts, random_openings
from tangled_search.search.lone_tree import LoneTree
from tangled_search.search.mcts import search as visit_search
from tangled_search.search.mcts.search import VisitForest

SEARCHES = ["mcts:", "mcts:rave=true,solver=true", *map(tiny_training, ("alphazero", "exit", "descent"))]


@pytest.fixture
def clock(monkeypatch):
    """CPU time passes only when a test says so."""
    clock = SimpleNamespace(now=0.0, monotonic=workers.time.monotonic)
    clock.thread_time = lambda: clock.now
    monkeypatch.setattr(workers, "time", clock)
    monkeypatch.setattr(workers, "_thread", workers._ThreadState())
    return clock


@pytest.mark.parametrize("method", ["alphazero", "exit", "descent"])
def test_each_move_has_its_own_time_whatever_the_batch(clock, method):
    keys = {} if method == "descent" else {"leaves_at_once": 1}  # So that leaves count the calls.
    agent = make_agent(tiny_training(method, 0, seconds=0.05, **keys), referee("hex:size=5"))
    agent.prepare()
    network = agent.evaluator

    def slow(states):
        clock.now += 0.001  # For a call of any size, so that sharing one would be a gain.
        return network(states)

    agent.evaluator, leaves = slow, []
    for size in (1, 12):
        seat = Seat(agent)
        leaves.append(
            seat.decide(range(size), agent.game.starts(size), seeds(1).repeat(size), [None] * size).evaluations
        )
        assert seat.cpu_seconds == pytest.approx(0.05 * size, abs=0.0011 * size)
    assert np.ptp(np.concatenate(leaves)) < 0.05 * leaves[0][0]


@pytest.mark.parametrize("spec", SEARCHES)
def test_a_tree_that_has_to_grow_searches_as_one_that_had_room(monkeypatch, spec):
    agent = make_agent(spec, referee("hex:size=4"))
    agent.prepare()
    search, states = agent.search(), agent.game.starts(1)
    with agent.running():
        expected, plant = search.decide(states, seeds(1), 3000), search.plant
        monkeypatch.setattr(search, "plant", lambda states, streams, room: plant(states, streams, 2))
        found = LoneTree(search, 3000, None, keep=False).decide(states, seeds(1))
    np.testing.assert_equal(tuple(found), tuple(expected))


def test_timed_agents_that_take_turns_never_block_each_other():
    agents = [tiny_training(method, 0, seconds=0.001) for method in ("alphazero", "descent", "exit")]
    assert ts.tournament(["mcts:seconds=0.001", *agents], game="diamond", games=2, workers=6).games == 12


def test_a_timed_puct_stops_once_its_move_wins_at_once(clock):
    agent = make_agent(tiny_training("alphazero", 0, seconds=0.001), referee("hex:size=3"))
    agent.prepare()
    network = agent.evaluator

    def slow(states):
        clock.now += 1e-5
        return network(states)

    agent.evaluator = slow
    found = consult(agent, agent.game.parse_state("b1 a1 b2 a2")[None], seeds(1))
    assert agent.game.move_names[found.moves[0]] in ("a3", "b3")
    assert found.evaluations[0] < 100_000  # The clock would never end it.


def test_a_timed_search_that_fills_its_memory_says_so_once(monkeypatch, clock, caplog):
    monkeypatch.setattr(visit_search, "MAX_TREE_BYTES", 100_000)
    timed = make_agent("mcts:seconds=0.0001", referee("hex:size=5"))
    assert timed.decide(timed.game.starts(2), seeds(2)).evaluations.min() > 100  # Its first guess is no cap.
    assert caplog.text.count("reached the limit") == 1


def test_compiling_for_new_argument_types_is_charged_to_nobody(monkeypatch, clock):
    task, compiled = kernels.task, count()

    def slow_task(description):
        clock.now += 1 + next(compiled)
        return task(description)

    monkeypatch.setattr(kernels, "task", slow_task)
    first = ts.kernel(lambda numbers: numbers[0])
    assert [first(np.ones(1, kind)) for kind in (np.int32, np.float64)] == [1, 1]
    assert (clock.now, workers.cpu_seconds()) == (3, 0)


@pytest.mark.parametrize("lasting", [False, True])
def test_a_players_child_process_is_charged_to_it(clock, lasting):
    code = "import sys, time\nfor _ in sys.stdin:\n t = time.process_time()\n"
    code += " while time.process_time() < t + 0.1: pass\n print(flush=True)"

    def start():
        return subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    class Boss(ts.Player):
        def choose(self, position):
            if lasting:
                helper.stdin.write(b"\n")
                helper.stdout.readline()
            else:
                start().communicate(b"\n")
            return position.moves[0]

    with start() as helper:
        boss, other = ts.duel(Boss, "random", game="k3", games=4, positions=0).agents
    assert boss.cpu_seconds > 0.08 * boss.moves > 10 * other.cpu_seconds


def test_a_child_that_ponders_is_charged_to_its_owner_and_not_to_the_opponent(clock):
    helpers = []

    class Ponderer(ts.Player):
        def __init__(self):
            helpers.append(subprocess.Popen([sys.executable, "-c", "while True: pass"]))

        def choose(self, position):
            return position.moves[0]

    class Idler(ts.Player):
        def choose(self, position):
            spent = family_seconds(helpers[0].pid)
            while family_seconds(helpers[0].pid) < spent + 0.1:
                time.sleep(0.05)
            return position.moves[0]

    try:
        owner, idler = ts.duel(Ponderer, Idler, game="k4", games=4, positions=0, workers=1).agents
    finally:
        helpers[0].kill()
        helpers[0].wait()
    assert owner.cpu_seconds > 5 * idler.cpu_seconds


def test_a_folder_does_not_mix_games_with_and_without_a_kept_tree(tmp_path):
    ts.duel("mcts:reuse_tree=true", "random", game="k3", games=2, out=tmp_path)
    with pytest.raises(ts.InputError, match="reuse_tree"):
        ts.duel("mcts", "random", game="k3", games=4, out=tmp_path)


def test_a_player_that_overruns_its_time_is_named(clock):
    class Slow(ts.Player):
        def choose(self, position):
            clock.now += 0.003
            return position.moves[0]

    result = ts.duel({"name": "python", "class": Slow, "seconds": 0.002, "label": "S"}, "random", game="k3", workers=1)
    assert "S took 3 ms a move, where it had 2 ms." in result.warnings


@pytest.mark.parametrize("spec", SEARCHES)
def test_a_kept_tree_adds_to_what_it_knew(spec):
    agent = make_agent(f"{spec},reuse_tree=true,budget=3000", referee("hex:size=4"))
    game, seat = agent.game, Seat(agent)
    first = seat.decide([0], game.starts(1), seeds(1), [[]])
    line = first.lines[0, :2].tolist()
    states = positions_along(game, line)[-1:]
    kept, fresh = seat.decide([0], states, seeds(1), [line]), consult(agent, states, seeds(1))
    assert kept.visits.sum() / kept.evaluations[0] > fresh.visits.sum() / fresh.evaluations[0]
    assert not kept.visits[0, line].any()
    assert kept.evaluations[0] <= 3000 + game.max_branching
    # After a move is taken back, it starts afresh.
    np.testing.assert_equal(tuple(seat.decide([0], game.starts(1), seeds(1), [[]])), tuple(first))
    assert not agent.repeatable


def test_a_subtree_is_copied_with_every_count():
    search, game = make_agent("mcts", referee("hex:size=3")).search(), referee("hex:size=3").game
    forest = search.plant(game.starts(1), position_streams(game.starts(1), seeds(1)), 5000)
    forest.grow(5000)

    def unfolded(nodes, index):
        children = nodes["first_child"][index] + np.arange(nodes["child_count"][index])
        return nodes[["mean", "visits"]][index].item(), {
            nodes["move"][each]: unfolded(nodes, each) for each in children
        }

    expected = unfolded(forest.trees.nodes[0], 0)[1][4][1][0]
    assert forest.follow([4, 0], positions_along(game, [4, 0])[-1:], forest.trees.streams)
    assert unfolded(forest.trees.nodes[0], 0) == expected


@pytest.mark.parametrize("spec", ["mcts:solver=true", tiny_training("descent", 0)])
def test_an_agent_that_keeps_its_proofs_stays_perfect_and_repeats(tmp_path, spec):
    for threads in (1, 2):
        options = {"game": "diamond", "games": 40, "positions": 0, "workers": threads, "out": tmp_path / str(threads)}
        assert ts.duel(f"{spec},reuse_tree=true,budget=20000", "random", **options).agents[0].errors.errors == 0
    assert (tmp_path / "1/games.jsonl").read_text() == (tmp_path / "2/games.jsonl").read_text()


@pytest.mark.parametrize("game", ["diamond", "othello:size=6"])
def test_a_player_can_have_one_instance_and_the_history_of_each_game(tmp_path, game):
    ended = []

    class Diarist(ts.Player):
        per_game = True

        def __init__(self):
            self.seen = []

        def choose(self, position):
            assert position.history[: len(self.seen)] == self.seen
            self.seen = position.play(position.moves[0]).history
            return position.moves[0]

        def close(self):
            ended.append(self.seen)

    ts.duel(Diarist(), "random", game=game, games=6, positions=0, workers=1, out=tmp_path)
    run = ts.read_match(tmp_path)
    for seen, moves in zip(ended, run.games.moves, strict=True):
        assert seen
        assert seen == [run.game.move_names[move] for move in moves[: len(seen)]]


@pytest.mark.parametrize(
    ("name", "share"),
    [
        *(("hex:size=5", 1), ("moser", 1), ("k4:vertices=free", 1), ("spcg:n=6", 1), ("othello", 0.15)),
        ("openspiel:game=connect_four", 1),
    ],
)
def test_a_line_is_found_to_a_position_that_came_without_one(name, share):
    game = referee(name).game
    for state in random_cuts(game, np.linspace(0, share, 10, endpoint=False), seeds(10)):
        assert (positions_along(game, line_to(game, state))[-1] == state).all()


@pytest.mark.parametrize("name", ["hex:size=9,swap=true", "havannah:size=5,swap=true"])
def test_a_line_is_found_to_a_board_that_follows_a_swap(name):
    game = referee(name).game
    swaps = np.tile(parse_setup(game, "c2,swap").line, (4, 1))
    for state in random_openings(game, np.array([0, 1, 20, 31]), seeds(4), swaps)[0]:
        assert (positions_along(game, line_to(game, state))[-1] == state).all()


def test_an_agent_of_a_users_own_can_hold_a_session():
    closed = []

    class Counter(ts.GameSession):
        def __init__(self, game):
            self.game, self.moves = game, 0

        def decide(self, states, seeds, history):
            self.moves += 1
            return ts.Decisions.of_moves(self.game, self.game.random_moves(states, seeds))

        def close(self):
            closed.append(self.moves)

    class Keeper(ts.Agent):
        def session(self):
            return Counter(self.game)

        def decide(self, states, seeds):
            raise AssertionError

    side = ts.duel(Keeper, "random", game="k3", games=10, positions=0).agents[0]
    assert (len(closed), sum(closed)) == (10, side.moves)


@pytest.mark.parametrize("seconds", [0.3, 0.4, 0.5, 0.6])
def test_under_a_front_ends_clock_no_tree_is_copied_too_late(monkeypatch, clock, seconds):
    grow, enlarge, copies = VisitForest.grow, VisitForest.enlarge, []

    def slow_grow(forest, budget, deadline=None):
        clock.now += 1e-5 * (budget - forest.spent)
        grow(forest, budget)

    def slow_enlarge(forest):
        copies.append(forest.spent)
        clock.now += 0.8e-5 * forest.spent
        return enlarge(forest)

    monkeypatch.setattr(VisitForest, "grow", slow_grow)
    monkeypatch.setattr(VisitForest, "enlarge", slow_enlarge)
    agent = make_agent("mcts", referee("hex:size=7"))
    agent.follow_clock(seconds)
    agent.clock().first_room, seat = 2000, Seat(agent)
    seat.decide([0], agent.game.starts(1), seeds(1), [None])
    assert copies
    assert seconds / 2 <= seat.cpu_seconds <= 1.01 * seconds
