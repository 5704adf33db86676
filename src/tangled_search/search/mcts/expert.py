"""UCT with its extensions: RAVE, proofs, and the guidance of Expert Iteration (Anthony, Tian and Barber, 2017).

With no evaluator, this is the search of `mcts` with options. Plain UCT has a faster kernel of its own. Reported values
blend the playouts' mean and the network's mean in the ratio 1 : w_v.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words, random_below
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules, playout
from tangled_search.search.decisions import Decisions
from tangled_search.search.leaves import NO_TICKET, Evaluator, InKernel, Leaves, ask_evaluator, ask_referee
from tangled_search.search.mcts import proofs, rave, visit_tree
from tangled_search.search.mcts.policy_tree import priors_from_network, priors_from_python
from tangled_search.search.mcts.proofs import obey_proofs, prove_path
from tangled_search.search.mcts.rave import Histories, credit_moves, play_and_record, recorded_playout
from tangled_search.search.mcts.set_aside import SetAside, may_set_aside, set_aside, take_up
from tangled_search.search.mcts.uct import untried_child
from tangled_search.search.mcts.visit_tree import ROOT, Trees, VisitForest, VisitSearch, expand

_NODE = np.dtype(
    [
        *visit_tree.NODE_FIELDS,  # Here `mean` blends the next two means.
        ("playout_mean", np.float64),
        ("network_mean", np.float32),
        ("network_visits", np.int32),
        ("tried", np.int32),  # As in plain UCT. Used only where untried moves have no priors or RAVE values.
        *rave.NODE_FIELDS,
        *proofs.NODE_FIELDS,
    ],
    align=True,
)
# A leaf may wait for the network and, at the end of its playout, for the referee.
_LEAF = np.dtype(
    [
        ("evaluator_ticket", np.int64),
        ("referee_ticket", np.int64),
        ("result", np.float64),
        ("estimate", np.float64),
        ("exact", np.bool_),
    ],
    align=True,
)
_BEFORE_ALL_OTHERS = 1e9


class ExpertParameters(NamedTuple):
    """The constants are for results on [0, 1]."""

    exploration: float  # c_b
    rave_equivalence: float = 0.0  # c_RAVE, the visits at which RAVE and UCT count equally. 0 turns RAVE off.
    unvisited_first: bool = True  # Otherwise an unvisited move counts as one visit at its parent's means.
    solver: bool = False
    policy_weight: float = 0.0  # w_a
    temperature: float = 1.0  # τ
    value_weight: float = 0.0  # w_v
    expansion_threshold: int = 0  # The visits that a leaf must already have had before the network is asked.


class Expert(VisitSearch[ExpertParameters]):
    node = _NODE

    def __init__(
        self, referee: Referee, evaluator: Evaluator | None, parameters: ExpertParameters, leaves_at_once: int = 1
    ) -> None:
        if evaluator is None:
            parameters = parameters._replace(policy_weight=0.0, value_weight=0.0)
        super().__init__(referee, evaluator, parameters, leaves_at_once)
        self.reads_policy = parameters.policy_weight > 0

    def plant(self, states: Array, streams: Array, budget: int) -> VisitForest:
        forest = VisitForest(self, _advance, states, streams, budget)
        aside = SetAside.allocate(forest.trees, self.leaves_at_once)
        forest.extras = np.zeros(len(states), _LEAF), Histories.allocate(self.game, len(states)), aside
        return forest

    def amend(self, trees: Trees, decisions: Decisions) -> None:
        if self.parameters.solver:
            obey_proofs(trees, decisions)


@kernel
def _advance(
    rules: Rules,
    network: InKernel,
    trees: Trees,
    leaves: Leaves,
    parameters: ExpertParameters,
    pending: Array,
    histories: Histories,
    aside: SetAside,
    budget: int,
) -> None:
    """Simulate in each tree until its budget is spent, its root is proven or it must wait for a value."""
    for tree in range(len(trees.headers)):
        header, nodes, state, leaf = trees.headers[tree], trees.nodes[tree], trees.states[tree], pending[tree]
        if header.waiting:
            _back_up(trees, tree, leaf, histories, leaves, parameters)
        while aside.counts[tree]:
            take_up(trees, tree, aside)
            _take_priors(trees, tree, header.ticket, leaves, parameters)
            _credit(trees, tree, math.nan, leaves.values[header.ticket], parameters)
        while header.spent < budget and not nodes[ROOT].proven:
            expanded = _descend(rules, trees, tree, histories, parameters)
            node = nodes[trees.paths[tree, header.depth]]
            leaf.evaluator_ticket = leaf.referee_ticket = NO_TICKET
            leaf.estimate = network.position_value(rules, state) if expanded else math.nan
            if expanded and math.isnan(leaf.estimate):
                leaf.evaluator_ticket = ask_evaluator(leaves, state)
            elif expanded and parameters.policy_weight:
                priors_from_network(trees, tree, node, network, parameters.temperature)
            leaf.exact = node.proven != 0 or rules.is_over(state)
            if node.proven:
                leaf.result = node.mean
            else:
                if parameters.rave_equivalence:
                    recorded_playout(rules, trees, tree, histories)
                else:
                    playout(rules, state, trees.streams[tree], trees.moves)
                leaf.result = rules.outcome(state)[0]
            if math.isnan(leaf.result):
                leaf.referee_ticket = ask_referee(leaves, state)
            elif leaf.evaluator_ticket != NO_TICKET and may_set_aside(trees, tree, aside):
                # As in AlphaGo, the playout counts at once, and the priors are even until the network has answered.
                header.ticket, leaf.evaluator_ticket = leaf.evaluator_ticket, NO_TICKET
                set_aside(trees, tree, aside)
                for index in range(node.first_child, node.first_child + node.child_count):
                    nodes[index].prior = 1 / node.child_count
            if leaf.evaluator_ticket != NO_TICKET or leaf.referee_ticket != NO_TICKET:
                header.waiting = 1
                break
            _back_up(trees, tree, leaf, histories, leaves, parameters)


@inline
def _descend(rules: Rules, trees: Trees, tree: int, histories: Histories, parameters: ExpertParameters) -> bool:
    """Walk from the root to a leaf, and return whether the network is to be asked about it."""
    header, nodes, state = trees.headers[tree], trees.nodes[tree], trees.states[tree]
    copy_words(trees.roots[tree], state)
    node = nodes[ROOT]
    header.depth = histories.lengths[tree] = 0
    guided = parameters.policy_weight > 0 or parameters.value_weight > 0
    untried_alike = parameters.unvisited_first and not parameters.rave_equivalence and not parameters.policy_weight
    # With no network to ask, a node needs its children only once a simulation passes through it.
    threshold = parameters.expansion_threshold if guided else 1
    while not node.proven and not rules.is_over(state):
        if not node.child_count:
            if header.depth and node.visits < threshold:
                break
            expand(rules, trees, tree, node)
            _clear_children(nodes, node)
            if not untried_alike:
                _shuffle_children(nodes, node, trees.streams[tree])
            if guided:
                return True
        if untried_alike and node.tried < node.child_count:
            index = untried_child(nodes, node, trees.streams[tree])
        else:
            index = _select(nodes, node, parameters)
        node = nodes[index]
        play_and_record(rules, state, node.move, histories, tree)
        header.depth += 1
        trees.paths[tree, header.depth] = index
    return False


@inline
def _clear_children(nodes: Array, node: Record) -> None:
    for index in range(node.first_child, node.first_child + node.child_count):
        child = nodes[index]
        child.playout_mean = child.network_mean = child.rave_mean = 0.0
        child.network_visits = child.rave_visits = child.proven = child.tried = 0


@inline
def _shuffle_children(nodes: Array, node: Record, stream: Array) -> None:
    """Ties go to the first child, so the order of the legal moves must carry no bias."""
    for place in range(node.child_count):
        child, other = nodes[node.first_child + place], nodes[node.first_child + random_below(stream, place + 1)]
        child.move, other.move = other.move, child.move


@inline
def policy_bonus(weight: float, prior: float, visits: int) -> float:
    """The term that is added to UCT's bound, on [0, 1]. Unlike PUCT's, it does not grow with the parent's visits."""
    return weight * prior / (visits + 1)


@inline
def _select(nodes: Array, node: Record, parameters: ExpertParameters) -> int:
    """The child with the largest β U_RAVE + (1 - β) UCT + w_a π / (n + 1) + w_v Q, for the mover.

    A proven child is worth its exact value, with no bonus.
    """
    children = range(node.first_child, node.first_child + node.child_count)
    beta = rave_reach = 0.0
    # Means are on [-1, 1], twice the range for which the constants are given.
    reach = 2.0 * parameters.exploration * math.sqrt(math.log(max(node.visits, 1)))
    if parameters.rave_equivalence:
        beta = math.sqrt(parameters.rave_equivalence / (3 * node.visits + parameters.rave_equivalence))
        rave_visits = 0
        for index in children:
            rave_visits += nodes[index].rave_visits
        rave_reach = 2.0 * parameters.exploration * math.sqrt(math.log(max(rave_visits, 1)))
    unvisited = node.sign * node.playout_mean + reach
    unraved = node.sign * node.playout_mean + rave_reach
    best, best_bound = node.first_child, -math.inf
    for index in children:
        child = nodes[index]
        if child.proven:
            exact = node.sign * child.mean
            bound = (1.0 + parameters.value_weight) * exact if exact > -1.0 else -math.inf
        else:
            bound = node.sign * child.playout_mean + reach / math.sqrt(child.visits) if child.visits else unvisited
            if beta:
                as_first = unraved
                if child.rave_visits:
                    as_first = node.sign * child.rave_mean + rave_reach / math.sqrt(child.rave_visits)
                bound += beta * (as_first - bound)
            if parameters.policy_weight:
                bound += 2.0 * policy_bonus(parameters.policy_weight, child.prior, child.visits)
            estimate = child.network_mean if child.network_visits else node.network_mean
            bound += parameters.value_weight * node.sign * estimate
            if parameters.unvisited_first and not child.visits:
                bound += _BEFORE_ALL_OTHERS
        if bound > best_bound:
            best, best_bound = index, bound
    return best


@inline
def _back_up(
    trees: Trees, tree: int, leaf: Record, histories: Histories, leaves: Leaves, parameters: ExpertParameters
) -> None:
    """Take in any answers, and credit the playout and the network's value to every node of the simulation."""
    header = trees.headers[tree]
    result = leaf.result if leaf.referee_ticket == NO_TICKET else leaves.results[leaf.referee_ticket]
    estimate = result if leaf.exact else leaf.estimate
    if leaf.evaluator_ticket != NO_TICKET:
        _take_priors(trees, tree, leaf.evaluator_ticket, leaves, parameters)
        estimate = leaves.values[leaf.evaluator_ticket]
    _credit(trees, tree, result, estimate, parameters)
    if parameters.rave_equivalence:
        credit_moves(trees, tree, histories, result)
    if parameters.solver and leaf.exact:
        prove_path(trees, tree, result)
    header.spent += 1
    header.waiting = 0


@inline
def _take_priors(trees: Trees, tree: int, ticket: int, leaves: Leaves, parameters: ExpertParameters) -> None:
    if parameters.policy_weight:
        last = trees.nodes[tree, trees.paths[tree, trees.headers[tree].depth]]
        priors_from_python(trees, tree, last, leaves.logits[ticket], parameters.temperature)


@inline
def _credit(trees: Trees, tree: int, result: float, estimate: float, parameters: ExpertParameters) -> None:
    """Back up a playout's `result` and a network's `estimate`, skipping a NaN. Proven values are never changed."""
    for depth in range(trees.headers[tree].depth + 1):
        node = trees.nodes[tree, trees.paths[tree, depth]]
        if not math.isnan(result):
            node.visits += 1
            node.playout_mean += (result - node.playout_mean) / node.visits
        if not math.isnan(estimate):
            node.network_visits += 1
            node.network_mean += (estimate - node.network_mean) / node.network_visits
        if not node.proven:
            weight = parameters.value_weight if node.network_visits else 0.0
            node.mean = (node.playout_mean + weight * node.network_mean) / (1.0 + weight)
