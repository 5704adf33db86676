"""Openings that reach one position by different moves are one sample."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from small_games import referee

import tangled_search as ts
from tangled_search.games.openings import position_keys, random_openings

TRANSPOSED = Path(__file__).parents[1] / "files" / "transposed.txt"


class Lowest(ts.Player):
    def choose(self, position):
        return position.moves[0]


class Highest(ts.Player):
    def choose(self, position):
        return position.moves[-1]


AGENTS = [{"name": "python", "class": each, "label": each.__name__} for each in (Lowest, Highest)]


def test_twelve_move_orders_tell_no_more_than_one(tmp_path):
    (one := tmp_path / "one.txt").write_text(TRANSPOSED.read_text().splitlines()[0])
    options = {"game": "breakthrough", "positions": 0}
    alone = ts.duel(*AGENTS, openings=one, **options)
    twelve = ts.duel(*AGENTS, openings=TRANSPOSED, out=tmp_path / "run", **options)
    assert (twelve.games, twelve.distinct_games, twelve.stronger) == (24, 2, None)
    assert twelve.score_interval == pytest.approx(alone.score_interval)
    assert ts.read_match(tmp_path / "run").games.score_of(0)[1:] == pytest.approx(alone.score_interval)
    assert ts.duel(*AGENTS, openings=TRANSPOSED, sprt=True, games=24, **options).sprt.distinct_pairs == 1
    pools = [ts.tournament(AGENTS, game="breakthrough", openings=file) for file in (one, TRANSPOSED)]
    assert pools[0].ratings[0].ahead_of_next == pytest.approx(pools[1].ratings[0].ahead_of_next)
    assert pools[1].distinct_games == 2


def test_random_openings_count_once_for_each_position(tmp_path):
    result = ts.duel(*AGENTS, game="hex:size=3", opening_plies=3, games=300, positions=0, out=tmp_path)
    lines = {tuple(json.loads(line)["moves"][:3]) for line in (tmp_path / "games.jsonl").read_text().splitlines()}
    positions = {(frozenset(line[::2]), line[1]) for line in lines}
    assert result.distinct_games == 2 * len(positions) < 2 * len(lines)


def test_a_game_whose_states_are_lines_of_moves_has_transpositions_too(tmp_path):
    pytest.importorskip("pyspiel")
    (file := tmp_path / "openings.txt").write_text("".join(f"{a} 4 {b} 2\n" for a, b in permutations([0, 8])))
    result = ts.duel(*AGENTS, game="openspiel:game=tic_tac_toe", openings=file, positions=0)
    assert (result.games, result.distinct_games) == (4, 2)


@pytest.mark.parametrize("name", ["diamond", "k4:vertices=free", "hex:size=3,swap=true", "othello", "spcg:n=6"])
def test_two_positions_have_one_key_just_if_they_are_written_alike(name):
    game, numbers = referee(name).game, np.arange(500)
    states = random_openings(game, numbers % 5, numbers.astype(np.uint64))[0]
    keys, texts = position_keys(game, states).tolist(), list(map(game.format_state, states))
    assert len(set(keys)) == len(set(texts)) == len(set(zip(keys, texts, strict=True)))
