"""What the sparse and local networks read of a position: its input bits, and the stage of the game."""

from typing import Protocol

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quotient
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.rules import Rules, fill_inputs

STAGES = 16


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
def stage_of(rules: Rules, layout: InputLayout, state: Array) -> int:
    return min(quotient(STAGES * rules.moves_played(state), layout.staged_moves), STAGES - 1)
