"""Users' own games, named by a class or a function."""

import inspect
import json
from contextlib import suppress
from copy import copy
from itertools import chain

from tangled_search.core.arguments import arguments_for
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.registry import OWN, class_keys, own_class, own_settings
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.storage.cache import cached
from tangled_search.core.storage.run_format import game_digest
from tangled_search.core.user_code import blaming, name_of, require_subclass
from tangled_search.games.base import Game
from tangled_search.games.conformance import check_conformance
from tangled_search.games.referee import Referee

_CHECKED_GAMES = 10


class OwnGame(Game):
    """Your own game: a subclass of `tangled_search.Game`, or a function that returns one."""

    settings_class = class_keys(Settings, "a Game or a function that returns one")

    @classmethod
    def from_spec(cls, spec: Spec) -> Game:
        maker, rest = own_class(spec)
        if not inspect.isfunction(maker):
            require_subclass(maker, Game, "tangled_search.Game, or a function that returns one", "a game")
        with blaming(maker.__name__, InputError):
            if getattr(maker, "settings_class", Settings) is Settings:
                options = spec.settings(cls.settings_class).model_dump(include={"options"})["options"]
                made = maker(**arguments_for(maker, options))
            else:
                own_settings(maker, Settings)
                made = maker.from_spec(rest)
        if not isinstance(made, Game):
            raise InputError(f"{maker.__name__} returned a {type(made).__name__}, not a tangled_search.Game.")
        game = copy(made)  # A function may hand the same object to every caller.
        game.label, game.definition = spec.text, None
        with suppress(TypeError, ValueError):
            game.definition = json.loads(json.dumps({"name": OWN, "class": name_of(maker), **rest.options}))
        with blaming(game.label, InputError):
            defined = maker, type(game), type(getattr(game, "rules", game))
            options = rest.options.get("options", {}) if game.definition is None else {}  # Objects, from a program.
            game.own_code = {"game_source": game_digest(defined, chain(*options.items()), game.definition)}
            _check_once(game)
        return game


def _check_once(game: Game) -> None:
    """Check the game on first use, and cache the pass. Kernels have no bounds checks, so a wrong size can crash one."""

    def check(_: object) -> None:
        with task(f"Checking {game.label}"):
            check_conformance(Referee(game), _CHECKED_GAMES, 0)

    if game.definition is None:
        check(None)
    else:
        cached("checks", dict(game.own_code), check)
