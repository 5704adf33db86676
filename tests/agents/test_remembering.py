"""A player that remembers its game plays here as it does in a plain loop."""

import random
import time

import numpy as np
import pytest
from small_games import referee

import tangled_search as ts
from tangled_search.agents.own.player import Turn

GAME = "diamond"


class Diarist(ts.Player):
    """Its move depends on all that it has seen in this game."""

    def __init__(self):
        self.seen = []

    def choose(self, position):
        if position.state.count("0") >= 4:
            self.seen = []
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
def test_its_games_against_others_and_itself_are_those_of_a_plain_loop(tmp_path, workers):
    ts.tournament([Diarist, Diarist(), "random"], game=GAME, games=30, opening_plies=0, workers=workers, out=tmp_path)
    lines = list(lines_of(tmp_path))
    assert len(lines) == 90
    for players, plies, line in lines:
        require_plain_loop(line, plies, {seat: Diarist() for seat in (0, 1) if players[seat] < 2})


def test_an_exploit_is_a_game_that_it_would_really_play():
    beaten = [(seat, each) for seat, each in enumerate(ts.exploit(Diarist, game=GAME).verdicts.values()) if each.line]
    assert beaten
    for seat, verdict in beaten:
        require_plain_loop(verdict.line, 0, {seat: Diarist()})


def test_it_sees_whole_games_in_turn_on_any_threads_and_is_the_object_that_was_given():
    class Scribe(ts.Player):
        def __init__(self):
            self.plies = []
            self.note = lambda position: self.plies.append(5 - position.state.count("0"))

        def choose(self, position):
            self.note(position)
            time.sleep(0)  # Lets another thread in.
            return position.moves[0]

    ts.duel(scribe := Scribe(), "random", game=GAME, games=80, opening_plies=0, positions=0, workers=4)
    assert scribe.plies == [0, 2, 4, 1, 3] * 40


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
