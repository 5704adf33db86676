"""Check the ratings against the truth, in simulated races, tournaments and experiments of the default sizes.

python benchmarks/rating_coverage.py [REPEATS] [WORD]

Games are drawn from Davidson's model, and rated by the code that the commands use. Each row gives the share of 95%
intervals that hold the true lead, and the median estimate. A run with no finite estimate counts as infinite in that
median. WORD picks the rows whose name contains it. With 500 repeats, a coverage has a standard error of 1 point.

Races and experiments have 3 or 8 seeds, whose true ratings have a standard deviation of 0 or 100.
"""

import math
import sys
from functools import partial
from itertools import combinations

import numpy as np
import scipy.linalg  # noqa: F401  (Its threads can be limited only once it is loaded.)
from threadpoolctl import threadpool_limits

from tangled_search.core.defaults import MATCH_GAMES, RACE_CHECKPOINTS, RACE_GAMES
from tangled_search.core.seeds import generator
from tangled_search.stats.intervals import elo, expected_score
from tangled_search.stats.ratings import Fit
from tangled_search.stats.records import Games
from tangled_search.studies.experiment_summary import pooled_score
from tangled_search.studies.pool import pairings_of

LEADS = (0, 400, 700, 1000)
ADVANTAGE = 40
SEED_SPREAD = 100  # The standard deviation of a training's luck, in Elo.
SECOND_OPPONENT = -200
LEARNERS = 2


def play(rng, ratings, pairings, games, nu=0.0, shared_luck=0.0, start=0):
    """In a share `shared_luck` of the pairs, one random number decides both games, and favours one agent in both."""
    players = np.array([[pairing, pairing[::-1]] for pairing in pairings]).repeat(games // 2, axis=0).reshape(-1, 2)
    gamma = 10 ** ((ratings[players[:, 0]] - ratings[players[:, 1]] + ADVANTAGE) / 400)
    luck = rng.random((len(players) // 2, 2))
    shared = rng.random(len(luck)) < shared_luck
    luck[shared, 1] = 1 - luck[shared, 0]
    drawn = luck.ravel() * (gamma + nu * np.sqrt(gamma) + 1)
    results = 1.0 - (drawn > gamma) - (drawn > gamma + nu * np.sqrt(gamma))
    numbers, zeros = start + np.arange(len(players)), np.zeros(len(players), np.int32)
    unused = dict.fromkeys(Games._fields, zeros)
    return Games(
        **unused
        | {"players": players, "moves": numbers[:, None], "results": results, "starts": zeros.astype(np.uint64)}
    )


def race(rng, lead, seeds, spread, first=1.0):
    """Two equal learners, whose checkpoints rise evenly from the share `first` of the lead to all of it."""
    places = 2 + np.arange(seeds * LEARNERS * RACE_CHECKPOINTS).reshape(seeds, LEARNERS, -1)
    pairings = pairings_of(2, places)
    luck = rng.normal(0, 0.9 * spread, (seeds, LEARNERS, 1)) + rng.normal(0, math.sqrt(0.19) * spread, places.shape)
    ratings = np.array([0, SECOND_OPPONENT, *(lead * np.linspace(first, 1, RACE_CHECKPOINTS) + luck).ravel()])
    fit = Fit(play(rng, ratings, pairings, RACE_GAMES), len(ratings), 0, places)
    return fit.lead(places[:, 0, -1], [0] * seeds), lead


def tournament(rng, lead, agents, games, **model):
    """A round robin of agents that are evenly spaced. The lead is that of the last over the first."""
    played = play(rng, np.linspace(0, lead, agents), list(combinations(range(agents), 2)), games, **model)
    return Fit(played, agents, 0).lead([agents - 1], [0]), lead


def experiment(rng, lead, seeds, spread):
    """An experiment's Elo is that of the mean score over all possible seeds."""
    duels = [
        play(rng, np.array([own, 0]), [(0, 1)], MATCH_GAMES, start=seed * MATCH_GAMES)
        for seed, own in enumerate(rng.normal(lead, spread, seeds))
    ]
    points, weights = np.polynomial.hermite_e.hermegauss(21)
    scores = [np.mean([expected_score(lead + spread * at + side * ADVANTAGE) for side in (1, -1)]) for at in points]
    score = pooled_score([duel.distinct_pairs(0) for duel in duels])
    return score.as_elo(), elo(np.average(scores, weights=weights))


def studies():
    """Each row's name, the function that simulates it once, and its leads."""
    for name, study in (("race, rising", partial(race, first=0.5)), ("race, level", race), ("experiment", experiment)):
        for seeds in (3, 8):
            for spread in (0, SEED_SPREAD):
                leads = LEADS[2:] if study is race else LEADS  # The two kinds of race differ little at small leads.
                yield f"{name}, {seeds} seeds, spread {spread}", partial(study, seeds=seeds, spread=spread), leads
    four = partial(tournament, agents=4, games=MATCH_GAMES)
    yield "tournament of 2", partial(four, agents=2), LEADS
    yield "tournament of 4", four, LEADS
    yield "tournament of 4, draws, shared luck", partial(four, nu=1.0, shared_luck=0.5), LEADS
    yield "ladder of 12, 20 games", partial(tournament, agents=12, games=20), (1100, 2200, 3300)
    yield (
        "ladder of 12, 20 games, draws, shared luck",
        partial(four, agents=12, games=20, nu=1, shared_luck=0.5),
        (2200,),
    )
    yield "ladder of 24, 20 games", partial(tournament, agents=24, games=20), (3450,)


def measure(study, lead, repeats, name=""):
    """The true lead, the share of intervals that hold it, the median estimate, and the share with none."""
    rng = generator(name, lead)
    estimates, (truth, *_) = zip(*(study(rng, lead) for _ in range(repeats)), strict=True)
    values, lows, highs = np.array(estimates).T
    missing = ~np.isfinite(values)
    values[missing] = np.where(np.isinf(highs), math.inf, -math.inf)[missing]
    return truth, np.mean((lows <= truth) & (truth <= highs)), np.median(values), missing.mean()


def main(repeats="500", word=""):
    print(f"{'':44}{'truth':>6}{'covered':>9}{'median':>8}{'no estimate':>13}")
    for name, study, leads in studies():
        for lead in leads if word in name else ():
            truth, covered, median, missing = measure(study, lead, int(repeats), name)
            print(f"{name:44}{truth:6.0f}{covered:9.1%}{median:z8.0f}{missing:13.1%}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
