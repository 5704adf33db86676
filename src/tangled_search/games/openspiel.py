"""OpenSpiel's games. The package is optional."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from pydantic import Field, TypeAdapter

from tangled_search.core.errors import InputError, shorten, unknown
from tangled_search.core.progress import notice
from tangled_search.core.specs import Settings
from tangled_search.core.units import counted
from tangled_search.games.base import Game, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.python_game import MAX_ACTIONS, PythonGame

_MOVES_SHOWN = 60


def import_openspiel() -> Any:
    try:
        import pyspiel
    except ImportError:
        raise InputError('That needs OpenSpiel. In the project\'s folder, run: pip install ".[openspiel]"') from None
    return pyspiel


def own_move(game: Game, position: Any, action: int) -> int:
    """This package's move for an action in one of OpenSpiel's states."""
    if (translate := game.dialects.openspiel_move) is not None:
        return translate(position, action)
    return cast(int, game.read_move(position.action_to_string(action)))


class OpenSpielGameSettings(Settings):
    game: str
    """OpenSpiel's name for the game, such as connect_four."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The game's parameters, such as options.board_size=9."""
    first_player: int | None = Field(None, ge=0, le=1)
    """OpenSpiel's number for the player whose results are given. Default: the one who moves first."""


class OpenSpielGame(PythonGame):
    """One of OpenSpiel's two-player, zero-sum games with no chance and no hidden information. It is slow."""

    settings_class = OpenSpielGameSettings

    def __init__(self, settings: OpenSpielGameSettings, label: str) -> None:
        self._game = game = _load(settings)
        self.label = label
        opener = game.new_initial_state().current_player()
        self._first = opener if settings.first_player is None else settings.first_player
        if self._first != opener:
            self.seats = (f"player{self._first}", f"player{1 - self._first}")
        self.definition = {"name": "openspiel", **settings.model_dump(), "first_player": self._first}
        # OpenSpiel leaves the swap out of the length of Hex.
        swaps = settings.game == "hex" and game.get_parameters().get("swap", False)
        self.action_count, self.max_length = game.num_distinct_actions(), game.max_game_length() + swaps
        self.opening_plies = min(self.opening_plies, game.max_game_length() // 4)
        self._has_cut_short = False
        self.has_score = False  # The score is OpenSpiel's return, which is only the result on another scale.
        self.dialects = Dialects(openspiel=str(game), openspiel_move=lambda position, action: action)

    @property
    def identity(self) -> dict[str, Any]:
        seating = {"first_player": self._first} if self._first else {}
        return {"name": "openspiel", "game": self._game.get_type().short_name, **self._game.get_parameters(), **seating}

    def how_to_play(self) -> list[str]:
        return [
            f"This is OpenSpiel's {self._game.get_type().long_name}, whose rules are in OpenSpiel's documentation. "
            "A move is an action's number, and the line under the board says what each number means."
        ]

    def first_position(self) -> Any:
        return self._game.new_initial_state()

    def legal_moves(self, position: Any) -> Sequence[int]:
        """A game that outlasts the length that OpenSpiel declares, as shogi can, ends there in a draw."""
        return cast(list[int], position.legal_actions()) if position.move_number() < self.max_length else []

    def after(self, position: Any, move: int) -> Any:
        return position.child(move)

    def mover(self, position: Any) -> int:
        return int(position.current_player() != self._first)

    def outcome(self, position: Any) -> tuple[float, float]:
        if position.is_terminal():
            score = position.returns()[self._first]
            return score / self._game.max_utility(), score
        if not self._has_cut_short:
            self._has_cut_short = True
            notice(f"In {self.label}, a game that outlasts OpenSpiel's limit of {self.max_length:,} moves is a draw.")
        return 0.0, 0.0

    def features(self, position: Any) -> Sequence[float]:
        """What the first player observes, and who is to move."""
        return [*position.observation_tensor(self._first), position.current_player() == 1 - self._first]

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        length = self._game.max_game_length()
        return {name: inputs._replace(staged_moves=length) for name, inputs in super().sparse_inputs().items()}

    def describe(self, position: Any) -> str:
        moves = self.legal_moves(position)
        names = [f"{move} is {position.action_to_string(move)}" for move in moves[:_MOVES_SHOWN]]
        if len(moves) > _MOVES_SHOWN:
            names.append("...")
        return f"{str(position).rstrip()}\n{', '.join(names)}".rstrip()

    def finish(self, position: Any, played: int, choose: Callable[[Sequence[int]], int]) -> tuple[Any, list[int]]:
        """Plays on a single copy of the position, whereas `after` would make a copy for each move."""
        position = position.clone()
        line: list[int] = []
        while played + len(line) < self.max_length and (moves := position.legal_actions()):
            line.append(choose(moves))
            position.apply_action(line[-1])
        return position, line


def _load(settings: OpenSpielGameSettings) -> Any:
    spiel, name = import_openspiel(), settings.game
    kinds = {kind.short_name: kind for kind in spiel.registered_games()}
    if name not in kinds:
        raise unknown("OpenSpiel game", shorten(name), kinds)
    defaults = kinds[name].parameter_specification
    for key in settings.options.keys() - defaults.keys():
        raise unknown("option", shorten(key), defaults, f"of OpenSpiel's {name}")
    try:
        options = {
            key: TypeAdapter(type(defaults[key])).validate_python(value) for key, value in settings.options.items()
        }
        game = spiel.load_game(name, options)
        if game.num_distinct_actions() > MAX_ACTIONS:  # Its first state could be too large to make.
            raise ValueError(f"it has {game.num_distinct_actions():,} actions, and may have {MAX_ACTIONS:,}")
        start = game.new_initial_state()  # Many games check their options only now.
    except (spiel.SpielError, ValueError) as error:
        raise InputError(f"OpenSpiel cannot make {name} with these options: {error!s:.300}") from None
    kind, kinds_of = game.get_type(), spiel.GameType
    faults = {
        f"has {counted(game.num_players(), 'player')}": game.num_players() != 2,
        "has chance": kind.chance_mode != kinds_of.ChanceMode.DETERMINISTIC or start.is_chance_node(),
        "has hidden information": kind.information != kinds_of.Information.PERFECT_INFORMATION,
        "has simultaneous moves": kind.dynamics != kinds_of.Dynamics.SEQUENTIAL,
        "is not zero-sum": kind.utility != kinds_of.Utility.ZERO_SUM,
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        raise InputError(
            f"OpenSpiel's {name} {' and '.join(found)}. A game must be zero-sum, for two players who take turns, with "
            "no chance and no hidden information."
        )
    if start.is_terminal():
        raise InputError(f"With these options, OpenSpiel's {name} is over before its first move.")
    if name == "hex" and (keys := game.get_parameters()).get("swap") and keys["num_rows"] != keys["num_cols"]:
        raise InputError("OpenSpiel's hex can swap only on a square board.")  # On another, it writes past the board.
    return game
