"""What is particular to one tree search. The trees in `mcts` and `minimax` supply the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.kernels import Class, inline, inline_methods
from tangled_search.games.base import Game
from tangled_search.games.rules import Rules

Node: TypeAlias = Record
Children: TypeAlias = Array  # Of nodes, one for each legal move.
LeafKind: TypeAlias = Literal["network", "playout", "both", "children"]

NO_CHILD = -1
USUAL_CHOICE = -(2**62)  # No slip in a rule's arithmetic gives this.


class Step(NamedTuple):
    """Where a simulation is, as a rule's method is called. The manual's page on searches explains each field."""

    depth: int  # The node's distance from the root.
    child: int  # In a back-up, the child that the simulation came through, or NO_CHILD at its leaf.
    value: float  # In a back-up, the first player's value of the leaf.
    is_exact: bool  # In a back-up, whether the leaf is a finished game or is solved.
    rng: Array  # This tree's random stream.
    scratch: Array  # float64, with a place for each child. It is not kept between calls.
    later_movers: Array  # float32 [actions], with `records_moves`: the sign of whoever next made each move, or 0.
    rules: Rules  # None in `choose`.
    state: Array  # The node's position in `select`, and the simulation's last position in a back-up.


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a rule asks of its tree. It is a decorator for the rule's class, or what its property `traits` returns.

    The manual's page on searches explains each.
    """

    # How a leaf is valued: by the network, by a playout, by both, or by the network's value of each of its children.
    leaves: LeafKind = "network"
    # More fields for each node, with the numbers that they start as.
    node_fields: Mapping[str, Any] = field(default_factory=dict)
    # Fields that default to the agent's key of the same name, if it has one.
    inherits: tuple[str, ...] = ()
    # Whether children are shuffled. With "network", the visited come first, and then the likeliest of the rest.
    orders_children: bool = True
    # Whether a child's `prior` comes from the policy. None means yes, except with "children", where it costs a leaf.
    reads_policy: bool | None = None
    temperature: float = 1.0  # Divides the policy's logits.
    records_moves: bool = False  # With playouts: fill in `step.later_movers`.
    expansion_threshold: int = 0  # With "both": the playouts that a leaf has before the network is asked about it.

    def __call__(self, kind: Class) -> Class:
        kind.traits = self  # type: ignore[attr-defined]
        return kind

    @property
    def asks_for_policy(self) -> bool:
        return self.leaves != "children" if self.reads_policy is None else self.reads_policy


_USUAL_TRAITS = Traits()


def traits_of(rule: Any) -> Traits:
    return getattr(rule, "traits", _USUAL_TRAITS)


@inline_methods
class Rule(Protocol):
    """A search is a NamedTuple with `select`, and with any others of these methods. Its fields are its keys.

    Its methods are compiled, so they may not allocate. Every value is the first player's: multiply by `node.sign` for
    the mover's. The toolkit keeps these fields of a node:

    - `move`, which leads to it; `visits`; and `prior`, the policy's probability of the move.
    - `sign`, once it has children: 1 if the first player chooses among them, and otherwise -1.
    - `mean`, of the values that were backed up through it.

    With `Traits(leaves="children")` there is no `mean`. There are `value`, which is backed up by minimax; `solved`; and
    `completion`, which is 1 or -1 for a proven win or loss. A parent has `best_open`, the index of its best child that
    is not solved. Only a child has `move`, `visits` and `prior`, since a position may have several parents.
    """

    def select(self, node: Node, children: Children, step: Step) -> int:
        """The index of the child to go down to."""

    def back_up(self, node: Node, children: Children, step: Step) -> None:
        """Update your own fields. It is called from the leaf to the root, each time after the toolkit's are updated."""
        return

    def back_up_estimate(self, node: Node, children: Children, step: Step) -> None:
        """With "both", the same for the network's value of the leaf. `back_up` gets the playout's."""
        return

    def value_of(self, node: Node) -> float:
        """The value that is reported and learned from. With "children" that is `node.value`."""
        return node.mean

    def is_solved(self, node: Node) -> bool:
        """Whether `value_of` is exact, so that nothing below is searched. With "children" that is `node.solved`."""
        return False

    def choose(self, node: Node, children: Children, step: Step) -> int:
        """The index of the child to play, at the root, or to expect, below it.

        The usual choice respects proofs, and is the most visited child, or with "children" the one of best value.
        """
        return USUAL_CHOICE

    def weigh(self, node: Node, children: Children, weights: Array) -> None:
        """Write a weight for each of the root's children. Their shares are the policy that a learner imitates."""
        for index in range(len(children)):
            weights[index] = children[index].visits

    def for_search(self, game: Game, budget: int) -> Self:
        """This rule with any tables that it needs. It runs in Python, before each batch of trees is planted."""
        return self


@inline
def likeliest(children: Children) -> int:
    """The index of the first child with the largest prior."""
    best, prior = 0, np.float32(-1)
    for index in range(len(children)):
        if children[index].prior > prior:
            best, prior = index, children[index].prior
    return best
