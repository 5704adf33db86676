"""Networks by name, and the keys that describe one."""

from typing import Any

from pydantic import Field, model_validator

from tangled_search.core.errors import InputError
from tangled_search.core.registry import Registry
from tangled_search.core.specs import Settings
from tangled_search.games.base import Game
from tangled_search.nets.network import Architecture
from tangled_search.nets.objective import Heads

MAX_PARAMETERS = 20_000_000
AUTO = "auto"

NETWORKS = Registry[Architecture](
    "network",
    "networks",
    {
        "patterns": "nets.tangled.patterns:Patterns",
        "graph": "nets.tangled.graph:Graph",
        "mlp": "nets.on_torch.architectures:Mlp",
        "tower": "nets.on_torch.architectures:Tower",
        "conv": "nets.on_torch.architectures:Conv",
    },
)


class NetworkSettings(Settings):
    name: str = Field(AUTO, json_schema_extra={"enum": [AUTO, *NETWORKS]})
    """With auto: graph on Tangled boards of over 16 edges, patterns on smaller ones with fixed owners, or else mlp."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer, or channels: 64 for patterns, 32 for tower and conv, and 16 for graph."""
    depth: int = Field(3, ge=1, le=64)
    """Hidden layers: 4 for conv. Tower's blocks and graph's rounds: 5. Edges in a pattern: 4, or 5 for descent."""

    @model_validator(mode="before")
    @classmethod
    def _known_name(cls, options: Any) -> Any:
        options = {"name": options} if isinstance(options, str) else options
        if isinstance(options, dict) and "name" in options:
            parsed = NETWORKS.parse(options, [AUTO])
            return {"name": parsed.name, **parsed.options}
        return options

    def for_game(self, game: Game, method: str = "") -> "NetworkSettings":
        """With `auto` resolved, and the sizes that were not given set to that network's defaults."""
        name = game.default_network if self.name == AUTO else self.name
        width, depth = NETWORKS[name].default_sizes(game, method)
        return NetworkSettings.model_validate({"name": name, "width": width, "depth": depth} | self.given())

    def given(self) -> dict[str, Any]:
        """The keys that were chosen, and not left to the game."""
        return {key: value for key, value in self.model_dump(exclude_unset=True).items() if value != AUTO}

    def on(self, game: Game, heads: Heads) -> Architecture:
        architecture = NETWORKS[self.name](game, self.width, self.depth, heads)
        if architecture.parameters > MAX_PARAMETERS:
            raise InputError(
                f"This network would have about {architecture.parameters:,} parameters on {game.label}, "
                f"and the limit is {MAX_PARAMETERS:,}. Use a smaller network.width or network.depth."
            )
        return architecture
