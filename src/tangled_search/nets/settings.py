"""The description of a network. It is apart from the networks so that specs can be checked without loading Torch."""

from typing import Literal, TypeAlias

from pydantic import Field

from tangled_search.core.specs import Settings

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]


class NetworkSettings(Settings):
    width: int = Field(192, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(3, ge=1, le=32)
    """Hidden layers."""


class Heads(Settings):
    """What a network predicts, which its learner decides."""

    policy: bool
    bounded_value: bool  # The value passes through tanh. Targets that can leave [-1, 1] need a linear output.
