"""What a fit finds, and its file: safetensors, as for a trained network."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import LANES
from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.nets.tensor_file import checksum, read_tensors, write_tensors
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.fitted.network import MIXERS

FORMAT = 1
_KIND = "fitted adjudicator"


class HeldBack(BaseModel):
    """How the scores did on the answers that the networks never saw. Each answer is scored under many gauges."""

    answers: int = 0
    rms_error: float | None = None
    cheap_rms_error: float | None = None


class FitCard(BaseModel):
    graph: dict[str, Any]
    anneal_ns: float  # The board's.
    cheap: dict[str, Any]  # Its spec, from which it is made again.
    cheap_identity: dict[str, Any]
    costly_identity: dict[str, Any] = {}
    costly_label: str = ""
    plan: str = ""
    # The standard error of a correlation is `error_scale` times the members' spread. None if too few were held back.
    error_scale: float | None = Field(1.0, ge=0, allow_inf_nan=False)
    held_back: HeldBack = HeldBack()
    overturned: int = 0  # The answers that named another winner than the cheap adjudicator.
    cpu_seconds: float = 0.0  # Without the costly adjudicator's.
    version: str = ""


@dataclass(frozen=True)
class FittedModel:
    card: FitCard
    ensemble: Array  # float32 [members, layers, MIXERS, 256]
    # The answers, each for the representative of its class.
    couplings: Array  # int8 [answers, edges]
    correlations: Array  # float32 [answers, vertices, vertices], with NaN in a component that was not measured.
    errors: Array  # float32 [answers]: of one correlation.

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ("ensemble", "couplings", "correlations", "errors")}

    @cached_property
    def checksum(self) -> int:
        return checksum(self.arrays)

    def answer(self, couplings: Array) -> Correlations | None:
        """The costly answer for a representative, if it has one."""
        if (row := self._rows.get(couplings.tobytes())) is None:
            return None
        values = self.correlations[row].astype(np.float64)
        return Correlations(values, np.full_like(values, self.errors[row]))

    def with_answers(self, *answers: Array) -> "FittedModel":
        """With more `couplings`, `correlations` and `errors`."""
        held = self.couplings, self.correlations, self.errors
        return FittedModel(self.card, self.ensemble, *map(np.concatenate, zip(held, answers, strict=True)))

    @cached_property
    def _rows(self) -> dict[bytes, int]:
        return {couplings.tobytes(): row for row, couplings in enumerate(self.couplings)}

    def save(self, path: Path) -> None:
        write_tensors(path, self.arrays, {"format": FORMAT, "kind": _KIND, "card": self.card.model_dump(mode="json")})

    @staticmethod
    def load(path: Path) -> "FittedModel":
        arrays, metadata = read_tensors(path, FORMAT)
        if metadata.get("kind") != _KIND:
            raise InputError(f"{path} is an agent's model, and not a fitted adjudicator's. `fit` writes one of those.")
        with blaming_damage(path):
            model = FittedModel(FitCard.model_validate(metadata["card"]), **arrays)
            model._require_shapes()
        return model

    def _require_shapes(self) -> None:
        """Kernels check no bounds, and the checksum covers neither shapes nor the card."""
        (members, layers, *_), answers = self.ensemble.shape, len(self.errors)
        vertices, edges = self.card.graph["vertices"], len(self.card.graph["edges"])
        wanted = [(members, layers, MIXERS, LANES**2), (answers, edges), (answers, vertices, vertices), (answers,)]
        kinds = [array.dtype.name for array in self.arrays.values()]
        fits = [array.shape for array in self.arrays.values()] == wanted and 2 <= members <= 16 and 1 <= layers <= 16
        if not (fits and kinds == ["float32", "int8", "float32", "float32"] and np.isfinite(self.ensemble).all()):
            raise ValueError("its arrays do not describe a fit")
