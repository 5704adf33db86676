"""Closed-system quantum annealing of large, sparse boards, simulated by a tensor network.

The network is a matrix-product state generalised to a tree (`network/tree.py`), which is evolved by TDVP
(`network/sweeps.py`) over the part of the anneal that matters (`network/timetable.py`). Passes are repeated until the
scores settle (`network/refinement.py`). Small components use the whole wavefunction, as in `schrodinger`.
"""

import threading
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.base import RemoteCall
from tangled_search.tangled.adjudicators.classes.by_class import IsingProblem
from tangled_search.tangled.adjudicators.classes.by_component import Component, ComponentAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.costly.paid import CapSettings, CostlyMethod
from tangled_search.tangled.adjudicators.quantum.network.refinement import Simulation, simulate
from tangled_search.tangled.adjudicators.quantum.schrodinger import AnnealSettings, Schrodinger, SchrodingerSettings
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.notation import format_colouring

MAX_WHOLE_SPINS = 14  # Up to this, the whole wavefunction is quicker than a network.
_WAIT_SECONDS = 0.2
_ROUNDING = 2e-6  # Errors are rounded up to millionths.


class MpsSettings(CapSettings, AnnealSettings):
    tolerance: float = Field(0.1, ge=0.005, le=10)
    """Bonds grow and steps shrink until no score has a larger error than this, whoever owns which vertex."""
    max_bond: int = Field(96, ge=16, le=256, multiple_of=16)
    """The largest bond dimension, a multiple of 16."""
    max_work: float = Field(600, gt=0, le=1e7)
    """The most work on one component, in seconds of a nominal core. Operations are counted, not timed, so every machine
    stops at the same pass."""


class Mps(CostlyMethod, ComponentAdjudicator):
    """A tensor-network simulation of closed-system quantum annealing, for sparse boards. Its results are kept."""

    name = "mps"
    settings_class = MpsSettings
    largest_component = 256
    largest_unowned_component = MAX_WHOLE_SPINS
    only_judges = True

    def __init__(self, board: Board, settings: MpsSettings, label: str) -> None:
        super().__init__(board, settings, label)
        anneal = settings.model_dump(include=set(AnnealSettings.model_fields))
        self._whole = Schrodinger(board, SchrodingerSettings(**anneal), label)
        self.tolerance = settings.tolerance
        self._unconverged: set[bytes] = set()
        self.share_out(1)

    @property
    def identity(self) -> dict[str, Any]:
        limits = self.settings.model_dump(include={"tolerance", "max_bond", "max_work"})
        return {"name": self.name, "version": 1, **self._whole.anneal.identity, **limits}

    @property
    def usage(self) -> dict[str, Any]:
        return {"unconverged": len(self._unconverged)}

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        return errors <= self.tolerance + _ROUNDING

    def share_out(self, threads: int, call: RemoteCall | None = None) -> None:
        self.threads, self._call, self._turns = threads, call, threading.Semaphore(threads)

    @property
    def seconds_per_class(self) -> float:
        return self.component_seconds(self.board.vertices)

    def component_seconds(self, spins: int) -> float:
        if spins <= MAX_WHOLE_SPINS:
            return self._whole.component_seconds(spins)
        typical = 0.5 * (spins / 20) ** 3.5 * self._whole.anneal.nanoseconds / 40  # With three edges at a vertex.
        return float(min(typical, self.settings.max_work))

    def solve(self, components: list[Component]) -> list[Correlations]:
        small = [component for component in components if component.size <= MAX_WHOLE_SPINS]
        solved = dict(zip(small, self._whole.solve(small), strict=True))
        return [solved.get(component) or self._simulate(component) for component in components]

    def measure(self, problems: list[IsingProblem]) -> Iterator[Correlations]:
        for problem in problems:
            try:
                yield from super().measure([problem])
            except InputError as error:
                state = format_colouring(COLOUR_OF_COUPLING[problem.couplings])
                raise InputError(f"{error} The board is {state}, or another of its class.") from None

    def note_scores(self, colourings: Array, errors: Array) -> None:
        unconverged = colourings[~self.converged(colourings, None, errors)]
        if len(unconverged) and not self._unconverged:
            notice(
                f"On some boards {self.label!r} stopped at a limit before it reached its tolerance of "
                f"{self.tolerance:g}, so their scores are unsure. Score those with a larger max_work or max_bond."
            )
        self._unconverged.update(map(bytes, unconverged))

    def _simulate(self, component: Component) -> Correlations:
        job = Simulation(
            component.matrix, self._whole.anneal, self.tolerance, self.settings.max_bond, self.settings.max_work
        )
        call, turns = self._call, self._turns
        while not turns.acquire(timeout=_WAIT_SECONDS):  # Limits simulations across all the threads of a match.
            stop_if_cancelled()
        try:
            return simulate(job) if call is None else call(simulate, job)
        finally:
            turns.release()
