"""`start`, `load_agent` and `pettingzoo_env`, as a program uses them."""

import copy
import gc
import re
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import psutil
import pyspiel
import pytest
from pettingzoo.test import api_test, seed_test
from small_games import oracle, tiny_training
from toy_game import toy_game

import tangled_search as ts

TESTS = Path(__file__).parents[1]
HEX = "hex:size=3"


def play_out(position, *agents):
    while not position.is_over:
        position = position.play(agents[position.mover % len(agents)].choose(position))
    return position


def coloured(position, colours):
    for edge, colour in zip(position.edges, colours, strict=True):
        position = position.play(f"{edge[0]}-{edge[1]}:{colour}")
    return position


def test_a_program_steps_through_hex():
    first = ts.start(HEX)
    last = first.play("b1").play("a1").play("B2").play("a2").play("b3")
    assert (last.is_over, last.result(0), last.result(1), last.moves) == (True, 1, -1, [])
    assert last.history == ["b1", "a1", "b2", "a2", "b3"] == ts.start(HEX, state="b1 a1 b2 a2 b3").history
    assert {last} == {ts.start(last.game, state=last.state), ts.start(HEX, state=last.state)}
    assert len(first.moves) == 9


def test_equal_words_of_two_games_are_two_positions():
    assert ts.start("k3") != ts.start("k3:epsilon=0.1")


def test_a_turn_of_amazons_is_played_whole_or_in_parts():
    first = parts = ts.start("amazons")
    for _ in range(3):
        parts = parts.play(parts.moves[0])
    whole = first.play("{}-{}/{}".format(*(re.search(r"[a-j]\d+", move)[0] for move in parts.history)))
    assert (whole, whole.history, whole.mover) == (parts, parts.history, 1)


def test_players_claim_their_vertices():
    position = ts.start("k4:vertices=free")
    assert position.owners == (None, None)
    while not position.is_over:
        position = position.play(position.moves[-1])
    assert set(position.owners) == {2, 3}


@pytest.mark.parametrize(
    ("state", "move", "message"),
    [("b1", "b1", "would be 'a1'"), ("b1", 3, "3 is not"), ("b1", ["a1"], "is not"), ("b1 a1 b2 a2 b3", "c3", "over")],
)
def test_a_refused_move_is_explained(state, move, message):
    with pytest.raises(ts.InputError, match=message):
        ts.start(HEX, state=state).play(move)


def test_the_seed_fixes_a_positions_generator():
    first, again, other = (ts.start(HEX, seed=seed).rng.random() for seed in (1, 1, 2))
    assert first == again != other


def test_no_table_is_built_until_a_result_or_a_search_needs_it(empty_home):
    ts.load_agent("mcts", game="k3")
    ts.pettingzoo_env("k3").reset()
    last = play_out(ts.start("k3"), ts.load_agent("random", game="k3"))
    assert not list(empty_home.glob("cache/tables/*"))
    last.result(0)
    assert list(empty_home.glob("cache/tables/*"))


def test_a_cap_outlives_the_positions_of_one_game(empty_home, monkeypatch):
    monkeypatch.setattr("tangled_search.tools.embedding.positions._capped", {})
    judge = "hybrid:cheap=sa-exact,costly=schrodinger,band=all,max_calls=1"
    coloured(ts.start("diamond", judge=judge), ["green"] * 3 + ["grey", "purple"]).result(0)
    gc.collect()
    with pytest.raises(ts.TangledSearchError, match="max_calls=1"):
        coloured(ts.start("diamond", judge=judge), ["green", "grey", "purple", "purple", "purple"]).result(0)


def test_a_programs_cap_is_neither_used_nor_renewed_by_a_command(empty_home, monkeypatch):
    monkeypatch.setattr("tangled_search.tools.embedding.positions._capped", {})
    judge = "hybrid:cheap=sa-exact,costly=schrodinger,band=all,max_calls=1"
    coloured(ts.start("diamond", judge=judge), ["green"] * 3 + ["grey", "purple"]).result(0)
    assert ts.score("23333", game="diamond", judge=judge).judge_usage["calls"] == 1
    with pytest.raises(ts.TangledSearchError, match="max_calls=1"):
        ts.duel("random", "random", game="diamond", judge=judge, games=40)
    unseen = [ts.start("diamond", judge=judge, state=state) for state in ("22222", "33333", "22233", "21212")]
    with pytest.raises(ts.TangledSearchError, match="max_calls=1"):
        [position.result(0) for position in unseen]
    assert ts.show_store().calls == 3


def test_a_game_starts_from_a_list_of_moves():
    position = ts.start("hex:size=5").play("a1").play("b2")
    assert ts.start("hex:size=5", state=position.history) == position
    assert ts.start("hex:size=5", state=[]) == ts.start("hex:size=5")
    with pytest.raises(ts.InputError, match="text or a list of moves"):
        ts.start("hex:size=5", state=5)


def test_an_analysis_has_the_values_of_brute_force():
    agent = ts.load_agent("perfect", game="diamond")
    position = agent.start("0-1:green")
    choice = agent.analyze(position)
    after = np.array([agent.game.parse_state(position.play(move).state) for move in position.moves])
    assert choice.values == dict(zip(position.moves, oracle("diamond").values(after), strict=True))
    assert choice.value == choice.values[choice.move] == min(choice.values.values())
    assert (choice.move, choice.priors) == (agent.choose(position), {})


def test_games_repeat_until_a_new_one_is_asked_for():
    agent = ts.load_agent("random", game="hex:size=5", seed=3)
    first, again = (play_out(agent.start(), agent).history for _ in range(2))
    agent.new_game()
    assert first == again != play_out(agent.start(), agent).history
    agent.new_game(3)
    assert play_out(agent.start(), agent).history == first


def test_a_tree_is_kept_only_along_a_game():
    agent = ts.load_agent("mcts:budget=300,reuse_tree=true", game="hex:size=4")
    first = agent.analyze(start := agent.start())
    assert sum(agent.analyze(start.play(first.move)).visits.values()) > sum(first.visits.values())
    assert agent.analyze(start) == first


def test_a_timed_agent_plays_a_whole_game():
    agent = ts.load_agent("mcts:seconds=0.002,reuse_tree=true", game=HEX)
    assert abs(play_out(agent.start(), agent).result(0)) == 1


def test_a_model_names_its_game_and_plays_as_its_learner(tmp_path):
    spec = tiny_training("alphazero")
    ts.train(spec, game=HEX, out=tmp_path / "run")
    given, learner = ts.load_agent(f"alphazero:model={tmp_path / 'run'}"), ts.load_agent(spec, game=HEX)
    choice = given.analyze(ts.start(HEX))
    assert choice == learner.analyze(ts.start(HEX))
    policy = ts.load_model(tmp_path / "run").evaluate(ts.start(HEX).state).policies[0]
    assert list(choice.priors.values()) == pytest.approx(policy, abs=1e-4)


class Diarist(ts.Player):
    per_game = True
    diaries: ClassVar[list] = []

    def __init__(self):
        self.seen = []

    def choose(self, position):
        self.seen.append(len(position.moves))
        return position.moves[0]

    def close(self):
        self.diaries.append(self.seen)


def test_a_per_game_player_gets_one_instance_for_each_game(monkeypatch):
    monkeypatch.setattr(Diarist, "diaries", [])
    with ts.load_agent(Diarist, game="k3") as agent:
        play_out(agent.start(), agent)
        play_out(agent.start(agent.start("0-1:green").state), agent)
    assert Diarist.diaries == [[9, 6, 3], [6, 3]]


def test_an_engine_is_told_each_move_once_may_resign_and_is_stopped(tmp_path):
    command = [sys.executable, str(TESTS / "fake_engine.py"), "resign", "2", str(log := tmp_path / "log")]
    before = set(psutil.Process().children())
    with ts.load_agent({"name": "gtp", "command": command}, game=HEX) as agent:
        moves = [agent.choose(agent.start(line)) for line in (None, "a1 c3", "a1 c3 b1 b3")]
    assert moves == ["a1", "b1", "resign"]
    assert re.findall(r"^play \w+ (\w+)", log.read_text(), re.MULTILINE) == ["c3", "b3"]
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (lambda: ts.start(HEX), "loaded for k3.*another game, hex:size=3"),
        (lambda: ts.start("k3", judge="sa"), "judge schrodinger.*another, sa"),
        (lambda: coloured(ts.start("k3"), ["grey"] * 3), "game is over"),
        (lambda: "0-1:green", "takes a Position"),
    ],
)
def test_an_agent_refuses_what_it_cannot_play(position, message):
    agent = ts.load_agent("random", game="k3")
    agent.choose(agent.start())
    with pytest.raises(ts.InputError, match=message):
        agent.choose(position())


@pytest.mark.filterwarnings("ignore:(Action mask numpy array is all zeros|Observation)")  # As for the classic games.
@pytest.mark.parametrize(
    "game", ["diamond", "k4:vertices=free", "hex:size=5", "amazons", "openspiel:game=tic_tac_toe", toy_game()]
)
def test_pettingzoos_own_tests_pass(game, capsys):
    api_test(ts.pettingzoo_env(game), num_cycles=200)
    seed_test(lambda: ts.pettingzoo_env(game), num_cycles=20)
    assert "Passed API test" in capsys.readouterr().out


def test_an_environment_has_openspiels_turns_masks_and_rewards():
    env, rng = ts.pettingzoo_env("openspiel:game=dots_and_boxes"), np.random.default_rng(0)
    for _ in range(5):
        env.reset()
        theirs, rewards = pyspiel.load_game("dots_and_boxes").new_initial_state(), {}
        for player in env.agent_iter():
            seen, rewards[player], is_over, _, _ = env.last()
            assert np.flatnonzero(seen["action_mask"]).tolist() == theirs.legal_actions()
            if is_over:
                env.step(None)
                continue
            assert player == f"player_{theirs.current_player()}"
            assert not env.observe(f"player_{1 - theirs.current_player()}")["action_mask"].any()
            theirs.apply_action(action := rng.choice(theirs.legal_actions()))
            env.step(action)
        assert [rewards["player_0"], rewards["player_1"]] == theirs.returns()


def test_a_grid_is_seen_by_row_and_column_and_a_copy_plays_on_alone():
    env = ts.pettingzoo_env(HEX, render_mode="ansi")
    env.reset()
    (twin := copy.deepcopy(env.unwrapped)).step(env.action_for("c1"))
    assert np.argwhere(twin.observe("player_1")["observation"][:, :, 0]).tolist() == [[0, 2]]
    assert (env.render(), twin.render()) == (str(ts.start(HEX)), str(ts.start(HEX, state="c1")))


def test_an_illegal_action_loses_or_without_the_wrappers_is_refused():
    env = ts.pettingzoo_env(HEX)
    env.reset()
    env.step(0)
    for action in (0, -1, 9, "a2"):
        with pytest.raises(ts.InputError, match="is not a"):
            env.unwrapped.step(action)
    env.step(0)
    assert (env.rewards, all(env.terminations.values())) == ({"player_0": 0, "player_1": -1}, True)


def test_pettingzoo_is_an_extra(monkeypatch):
    code = "import sys, tangled_search as ts; ts.pettingzoo_env; print({'pettingzoo', 'gymnasium'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(ts.InputError, match=r"\.\[pettingzoo\]"):
        ts.pettingzoo_env(HEX)


def test_the_manuals_examples_run(capsys):
    page = (TESTS.parent / "docs" / "embedding.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert len(re.findall(r"^\d player_[01] -?[01]\.0$", capsys.readouterr().out, re.MULTILINE)) == 6
