"""OpenSpiel's games. The package is optional."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from pydantic import Field, TypeAdapter

from tangled_search.core.errors import InputError, shorten, unknown
from tangled_search.core.specs import Settings
from tangled_search.core.units import counted
from tangled_search.games.base import Game
from tangled_search.games.bridge import MAX_ACTIONS
from tangled_search.games.dialects import Dialects
from tangled_search.games.python_game import PythonGame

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


class OpenSpielGame(PythonGame):
    """One of OpenSpiel's two-player, zero-sum games with no chance and no hidden information. It is slow."""

    settings_class = OpenSpielGameSettings

    def __init__(self, settings: OpenSpielGameSettings, label: str) -> None:
        self._game = game = _load(settings)
        self.label = label
        self.definition = {"name": "openspiel", "game": settings.game, "options": dict(settings.options)}
        self.action_count, self.max_length = game.num_distinct_actions(), game.max_game_length()
        self.opening_plies = min(self.opening_plies, self.max_length // 4)
        self.has_score = False  # The score is OpenSpiel's return, which is only the result on another scale.
        self.dialects = Dialects(openspiel=str(game), openspiel_move=lambda position, action: action)

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": "openspiel", "game": self._game.get_type().short_name, **self._game.get_parameters()}

    def how_to_play(self) -> list[str]:
        return [
            f"This is OpenSpiel's {self._game.get_type().long_name}, whose rules are in OpenSpiel's documentation. "
            "A move is an action's number, and the line under the board says what each number means."
        ]

    def first_position(self) -> Any:
        return self._game.new_initial_state()

    def legal_moves(self, position: Any) -> Sequence[int]:
        return cast(list[int], position.legal_actions())

    def after(self, position: Any, move: int) -> Any:
        return position.child(move)

    def mover(self, position: Any) -> int:
        return cast(int, position.current_player())

    def outcome(self, position: Any) -> tuple[float, float]:
        score = position.returns()[0]
        return score / self._game.max_utility(), score

    def features(self, position: Any) -> Sequence[float]:
        """What the first player observes, and who is to move."""
        return [*position.observation_tensor(0), position.current_player() == 1]

    def describe(self, position: Any) -> str:
        moves = position.legal_actions()
        names = [f"{move} is {position.action_to_string(move)}" for move in moves[:_MOVES_SHOWN]]
        return f"{str(position).rstrip()}\n{', '.join(names)}{', ...' * (len(moves) > _MOVES_SHOWN)}".rstrip()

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
        if game.num_distinct_actions() <= MAX_ACTIONS:  # A larger game is refused later, before it has a state.
            game.new_initial_state()  # Many games check their options only now.
    except (spiel.SpielError, ValueError) as error:
        raise InputError(f"OpenSpiel cannot make {name} with these options: {error!s:.300}") from None
    kind, kinds_of = game.get_type(), spiel.GameType
    faults = {
        f"has {counted(game.num_players(), 'player')}": game.num_players() != 2,
        "has chance": kind.chance_mode != kinds_of.ChanceMode.DETERMINISTIC,
        "has hidden information": kind.information != kinds_of.Information.PERFECT_INFORMATION,
        "has simultaneous moves": kind.dynamics != kinds_of.Dynamics.SEQUENTIAL,
        "is not zero-sum": kind.utility != kinds_of.Utility.ZERO_SUM,
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        raise InputError(
            f"OpenSpiel's {name} {' and '.join(found)}. A game must be zero-sum, for two players who take turns, with "
            "no chance and no hidden information."
        )
    return game
