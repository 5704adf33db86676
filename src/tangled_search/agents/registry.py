"""Agents by name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tangled_search.agents.alphabeta import AlphaBetaAgent
from tangled_search.agents.alphazero import AlphaZeroAgent
from tangled_search.agents.base import Agent
from tangled_search.agents.descent import DescentAgent
from tangled_search.agents.exit import ExitAgent
from tangled_search.agents.mcts import MctsAgent
from tangled_search.agents.perfect import PerfectAgent
from tangled_search.agents.random import RandomAgent
from tangled_search.agents.reinforce import ReinforceAgent
from tangled_search.core.specs import SpecLike, parse_spec
from tangled_search.core.workers import run_blocks
from tangled_search.games.base import Referee

_CLASSES: list[type[Agent[Any]]] = [
    RandomAgent,
    MctsAgent,
    AlphaZeroAgent,
    ExitAgent,
    ReinforceAgent,
    DescentAgent,
    AlphaBetaAgent,
    PerfectAgent,
]
AGENTS = {agent.name: agent for agent in _CLASSES}


def make_agent(spec: SpecLike, judge: Referee) -> Agent[Any]:
    """The agent for a spec such as `mcts:budget=100`, to play the game that `judge` decides."""
    parsed = parse_spec(spec, "agent", AGENTS)
    agent = AGENTS[parsed.name]
    return agent(parsed.settings(agent.settings_class), judge, parsed.text)


def make_agents(specs: Sequence[SpecLike], judge: Referee) -> list[Agent[Any]]:
    """Agents with distinct labels: a repeat gets ` #2`."""
    agents = [make_agent(spec, judge) for spec in specs]
    seen: Counter[str] = Counter()
    for agent in agents:
        while seen[agent.label]:
            seen[agent.label] += 1
            agent.label = f"{agent.label} #{seen[agent.label]}"
        seen[agent.label] = 1
    return agents


def prepare_agents(agents: Sequence[Agent[Any]], workers: int | None) -> None:
    """Train or load them side by side."""
    list(run_blocks(lambda agent: agent.prepare(), agents, workers))
