"""Our agents and adjudicators, for use inside snowdrop's own programs."""

from importlib.util import find_spec
from typing import Any

from tangled_search.agents.registry import AgentLike
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.matches.context import GameLike


def snowdrop_agent(
    agent: AgentLike,
    *,
    player_id: str | None = None,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int = 0,
) -> Any:
    """`agent` as a `GameAgentBase`. With no `game`, it plays whichever board it is shown."""
    _require("snowdrop_tangled_game_engine")
    from tangled_search.tangled.snowdrop.agent import TangledSearchAgent

    return TangledSearchAgent(agent, player_id, game, judge, seed)


def snowdrop_adjudicator(adjudicator: SpecLike, *, game: GameLike | None = None) -> Any:
    """`adjudicator` as snowdrop's `Adjudicator`. With no `game`, it scores whichever board it is shown."""
    _require("snowdrop_adjudicators")
    from tangled_search.tangled.snowdrop.adjudicator import TangledSearchAdjudicator

    return TangledSearchAdjudicator(adjudicator, game)


def _require(module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"This needs snowdrop's own package: pip install {module.replace('_', '-')}")
