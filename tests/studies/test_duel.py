import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from small_games import oracle, referee, tiny_training
from toy_game import toy_game

import tangled_search as ts
from tangled_search.agents.base import AgentError
from tangled_search.agents.random import RandomAgent
from tangled_search.core.progress import listening
from tangled_search.search.decisions import Decisions


def logged(folder):
    return [json.loads(line) for line in (folder / "games.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("name", ["diamond", "toy"])
def test_every_figure_can_be_recomputed_from_the_log(tmp_path, name):
    judge, exact = referee(name), oracle(name)
    game = judge.game
    result = ts.duel("mcts:budget=8", "random", game=game, games=251, out=tmp_path)
    games = logged(tmp_path)
    assert len(games) == result.games == 252
    assert {record["judge"] for record in games} == {"rules" if name == "toy" else "schrodinger"}
    moves_made, errors, critical = np.zeros((3, 2), int)
    for record in games:
        state = game.starts(1)
        for ply, move in enumerate(game.move_numbers[name] for name in record["moves"]):
            if ply >= record["opening_plies"]:
                player = record["players"][game.movers(state)[0]]
                values = exact.move_values(state)
                moves_made[player] += 1
                critical[player] += np.nanmin(values) < np.nanmax(values)
                errors[player] += exact.regrets(state, [move])[0] > 0
            state = game.play(state, [move])
        assert [record["result"], record["score"]] == [column[0] for column in judge.outcomes(state)]
    for first, second in zip(games[::2], games[1::2], strict=True):
        assert first["moves"][: first["opening_plies"]] == second["moves"][: second["opening_plies"]]
        assert (first["players"], second["players"]) == ([0, 1], [1, 0])

    own = np.array([record["result"] * (1 - 2 * record["players"][0]) for record in games])
    assert (result.wins, result.draws, result.losses) == ((own > 0).sum(), (own == 0).sum(), (own < 0).sum())
    assert result.by_seat[game.seats[1]].wins == (own[1::2] > 0).sum()
    assert result.mean_score == pytest.approx((1 + own.mean()) / 2)
    assert result.distinct_games == len({tuple(record["moves"]) for record in games})
    assert [(side.moves, side.evaluations) for side in result.agents] == [
        (moves_made[0], 8 * moves_made[0]),
        (moves_made[1], 0),
    ]
    assert [(side.errors.errors, side.errors.critical_positions) for side in result.agents] == list(
        zip(errors, critical, strict=True)
    )
    assert result.stronger == "mcts:budget=8"
    assert json.loads((tmp_path / "result.json").read_text())["elo"] == result.elo


def test_the_seed_alone_decides_the_games(tmp_path):
    def games(name, **options):
        agents = tiny_training("alphazero", budget=10), tiny_training("descent", budget=20)
        ts.duel(*agents, game="k4", games=500, out=tmp_path / name, **options)
        return (tmp_path / name / "games.jsonl").read_bytes()

    assert games("one", workers=1) == games("two", workers=2) != games("other", seed=1)


def test_a_cut_log_is_resumed_and_a_finished_one_extended_to_the_same_games(tmp_path):
    def play(folder, games):
        return ts.duel("mcts:budget=5", "random", game="diamond", games=games, out=tmp_path / folder)

    whole = play("whole", 600)
    play("extended", 50)
    shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    for name, share in (("games.jsonl", 0.8), ("blocks.jsonl", 0.5)):
        content = (tmp_path / "cut" / name).read_bytes()
        (tmp_path / "cut" / name).write_bytes(content[: int(share * len(content))])
    for folder in ("cut", "extended"):
        assert play(folder, 600).elo_interval == whole.elo_interval
        assert logged(tmp_path / folder) == logged(tmp_path / "whole")


def test_a_folder_in_use_is_never_overwritten(tmp_path):
    ts.duel("random", "random", game="k3", games=10, out=tmp_path / "run")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "thesis.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("[!.]*") if path.is_file()}
    for options, message in [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"judge": "sa-exact"}, "its judge.name is schrodinger, not sa-exact"),
        ({"games": 4}, "already holds 10 games"),
        ({"out": tmp_path / "notes"}, "already holds other files"),
        ({"out": tmp_path / "notes" / "thesis.txt"}, "a file is in the way"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.duel("random", "random", **{"game": "k3", "games": 10, "out": tmp_path / "run", **options})
    assert {path: path.read_bytes() for path in tmp_path.rglob("[!.]*") if path.is_file()} == before


@pytest.mark.parametrize("name", ["diamond", "toy"])
def test_progress_moves_within_a_block_and_ends_at_the_total(name):
    listener = Mock(start=lambda description, total: (description, total))
    with listening(listener):
        ts.duel("random", "random", game=referee(name).game, games=20)
    tasks, steps = zip(*(call.args for call in listener.advance.mock_calls if "Playing" in call.args[0]), strict=True)
    assert set(tasks) == {("Playing", sum(steps))}
    assert np.count_nonzero(steps) > 4


def test_a_log_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "samples" / "duel-1", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text())
    result = ts.duel("mcts:budget=5", "random", game="k3", games=8, out=folder)
    assert (result.wins, result.draws, result.elo) == (stored["wins"], stored["draws"], stored["elo"])
    assert result.agents[0].cpu_seconds == stored["agents"][0]["cpu_seconds"]


def test_numpy_integers_and_whole_floats_serve_as_numbers(tmp_path):
    for name, seed, games, plies in (("int", 1, 10, 1), ("other", np.int64(1), 1e1, np.int32(1))):
        ts.duel("random", "random", game="k3", seed=seed, games=games, opening_plies=plies, out=tmp_path / name)
    assert logged(tmp_path / "other") == logged(tmp_path / "int")
    with pytest.raises(ts.InputError, match="seed must be a whole number"):
        ts.duel("random", "random", game="k3", seed=1.5)


def test_all_draws_read_sensibly():
    result = ts.duel("perfect", "perfect", game="barbell", opening_plies=0)
    assert (result.draws, result.elo, result.stronger) == (400, 0, None)
    assert result.elo_interval[0] < 0 < result.elo_interval[1]
    assert result.verdict.startswith("Every game was drawn, so it is too close to call")


def test_identical_games_are_one_sample():
    agents = tiny_training("alphazero", 0, search="none"), tiny_training("alphazero", 0, budget=50)
    few, many = (ts.duel(*agents, game="k4", opening_plies=0, games=games, seeds=1) for games in (2, 400))
    assert many.distinct_games <= 2
    assert (many.elo_interval, many.stronger) == (pytest.approx(few.elo_interval), None)


def test_a_clean_sweep_has_no_estimate_and_one_limit():
    result = ts.duel("random", "mcts:budget=2000", game="hex:size=6", games=20, opening_plies=0)
    assert (result.losses, result.elo_capped, result.stronger) == (20, True, "mcts:budget=2000")
    assert "won every game" in result.verdict
    record = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert record["elo"] is None
    assert record["elo_interval"] == record["elo_limits"] == [None, pytest.approx(-166, abs=1)]


def test_a_large_board_is_judged_by_sampling():
    result = ts.duel("mcts:budget=3,adjudicator.reads=64", "random", game="mutant-c60", games=2)
    assert (result.judge, result.games, result.agents[0].errors) == ("sa", 2, None)
    assert result.agents[0].evaluations == 3 * 60


def test_an_illegal_move_stops_the_match_with_the_agent_and_the_position(monkeypatch):
    monkeypatch.setattr(
        RandomAgent, "decide", lambda self, states, seeds: Decisions.of_moves(self.game, [0] * len(states))
    )
    with pytest.raises(AgentError, match="random played the illegal move take0 in 1/0/1/0/1"):
        ts.duel("random", "random", game=toy_game(), games=2, opening_plies=0)
