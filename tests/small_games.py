"""Referees and oracles that many tests share, made once."""

from functools import cache

from brute_force import BruteForce
from toy_game import SlowReferee, toy_game

from tangled_search.adjudication.referees.referee import make_referee
from tangled_search.games.registry import make_game


@cache
def referee(name):
    """`toy`, `slow-toy` or the spec of a game."""
    if name == "slow-toy":
        return SlowReferee(toy_game())
    return make_referee(toy_game() if name == "toy" else make_game(name))


@cache
def oracle(name):
    return BruteForce(referee(name))


def tiny_training(method, games=32, **keys):
    """A spec whose training takes a moment."""
    keys = {"train.games": games, "network.width": 32, "network.depth": 2, **keys}
    return f"{method}:" + ",".join(f"{key}={value}" for key, value in keys.items())
