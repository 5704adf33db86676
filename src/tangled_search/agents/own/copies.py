"""Copies of a user's player, one for each game."""

import gc
import random
import sys
from collections.abc import Iterator
from copy import deepcopy
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from tangled_search.core.user_code import is_own

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)


class Copier:
    """Makes deep copies of one object, which share its random generators, read-only arrays and objects of this package.

    A copied generator would make the same draws in every game. The rest, such as a trained model, remember no game.
    """

    def __init__(self, original: Any) -> None:
        self._original = original
        self._shared = {id(part): part for part in _shared_parts(original)}

    def __call__(self) -> Any:
        return deepcopy(self._original, dict(self._shared))


def _shared_parts(root: Any) -> Iterator[Any]:
    generators = (*_GENERATORS, sys.modules["torch"].Generator) if "torch" in sys.modules else _GENERATORS
    waiting, seen = [root], {id(root)}
    while waiting:
        part = waiting.pop()
        is_constant = not is_own(type(part)) or (isinstance(part, np.ndarray) and not part.flags.writeable)
        if is_constant or isinstance(part, generators):
            yield part
        elif not isinstance(part, type | ModuleType | FunctionType):  # A copy shares these anyway.
            unseen = {id(each): each for each in gc.get_referents(part) if id(each) not in seen}
            seen.update(unseen)
            waiting += unseen.values()
