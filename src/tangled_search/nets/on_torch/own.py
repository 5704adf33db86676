"""Users' own Torch modules as networks."""

import inspect
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar

from tangled_search.core.arguments import arguments_for
from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN, own_class
from tangled_search.core.specs import Spec
from tangled_search.core.user_code import blaming, require_subclass
from tangled_search.games.base import Game
from tangled_search.nets.network import Architecture
from tangled_search.nets.objective import Heads
from tangled_search.nets.on_torch.architectures import Mlp, TorchArchitecture

_SIZES = ("width", "depth")
_TRIED_POSITIONS = 3


class OwnNetwork(TorchArchitecture):
    """Your own Torch module, made as `Name(game, outputs)`, which maps features to a value and then any logits."""

    module: ClassVar[Any]
    arguments: ClassVar[dict[str, Any]]

    @classmethod
    def described_by(cls, keys: Mapping[str, Any]) -> type[Architecture]:
        module, _ = own_class(Spec(OWN, dict(keys), "network=python"))
        return _kind_for(module, json.dumps(keys.get("options", {}), sort_keys=True))

    @property
    def own_classes(self) -> list[type]:
        return [self.module]

    @property
    def counts(self) -> tuple[int, int, int]:
        return _measure(type(self), self.game, self.width, self.depth, self.heads)

    def body(self) -> Any:
        import torch

        taken, sizes = inspect.signature(self.module).parameters, {}
        for key, usual in zip(_SIZES, self.sizes, strict=True):
            if key in taken:
                sizes[key] = getattr(self, key)
            elif getattr(self, key) != usual:
                raise InputError(f"network.{key} cannot apply, because {self.module.__name__} has no such argument.")
        with blaming(f"{self.module.__name__}(game, outputs)", InputError):
            body = self.module(self.game, self.heads.outputs(self.game.action_count), **sizes, **self.arguments)
            if any(map(torch.nn.parameter.is_lazy, body.parameters())):  # Such layers take their sizes from an input.
                body.eval()(torch.from_numpy(self.game.encode(self.game.starts(1))))
        return body


@lru_cache(64)
def _kind_for(module: Any, options: str) -> type[OwnNetwork]:
    from torch import nn

    require_subclass(module, nn.Module, "torch.nn.Module", "a network")
    parameters = inspect.signature(module).parameters
    defaults = [getattr(parameters.get(key), "default", None) for key in _SIZES]
    members = {
        "module": module,
        "arguments": arguments_for(module, json.loads(options), [*list(parameters)[:2], *_SIZES]),
        "sizes": tuple(own if isinstance(own, int) else usual for own, usual in zip(defaults, Mlp.sizes, strict=True)),
    }
    return type(module.__name__, (OwnNetwork,), members)


@lru_cache(64)
def _measure(kind: type[OwnNetwork], game: Game, width: int, depth: int, heads: Heads) -> tuple[int, int, int]:
    """Run the module on a few positions, to check its output and to measure its `counts`."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from tangled_search.nets.on_torch.network import own_outputs
    from tangled_search.nets.on_torch.runtime import seeded

    architecture, name, numbers = kind(game, width, depth, heads), kind.module.__name__, []
    features = torch.from_numpy(game.encode(game.starts(_TRIED_POSITIONS)))
    with seeded(0):
        body = architecture.body().eval()
        for layer in body.modules():
            layer.register_forward_hook(lambda _, __, output: numbers.append(getattr(output, "nbytes", 0) // 4))
        with FlopCounterMode(display=False) as counter:
            found = own_outputs(body, features, heads.outputs(game.action_count))
        outputs, state = sum(numbers), torch.get_rng_state()
        body(features)
        if not torch.equal(state, torch.get_rng_state()):
            raise InputError(
                f"{name}.forward draws random numbers even in evaluation mode, so no result could be repeated. "
                "Draw them only if self.training, as nn.Dropout does."
            )
    if not found.isfinite().all():
        raise InputError(f"{name}.forward returned a number that is not finite.")
    if not found.requires_grad:
        raise InputError(f"{name} has no parameters that its outputs depend on, so it cannot learn.")
    parameters = sum(weights.numel() for weights in body.parameters())
    return parameters, counter.get_total_flops() // 2 // _TRIED_POSITIONS, outputs // _TRIED_POSITIONS
