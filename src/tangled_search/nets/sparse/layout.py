"""Where a sparse network keeps its weights, and which of them a position uses.

The hidden layer is the sum of a row for each input bit that is set and a row for the stage of the game. Each unit is
clipped to [0, 1] and squared. The outputs are linear in those, and are for the player to move. The value is the sum of
two outputs, of which one serves the whole game and the other one stage.
"""

from typing import NamedTuple

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quotient
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.rules import Rules, fill_inputs

STAGES = 16
# Indices of outputs. The first STAGES rows of weights are the stages'.
SHARED_VALUE, FIRST_STAGE_VALUE, FIRST_MOVE = 0, 1, 1 + STAGES


class Layout(NamedTuple):
    width: int  # Padded to whole vectors with units that are always 0.
    staged_moves: int
    bounded: bool
    filled: bool  # Whether the rules fill the inputs. Otherwise they are the first words of the state.
    starts: Array  # int32 [maps, movers, bits]: where each input's row starts.
    move_outputs: Array  # int32 [maps, movers, actions], or [maps, movers, 0] with no policy.


class Weights(NamedTuple):
    """Flat arrays."""

    rows: Array  # [stages + inputs, width]
    outputs: Array  # [outputs, width]
    biases: Array  # [outputs]


@inline
def read_inputs(rules: Rules, layout: Layout, state: Array, inputs: Array) -> None:
    if layout.filled:
        fill_inputs(rules, state, inputs)
    else:
        for word in range(len(inputs)):
            inputs[word] = state[word]


@inline
def stage_of(rules: Rules, layout: Layout, state: Array) -> int:
    return min(quotient(STAGES * rules.moves_played(state), layout.staged_moves), STAGES - 1)
