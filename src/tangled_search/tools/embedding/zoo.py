"""The way to a PettingZoo environment, which loads PettingZoo only when one is asked for."""

from importlib.util import find_spec
from typing import Any

from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.matches.context import GameLike
from tangled_search.tools.embedding.positions import start


def pettingzoo_env(
    game: GameLike = DEFAULT_GAME, *, judge: SpecLike | None = None, render_mode: str | None = None
) -> Any:
    """`game` as a PettingZoo AEC environment, wrapped as its classic games are. `render_mode` is ansi or human."""
    if find_spec("pettingzoo") is None:
        raise InputError('That needs PettingZoo. In the project\'s folder, run: pip install ".[pettingzoo]"')
    from pettingzoo.utils import wrappers

    from tangled_search.tools.embedding.environment import GameEnv

    env = wrappers.TerminateIllegalWrapper(GameEnv(start(game, judge=judge), render_mode), illegal_reward=-1)
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(env))
