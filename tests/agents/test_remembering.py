"""A player that remembers its game plays here as it does in a plain loop."""

import random
import threading
import time
from itertools import pairwise

import numpy as np
import pytest
from small_games import referee

import tangled_search as ts
from tangled_search.agents.own.player import Turn

GAME = "diamond"


class Diarist(ts.Player):
    """Its move depends on all that it has seen, and it never forgets."""

    def __init__(self):
        self.seen = []

    def choose(self, position):
        self.seen.append(position.state)
        return position.moves[int("".join(self.seen)) % 1009 % len(position.moves)]


def start():
    return ts.Position(Turn(referee(GAME), 0, 1, None), referee(GAME).game.start(), [])


def lines_of(folder):
    run = ts.read_match(folder)
    for players, plies, moves in zip(run.games.players, run.games.opening_plies, run.games.moves, strict=True):
        yield players, plies, [run.game.move_names[move] for move in moves]


def require_plain_loop(line, plies, players):
    """`players` has a player for each seat that is checked."""
    position = start()
    for number, move in enumerate(line):
        if number >= plies and position.mover in players:
            assert players[position.mover].choose(position) == move
        position = position.play(move)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("given", [Diarist, Diarist()], ids=["class", "object"])
def test_its_games_against_others_and_itself_are_those_of_a_plain_loop(tmp_path, given, workers):
    ts.tournament([given, given, "random"], game=GAME, games=30, opening_plies=1, workers=workers, out=tmp_path)
    lines = list(lines_of(tmp_path))
    assert len(lines) == 90
    for players, plies, line in lines:
        require_plain_loop(line, plies, {seat: Diarist() for seat in (0, 1) if players[seat] < 2})


def test_each_position_of_an_analysis_is_a_game_of_its_own():
    positions = [start().play(move) for move in start().moves]
    results = ts.analyze(Diarist, [each.state for each in positions], game=GAME, workers=3).results
    assert [each.move for each in results] == [Diarist().choose(each) for each in positions]


def test_an_exploit_is_a_game_that_it_would_really_play():
    beaten = [(seat, each) for seat, each in enumerate(ts.exploit(Diarist, game=GAME).verdicts.values()) if each.line]
    assert beaten
    for seat, verdict in beaten:
        require_plain_loop(verdict.line, 0, {seat: Diarist()})


def test_a_memory_outside_the_instance_sees_one_game_at_a_time_on_any_threads():
    asked = []

    class Scribe(ts.Player):
        def choose(self, position):
            asked.append(self)
            time.sleep(0)  # Lets another thread in.
            return position.moves[0]

    ts.duel(Scribe, "random", game=GAME, games=80, opening_plies=0, positions=20, workers=4)
    changes = sum(before is not after for before, after in pairwise(asked))
    assert changes + 1 == len(set(asked)) >= 100


@pytest.mark.parametrize("generator", [random.Random, np.random.default_rng, np.random.RandomState])
def test_it_is_made_once_and_its_own_generator_goes_on_from_game_to_game(generator):
    made, drawn = [], []

    class Gambler(ts.Player):
        def __init__(self):
            made.append(self)
            self.parts = {"rng": generator(7)}

        def choose(self, position):
            drawn.append(self.parts["rng"].random())
            return position.moves[0]

    ts.duel(Gambler, "random", game="k3", games=10, positions=0)
    plain = generator(7)
    assert (len(made), drawn) == (1, [plain.random() for _ in drawn])


@pytest.mark.parametrize(("attributes", "told"), [({"per_game": False}, False), ({"lock": threading.Lock()}, True)])
def test_one_instance_plays_whole_games_in_turn_if_it_asks_to_or_cannot_be_copied(attributes, told, caplog):
    vars(player := Diarist()).update(attributes)
    ts.duel(player, "random", game=GAME, games=20, opening_plies=0, positions=0, workers=4)
    assert [5 - state.count("0") for state in player.seen[-50:]] == [0, 2, 4, 1, 3] * 10
    assert ("cannot be copied" in caplog.text) == told
