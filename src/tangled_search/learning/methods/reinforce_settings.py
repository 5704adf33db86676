"""REINFORCE's settings."""

from typing import Literal

from pydantic import Field

from tangled_search.learning.default_games import TypicalGame
from tangled_search.learning.settings import TrainSettings


class ReinforceTraining(TrainSettings):
    method = "reinforce"
    most_default_lag = 1

    baseline: Literal["value", "mean", "none"] = "value"
    """What is subtracted from a result to lower the gradient's variance: a value head's estimate, or the batch's
    mean."""
    entropy: float = Field(0.1, ge=0, le=100)
    """The weight of a reward for the policy's entropy, which keeps it exploring."""
    truncated_weights: bool = True
    """Weight a move by its probability now over its probability when drawn, up to 1. Without this, training can
    collapse."""
    opponents: int = Field(0, ge=0, le=32)
    """Play against this many earlier policies, kept at even steps of the training. With 0 it plays itself."""
    replay: int = Field(1, ge=1, le=1)
    """Not used: a policy gradient holds only for the policy that played, so no position outlasts its round."""
    reuse: float = Field(1.0, ge=1, le=1)
    """Always 1: each position is learned from once."""
    parallel_games: int = Field(1024, ge=1, le=8192)
    """Self-play games in a round. The network learns after each round."""
    lag: int = Field(1, ge=0, le=64)
    """How many rounds the playing weights may lag behind learning. 0 is on-policy, as published, and overlaps
    nothing."""
    batch_size: int = Field(512, ge=2, le=65_536)
    """The most positions in each step of Adam."""
    learning_rate: float = Field(0.003, gt=0, le=1)
    """The rate at the start. It falls linearly to 2% of this at the end."""

    def leaves_per_game(self, typical: TypicalGame) -> float:
        """A move is drawn in Python, which costs more than a leaf of a search does."""
        return 1.5 * typical.plies

    def examples_per_game(self, typical: TypicalGame) -> float:
        return typical.plies / (2 if self.opponents else 1)
