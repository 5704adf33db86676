"""Referees, oracles and positions that many tests share."""

from functools import cache

import numpy as np
from brute_force import BruteForce, seeds
from toy_game import SlowReferee, toy_game

from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.base import position_streams
from tangled_search.games.openings import random_cuts
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.search.leaves import Evaluation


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


def hashed_evaluator(game):
    """Multiples of 1/1024 from integer arithmetic alone, which no CPU rounds differently."""
    multipliers = (2 * np.arange(game.action_count + 1, dtype=np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)

    def evaluate(states):
        words = position_streams(states, seeds(len(states))) * multipliers
        draws = (words >> np.uint64(53)).astype(np.float32) / 1024 - 1
        return Evaluation(2 * draws[:, 1:], draws[:, 0])

    return evaluate
