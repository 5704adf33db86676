"""Any game as a PettingZoo AEC environment. Importing this module imports PettingZoo."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from tangled_search.agents.own.player import Position, Unpacked
from tangled_search.core.arrays import Array
from tangled_search.core.checked import Seed, checked_number
from tangled_search.core.errors import InputError, shorten, unknown
from tangled_search.tools.embedding.positions import position_of

_RENDER_MODES = ("ansi", "human")


class GameEnv(AECEnv):  # type: ignore[misc]
    """`player_0` is the first player. `position` is the current `Position`, and `action_for` numbers its moves."""

    def __init__(self, first: Position, render_mode: str | None) -> None:
        super().__init__()
        if render_mode not in (None, *_RENDER_MODES):
            raise unknown("render_mode", shorten(str(render_mode)), _RENDER_MODES)
        self.position = self._first = first
        self.render_mode, game = render_mode, first.game
        self.metadata = {"name": game.label, "render_modes": list(_RENDER_MODES), "is_parallelizable": False}
        self.possible_agents = ["player_0", "player_1"]
        self.action_spaces = {agent: spaces.Discrete(game.action_count) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(-np.inf, np.inf, self._features().shape, np.float32),
                action_mask=spaces.Box(0, 1, (game.action_count,), np.int8),
            )
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def action_for(self, move: str) -> int:
        """The action that plays one of `position.moves`."""
        if move not in self.position.moves:
            raise InputError(f"{shorten(repr(move))} is not among the legal moves in {self.position.state}.")
        return self.position.game.move_numbers[move]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Every game starts from the same position, so `seed` fixes only `position.rng`."""
        if seed is not None:
            self._first = position_of(Unpacked.of(self._first).referee, checked_number("seed", seed, Seed))
        self.position, self.agents = self._first, list(self.possible_agents)
        self.agent_selection = self.agents[self.position.mover]
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> dict[str, Array]:
        mask = Unpacked.of(self.position).legal & (agent == self.agent_selection)
        return {"observation": self._features(), "action_mask": mask.astype(np.int8)}

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._was_dead_step(action)
            return
        if not self.action_space(self.agent_selection).contains(action):
            raise InputError(f"{shorten(repr(action))} is not an action of {self.position.game.label}.")
        after = self.position.play(self.position.game.move_names[int(action)])
        if after.is_over:
            result = after.result(0)  # First, so that a judge which fails leaves the game as it was.
            self.rewards = dict(zip(self.agents, (result, 0.0 - result), strict=True))
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = self.agents[1 - self.position.mover if after.is_over else after.mover]
        self.position = after
        if self.render_mode == "human":
            self.render()

    def render(self) -> str | None:
        if self.render_mode != "human":
            return str(self.position)
        print(self.position)
        return None

    def close(self) -> None:
        """There is nothing to release, but PettingZoo asks for this method wherever there is a `render`."""

    def _features(self) -> Array:
        features, grid = self.position.features, self.position.game.grid
        if grid is None:
            return features
        return features.reshape(grid.planes, grid.rows, grid.columns).transpose(1, 2, 0).copy()
