"""Read the positions and the moves that a person or another program has written, in any game."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.storage.delimited import content_lines
from tangled_search.games.base import Game, Setup

MAX_STATE_FILE_BYTES = 100_000_000
# The # in a link to trmph or HexWorld starts no comment.
COMMENT = r"(?i)(?<!/board)(?<!/board/)#(?![0-9][0-9xrcnm]*,(?:[a-z][0-9]|$)).*|^% .*"


def placed_lines(text: str) -> Iterator[tuple[str, str]]:
    """The lines of a list of positions, each after its place for messages, such as "line 3"."""
    return ((f"line {number}", line) for number, line in content_lines(text, COMMENT))


def split_moves(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def parse_setup(game: Game, text: Any) -> Setup:
    """A state in the game's own notation, or else the moves that lead to it."""
    if not isinstance(text, str):
        return Setup(game.parse_state(text), None)
    if (setup := game.read_setup(text)) is not None:
        return setup
    words = split_moves(text)
    if not words or game.read_move(words[0]) is None:
        return Setup(game.parse_state(text), None)
    try:
        state = game.parse_state(text)
    except InputError:
        return Setup(*play_words(game, words, text))
    # The text is a state. It is a list of moves too only if they lead to that state.
    with suppress(InputError):
        reached, line = play_words(game, words, text)
        if np.array_equal(reached, state):
            return Setup(state, line)
    return Setup(state, None)


def play_words(game: Game, words: Iterable[str], text: str, start: Array | None = None) -> tuple[Array, list[int]]:
    """Play the moves that `words` spell, and return the last state and the moves.

    Forced passes may be left out. Errors quote `text`.
    """
    states = game.starts(1) if start is None else start[None]
    played, line = int(game.moves_played(states)[0]), list[int]()
    for number, word in enumerate(words, 1):
        where = f"Move {number} of {shorten(text)!r}, {shorten(word)!r},"
        for move in game.read_turn(word, played + len(line)):
            if move is None:
                example = game.format_move(int(game.legal(game.starts(1)).argmax()))
                raise InputError(
                    f"{where} is not a move of {game.label}. Write moves such as {example}, "
                    f"or a position such as {game.format_state(game.start())}."
                )
            if game.pass_move is not None and move != game.pass_move and game.legal(states)[0, game.pass_move]:
                line.append(game.pass_move)
                states = game.play(states, np.array(line[-1:]))
            legal = game.legal(states)[0]
            if not legal.any() and move == game.pass_move:  # Some programs end a game with passes.
                continue
            if not legal.any():
                raise InputError(f"{where} comes after the end of the game.")
            if not legal[move]:
                raise InputError(f"{where} is illegal in {game.format_state(states[0])}.")
            line.append(move)
            states = game.play(states, np.array([move]))
    return states[0], line


def legal_turn(game: Game, word: str, state: Array) -> list[int] | None:
    """The moves that `word` spells, if all are legal from `state` and belong to its turn."""
    states, moves = state[None], list[int]()
    played = int(game.moves_played(states)[0])
    for move in game.read_turn(word, played):
        if move is None or not game.legal(states)[0, move]:
            return None
        states, moves = game.play(states, np.array([move])), [*moves, move]
    return moves if played % game.turn_parts + len(moves) <= game.turn_parts else None


def first_illegal(game: Game, states: Array, moves: Array) -> str | None:
    """A description of the first of `moves` that is illegal in its position, if there is one."""
    in_range = (moves >= 0) & (moves < game.action_count)
    legal = in_range & game.legal(states)[np.arange(len(states)), np.where(in_range, moves, 0)]
    if legal.all():
        return None
    row = int(legal.argmin())
    move = game.format_move(moves[row]) if in_range[row] else f"number {moves[row]}"
    return f"{move} in {game.format_state(states[row])}"
