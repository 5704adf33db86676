"""A record in the cache of the games that `solve` has found quick to search from the first position.

Alpha-beta proves only the values that it is asked for, so there is no whole solution to store, and each command
searches again. The record tells a command that its searches will be short. It holds no values.
"""

from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.storage.cache import cached, is_cached
from tangled_search.games.referee import Referee

_FORMAT = 1


def record_as_solved(referee: Referee) -> None:
    if (key := _key(referee)) is not None:
        cached("solutions", key, lambda folder: None)


def is_recorded_as_solved(referee: Referee) -> bool:
    return (key := _key(referee)) is not None and is_cached("solutions", key)


def _key(referee: Referee) -> dict[str, Any] | None:
    """None for a user's game that has no `identity`, which could not be told from another."""
    try:
        game = {**referee.game.identity, **referee.game.own_code}
    except InputError:
        return None
    return {"format": _FORMAT, "quick to search": game, "adjudicator": referee.identity}
