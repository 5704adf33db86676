"""Kernels that apply the rules to each row of `states`, uint64 [positions, words]. `Game` calls them."""

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import hash_words, random_below
from tangled_search.core.compiled.kernels import kernel
from tangled_search.games.rules import Rules


@kernel
def mark_legal(rules: Rules, states: Array, scratch: Array, legal: Array) -> None:
    for row in range(len(states)):
        for index in range(rules.legal_moves(states[row], scratch)):
            legal[row, scratch[index]] = True


@kernel
def play_each(rules: Rules, states: Array, moves: Array) -> None:
    for row in range(len(states)):
        rules.play(states[row], moves[row])


@kernel
def read_turns(rules: Rules, states: Array, movers: Array, played: Array, over: Array) -> None:
    for row in range(len(states)):
        movers[row] = rules.mover(states[row])
        played[row] = rules.moves_played(states[row])
        over[row] = rules.is_over(states[row])


@kernel
def read_outcomes(rules: Rules, states: Array, results: Array, scores: Array) -> None:
    for row in range(len(states)):
        results[row], scores[row] = rules.outcome(states[row])


@kernel
def encode_each(rules: Rules, states: Array, features: Array) -> None:
    for row in range(len(states)):
        rules.encode(states[row], features[row])


@kernel
def draw_moves(rules: Rules, states: Array, streams: Array, scratch: Array, moves: Array) -> None:
    for row in range(len(states)):
        count = rules.legal_moves(states[row], scratch)
        moves[row] = scratch[random_below(streams[row], count)]


@kernel
def seed_streams(states: Array, seeds: Array, streams: Array) -> None:
    for row in range(len(states)):
        streams[row, 0] = hash_words(states[row], seeds[row])
