"""The game interface as Python sees it. Every method takes a batch: `states` is uint64 [positions, words]."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings, Spec
from tangled_search.games import batch
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.rules import Rules

PASS_NAME, SWAP_NAME = "pass", "swap"


class Symmetries(NamedTuple):
    """Symmetries that keep the result and the score, with the identity first. They need not form the whole group."""

    features: Array  # int [maps, features]: the image's feature i is the original's feature `features[map, i]`.
    moves: Array  # int [maps, actions]: the image's move i is the original's move `moves[map, i]`.


class Grid(NamedTuple):
    """The layout of a game on a rectangular board, which lets a convolutional network play it.

    Features are [planes, rows, columns], flattened. So are the first actions, as [move_planes, rows, columns]; any
    that are left, such as a pass, belong to no cell.
    """

    planes: int
    rows: int
    columns: int
    move_planes: int


class SparseInputs(NamedTuple):
    """Bits that describe a position, and the row of a sparse network's weights that each stands for.

    Two positions that look the same to the players who are to move may share rows. Each map is a symmetry of the game,
    and the identity comes first.
    """

    rows: Array  # int [maps, movers, bits], for a whole number of words.
    move_rows: Array  # int [maps, movers, actions]: the same for the policy's outputs.
    filled_words: int = 0  # The words that the rules' `fill_inputs` writes. With 0, the state itself is the input.
    staged_moves: int = 0  # The moves that the network's stages divide among them. With 0, `max_length`.
    planes: int = 0  # On a grid, if row p · cells + c is plane p at cell c, and likewise for moves: the planes.

    @staticmethod
    def unshared(words: int, actions: int, filled_words: int = 0) -> "SparseInputs":
        """A row of its own for each mover's view of each bit and each move, with no symmetry but the identity."""
        rows, move_rows = (np.arange(2 * count).reshape(1, 2, -1) for count in (64 * words, actions))
        return SparseInputs(rows, move_rows, filled_words)


class Setup(NamedTuple):
    state: Array
    line: list[int] | None  # The moves that lead to the state, if the user gave moves.


class Outcomes(NamedTuple):
    results: Array  # float64 [positions], in [-1, 1]
    scores: Array  # float64 [positions], in the game's own points


class Ruling(NamedTuple):
    """One judge's verdict on one finished game. The result and the score are the first player's."""

    judge: str
    result: float
    score: float
    influence: Array | None = None  # float64 [vertices], in Tangled.

    @property
    def winner(self) -> int:
        """The winning seat, unless the game is a draw."""
        return int(self.result < 0)


class Game(ABC):
    """The fixed part of a game: its rules, sizes and notation."""

    # What a game must supply.

    label: str  # The spec as typed.
    rules: Rules
    action_count: int  # Moves are 0 to `action_count` - 1.
    feature_count: int
    max_branching: int  # The most legal moves in any position.
    max_length: int  # The most moves in any game.
    opening_plies: int  # Random turns that start a match game, by default.

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything that defines this game, as JSON values. It keys caches, and is stored with records and models."""

    @abstractmethod
    def start(self) -> Array:
        """The first position, uint64 [words]."""

    @abstractmethod
    def format_state(self, state: Array) -> str: ...

    @abstractmethod
    def parse_state(self, text: str) -> Array: ...

    @abstractmethod
    def format_move(self, move: int) -> str: ...

    # What a game may supply: how it is made and stored.

    settings_class: ClassVar[type[Settings]] = Settings  # The keys of its spec.
    definition: dict[str, Any] | None = None  # JSON values from which the game can be rebuilt without its files.
    own_code: Mapping[str, str] = MappingProxyType({})  # A hash of a user's class and options, for a run's identity.
    code_files: tuple[str, ...] = ()  # Patterns of this package's files that its trainings run without importing them.

    @classmethod
    def from_spec(cls, spec: Spec) -> "Game":
        """A game that has a name in the registry is made from its settings and its label."""
        constructor: Any = cls
        return constructor(spec.settings(cls.settings_class), spec.text)

    @classmethod
    def from_definition(cls, definition: Mapping[str, Any], label: str) -> "Game":
        return cls.from_spec(
            Spec(definition["name"], {key: value for key, value in definition.items() if key != "name"}, label)
        )

    def instance_number(self, number: int) -> "Game":
        """For a game that is drawn at random: the instance that comes `number` places after this one."""
        raise InputError(f"Only a game that is drawn at random, as spcg:n=10 is, has instances. {self.label} is not.")

    # What a game may supply: its turns and results.

    seats: tuple[str, str] = ("first", "second")
    turn_parts = 1  # The moves that make up every turn. Openings, clocks and costs count whole turns.
    pass_move: int | None = None  # A move that is legal only when no other is.
    score_scale: float = 1.0  # The size of a decisive score, by which learners divide scores.
    has_score = True  # Whether a score says more than the result does.
    piece_words = 0  # If a state begins with a bitboard of each player's pieces, the words in one.
    results_are_probabilities = False  # Whether a result r means that the first player wins with chance (1 + r) / 2.
    adjudicated = False  # Whether an adjudicator says who won, rather than the rules.
    scored_early = False  # Whether an unfinished position has an outcome too.
    draw_margin: float | None = None  # A score no further than this from 0 is a draw.
    # Classes that a game may bring, each as `module:Class`, so that they are imported only when they are needed.
    referee_class = "tangled_search.games.referee:Referee"
    solver: str | None = None  # Solves the whole game. Given a referee, it may refuse, or return None to decline.
    endings_solver = "tangled_search.solving.endings.solution:EndingSolution"  # Searches from given positions.

    def sampling_rules(self, samples: int) -> Rules | None:
        """If chance settles a finished game: rules of the same class that estimate its outcome by sampling."""
        return None

    def could_end_in(self, states: Array, results: Array, scores: Array) -> Array:
        """bool [positions]: whether each recorded outcome agrees with what is known without an adjudicator."""
        outcomes = outcomes_by(self.rules, states)
        return np.isclose(results, outcomes.results) & np.isclose(scores, outcomes.scores)

    # What a game may supply: help for networks, searches and solvers.

    grid: Grid | None = None
    default_network = "mlp"
    better_networks: Mapping[str, str] = MappingProxyType({})  # By learning method, where another wins at equal time.
    max_positions: int | None = None  # An upper bound on the number of states, by which a solver sizes its work.
    leaf_seconds = 0.0  # The time that slow rules add to each leaf. Default trainings are shortened to allow for it.
    # For each learning method, the real cost of self-play divided by the cost that random games suggest.
    # These factors keep default trainings about equally long.
    self_play_factors: Mapping[str, float] = MappingProxyType({})

    def symmetries(self) -> Symmetries:
        return Symmetries(np.arange(self.feature_count)[None], np.arange(self.action_count)[None])

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        """The sets of inputs by name, with the default last. Models store the name, so new inputs need a new name."""
        return {"board": SparseInputs.unshared(len(self.start()), self.action_count)}

    def positions_to_solve(self) -> int | None:
        """An estimate of the positions that a solver would visit. A game may know a lower one than `max_positions`."""
        return self.max_positions

    def ending_counts(self) -> Array:
        """float64 [max_length + 1]: by moves played, an upper bound on the finished games below one position."""
        with np.errstate(over="ignore"):
            return float(self.max_branching) ** np.arange(self.max_length, -1, -1)

    # What a game may supply: how people see it.

    def picture(self, state: Array) -> str:
        """The position drawn in plain text, for a person to read."""
        return self.format_state(state)

    def drawing(self) -> Drawing | None:
        """The board as the play page and a report's viewer draw it. With None, they show `picture`."""
        return None

    def how_to_play(self) -> list[str]:
        """A few short paragraphs for the play page. The default is the first paragraph of the class's docstring."""
        first_paragraph = inspect.cleandoc(type(self).__doc__ or "").partition("\n\n")[0]
        return [" ".join(first_paragraph.split())] if first_paragraph else []

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        """Why the finished game was won or drawn."""
        if self.results_are_probabilities:
            return Explanation(f"Chance decides: {self.seats[0]} wins with probability {(1 + ruling.result) / 2:.1%}.")
        verdict = "Neither side wins" if ruling.result == 0 else f"The winner is {self.seats[ruling.winner]}"
        return Explanation(f"{verdict}, with a score of {ruling.score:zg} for {self.seats[0]}.")

    def details(self, state: Array) -> dict[str, Any]:
        """What a `Position` tells a player beyond what every game has, by the name of its attribute."""
        return {}

    # What a game may supply: other spellings of its moves and states, which `games.notation` reads.

    dialects = Dialects()

    def read_move(self, word: str) -> int | None:
        """The move that `word` spells, in any letter case."""
        return self.move_numbers.get(word, self._folded_moves.get(word.lower()))

    def read_turn(self, word: str, played: int) -> list[int | None]:
        """The moves that `word` spells after `played` moves. One word may hold several parts of a turn."""
        return [self.read_move(word)]

    def read_setup(self, text: str) -> Setup | None:
        """A state with the moves that lead to it, if the game's notation can give both.

        With None, `text` is read by `parse_state`, or else as a list of moves.
        """
        return None

    def state_texts(self, path: Path) -> Iterable[tuple[str, Any]] | None:
        """The place and the text of each state in a file, if the game has its own format for such files."""
        return None

    def first_moves_to(self, state: Array) -> list[int]:
        """The first moves of a line of play that reaches `state`, if the game knows any. A search finds the rest."""
        return []

    # What every game gets.

    @cached_property
    def move_names(self) -> list[str]:
        return [self.format_move(move) for move in range(self.action_count)]

    @cached_property
    def move_numbers(self) -> dict[str, int]:
        return {name: move for move, name in enumerate(self.move_names)}

    def starts(self, count: int) -> Array:
        return np.tile(self.start(), (count, 1))

    def legal(self, states: Array) -> Array:
        """bool [positions, actions], true where the move is legal."""
        legal = np.zeros((len(states), self.action_count), np.bool_)
        batch.mark_legal(self.rules, states, self.move_buffer(), legal)
        return legal

    def play(self, states: Array, moves: Array) -> Array:
        """The positions after one legal move in each."""
        after = states.copy()
        batch.play_each(self.rules, after, np.array(moves, np.int64))
        return after

    def children(self, states: Array) -> tuple[Array, Array, Array]:
        """For every legal move of every position: the position's row, the move, and the state that it leads to."""
        rows, moves = np.nonzero(self.legal(states))
        return rows, moves, self.play(states[rows], moves)

    def movers(self, states: Array) -> Array:
        """int64 [positions]: 0 where the first player is to move, otherwise 1."""
        return self._turns(states)[0]

    def signs(self, states: Array) -> Array:
        """The factors that turn the first player's values into the movers', and back."""
        return 1 - 2 * self.movers(states)

    def moves_played(self, states: Array) -> Array:
        return self._turns(states)[1]

    def is_over(self, states: Array) -> Array:
        return self._turns(states)[2]

    def encode(self, states: Array) -> Array:
        """float32 [positions, features]."""
        features = np.zeros((len(states), self.feature_count), np.float32)
        batch.encode_each(self.rules, states, features)
        return features

    def random_moves(self, states: Array, seeds: Array) -> Array:
        """A uniformly random legal move in each unfinished position, fixed by the position and its uint64 seed."""
        moves = np.empty(len(states), np.int64)
        batch.draw_moves(self.rules, states, position_streams(states, seeds), self.move_buffer(), moves)
        return moves

    def ends_turn(self, played: Any) -> Any:
        """Whether the move that follows `played` moves is the last part of a turn."""
        return (played + 1) % self.turn_parts == 0

    def move_buffer(self) -> Array:
        """Room for the legal moves of any one position."""
        return np.empty(self.max_branching, np.int32)

    @cached_property
    def _folded_moves(self) -> dict[str, int]:
        return {name.lower(): move for name, move in self.move_numbers.items()}

    def _turns(self, states: Array) -> tuple[Array, Array, Array]:
        turns = np.empty(len(states), np.int64), np.empty(len(states), np.int64), np.empty(len(states), np.bool_)
        batch.read_turns(self.rules, states, *turns)
        return turns


def outcomes_by(rules: Rules, states: Array) -> Outcomes:
    outcomes = Outcomes(np.empty(len(states)), np.empty(len(states)))
    batch.read_outcomes(rules, states, *outcomes)
    return outcomes


def position_streams(states: Array, seeds: Array) -> Array:
    """One random stream for each position, uint64 [positions, 1], fixed by the position and its seed."""
    streams = np.empty((len(states), 1), np.uint64)
    batch.seed_streams(states, seeds, streams)
    return streams
