"""A network that passes messages along a board's edges, with the same weights at every vertex.

A vertex's inputs are its nearness to each player's vertex, the share of edges still uncoloured, and whose turn it is. A
correlation spreads along coupled edges and changes sign at each purple one, so most messages do the same. The value
comes from the vertices' channels, weighted by their nearness to each player's vertex.

A batch is one graph of [positions · vertices] rows, and a round of messages is one sparse product with its adjacency
matrix.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tangled_search.core.arrays import Array
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.game import EDGE_MOVES, AnyTangled
from tangled_search.tangled.nets.graph_kernel import (
    DECAYS,
    EDGE_STATES,
    FACTORS,
    NEARNESSES,
    OVERALL_INPUTS,
    POOLED_SCALE,
    STEP,
    UNSIGNED_EVERY,
    VALUE_UNITS,
    Layout,
    estimate,
)


class _Sparse(NamedTuple):
    """A matrix in compressed rows."""

    columns: Tensor  # int32 [entries]
    starts: Tensor  # int32 [rows]
    weights: Tensor | None = None  # float32 [entries]. None if all are 1.

    def times(self, dense: Tensor) -> Tensor:
        """Torch's quickest sparse product on a CPU. It sums each row alone, and in order."""
        return nn.functional.embedding_bag(
            self.columns, dense.detach().contiguous(), self.starts, mode="sum", per_sample_weights=self.weights
        )


class _Product(torch.autograd.Function):
    """A sparse product that is given its transpose, which spares the gradient a sort and a scatter."""

    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: _Sparse, transpose: _Sparse) -> Tensor:
        context.transpose = transpose
        return matrix.times(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transpose.times(gradient), None, None


_product: Callable[[Tensor, _Sparse, _Sparse], Tensor] = _Product.apply


class _Pattern(nn.Module):
    """The entries of one position's matrix, given by their rows in rising order and their columns."""

    columns: Tensor
    starts: Tensor

    def __init__(self, rows: Array, columns: Array, shape: tuple[int, int]) -> None:
        super().__init__()
        self._width = shape[1]
        self._largest: _Sparse | None = None
        _keep(self, columns=columns.astype(np.int32), starts=rows.searchsorted(np.arange(shape[0])).astype(np.int32))

    def tiled(self, positions: int) -> _Sparse:
        """The block-diagonal matrix of a batch, which is the start of that of any larger one."""
        entries, rows, largest = len(self.columns), len(self.starts), self._largest
        if largest is None or len(largest.starts) < positions * rows or largest.starts.device != self.starts.device:
            blocks = torch.arange(positions, dtype=torch.int32, device=self.starts.device)[:, None]
            largest = _Sparse((self.columns + blocks * self._width).view(-1), (self.starts + blocks * entries).view(-1))
            self._largest = largest
        return _Sparse(largest.columns[: positions * entries], largest.starts[: positions * rows])


class MessagePassing(nn.Module):
    """The network sees the board as the mover does, so what it learns in one seat serves in the other."""

    factors: Tensor  # [2, edge states]
    entry_edges: Tensor  # [2 · edges]: the edge behind each entry of the adjacency matrix.
    nearness: Tensor  # [vertices + 1, vertices, decays]: to each vertex, and last to none.
    owners: Tensor  # [2], or [0] where vertices are claimed.

    def __init__(self, game: AnyTangled, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        graph, actions = game.board, outputs - 1
        vertices, edges = self._vertices, self._edges = graph.vertices, len(graph.edges)
        ends = np.array(graph.edges).T.ravel()  # Every edge's first vertex, then every edge's second.
        order = np.argsort(ends, kind="stable")
        self.neighbours = _Pattern(ends[order], np.roll(ends, edges)[order], (vertices, vertices))
        self.ends = _Pattern(np.arange(2 * edges), ends, (2 * edges, vertices))
        self.ends_transposed = _Pattern(ends[order], order, (vertices, 2 * edges))
        owners = np.array((graph.red, graph.blue) if game.fixed_owners else (), np.int64)
        self._layout = Layout(width, depth, actions, np.array(graph.edges, np.int64), _nearness(graph), owners)
        _keep(
            self,
            factors=np.array(FACTORS, np.float32),
            entry_edges=order % edges,
            nearness=self._layout.nearness,
            owners=owners,
        )
        self.stem = nn.Linear(NEARNESSES, width, bias=False)
        self.stage = nn.Linear(OVERALL_INPUTS, width)
        self.own = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.heard = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.summary = nn.Linear(NEARNESSES * width + OVERALL_INPUTS, VALUE_UNITS)
        self.value = nn.Linear(VALUE_UNITS, 1)
        self.end_output = nn.Linear(width, width) if actions else None
        self.edge_output = nn.Linear(width, EDGE_MOVES) if actions else None
        self.claim_output = nn.Linear(width, 1) if actions > EDGE_MOVES * edges else None
        rounds = chain.from_iterable(zip(self.own, self.heard, strict=True))
        heads = (self.summary, self.value, self.end_output, self.edge_output, self.claim_output)
        layers = [layer for layer in (self.stem, self.stage, *rounds, *heads) if layer is not None]
        self._in_order_of_use = [weights for layer in layers for weights in layer.parameters()]

    def forward(self, features: Tensor) -> Tensor:
        if not features.is_cpu or torch.is_grad_enabled():
            return self.differentiable(features)
        # Gathered for each batch, because nothing tells a network that its weights have changed.
        weights = np.concatenate([part.numpy() for part in self._in_order_of_use], axis=None)
        return torch.from_numpy(estimate(self._layout, weights, features.numpy()))

    def differentiable(self, features: Tensor) -> Tensor:
        """The same function as the kernel's, in Torch."""
        count, vertices = len(features), self._vertices
        states = features[:, : EDGE_STATES * self._edges].reshape(-1, EDGE_STATES)
        second_moves = features[:, -1:]
        overall = torch.cat([states.view(count, -1, EDGE_STATES)[:, :, 0].mean(1, keepdim=True), second_moves], 1)
        nearness = self._nearness_to_owners(features)

        adjacency = self.neighbours.tiled(count)
        factors = (self.factors @ states.T).view(-1, self._edges).index_select(1, self.entry_edges).view(2, -1)
        signed, unsigned = (adjacency._replace(weights=weights) for weights in factors)
        hidden = (self.stem.forward(nearness) + self.stage.forward(overall)[:, None]).view(count * vertices, -1)
        for number, (own, heard) in enumerate(zip(self.own, self.heard, strict=True), 1):
            matrix = signed if number % UNSIGNED_EVERY else unsigned
            messages = _product(hidden, matrix, matrix)
            hidden = hidden.add(own.forward(hidden).addmm_(messages, heard.weight.T).relu_(), alpha=STEP)

        pooled = (nearness.transpose(1, 2) @ hidden.view(count, vertices, -1)).flatten(1)
        value = self.value.forward(self.summary.forward(torch.cat([POOLED_SCALE * pooled, overall], 1)).relu_())
        return torch.cat([value * (1 - 2 * second_moves), *self._logits(hidden, count)], 1)

    def _nearness_to_owners(self, features: Tensor) -> Tensor:
        """[positions, vertices, 2 · decays]: to the mover's vertex, then to the other player's."""
        if len(self.owners):
            owners = self.owners.expand(len(features), 2)
        else:
            claimed, owners = features[:, EDGE_STATES * self._edges : -1].unflatten(1, (2, -1)).max(2)
            owners = torch.where(claimed > 0, owners, self._vertices)
        owners = torch.where(features[:, -1:] > 0, owners.flip(1), owners)
        return torch.cat([self.nearness.index_select(0, seat) for seat in owners.T], 2)

    def _logits(self, hidden: Tensor, count: int) -> list[Tensor]:
        """An edge's logits come from the product of its two ends' channels.

        The reason is that a coupling changes the score by about a product: one end's correlation with a player's
        vertex, times the other end's influence.
        """
        if self.end_output is None or self.edge_output is None:
            return []
        ends = _product(self.end_output.forward(hidden), self.ends.tiled(count), self.ends_transposed.tiled(count))
        first, second = ends.view(count, 2, self._edges, -1).unbind(1)
        colourings = self.edge_output.forward(first * second).view(count, -1)
        claims = [] if self.claim_output is None else [self.claim_output.forward(hidden).view(count, -1)]
        return [colourings, *claims]


def _keep(module: nn.Module, **arrays: Array) -> None:
    """Register tensors that follow `module` to its device. They come from the game, so a model file leaves them out."""
    for name, array in arrays.items():
        module.register_buffer(name, torch.from_numpy(array), persistent=False)


def _nearness(graph: Board) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import shortest_path

    adjacency = coo_array((np.ones(len(graph.edges)), np.array(graph.edges, np.int32).T), (graph.vertices,) * 2)
    distances = np.vstack([shortest_path(adjacency.tocsr(), directed=False), np.full(graph.vertices, np.inf)])
    return (np.array(DECAYS) ** distances[:, :, None]).astype(np.float32)
