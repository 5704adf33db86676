import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_games import tiny_training
from toy_game import toy_game
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app

AGENTS = ["random", "mcts:budget=5", "mcts:budget=40"]
TESTS = Path(__file__).parents[1]


def log_of(folder):
    return (folder / "games.jsonl").read_bytes()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_crosstable_and_the_costs_agree_with_the_log(tmp_path):
    result = ts.tournament([*AGENTS, "perfect"], game="diamond", games=210, anchor="perfect", out=tmp_path)
    games = [json.loads(line) for line in log_of(tmp_path).splitlines()]
    labels = [side.label for side in result.agents]
    assert (len(games), len(result.crosstable)) == (result.games, 12) == (6 * 210, 12)
    for each in result.crosstable:
        players = [labels.index(each.agent), labels.index(each.opponent)]
        as_red = [game["result"] for game in games if game["players"] == players]
        as_blue = [-game["result"] for game in games if game["players"] == players[::-1]]
        for seat, own in (("red", as_red), ("blue", as_blue)):
            assert list(vars(each.by_seat[seat]).values()) == [own.count(1), own.count(0), own.count(-1)]
    assert [side.evaluations / side.moves for side in result.agents[:3]] == [0, 5, 40]
    assert result.agents[0].errors.error_rate > result.agents[1].errors.error_rate > result.agents[3].errors.errors == 0
    ratings = {rating.agent: rating for rating in result.ratings}
    assert ratings["random"].elo_interval[1] < ratings["mcts:budget=5"].elo_interval[0] < ratings["perfect"].elo == 0


def test_a_tournament_of_two_plays_the_games_of_their_duel(tmp_path):
    ts.duel(*AGENTS[:2], game="diamond", out=tmp_path / "duel")
    ts.tournament(AGENTS[:2], game="diamond", out=tmp_path / "tournament")
    assert log_of(tmp_path / "duel") == log_of(tmp_path / "tournament")


def test_a_gauntlet_grows_into_a_round_robin_with_more_games_and_another_agent(tmp_path):
    agents, grown = [*AGENTS, "perfect"], tmp_path / "grown"
    whole = ts.tournament(agents, game="diamond", games=300, out=tmp_path / "whole", workers=2)
    assert ts.tournament(AGENTS, game="diamond", games=50, gauntlet=True, out=grown).games == 100
    earlier = log_of(grown)
    assert ts.tournament(agents, game="diamond", games=300, out=grown, workers=1).ratings == whole.ratings
    assert log_of(grown).startswith(earlier)
    assert sorted(log_of(grown).splitlines()) == sorted(log_of(tmp_path / "whole").splitlines())
    before = contents(grown)
    for options, message in [
        ({"agents": AGENTS}, "a run of 4 agents"),
        ({"agents": agents[::-1]}, r"its agents\[0\].name is random"),
        ({"gauntlet": True}, "would leave them out"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.tournament(**{"agents": agents, "game": "diamond", "games": 300, "out": grown, **options})
    assert contents(grown) == before


def test_the_size_of_blocks_changes_no_game(tmp_path, monkeypatch):
    agents = [tiny_training("alphazero", budget=10), "mcts:budget=5"]
    ts.duel(*agents, game="k4", games=600, out=tmp_path / "small")
    monkeypatch.setattr("tangled_search.matches.match.OPENINGS_PER_BLOCK", 1000)
    ts.duel(*agents, game="k4", games=600, out=tmp_path / "large")
    assert log_of(tmp_path / "small") == log_of(tmp_path / "large")


def test_a_killed_run_resumes_to_the_same_bytes(tmp_path):
    ts.tournament(AGENTS, game="diamond", games=20_000, out=tmp_path / "whole", workers=2)
    arguments = ["tournament", *AGENTS, "--game", "diamond", "--out", tmp_path / "killed", "--games"]
    code = (
        "import os; from tangled_search.matches.run_log import RunLog; append = RunLog.append\n"
        "RunLog.append = lambda *given: os.kill(os.getpid(), 9) if given[1].block.start else append(*given)\n"
        "from tangled_search.cli.main import main; main()"
    )
    assert subprocess.run([sys.executable, "-c", code, *arguments, "20000", "--workers", "1"]).returncode == -9
    assert ts.read_match(tmp_path / "killed").result is None
    assert command(*arguments, 20_000).exit_code == 0
    assert log_of(tmp_path / "killed") == log_of(tmp_path / "whole")


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    ts.tournament(AGENTS, game="diamond", out=tmp_path / "whole")
    arguments, log = (
        ["tournament", *AGENTS, "--game", "diamond", "--out", tmp_path / "full"],
        tmp_path / "full/games.jsonl",
    )

    def fill_up(descriptor):
        if log.exists() and log.stat().st_size > 100_000:
            os.truncate(log, 100_000)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        failed = command(*arguments)
    assert failed.exit_code == 1
    assert "games.jsonl: No space left on device. Finished work is kept" in failed.output
    assert len(ts.read_match(tmp_path / "full").games.results) == 400
    assert command(*arguments).exit_code == 0
    assert log_of(tmp_path / "full") == log_of(tmp_path / "whole")


def test_the_sequential_test_stops_at_the_same_pair_on_any_workers_and_after_a_resume(tmp_path):
    def play(name, **options):
        return ts.duel("mcts:budget=20", "mcts:budget=5", game="diamond", sprt=True, out=tmp_path / name, **options)

    one = play("one", workers=1)
    assert (one.sprt.accepted, one.stronger) == ("H1", "mcts:budget=20")
    assert (play("short", games=one.games - 2).sprt.accepted, play("cut", games=14).stronger) == (None, None)
    for name in ("two", "cut", "one"):
        again = play(name, workers=2)
        assert (again.games, again.sprt.llr) == (one.games, pytest.approx(one.sprt.llr))
        assert log_of(tmp_path / name) == log_of(tmp_path / "one")
    assert "H0 accepted" in command("duel", "random", "mcts:budget=5", "--game", "diamond", "--sprt").output
    assert "elo0 must be below elo1" in command("duel", "random", "random", "--sprt", "--elo0", "30").output


def test_a_folder_is_read_back_after_its_graph_and_its_models_have_gone(tmp_path, monkeypatch):
    graph = shutil.copy(TESTS / "files" / "towns.txt", tmp_path)
    result = ts.duel(
        tiny_training("alphazero", 0), "random", game=f"{graph}:anneal_ns=5", games=20, out=tmp_path / "run"
    )
    Path(graph).unlink()
    monkeypatch.setenv("TANGLED_SEARCH_HOME", str(tmp_path / "empty"))
    before = contents(tmp_path)
    run = ts.read_match(tmp_path / "run")
    assert contents(tmp_path) == before
    assert (run.kind, run.game.board.anneal_ns, run.result["elo"]) == ("duel", 5, result.elo)
    assert run.agents[0].model == result.agents[0].model
    assert (run.games.results_for(0) > 0).sum() == result.wins


def test_folders_of_other_games_and_of_format_1_are_read_back(tmp_path):
    instance = shutil.copy(TESTS / "games" / "spcg-format-1.json", tmp_path)
    ts.tournament(["random", "random"], game=f"spcg:path={instance}", games=4, out=tmp_path / "spcg")
    Path(instance).unlink()
    assert ts.read_match(tmp_path / "spcg").game.identity["name"] == "spcg"
    ts.duel("random", "random", game=toy_game(), games=4, out=tmp_path / "toy")
    assert len(ts.read_match(tmp_path / "toy", game=toy_game()).games.results) == 4
    with pytest.raises(ts.InputError, match="cannot be made from its records"):
        ts.read_match(tmp_path / "toy")
    for name, games in (("duel-1", 8), ("tournament-1", 6)):
        run = ts.read_match(TESTS / "samples" / name)
        assert len(run.games.results) == run.result["games"] == games


def test_rescoring_gives_what_playing_under_that_judge_would_have(tmp_path):
    agents = ["random", "random"]  # Whose moves depend on no judge.
    ts.tournament(agents, game="barbell", out=tmp_path)
    before = contents(tmp_path)
    for judge, epsilon in (("sa-exact", None), (None, 1.5), ("sa-exact", 0)):
        game = "barbell" if epsilon is None else f"barbell:epsilon={epsilon}"
        rescored, played = (
            ts.rescore(tmp_path, judge=judge, epsilon=epsilon),
            ts.tournament(agents, game=game, judge=judge),
        )
        assert (rescored.crosstable, rescored.ratings) == (played.crosstable, played.ratings)
        assert rescored.changed > 0
    assert contents(tmp_path) == before
    assert "0 of 400 results differ" in command("rescore", tmp_path).output
    assert command("rescore", tmp_path, "--epsilon", "-1").exit_code == 2


def test_an_unfinished_run_is_rescored_and_exported_with_a_warning(tmp_path):
    ts.tournament(AGENTS, game="diamond", games=4, out=tmp_path)
    blocks = tmp_path / "blocks.jsonl"
    blocks.write_text(blocks.read_text().splitlines(keepends=True)[0])
    rescored = ts.rescore(tmp_path, judge="schrodinger")
    assert rescored.ratings == ts.tournament(AGENTS[:2], game="diamond", games=4).ratings
    assert "not finished" in rescored.warnings[0]
    assert "not finished" in command("export", tmp_path, tmp_path / "games.csv").output


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("blocks.jsonl", None),
        ("games.jsonl", None),
        ("*.jsonl", lambda text: 2 * text),
        ("games.jsonl", lambda text: text.replace("[1, 0]", "[7, 0]", 1)),
        ("games.jsonl", lambda text: text.replace('"result": ', '"result": null, "was": ', 1)),
        ("blocks.jsonl", lambda text: text.replace('"cpu_seconds": ', '"cpu_seconds": ["a", 0], "was": ')),
    ],
)
def test_a_damaged_log_is_refused_and_left_as_it_is(tmp_path, name, damage):
    folder = shutil.copytree(TESTS / "samples" / "duel-1", tmp_path / "run")
    for path in folder.glob(name):
        path.write_text(damage(path.read_text())) if damage else path.unlink()
    before = contents(folder)
    for words in (["rescore"], ["duel", "mcts:budget=5", "random", "--game", "k3", "--out"]):
        failed = command(*words, folder)
        assert (failed.exit_code, failed.output.startswith("Error: The log in")) == (2, True)
    assert contents(folder) == before


def test_exported_games_replay_and_labels_stay_text(tmp_path):
    ts.duel({"name": "random", "label": '=1+1,"x"'}, "random", game="diamond", games=6, out=tmp_path / "run")
    assert command("export", tmp_path / "run", tmp_path / "games.csv").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "games.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["first"], rows[0]["judge"]) == (6, '\'=1+1,"x"', "schrodinger")
    scores = [each.score for each in ts.score([row["state"] for row in rows], game="diamond").results]
    assert np.array([row["score"] for row in rows], float) == pytest.approx(scores, abs=1e-5)
    assert "already exists" in command("export", tmp_path / "run", tmp_path / "games.csv").output


def test_a_file_finds_agents_beside_it_and_options_override_it(tmp_path):
    (tmp_path / "mine.toml").write_text('name = "mcts"\nbudget = 5\nlabel = "[b]mine"\n')
    file = tmp_path / "cup.toml"
    file.write_bytes(b'\xef\xbb\xbfgame = "diamond"\r\ngames = 10\r\nagents = ["mine.toml", {name = "random"}]\r\n')
    result = json.loads(command("tournament", file, "--games", 6, "--json").stdout)
    assert (result["game"], result["games"], result["anchor"]) == ("diamond", 6, "[b]mine")
    assert "with [b]mine at 0" in command("tournament", file).output
    (tmp_path / "mine.toml").write_text('name = "mcts"\nbudget = 5\n')
    assert ts.tournament(file, anchor="mine.toml").anchor == "mine.toml"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gmes = 4", "Unknown key 'gmes'.*Did you mean 'games'"),
        ("games = true", "games=True is not allowed"),
        ("games = 0", "toml, games: "),
        ('game = "cub"', "toml, game: Unknown"),
        ("judge = 1.5", "toml, judge: "),
        ('judge = "sa:reads=x"', "toml, judge: .*reads"),
        ("opening_plies = 99", "toml, opening_plies: "),
        ('anchor = "rndom"', "toml, anchor: .*Did you mean 'random'"),
        ('agents = ["alphazero", "mcts:budgt=1"]', r"toml, agents\[1\]: Unknown key 'budgt'"),
        ('agents = ["random"]', "toml, agents: "),
        ('agents = ["alphazero", "exit:network=mlp,device=cuda"]', r"toml, agents\[1\]: .*no CUDA GPU"),
        ("games = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_file_is_reported_with_its_key_before_any_work(tmp_path, empty_home, monkeypatch, line, message):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    agents = "" if line.startswith("agents") else 'agents = ["alphazero", "random"]\n'
    (tmp_path / "cup.toml").write_text(agents + line)
    with pytest.raises(ts.InputError, match=message):
        ts.tournament(tmp_path / "cup.toml", out=tmp_path / "out")
    assert {path.name for path in tmp_path.rglob("*")} == {"cup.toml", "home", "cache", "kernels"}
