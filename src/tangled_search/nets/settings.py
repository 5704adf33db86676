"""Networks by name, and the keys that describe one."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, model_serializer, model_validator

from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN, Registry, class_keys
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.user_code import name_of
from tangled_search.games.base import Game
from tangled_search.nets.network import Architecture
from tangled_search.nets.objective import Heads

MAX_PARAMETERS = 20_000_000
AUTO = "auto"
_FOR_ANY_LOSS = "mlp"

NETWORKS = Registry[Architecture](
    "network",
    "networks",
    {
        "sparse": "nets.sparse.network:Sparse",
        "local": "nets.local.network:Local",
        "mlp": "nets.on_torch.architectures:Mlp",
        "tower": "nets.on_torch.architectures:Tower",
        "conv": "nets.on_torch.architectures:Conv",
        OWN: "nets.on_torch.own:OwnNetwork",
    },
)


class _Keys(Settings):
    name: str = Field(AUTO, json_schema_extra={"enum": [AUTO, *NETWORKS]})
    """auto means sparse or local for board games, graph for Tangled boards of over 16 edges, patterns for smaller ones
    with fixed owners, and otherwise mlp. With a width or a depth, it never means local."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer, or channels: 64 for patterns, 32 for tower and conv, and 16 for graph and local."""
    depth: int = Field(3, ge=1, le=64)
    """Hidden layers: 1 for sparse and 4 for conv. For tower it counts blocks, and for graph rounds: 5. For patterns it
    counts the edges in a pattern: 4, or 5 for descent. For local it counts the inner layers: 3, or 2 for descent."""
    inputs: str | None = None
    """What sparse and local read: board, the bare position, or the game's default, which adds facts from its rules."""


if TYPE_CHECKING:
    _OwnKeys = _Keys
else:
    _OwnKeys = class_keys(_Keys, "with network=python, a Torch module", required=False)


class NetworkSettings(_OwnKeys):
    @model_validator(mode="before")
    @classmethod
    def _resolve_names(cls, options: Any) -> Any:
        """A class, or a name that another package has registered, becomes `python` and the name of a class."""
        if isinstance(options, str | type):
            options = {"name": options} if isinstance(options, str) else {"class": options}
        if not isinstance(options, dict) or not options.keys() & {"name", "class", "options"}:
            return options
        parsed = NETWORKS.parse({"name": OWN if options.get("class") else AUTO} | options, [AUTO])
        options = {"name": parsed.name, **parsed.options}
        if isinstance(options.get("class"), type):
            options["class"] = name_of(options["class"])
        return options

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: Any) -> Any:
        return {key: value for key, value in dump(self).items() if value not in (None, {})}

    @property
    def class_name(self) -> str | None:
        return getattr(self, "class")

    @property
    def has_only_a_size(self) -> bool:
        """Whether a width or a depth is given, and no name."""
        return self.name == AUTO and bool(self.given().keys() & {"width", "depth"})

    def for_game(
        self, game: Game, method: str = "", *, own_loss: bool = False, on_gpu: bool = False
    ) -> "NetworkSettings":
        """These settings with `auto` resolved, and with the network's defaults for the keys that were not given.

        `auto` is the game's default network, unless that cannot take the loss, the device or the depth. Giving `inputs`
        keeps the default, since no network on Torch has them. A better network for the method is chosen only at its
        own size, since a width that suits one network may be far too large for another.
        """
        named = self
        if self.name == AUTO:
            better = None if own_loss or on_gpu or self.has_only_a_size else game.better_networks.get(method)
            keys = self.given() | {"name": better or game.default_network}
            named = Spec(AUTO, keys, f"the default_network of {game.label}").settings(NetworkSettings)
            kind = named.kind()
            if own_loss and not kind.takes_own_loss:
                named = named.model_copy(update={"name": _FOR_ANY_LOSS})
            elif kind.deep_alternative and self.inputs is None and (on_gpu or ("depth" in keys and self.depth > 1)):
                named = named.model_copy(update={"name": kind.deep_alternative})
        return NetworkSettings.model_validate(named.kind().default_keys(game, method) | named.given())

    def kind(self) -> type[Architecture]:
        return NETWORKS[self.name].described_by(self.model_dump(include={"class", "options"}))

    def require_consent(self, asked: "NetworkSettings", source: str) -> None:
        """Refuse to import a class that `source` names, unless the user has `asked` for it or trusts it already."""
        if self.class_name not in (None, asked.class_name):
            NETWORKS.require_consent(
                str(self.class_name), source, "name it yourself in a learner's spec, with network.class="
            )

    def given(self) -> dict[str, Any]:
        """The keys that the user gave."""
        return {key: value for key, value in self.model_dump(exclude_unset=True).items() if value != AUTO}

    def on(self, game: Game, heads: Heads) -> Architecture:
        if (self.inputs is None) == ("inputs" in self.kind().default_keys(game, "")):
            raise InputError(f"Only sparse and local have network.inputs, and they need them. This is {self.name}.")
        architecture = self.kind()(game, self.width, self.depth, heads, **self.model_dump(include={"inputs"}))
        if architecture.parameters > MAX_PARAMETERS:
            raise InputError(
                f"This network would have about {architecture.parameters:,} parameters on {game.label}, "
                f"and the limit is {MAX_PARAMETERS:,}. Use a smaller network.width or network.depth."
            )
        return architecture
