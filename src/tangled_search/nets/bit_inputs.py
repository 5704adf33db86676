"""What the sparse and local networks read of a position: its input bits, and the stage of the game."""

from collections.abc import Mapping
from typing import Protocol

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quotient
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.games.base import SparseInputs
from tangled_search.games.rules import Rules, fill_inputs, update_inputs
from tangled_search.nets.network import Architecture

STAGES = 16


class BitArchitecture(Architecture):
    """A network that reads a game's named input bits, and learns in kernels."""

    takes_own_loss = False

    def chosen_inputs(self, name: str, offered: Mapping[str, SparseInputs]) -> SparseInputs:
        if name not in offered:
            raise InputError(f"{self.game.label} has no network.inputs={name}. It has: {', '.join(offered)}.")
        return offered[name]

    @property
    def training_bytes(self) -> int:
        return 16 + self.game.start().nbytes + 4 * self.game.action_count


class InputLayout(Protocol):
    @property
    def filled(self) -> bool:
        """Whether the rules fill the inputs. Otherwise they are the first words of the state."""

    @property
    def staged_moves(self) -> int:
        """The moves that the stages divide among them."""


@inline
def read_inputs(rules: Rules, layout: InputLayout, state: Array, inputs: Array) -> None:
    if layout.filled:
        fill_inputs(rules, state, inputs)
    else:
        for word in range(len(inputs)):
            inputs[word] = state[word]


@inline
def read_child_inputs(rules: Rules, layout: InputLayout, state: Array, move: int, parent: Array, inputs: Array) -> None:
    """`read_inputs` for the position that `move` has led to, from one whose inputs are `parent`."""
    if layout.filled:
        copy_words(parent, inputs)
        update_inputs(rules, state, move, inputs)
    else:
        copy_words(state[: len(inputs)], inputs)


@inline
def stage_of(rules: Rules, layout: InputLayout, state: Array) -> int:
    return min(quotient(STAGES * rules.moves_played(state), layout.staged_moves), STAGES - 1)
