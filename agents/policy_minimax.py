"""Best-first minimax guided by a policy.

Each iteration goes down to the unsolved child with the largest

    value + c * prior / (1 + visits),

where `value` is the child's minimax value for the mover. So the policy decides what is searched first, and the values
take over as a move is visited. With `c=0` it selects as unbounded minimax does. The toolkit backs up values and proofs.

It needs a network with a policy, and by itself takes that of `alphazero`. From the repository's root:

    tangled-search duel python:class=agents.policy_minimax.PolicyMinimax,c=0.5 mcts --game hex:size=5
"""

import math
from typing import Annotated, NamedTuple

import pydantic

import tangled_search as ts


@ts.search.Traits(leaves="children", reads_policy=True)
class PolicyMinimax(NamedTuple):
    """Selects by minimax value, plus a bonus of `c` times the prior that fades with the child's visits."""

    c: Annotated[float, pydantic.Field(ge=0)] = 1.0

    def select(self, node: ts.search.Node, children: ts.search.Children, step: ts.search.Step) -> int:
        best, best_score = 0, -math.inf
        for index in range(len(children)):
            child = children[index]
            if child.solved:
                continue
            score = node.sign * child.value + self.c * child.prior / (1 + child.visits)
            if score > best_score:
                best, best_score = index, score
        return best
