"""Rose's simulated annealing, sampled."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.units import format_bytes
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import READS_PER_WORD, ReadBlocks, block_sizes
from tangled_search.tangled.adjudicators.classical.metropolis import anneal
from tangled_search.tangled.adjudicators.classical.screening import Screened
from tangled_search.tangled.game.board import Board

MAX_READS = 10_000_000
_MAX_SPINS = 2**28  # Reads times vertices.


class CoolingSettings(Settings):
    sweeps: int = Field(16, ge=1, le=10_000)
    """Sweeps in a read. Each makes as many Metropolis attempts as there are vertices, at random sites."""
    beta_max: float = Field(3.0, gt=0, le=1000)
    """Inverse temperature of the last sweep."""

    def betas(self, coupled_edges: int) -> Array:
        """float64 [sweeps]: a geometric series that starts hotter on a board with more couplings."""
        first = (coupled_edges + 0.001) ** -0.5 if self.sweeps > 1 else self.beta_max
        return first * (self.beta_max / first) ** (np.arange(self.sweeps) / max(self.sweeps - 1, 1))


class SaSettings(CoolingSettings):
    reads: int = Field(10_000, ge=2, le=MAX_READS)
    """Anneals for each class of boards."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Together with a board's class, this fixes its reads."""
    least_reads: int | None = Field(None, ge=READS_PER_WORD, le=MAX_READS, multiple_of=READS_PER_WORD)
    """Start a board with this many reads, a multiple of 64, and double them only while its score is within three
    standard errors of a draw line. Default: take all the reads."""

    @model_validator(mode="after")
    def _screening_must_save(self) -> Self:
        if self.least_reads is not None and 2 * self.least_reads > self.reads:
            raise ValueError(f"least_reads={self.least_reads} should be at most half of reads={self.reads}")
        return self


def require_room(board: Board, reads: int) -> None:
    """Refuse more reads than can be held and averaged."""
    if reads * board.vertices > _MAX_SPINS:
        raise InputError(
            f"reads={reads} would take {format_bytes(reads * board.vertices)} for each colouring of {board.name}. "
            f"Use at most {_MAX_SPINS // board.vertices:,}."
        )


class SimulatedAnnealing(ClassAdjudicator):
    """Rose's simulated annealing: cheap, noisy and classical, for boards of any size."""

    name = "sa"
    settings_class = SaSettings
    sampled = True

    def __init__(self, board: Board, settings: SaSettings, label: str) -> None:
        super().__init__(board, settings, label)
        require_room(board, settings.reads)
        self._sizes = block_sizes(settings.reads)

    @classmethod
    def from_spec(cls, board: Board, spec: Spec) -> Adjudicator:
        full = super().from_spec(board, spec)
        return full if full.settings.least_reads is None else Screened(full)

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "version": 1, **self.settings.model_dump(exclude={"least_reads"})}

    @property
    def seconds_per_class(self) -> float:
        return 1e-4 + 1e-8 * len(self._sizes) * self.settings.sweeps * self.board.vertices

    def measure(self, problems: list[IsingProblem]) -> Iterator[ReadBlocks]:
        for problem in problems:
            betas = self.settings.betas(len(problem.graph.neighbours) // 2)
            yield ReadBlocks(anneal(problem.graph, betas, self._sizes, problem.seed(self.settings.seed)), self._sizes)
