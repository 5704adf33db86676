"""The layers of each kind of network. Each maps features to [positions, outputs]: a value, then any logits."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from tangled_search.games.base import Game
from tangled_search.nets.on_torch.architectures import CONV_VALUE_PLANES, CONV_VALUE_UNITS, TOWER_HEAD_UNITS


class Perceptron(nn.Module):
    """One output layer serves both heads, which saves a call on every batch of leaves."""

    def __init__(self, game: Game, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([game.feature_count, *[width] * depth]))
        self.output = nn.Linear(width, outputs)

    def forward(self, features: Tensor) -> Tensor:
        # Call `forward` directly: on a small batch, a module's hooks cost a good part of what its arithmetic does.
        for layer in self.hidden:
            features = layer.forward(features).relu_()
        return self.output.forward(features)


class Tower(nn.Module):
    """Rose's design: a one-dimensional residual tower over the one-hot board, with batch normalisation.

    It has heads of 64 and 128 units, and no dropout. On his encoding of the cube it has his 223,437 parameters.
    """

    def __init__(self, game: Game, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        features, actions = game.feature_count, outputs - 1

        def convolution(channels: int) -> list[nn.Module]:
            return [nn.Conv1d(channels, width, 3, padding=1, bias=False), nn.BatchNorm1d(width)]

        def dense(inputs: int, outputs: int) -> list[nn.Module]:
            return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]

        first, second = TOWER_HEAD_UNITS
        self.stem = nn.Sequential(*convolution(1), nn.ReLU())
        self.blocks = nn.ModuleList(
            nn.Sequential(*convolution(width), nn.ReLU(), *convolution(width)) for _ in range(depth)
        )
        self.heads = nn.ModuleList(
            [nn.Sequential(*dense(features * width, first), *dense(first, second), nn.Linear(second, 1))]
        )
        if actions:
            self.heads.append(nn.Sequential(*dense(features * width, first), nn.Linear(first, actions)))

    def forward(self, features: Tensor) -> Tensor:
        line = self.stem(features[:, None])
        for block in self.blocks:
            line = (line + block(line)).relu()
        return torch.cat([head(line.flatten(1)) for head in self.heads], dim=1)


class Convolutions(nn.Module):
    """Residual 3×3 convolutions over the board. Each cell gives its own moves' logits; the rest come with the value."""

    def __init__(self, game: Game, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        grid: Any = game.grid
        cells = grid.rows * grid.columns
        self._shape = (grid.planes, grid.rows, grid.columns)
        self._move_planes = grid.move_planes if outputs > 1 else 0
        self.stem = nn.Conv2d(grid.planes, width, 3, padding=1)
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(depth - 1))
        self.cell_output = nn.Conv2d(width, self._move_planes + CONV_VALUE_PLANES, 1)
        self.summary = nn.Linear(CONV_VALUE_PLANES * cells, CONV_VALUE_UNITS)
        self.output = nn.Linear(CONV_VALUE_UNITS, outputs - self._move_planes * cells)

    def forward(self, features: Tensor) -> Tensor:
        board = self.stem(features.view(-1, *self._shape).contiguous(memory_format=torch.channels_last)).relu()
        for layer in self.layers:
            board = (board + layer(board)).relu()
        planes = self.cell_output(board)
        whole = self.output(self.summary(planes[:, self._move_planes :].relu().flatten(1)).relu())
        return torch.cat([whole[:, :1], planes[:, : self._move_planes].flatten(1), whole[:, 1:]], dim=1)
