"""What a command decides for an agent. It is settled before the agent is made, and nothing changes the agent later."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from tangled_search.core.progress import notice
from tangled_search.games.base import Game
from tangled_search.nets.model_file import Model


class Parent(Protocol):
    """What a fine-tuning starts from: a model's file, or another learner, which is then trained first."""

    @property
    def label(self) -> str: ...

    @property
    def as_parent(self) -> Mapping[str, Any]:
        """What it adds to the identity of a training that starts from it."""

    @property
    def shape(self) -> Mapping[str, Any]:
        """Its training settings and its `heads`, as a model's file has them."""

    def model(self) -> Model: ...


@dataclass(frozen=True, kw_only=True)
class Choices:
    label: str | None = None  # In place of the spec's.
    move_seconds: float | None = None  # For an agent whose spec gives it no limit.
    budget: int | None = None  # Likewise.
    lone_game: bool = False  # Whether it will only ever be asked about one position at a time.
    model: Path | None = None  # A model that this very spec has trained, to play with.
    train: Mapping[str, Any] = field(default_factory=dict)  # Training keys, where the spec leaves them out.
    train_scale: float = 1.0  # Multiplies the length of the training.
    seed_step: int = 0  # Is added to the seed of the training, even to one that the spec gives.
    paced_by_clock: bool = False  # The training has no length of its own: its caller stops it.
    parent: Parent | None = None
    # From the run that is being resumed: where a given model is now, and the identity that it recorded for a spec.
    find_model: Callable[[Path], Path] = Path
    recorded: Callable[[str, Game], Mapping[str, Any] | None] = lambda spec, game: None
    tell: Callable[[str], None] = notice  # Gives the user a notice. A study passes one that does not repeat itself.


NO_CHOICES = Choices()
