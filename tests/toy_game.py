"""A tiny second game, with what Tangled lacks: a pass, games of varying length and a fractional result.

Players take tokens from a row, or pass. The game ends when the row is empty or after two passes running. Taking the
last token of the row is rewarded with another turn, so turns do not always alternate either.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tangled_search.games.base import Game, Outcomes, Symmetries
from tangled_search.games.referee import Referee

WORTHS = (3, -2, 3, 1, -4)  # The first and third are interchangeable, which gives the game a symmetry.
TOKENS = len(WORTHS)
PASS = TOKENS
TOTAL = 8.0  # A lead of this many points has the result 1.
FIRST_HOLDS, SECOND_HOLDS, MOVER, PASSES, PLAYED = range(5)


class ToyRules(NamedTuple):
    worths: np.ndarray
    knows_outcomes: bool

    def legal_moves(self, state, moves):
        taken = np.int64(state[FIRST_HOLDS] | state[SECOND_HOLDS])
        if state[PASSES] == 2 or taken == 2**TOKENS - 1:
            return 0
        count = 0
        for move in range(TOKENS + 1):
            if not (taken >> move) & 1:
                moves[count] = move
                count += 1
        return count

    def play(self, state, move):
        if move == PASS:
            state[PASSES] += np.uint64(1)
        else:
            state[state[MOVER]] |= np.uint64(1 << move)
            state[PASSES] = 0
        if move != TOKENS - 1:
            state[MOVER] ^= np.uint64(1)
        state[PLAYED] += np.uint64(1)

    def mover(self, state):
        return np.int64(state[MOVER])

    def moves_played(self, state):
        return np.int64(state[PLAYED])

    def is_over(self, state):
        return state[PASSES] == 2 or np.int64(state[FIRST_HOLDS] | state[SECOND_HOLDS]) == 2**TOKENS - 1

    def outcome(self, state):
        if not self.knows_outcomes:
            return np.nan, np.nan
        lead = 0.0
        for token in range(TOKENS):
            first, second = np.int64(state[FIRST_HOLDS]) >> token, np.int64(state[SECOND_HOLDS]) >> token
            lead += self.worths[token] * ((first & 1) - (second & 1))
        return max(-1.0, min(1.0, lead / TOTAL)), lead

    def encode(self, state, features):
        for token in range(TOKENS):
            features[token] = (np.int64(state[FIRST_HOLDS]) >> token) & 1
            features[TOKENS + token] = (np.int64(state[SECOND_HOLDS]) >> token) & 1
        features[2 * TOKENS] = state[MOVER]
        features[2 * TOKENS + 1] = state[PASSES]


class ToyGame(Game):
    label = "toy"
    rules = ToyRules(np.array(WORTHS, float), True)
    action_count = max_branching = TOKENS + 1
    max_length = 2 * TOKENS + 1
    feature_count = 2 * TOKENS + 2
    opening_plies = 2
    score_scale = TOTAL

    @property
    def identity(self):
        return {"name": "toy"}

    def start(self):
        return np.zeros(5, np.uint64)

    def format_state(self, state):
        return "/".join(map(str, state))

    def parse_state(self, text):
        return np.array([int(word) for word in text.split("/")], np.uint64)

    def format_move(self, move):
        return "pass" if move == PASS else f"take{move}"

    def symmetries(self):
        tokens = np.array([[0, 1, 2, 3, 4], [2, 1, 0, 3, 4]])
        features = np.hstack([tokens, tokens + TOKENS, [[2 * TOKENS, 2 * TOKENS + 1]] * 2])
        return Symmetries(features, np.hstack([tokens, [[PASS]] * 2]))


class SlowReferee(Referee):
    """Gives kernels no outcomes, so that every finished game must be valued in Python."""

    @property
    def rules(self):
        return self.game.rules._replace(knows_outcomes=False)

    def outcomes(self, states) -> Outcomes:
        return Referee(self.game).outcomes(states)


@cache
def toy_game():
    return ToyGame()
