"""Kernels that apply the rules to each row of `states`, uint64 [positions, words]. `Game` is their front."""

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import hash_words, random_below
from tangled_search.core.compiled.kernels import kernel
from tangled_search.games.rules import Rules, encode, is_over, legal_moves, mover, moves_played, outcome, play


@kernel
def mark_legal(rules: Rules, states: Array, scratch: Array, legal: Array) -> None:
    for row in range(len(states)):
        for index in range(legal_moves(rules, states[row], scratch)):
            legal[row, scratch[index]] = True


@kernel
def play_each(rules: Rules, states: Array, moves: Array) -> None:
    for row in range(len(states)):
        play(rules, states[row], moves[row])


@kernel
def read_turns(rules: Rules, states: Array, movers: Array, played: Array, over: Array) -> None:
    for row in range(len(states)):
        movers[row] = mover(rules, states[row])
        played[row] = moves_played(rules, states[row])
        over[row] = is_over(rules, states[row])


@kernel
def read_outcomes(rules: Rules, states: Array, results: Array, scores: Array) -> None:
    for row in range(len(states)):
        results[row], scores[row] = outcome(rules, states[row])


@kernel
def encode_each(rules: Rules, states: Array, features: Array) -> None:
    for row in range(len(states)):
        encode(rules, states[row], features[row])


@kernel
def draw_moves(rules: Rules, states: Array, streams: Array, scratch: Array, moves: Array) -> None:
    for row in range(len(states)):
        count = legal_moves(rules, states[row], scratch)
        moves[row] = scratch[random_below(streams[row], count)]


@kernel
def seed_streams(states: Array, seeds: Array, streams: Array) -> None:
    for row in range(len(states)):
        streams[row, 0] = hash_words(states[row], seeds[row])
