"""What a program is told after each round of a training."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import TrainingCost
from tangled_search.nets.trained import TrainedModel


@dataclass(frozen=True, kw_only=True)
class TrainingRound:
    """A line of a training's log. The costs are totals so far, over all resumptions."""

    round: int  # From 1. Round 0 is the start, which has no losses.
    games: int
    evaluations: int  # Leaves valued in self-play.
    seconds: float
    cpu_seconds: float
    costly_calls: int
    losses: dict[str, float]
    measure: dict[str, Any]  # Empty unless progress was measured after this round.
    model: Callable[[], TrainedModel] = field(repr=False, compare=False)  # Copies the network, to the CPU.

    @staticmethod
    def of(number: int, line: Mapping[str, Any], training: Training) -> "TrainingRound":
        cost = TrainingCost.model_validate(line)
        rest = {key: value for key, value in line.items() if key not in TrainingCost.model_fields}

        def model() -> TrainedModel:
            """Copying on demand lets a program keep every record, without the weights of every round."""
            if training.cost.games != cost.games:
                raise InputError(f"The network has changed since round {number}. Call model() inside on_round.")
            network = training.state.architecture.build("cpu", symmetric=False)
            network.load_weights((now := training.model()).arrays)
            return TrainedModel(now, training.game, network)

        return TrainingRound(
            round=number,
            **cost.model_dump(include={"games", "evaluations", "seconds", "cpu_seconds", "costly_calls"}),
            losses={key: value for key, value in rest.items() if key.endswith("_loss")},
            measure={key: value for key, value in rest.items() if not key.endswith("_loss")},
            model=model,
        )
