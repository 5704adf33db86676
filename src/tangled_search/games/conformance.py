"""Check, by playing random games, that a game keeps to the interface. Search kernels check none of this themselves.

The checks are:
- the declared sizes, and that no method indexes past them;
- that moves are distinct and in range, and that games end within `max_length` with no position repeated;
- that equal states get equal answers, and that only `play` and `playout` change a state;
- that results lie from -1 to 1, and that notation reads back to the same words;
- each symmetry, by playing the image of a whole game;
- the shapes of the sparse inputs, and that `update_inputs` agrees with `fill_inputs`, but not their symmetry maps;
- that a drawing names only parts that exist, and has clicks for each move and contents for each cell;
- that `playout` gives the mean result and score of move-by-move random play.

Each method of the rules is compiled with bounds checks. Those do not cover the helpers that it calls, so every array
that it writes also lies between two margins of filler bytes, which are inspected after the call.
"""

import json
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_args

import numba
import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.errors import compiling
from tangled_search.core.compiled.kernels import JIT_OPTIONS
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.base import Game, SparseInputs
from tangled_search.games.drawing import COLOURS, Drawing, Figure, Shape, Style
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules, playout

_MARGIN_BYTES = 1 << 14
_FILLER = 0xA5

_METHODS = ("legal_moves", "play", "mover", "moves_played", "is_over", "outcome", "encode")
_SIZES = ("action_count", "max_branching", "max_length", "feature_count")
_GAMES_WITH_PLAYOUTS = 4
_PLAYOUTS = 500
_STANDARD_ERRORS = 6  # A correct playout fails the check less than once in ten million comparisons.


class RuleError(Exception):
    """A way in which a game departs from the interface."""


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise RuleError(fault)


class _GuardedArray:
    def __init__(self, length: int, dtype: type, description: str) -> None:
        self.description = description
        size = length * np.dtype(dtype).itemsize
        margin = _MARGIN_BYTES + 8 * size
        memory = np.full(2 * margin + size, _FILLER, np.uint8)
        self.array: Array = memory[margin:-margin].view(dtype)
        self._margins = memory[:margin], memory[-margin:]
        self._clean = bytes([_FILLER]) * margin

    def is_intact(self) -> bool:
        return all(margin.tobytes() == self._clean for margin in self._margins)


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    return numba.njit(boundscheck=True, **JIT_OPTIONS)(function)


class GuardedRules:
    """The checked rules. Each method works on a copy, and never changes the state that it is given."""

    def __init__(self, game: Game, rules: Rules) -> None:
        self._game, self._rules = game, rules
        self._state = _GuardedArray(len(game.start()), np.uint64, f"a state of {len(game.start())} words")
        self._moves = _GuardedArray(game.max_branching, np.int32, f"max_branching = {game.max_branching} moves")
        self._features = _GuardedArray(game.feature_count, np.float32, f"feature_count = {game.feature_count} features")

    def ask(self, name: str, state: Array, *arguments: Any) -> Any:
        """Call a method of the rules that should only read the state, and check that it does."""
        answer = self._call(name, state, *arguments)
        _require(self._state.array.tobytes() == state.tobytes(), f"{name} changes the state")
        return answer

    def legal_moves(self, state: Array) -> list[int]:
        self._moves.array[:] = -1
        count = self.ask("legal_moves", state, self._moves)
        if not isinstance(count, int) or not 0 <= count <= self._game.max_branching:
            raise RuleError(f"legal_moves returns {count}, but max_branching is {self._game.max_branching}")
        return self._moves.array[:count].tolist()

    def encode(self, state: Array) -> Array:
        self._features.array[:] = 0
        self.ask("encode", state, self._features)
        return self._features.array.copy()

    def inputs(self, state: Array, words: int, earlier: tuple[int, Array] | None = None) -> Array:
        """A sparse network's inputs. Given `earlier`, a move and the inputs before it, `update_inputs` makes them."""
        inputs = _GuardedArray(words, np.uint64, f"filled_words = {words} words")
        if earlier is None:
            self._call("fill_inputs", state, inputs)
            filled, inputs.array[:] = inputs.array.copy(), 0
            self._call("fill_inputs", state, inputs)
            _require(np.array_equal(filled, inputs.array), "fill_inputs does not write every word")
        else:
            inputs.array[:] = earlier[1]
            self._call("update_inputs", state, earlier[0], inputs)
        return inputs.array.copy()

    def random_move(self, state: Array, rng: Array) -> int:
        return int(self._call("random_move", state, rng, self._moves))

    def play(self, state: Array, move: int) -> Array:
        self._call("play", state, move)
        return self._state.array.copy()

    def playout(self, state: Array, rng: Array, *, fast: bool) -> Array:
        """The final state of a random game: by the rules' own `playout` if `fast`, and otherwise move by move."""
        self._call("playout", state, rng, self._moves, function=None if fast else playout)
        return self._state.array.copy()

    def _call(self, name: str, state: Array, *arguments: Any, function: Callable[..., Any] | None = None) -> Any:
        self._state.array[:] = state
        buffers = [self._state, *(each for each in arguments if isinstance(each, _GuardedArray))]
        plain = (each.array if isinstance(each, _GuardedArray) else each for each in arguments)
        try:
            with compiling(kind := type(self._rules)):
                answer = _compiled(function or getattr(kind, name))(self._rules, self._state.array, *plain)
        except IndexError:
            sizes = " and ".join(buffer.description for buffer in buffers)
            raise RuleError(f"{name} indexes an array out of bounds, given room for {sizes}") from None
        except InputError as error:
            raise RuleError(str(error).removesuffix(".")) from None
        except Exception as error:
            raise RuleError(f"{name} raises {error!r}") from None
        for buffer in buffers:
            _require(buffer.is_intact(), f"{name} writes out of bounds, given room for {buffer.description}")
        return answer


class _Position(NamedTuple):
    state: Array
    moves: list[int]
    mover: int
    features: Array


def check_conformance(referee: Referee, games: int, seed: int) -> None:
    """Raises an InputError that describes the first fault, and the moves that led to it."""
    game = referee.game
    line: list[int] = []
    try:
        _check_declarations(game)
        checker = _Checker(referee, seed)
        for number in range(games):
            line.clear()
            checker.check_one_game(number, line)
    except RuleError as fault:
        where = f" Found in a game that began: {' '.join(map(game.format_move, line))}" if line else ""
        name = getattr(game, "label", type(game).__name__)
        raise InputError(f"{name} breaks the game interface: {fault}.{where}") from None


def _check_declarations(game: Game) -> None:
    for name in ("label", "rules", "opening_plies", *_SIZES):
        _require(hasattr(game, name), f"it does not set {name}")
    for name in _SIZES:
        size = getattr(game, name)
        _require(isinstance(size, int) and size > 0, f"{name} is {size!r}, not a positive int")
    _require(
        isinstance(game.opening_plies, int) and 0 <= game.opening_plies < game.max_length,
        "opening_plies is not an int from 0 to max_length - 1",
    )
    _require(game.score_scale > 0, "score_scale is not positive")
    _require(len(set(game.seats)) == len(game.seats) == 2, "seats is not two different names")
    _require((fields := getattr(game.rules, "_fields", None)) is not None, "rules is not a NamedTuple")
    for name in fields or ():
        is_container = isinstance(getattr(game.rules, name), list | set | dict)
        _require(not is_container, f"the field {name} of its rules should be an array or a tuple")
    for name in _METHODS:
        _require(hasattr(type(game.rules), name), f"its rules have no method {name}")
    try:
        json.dumps(game.identity, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise RuleError(f"identity is not made of JSON values ({error})") from None
    start = game.start()
    _require(
        isinstance(start, np.ndarray) and start.dtype == np.uint64 and start.ndim == 1 and len(start),
        "start does not return a one-dimensional uint64 array",
    )
    _require(np.array_equal(start, game.start()), "start does not always return the same state")
    _require(len(game.move_numbers) == game.action_count, "format_move gives two moves the same name")
    if game.grid is not None:
        cells = game.grid.rows * game.grid.columns
        _require(game.grid.planes * cells == game.feature_count, "the planes of grid do not make up feature_count")
        _require(game.grid.move_planes * cells <= game.action_count, "the move planes of grid exceed action_count")
    symmetries = game.symmetries()
    for maps, size in zip(symmetries, (game.feature_count, game.action_count), strict=True):
        _require(isinstance(maps, np.ndarray) and maps.dtype.kind in "iu", "symmetries does not give integer arrays")
        _require(
            np.shape(maps) == (len(symmetries.moves), size) and (np.sort(maps) == np.arange(size)).all(),
            "symmetries does not give one permutation of the features and one of the moves for each map",
        )
        _require(len(maps) and (maps[0] == np.arange(size)).all(), "symmetries does not give the identity first")
    _require(game.sparse_inputs(), "sparse_inputs names no inputs")
    for name, inputs in game.sparse_inputs().items():
        _check_sparse_inputs(game, inputs, f"in the sparse inputs {name!r},")


def _check_sparse_inputs(game: Game, inputs: SparseInputs, where: str) -> None:
    for rows in (inputs.rows, inputs.move_rows):
        shaped = isinstance(rows, np.ndarray) and rows.dtype.kind in "iu" and rows.ndim == 3 and rows.size
        _require(shaped and rows.min() >= 0, f"{where} the rows are not integers from 0 in three dimensions")
        _require(
            rows.shape[:2] == (len(inputs.rows), 2), f"{where} the rows are not given for each map and both movers"
        )
    _require(inputs.move_rows.shape[2] == game.action_count, f"{where} move_rows does not have action_count columns")
    words, rest = divmod(inputs.rows.shape[2], 64)
    fits = words == inputs.filled_words if inputs.filled_words else words <= len(game.start())
    _require(fits and not rest, f"{where} rows does not have 64 columns for each word that is read")
    _require(not inputs.filled_words or hasattr(game.rules, "fill_inputs"), f"{where} filled_words needs fill_inputs")


def _check_drawing(game: Game, drawing: Drawing, states: Array) -> None:
    cells, pieces, decorations, options = drawing.cells, drawing.pieces, drawing.decorations, drawing.options
    coloured: list[Any] = [*cells, *pieces, *decorations, *drawing.labels]
    for kind, used, known in (
        ("colour", [*(part.colour for part in coloured), *drawing.colour_meanings], COLOURS),
        ("shape", [cell.shape for cell in cells], get_args(Shape)),
        ("figure", [piece.figure for piece in pieces], get_args(Figure)),
        ("style", [decoration.style for decoration in decorations], get_args(Style)),
    ):
        for name in used:
            _require(name in known, f"its drawing has the {kind} {name!r}, which is none of {', '.join(known)}")
    _require(len(drawing.clicks) >= game.action_count, "its drawing has fewer than action_count clicks")
    contents = np.asarray(drawing.contents(states))
    fits = contents.shape == (len(states), len(cells)) and contents.dtype.kind in "iu"
    _require(fits, "its drawing's contents are not integers of the shape [positions, cells]")
    for kind, indices, parts in (
        ("cell", [cell for clicks in drawing.clicks for cell in clicks.cells], cells),
        ("option", [clicks.option for clicks in drawing.clicks], options),
        ("piece", [*np.unique(contents), *drawing.seat_pieces, *(option.piece for option in options)], pieces),
    ):
        for index in indices:
            _require(index is None or 0 <= index < len(parts), f"its drawing uses {kind} {index}, of {len(parts)}")


class _Checker:
    def __init__(self, referee: Referee, seed: int) -> None:
        self._referee, self._game = referee, referee.game
        self._rules = GuardedRules(self._game, referee.rules)
        self._symmetries, self._drawing = self._game.symmetries(), self._game.drawing()
        self._rng = generator(seed, "conformance")
        self._seen: set[bytes] = set()

    def check_one_game(self, number: int, line: list[int]) -> None:
        """Appends each move to `line` before it is played."""
        game = self._game
        positions = [self._examine(game.start())]
        _require(positions[0].moves, "the game is over at the start")
        met = {positions[0].state.tobytes()}
        while (here := positions[-1]).moves:
            _require(len(line) < game.max_length, f"a game goes on past max_length = {game.max_length} moves")
            line.append(here.moves[self._rng.integers(len(here.moves))])
            state = self._rules.play(here.state, line[-1])
            _require(np.array_equal(state, self._rules.play(here.state, line[-1])), "play is not deterministic")
            _require(state.tobytes() not in met, "a position repeats within a game")
            met.add(state.tobytes())
            positions.append(self._examine(state))
        outcome = self._outcomes([here.state])[0]
        self._seen |= met
        _require(len(self._seen) <= (game.max_positions or math.inf), "there are more positions than max_positions")
        _require(isinstance(game.picture(here.state), str), "picture does not return text")
        if self._drawing is not None:
            _check_drawing(game, self._drawing, np.array([position.state for position in positions]))
        for words in {inputs.filled_words for inputs in game.sparse_inputs().values()} - {0}:
            self._check_inputs(words, positions[:-1], line)
        if (maps := len(self._symmetries.moves)) > 1:
            self._check_image(1 + number % (maps - 1), positions, line, outcome)
        if number < _GAMES_WITH_PLAYOUTS and hasattr(self._referee.rules, "playout"):
            ended = self._outcomes([self._rules.playout(here.state, draw_seeds(self._rng, 1), fast=True)])[0]
            _require(np.allclose(ended, outcome), "playout changes the outcome of a finished game")
            self._check_playouts(positions[number * (len(line) - 1) // (_GAMES_WITH_PLAYOUTS - 1)].state)

    def _position(self, state: Array) -> _Position:
        rules = self._rules
        return _Position(state, rules.legal_moves(state), rules.ask("mover", state), rules.encode(state))

    def _examine(self, state: Array) -> _Position:
        game, position = self._game, self._position(state)
        moves = position.moves
        _require(all(0 <= move < game.action_count for move in moves), "a legal move is not from 0 to action_count - 1")
        _require(len(set(moves)) == len(moves), "legal_moves lists a move twice")
        _require(self._rules.ask("is_over", state) == (not moves), "is_over and legal_moves disagree about the end")
        _require(position.mover in (0, 1) and isinstance(position.mover, int), "mover is not the integer 0 or 1")
        played = self._rules.ask("moves_played", state)
        _require(isinstance(played, int), f"moves_played is {played}, not an integer")
        _require(0 <= played <= game.max_length, f"moves_played is {played}, but max_length is {game.max_length}")
        # Searches use the number of moves played as an index into arrays of length max_length.
        _require(played < game.max_length or not moves, f"a game goes on past max_length = {game.max_length} moves")
        _require(np.isfinite(position.features).all(), "encode writes a feature that is not finite")
        if moves and hasattr(self._referee.rules, "random_move"):
            _require(self._rules.random_move(state, draw_seeds(self._rng, 1)) in moves, "random_move is not legal")
        again = self._position(state.copy())
        _require(
            (again.moves, again.mover) == (moves, position.mover) and np.array_equal(again.features, position.features),
            "equal states get different moves, movers or features",
        )
        text = game.format_state(state)
        try:
            parsed = game.parse_state(text)
        except Exception as error:
            raise RuleError(f"parse_state refuses {text!r}, which format_state wrote ({error})") from error
        _require(
            np.array_equal(parsed, state) and np.asarray(parsed).dtype == np.uint64,
            f"parse_state does not give back the uint64 words that format_state wrote as {text!r}",
        )
        return position

    def _outcomes(self, states: list[Array]) -> Array:
        """float64 [positions, 2]: results and scores."""
        answers = [self._rules.ask("outcome", state) for state in states]
        _require(all(np.shape(answer) == (2,) for answer in answers), "outcome does not return a result and a score")
        outcomes = np.array(answers, np.float64)
        if (unknown := np.isnan(outcomes[:, 0])).any():
            outcomes[unknown] = np.column_stack(self._referee.outcomes(np.array(states)[unknown]))
        _require((np.abs(outcomes[:, 0]) <= 1).all(), "outcome gives a result that is not from -1 to 1")
        _require(np.isfinite(outcomes[:, 1]).all(), "outcome gives a score that is not finite")
        return outcomes

    def _check_inputs(self, words: int, positions: list[_Position], line: list[int]) -> None:
        filled = [self._rules.inputs(position.state, words) for position in positions]
        for ply in range(1, len(positions) if hasattr(self._referee.rules, "update_inputs") else 0):
            updated = self._rules.inputs(positions[ply].state, words, (line[ply - 1], filled[ply - 1]))
            _require(np.array_equal(updated, filled[ply]), f"update_inputs and fill_inputs disagree after move {ply}")

    def _check_image(self, index: int, positions: list[_Position], line: list[int], outcome: Array) -> None:
        """Play the image of a whole game under one symmetry, which must therefore keep the first position."""
        sources, images = self._symmetries.features[index], np.argsort(self._symmetries.moves[index])
        state = self._game.start()
        for ply, original in enumerate(positions):
            image = self._position(state)
            _require(
                sorted(image.moves) == sorted(images[original.moves].tolist()) and image.mover == original.mover,
                f"symmetry {index} does not keep the legal moves and the mover",
            )
            _require(np.allclose(image.features, original.features[sources]), f"symmetry {index} maps features wrongly")
            if original.moves:
                state = self._rules.play(state, int(images[line[ply]]))
        _require(np.allclose(self._outcomes([state])[0], outcome), f"symmetry {index} does not keep the outcome")

    def _check_playouts(self, state: Array) -> None:
        """A fast playout need not make legal moves one by one, so only its mean outcome is compared with such play."""
        samples = []
        for fast in (True, False):
            stream = draw_seeds(self._rng, 1)
            ends = [self._rules.playout(state, stream, fast=fast) for _ in range(_PLAYOUTS)]
            _require(all(self._rules.ask("is_over", end) for end in ends), "playout does not finish the game")
            samples.append(self._outcomes(ends))
        quick, plain = (sample.mean(axis=0) for sample in samples)
        error = np.sqrt(sum(sample.var(axis=0) for sample in samples) / _PLAYOUTS)
        _require(
            (np.abs(quick - plain) <= _STANDARD_ERRORS * error + 1e-9).all(),
            f"from {self._game.format_state(state)}, playout has a mean result of {quick[0]:.2f} and score of "
            f"{quick[1]:.2f}, but uniformly random moves have {plain[0]:.2f} and {plain[1]:.2f}",
        )
