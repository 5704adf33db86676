"""Surakarta. A piece steps to an empty neighbour, or captures along a circuit. Move t · 36 + c goes from cell c to t.

The game ends after 50 moves with no capture, so each capture counts as 50 moves played, and each step since as one.
Under the rule on repetition, a state also holds those steps, after the pieces.
"""

from dataclasses import replace
from itertools import product
from types import MappingProxyType
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.specs import Settings
from tangled_search.core.units import counted
from tangled_search.games.base import Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import CELL_WIDTH, Decoration, Drawing, Explanation, box_around, path_through
from tangled_search.games.grid.bitboards import around
from tangled_search.games.grid.drawings import grid_drawing, square_point
from tangled_search.games.grid.grid_game import EMPTY, STEP_PATTERN, GridGame, ImpossibleError, count_pieces
from tangled_search.games.grid.grid_state import (
    FIRST,
    SECOND,
    SHARED_PLANES,
    GridRules,
    bit_of_cell,
    cell_of_bit,
    encode_shared_planes,
    set_status,
)
from tangled_search.games.grid.planes import Mirror, rectangle_turns
from tangled_search.games.notation import first_illegal

_SIZE, _AREA, _STRIDE, _PIECES = 6, 36, 8, 12
_MAX_STEPS = 50
_CIRCUIT = 4 * _SIZE  # The points along a circuit, of which four come twice.
_WAYS = 4  # The ways out of a point, along its row and its column.
_CIRCUIT_COLOURS = {1: "teal", 2: "rose"}  # By the radius of the circuit's loops, in cells.
_FIRST_STEP_WORD, _STEPS_PER_WORD, _STEP_BITS = 2, 5, 12
_BOARD = np.uint64(0x3F3F3F3F3F3F)
_NONE, _ONE = np.uint64(0), np.uint64(1)


class SurakartaRules(GridRules):
    """`variant` is the rule on repetition. Row 4b + w of the masks is the way w out of bit b.

    A row holds the set of points before the first loop, and then each later point, up to a 0.
    """

    def legal_moves(self, state: Array, moves: Array) -> int:
        if self.is_over(state):
            return 0
        own, other, count = state[self.mover(state)], state[1 - self.mover(state)], 0
        pieces = own
        while pieces:
            bit, pieces = trailing_zeros(pieces), pieces & (pieces - _ONE)
            targets = around(_ONE << np.uint64(bit), _STRIDE) & (_BOARD ^ own ^ other) | _victims(self, bit, own, other)
            while targets:
                moves[count] = _AREA * _cell(trailing_zeros(targets)) + _cell(bit)
                count, targets = count + 1, targets & (targets - _ONE)
        return count

    def play(self, state: Array, move: int) -> None:
        side, steps = self.mover(state), _steps_made(self, state)
        played, target = self.moves_played(state) + 1, _piece(move // _AREA)
        state[side] ^= _piece(move % _AREA) | target
        if state[1 - side] & target:
            state[1 - side] ^= target
            played, steps = played + _MAX_STEPS - steps - 1, 0
            for word in range(_FIRST_STEP_WORD, len(state) - 1):
                state[word] = 0
        else:
            if self.variant:
                word, place = divmod(steps, _STEPS_PER_WORD)
                state[_FIRST_STEP_WORD + word] |= np.uint64(move << (_STEP_BITS * place))
            steps += 1
        over = steps == _MAX_STEPS or (self.variant and _repeats(state, steps))
        set_status(state, 1 - side, played, over or _is_stuck(self, state[1 - side], state[side]))

    def outcome(self, state: Array) -> tuple[float, float]:
        lead = count_bits(state[FIRST]) - count_bits(state[SECOND])
        return float(int(lead > 0) - int(lead < 0)), float(lead)

    def encode(self, state: Array, features: Array) -> None:
        """The shared planes, then the share of the 50 steps that have been made."""
        encode_shared_planes(self, state, 1, _AREA, _STRIDE, features)
        for cell in range(_AREA):
            features[SHARED_PLANES * _AREA + cell] = _steps_made(self, state) / _MAX_STEPS

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """For each side: its pieces, and its pieces that could be captured."""
        for side in (FIRST, SECOND):
            inputs[side], inputs[2 + side] = state[side], _attacked(self, state[1 - side], state[side])


@inline
def _cell(bit: int) -> int:
    return cell_of_bit(bit, _SIZE, _STRIDE)


@inline
def _piece(cell: int) -> np.uint64:
    return _ONE << np.uint64(bit_of_cell(cell, _SIZE, _STRIDE))


@inline
def _steps_made(rules: SurakartaRules, state: Array) -> int:
    return int(rules.moves_played(state) - _MAX_STEPS * (2 * _PIECES - count_bits(state[FIRST] | state[SECOND])))


@inline
def _step(state: Array, number: int) -> int:
    word, place = divmod(number, _STEPS_PER_WORD)
    return int(np.int64(state[_FIRST_STEP_WORD + word]) >> (_STEP_BITS * place) & ((1 << _STEP_BITS) - 1))


@inline
def _repeats(state: Array, steps: int) -> bool:
    """Whether taking back some pairs of steps leaves both sides' pieces where they are."""
    own = other = _NONE
    for number in range(steps - 1, 0, -2):
        last, before = _step(state, number), _step(state, number - 1)
        own ^= _piece(last // _AREA) | _piece(last % _AREA)
        other ^= _piece(before // _AREA) | _piece(before % _AREA)
        if not own | other:
            return True
    return False


@inline
def _victims(rules: SurakartaRules, bit: int, own: np.uint64, other: np.uint64) -> np.uint64:
    victims, taken = _NONE, own | other
    for row in range(_WAYS * bit, _WAYS * bit + _WAYS):
        way, place = rules.masks[np.uint64(row)], _ONE
        if not way[0] & taken:
            while way[place] & ~taken:
                place += _ONE
            victims |= way[place] & other
    return victims


@inline
def _attacked(rules: SurakartaRules, own: np.uint64, other: np.uint64) -> np.uint64:
    """The pieces of `other` that `own` could capture."""
    victims, pieces = _NONE, own
    while pieces:
        victims, pieces = victims | _victims(rules, trailing_zeros(pieces), own, other), pieces & (pieces - _ONE)
    return victims


@inline
def _is_stuck(rules: SurakartaRules, own: np.uint64, other: np.uint64) -> bool:
    return not (around(own, _STRIDE) & (_BOARD ^ own ^ other) or _attacked(rules, own, other))


def _circuit(radius: int) -> list[int]:
    """The cells of a circuit in order: along a row, round a loop into a column, and so on through its four lines."""
    cells, near, far = np.arange(_AREA).reshape(_SIZE, _SIZE), radius, _SIZE - 1 - radius
    return np.concatenate([cells[near], cells[:, far], cells[far, ::-1], cells[::-1, near]]).tolist()


def _ways() -> Array:
    """The masks of `SurakartaRules`."""
    ways, found = np.zeros((_WAYS * _SIZE * _STRIDE, _CIRCUIT + 1), np.uint64), [0] * (_SIZE * _STRIDE)
    for radius in _CIRCUIT_COLOURS:
        circuit = [_STRIDE * (cell // _SIZE) + cell % _SIZE for cell in _circuit(radius)]
        for points in (circuit, circuit[::-1]):
            for place, bit in enumerate(points):
                ahead = [0 if point == bit else 1 << point for point in points[place + 1 :] + points[:place]]
                before_loop = _SIZE - 1 - place % _SIZE
                way = [sum(ahead[:before_loop]), *filter(None, ahead[before_loop:])]
                ways[_WAYS * bit + found[bit], : len(way)] = way
                found[bit] += 1
    return ways


def _slide_path(radius: int, start: int, length: int, direction: int) -> str:
    """The SVG path of `length` steps along a circuit from its place `start`, in the `direction` 1 or -1."""
    circuit, places = _circuit(radius), [start + direction * step for step in range(length + 1)]
    points = [square_point(*divmod(circuit[place % _CIRCUIT], _SIZE)) for place in places]
    path, loop = path_through(points[:1]), f"A{CELL_WIDTH * radius} {CELL_WIDTH * radius} 0 1 {int(direction < 0)} "
    for (x, y), place in zip(points[1:], places[1:], strict=True):
        path += f"{'L' if place // _SIZE == (place - direction) // _SIZE else loop}{x:g} {y:g}"
    return path


def _capture_path(board: Array, origin: int, target: int) -> str:
    """The shortest slide by which the piece on `origin` captures the one on `target`. `board` is flat."""
    slides = []
    for radius, direction in product(_CIRCUIT_COLOURS, (1, -1)):
        circuit = _circuit(radius)
        for start in (place for place, cell in enumerate(circuit) if cell == origin):
            for length in range(1, _CIRCUIT):
                place = start + direction * length
                if (cell := circuit[place % _CIRCUIT]) != origin and board[cell] != EMPTY:
                    if cell == target and place // _SIZE != start // _SIZE:
                        slides.append((length, radius, start, direction))
                    break
    length, radius, start, direction = min(slides)
    return _slide_path(radius, start, length, direction)


class SurakartaSettings(Settings):
    repetition: bool = True
    """End the game when a position comes again with the same side to move, as at the Computer Olympiad."""


class Surakarta(GridGame):
    """Capture by sliding round the board's loops, and end with more pieces. The score is the difference in pieces."""

    name = "surakarta"
    settings_class = SurakartaSettings
    seats = ("white", "black")
    symbols = "ox."
    numbered_upwards = True
    stride = _STRIDE
    move_pattern = STEP_PATTERN
    max_branching = _PIECES * (8 + _WAYS)
    max_length = _MAX_STEPS * (2 * _PIECES - 1)
    max_positions = 3**_AREA * 2 * (_MAX_STEPS + 1)
    opening_plies = 4
    score_scale = _PIECES / 2
    # Learners' games are about a third as long as random ones, which are what Expert Iteration's playouts play.
    self_play_factors = MappingProxyType({"alphazero": 0.35, "descent": 0.13, "exit": 3.0})
    rules: SurakartaRules

    def __init__(self, settings: SurakartaSettings, label: str) -> None:
        self.rules = SurakartaRules(_SIZE, _ways(), settings.repetition)
        super().__init__(label, _SIZE, _SIZE, extra_planes=1, move_planes=_AREA)
        self.dialects = Dialects(gtp_colours=self.seats)
        if settings.repetition:
            self.note_pattern = rf"{STEP_PATTERN}(?:,{STEP_PATTERN})*"
            self.max_positions *= (8 * _PIECES) ** _MAX_STEPS

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "repetition": self.rules.variant}

    def start(self) -> Array:
        board = self.empty_board()
        board[:2], board[-2:] = SECOND, FIRST
        return self._after_steps(board, FIRST, 0)

    def move_cells(self, move: int) -> tuple[int, ...]:
        return move % _AREA, move // _AREA

    def format_state(self, state: Array) -> str:
        """The steps since the last capture follow, or without the rule on repetition only their number."""
        steps = self._steps_since_capture(state)
        note = ",".join(self.move_names[_step(state, each)] for each in range(steps)) if self.rules.variant else steps
        return f"{super().format_state(state)}:{note}" if steps else super().format_state(state)

    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        for seat, pieces in zip(self.seats, count_pieces(board), strict=True):
            if pieces > _PIECES:
                raise ImpossibleError(f"{seat} has {pieces} pieces, but starts with {_PIECES}")
        if not (board == 1 - side).any():
            raise ImpossibleError(f"{self.seats[1 - side]} has moved last, but has no pieces")
        if not self.rules.variant or note is None:
            return self._after_steps(board, side, int(note or 0))
        steps, earlier = [self.read_move(word) for word in note.split(",")], board.flatten()
        for number, move in enumerate(reversed(steps)):
            if move is None or earlier[move // _AREA] != (side + number + 1) % 2 or earlier[move % _AREA] != EMPTY:
                raise ImpossibleError("the steps that are listed do not lead to this board")
            earlier[move % _AREA], earlier[move // _AREA] = earlier[move // _AREA], EMPTY
        states = self._after_steps(earlier.reshape(board.shape), (side + len(steps)) % 2, 0)[None]
        for moves in np.array(steps)[:, None]:
            if (fault := first_illegal(self, states, moves)) is not None:
                raise ImpossibleError(f"there is no move {fault}")
            states = self.play(states, moves)
        return np.asarray(states[0])

    def drawing(self) -> Drawing:
        last, reach, (small, large) = _SIZE - 1, max(_CIRCUIT_COLOURS), _CIRCUIT_COLOURS.values()
        corners = [square_point(*corner) for corner in ((0, 0), (0, last), (last, last), (last, 0))]
        circuits = [
            Decoration(_slide_path(radius, 0, _CIRCUIT, 1), "track", colour)
            for radius, colour in _CIRCUIT_COLOURS.items()
        ]
        return replace(
            grid_drawing(self, "point", "none", lambda legal: "Click one of your pieces."),
            decorations=[Decoration(path_through(corners) + "Z", "rule", "faint"), *circuits],
            box=box_around(corners, CELL_WIDTH * reach + 10),
            colour_meanings={small: "the circuit with small loops", large: "the circuit with large loops"},
            route=self._route,
        )

    def how_to_play(self) -> list[str]:
        repetition = ", when a position is repeated" if self.rules.variant else ""
        return [
            "On your turn, either step one piece to an empty point beside it, in any of the eight directions, or "
            "capture. A step never captures.",
            "To capture, slide a piece along one of the two coloured circuits, over empty points and round at least "
            "one loop, onto the first piece in its way, which must be an enemy.",
            f"The game ends when the player to move has no move{repetition}, or after {_MAX_STEPS} moves with no "
            "capture. The side with more pieces wins.",
        ]

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        mover = self.rules.mover(state)
        fewer, more = sorted(count_pieces(self.board_of(state)))
        if self._steps_since_capture(state) == _MAX_STEPS:
            reason = f"{_MAX_STEPS} moves have passed with no capture"
        elif self.legal(self._after_steps(self.board_of(state), mover, 0)[None]).any():
            reason = "a position has been repeated"
        else:
            reason = f"{self.seats[mover]} cannot move"
        if ruling.result == 0:
            return Explanation(f"Neither side wins: {reason}, and each side has {counted(more, 'piece')}.")
        winner = self.seats[ruling.winner].title()
        return Explanation(f"{winner} wins by {counted(more, 'piece')} to {fewer}, as {reason}.")

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        return self.board_inputs_and("attacks", 2)

    def mirrors(self) -> list[Mirror]:
        return [Mirror(cells, (), cells.ravel().tolist()) for cells in rectangle_turns(self.cell_numbers)]

    def _steps_since_capture(self, state: Array) -> int:
        return self.rules.moves_played(state) - self._captures(self.board_of(state)) * _MAX_STEPS

    def _route(self, state: Array, move: int) -> str | None:
        origin, target = self.move_cells(move)
        row, column = divmod(target, _SIZE)
        is_capture = int(state[FIRST] | state[SECOND]) >> (_STRIDE * row + column) & 1
        return _capture_path(self.board_of(state).ravel(), origin, target) if is_capture else None

    def _captures(self, board: Array) -> int:
        return 2 * _PIECES - int((board != EMPTY).sum())

    def _after_steps(self, board: Array, side: int, steps: int) -> Array:
        """The state in which `steps` steps have been made since the last capture, with no record of which they were."""
        if steps > (_MAX_STEPS if (board == side).any() else 0):
            raise ImpossibleError(f"the game would have ended before {steps} steps with no capture")
        played = self._captures(board) * _MAX_STEPS + steps
        record = np.zeros(_MAX_STEPS // _STEPS_PER_WORD if self.rules.variant else 0, np.uint64)
        state = self.state_of(board, side, played, steps == _MAX_STEPS, record)
        set_status(state, side, played, not self.legal(state[None]).any())
        return state
