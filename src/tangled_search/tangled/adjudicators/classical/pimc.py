"""Ocean's path-integral annealer, driven by an annealing schedule."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.workers import interruptibly
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import CountedReads
from tangled_search.tangled.adjudicators.classical.dimod_models import (
    OCEAN_SEEDS,
    ising_model,
    one_at_a_time,
    read_spins,
)
from tangled_search.tangled.adjudicators.classical.sa import MAX_READS, require_room
from tangled_search.tangled.adjudicators.quantum.schedule import ScheduleSettings, load_schedule
from tangled_search.tangled.game.board import Board

_GHZ_PER_MILLIKELVIN = 0.020836619  # Boltzmann's constant over Planck's.
_FROZEN_FIELD = 0.1  # Once the transverse field is below this many kT, world lines are all but straight.


class PimcSettings(ScheduleSettings):
    reads: int = Field(500, ge=2, le=MAX_READS)
    """Anneals for each class of boards."""
    sweeps: int = Field(100, ge=1, le=1_000_000)
    """Sweeps in a read. They are evenly spaced in s, from where a spin's couplings match the transverse field to where
    that field falls to 0.1 kT."""
    temperature_mk: float = Field(12.0, ge=1, le=1000)
    """Temperature of the simulated bath, in millikelvin."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Together with a board's class, this fixes its reads."""


class PathIntegral(ClassAdjudicator):
    """Path-integral Monte Carlo along the anneal: quantum-like but thermal, for boards too large to simulate."""

    name = "pimc"
    settings_class = PimcSettings
    sampled = True

    def __init__(self, board: Board, settings: PimcSettings, label: str) -> None:
        super().__init__(board, settings, label)
        require_room(board, settings.reads)
        self._schedule = load_schedule(settings.schedule)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"schedule": self._schedule.identity}

    @property
    def seconds_per_class(self) -> float:
        return 1e-3 + 6e-7 * self.settings.reads * self.settings.sweeps * self.board.vertices

    def measure(self, problems: list[IsingProblem]) -> Iterator[CountedReads]:
        from dwave.samplers import PathIntegralAnnealingSampler

        vertices = range(self.board.vertices)
        problem_field, transverse_field = self._fields
        for problem in problems:
            sample = partial(
                PathIntegralAnnealingSampler().sample,
                ising_model(vertices, self.classifier.adjacency.ends, problem.couplings),
                num_reads=self.settings.reads,
                seed=problem.seed(self.settings.seed) % OCEAN_SEEDS,
                beta_schedule_type="custom",
                Hp_field=problem_field,
                Hd_field=transverse_field,
            )
            with one_at_a_time:
                samples = interruptibly(sample, "interrupt_function")
            yield CountedReads.of(*read_spins(samples, vertices, self.label))

    @cached_property
    def _fields(self) -> tuple[Array, Array]:
        """B / 2 and d · A at each sweep, in units of kT."""
        transverse, problem = self._schedule.curves
        beta = 1 / (_GHZ_PER_MILLIKELVIN * self.settings.temperature_mk)
        grid = np.linspace(0, 1, 1001)
        fields = self.settings.d * transverse(grid)
        # Before `start` the field outweighs all of a spin's couplings. Sweeps there are slow and have no effect.
        start = grid[fields >= self.board.max_degree * problem(grid) / 2].max(initial=0.0)
        end = grid[beta * fields >= _FROZEN_FIELD].max(initial=0.0)
        if start >= end:
            start, end = 0.0, 1.0
        s = np.linspace(start, end, self.settings.sweeps + 1)[1:]
        return beta * np.abs(problem(s)) / 2, beta * self.settings.d * np.abs(transverse(s))
