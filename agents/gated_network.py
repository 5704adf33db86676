"""An example of your own network: residual blocks of gated linear units. Any learner trains it, on any game.

From the project's folder:

    tangled-search train descent:network=python,network.class=agents.gated_network.Gated --out runs/gated
"""

from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width, expansion):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * expansion * width)
        self.contract = nn.Linear(expansion * width, width)

    def forward(self, hidden):
        return hidden + self.contract(functional.glu(self.expand(self.norm(hidden))))


class Gated(nn.Module):
    """`width` and `depth` are set by `network.width` and `network.depth`, and the rest by `network.options.NAME`."""

    def __init__(self, game, outputs, width: int = 64, depth: int = 2, expansion: int = 1):
        super().__init__()
        self.stem = nn.Linear(game.feature_count, width)
        self.blocks = nn.Sequential(*(Block(width, expansion) for _ in range(depth)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))

    def forward(self, features):
        """[positions, features] to [positions, outputs]: the first player's value, and then any logits of moves."""
        return self.head(self.blocks(self.stem(features)))
