"""Referees, oracles and positions that many tests share."""

from functools import cache

from brute_force import BruteForce
from toy_game import SlowReferee, toy_game

from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.openings import random_cuts
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game


@cache
def referee(name):
    """The referee of `toy`, `slow-toy`, or the game with this spec."""
    if name == "slow-toy":
        return SlowReferee(toy_game())
    return make_referee(toy_game() if name == "toy" else make_game(name))


@cache
def oracle(name):
    return BruteForce(referee(name))


def solved(name):
    return referee(name), oracle(name)


def random_positions(game, count):
    """Unfinished positions from all stages of random games, the same on every run."""
    rng = generator("positions")
    return random_cuts(game, rng.random(count), draw_seeds(rng, count))


def tiny_training(method, games=32, **keys):
    """A spec whose training takes a moment."""
    keys = {"train.games": games, "network.width": 32, "network.depth": 2, **keys}
    return f"{method}:" + ",".join(f"{key}={value}" for key, value in keys.items())
