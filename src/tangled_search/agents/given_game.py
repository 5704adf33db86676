"""A command's game: the one that it is given, or else that of its agents' models, or else the default."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from tangled_search.agents.choices import NO_CHOICES, Choices
from tangled_search.agents.registry import AgentLike, parse_agent
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import first_difference
from tangled_search.games.base import Game
from tangled_search.games.referee import make_referee
from tangled_search.nets.model_file import ModelCard, read_model
from tangled_search.nets.trained import game_of


def game_for(
    game: Any, agents: Iterable[AgentLike], choices: Choices = NO_CHOICES, parent: str | PathLike[str] | None = None
) -> Any:
    """What to give `make_game`. `parent` is a model to fine-tune, and `choices` finds a resumed run's models."""
    if game is not None:
        return game
    cards = {} if parent is None else {Path(parent): _card(parent, choices)}
    return shared_game(cards | dict(given_models(agents, choices))) or DEFAULT_GAME


def given_models(agents: Iterable[AgentLike], choices: Choices) -> Iterator[tuple[Path, ModelCard]]:
    for spec in map(parse_agent, agents):
        if isinstance(path := spec.options.get("model"), str | PathLike):
            # A user's class may mean something else by `model`. If it does not, it reports the fault as it is made.
            with suppress(InputError, OSError) if spec.name == OWN else nullcontext():
                yield Path(path), _card(path, choices)


def shared_game(cards: Mapping[Path, ModelCard]) -> Game | None:
    """The one game of these models, or None if there are no models."""
    if not cards:
        return None
    (first, game), *others = ((path, game_of(card, path)) for path, card in cards.items())
    for path, other in others:
        if difference := first_difference(_terms(other), _terms(game)):
            raise InputError(
                f"The model {first} was made for {game.label}, but {path} for another game, {other.label}: "
                f"{difference}. Name the game, or give models of one game."
            )
    return game


def _card(path: str | PathLike[str], choices: Choices) -> ModelCard:
    return read_model(user_path(choices.find_model(Path(path)))).card


def _terms(game: Game) -> dict[str, Any]:
    """Games of one identity may differ in their default judge, and then the order of the agents must not choose."""
    return game.identity | {"judge": make_referee(game).identity}
