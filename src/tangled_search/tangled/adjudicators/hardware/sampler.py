"""Any dimod sampler as an adjudicator.

Exact solvers list states by energy instead of sampling them, so with those a board is scored by its ground states.
"""

import inspect
import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field, create_model

from tangled_search.core.arguments import from_text
from tangled_search.core.errors import InputError, TangledSearchError, unknown
from tangled_search.core.progress import notice
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.user_code import full_name, import_class
from tangled_search.tangled.adjudicators.classes.by_class import IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import Correlations, CountedReads, SpinMeasurement
from tangled_search.tangled.adjudicators.classical.dimod_models import (
    OCEAN_SEEDS,
    ising_model,
    one_at_a_time,
    read_spins,
)
from tangled_search.tangled.adjudicators.classical.sa import MAX_READS, require_room
from tangled_search.tangled.adjudicators.costly.paid import CostlyMethod, HardwareSettings
from tangled_search.tangled.adjudicators.hardware.solver import without_tokens
from tangled_search.tangled.game.board import Board

_MAX_LISTED_VERTICES = 22  # dimod's ExactSolver holds all 2^n states.
_ALL_STATES = ("ExactSolver", "ExactPolySolver")
_LOWEST_STATES = ("TreeDecompositionSolver",)


class _SamplerKeys(HardwareSettings):
    reads: int = Field(10_000, ge=2, le=MAX_READS)
    """Passed as num_reads, if the sampler takes that."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Mixed with a board's class and passed as seed, if the sampler takes that."""
    options: dict[str, Any] = Field({})
    """More keywords for its `sample` method, as options.KEY=VALUE. They may be lists, or the keywords of a composite.
    They are recorded, so put no secret here."""
    key: str | None = None
    """A name for the sampler's own configuration in the store. An object without one shares no results."""
    hardware: bool = False
    """Say that a function or object of your own calls hardware. Ocean's cloud samplers are recognised without it."""


_CLASS_FIELD: dict[str, Any] = {
    "class": (Any, Field(description="The import path of a sampler, or of a function that makes one; or the object."))
}
SamplerSettings = create_model("SamplerSettings", __base__=_SamplerKeys, **_CLASS_FIELD)


def is_cloud(sampler: Any) -> bool:
    """Whether it is one of Ocean's cloud samplers, or a composite over one."""
    return any(kind.__module__.startswith("dwave.system.samplers") for kind in _classes_of(sampler))


class SamplerSource:
    """A sampler that a user named by its import path, or gave as a class, a function or an object."""

    def __init__(self, given: Any, key: str | None, label: str) -> None:
        self._label = label
        self._target = import_class(given) if isinstance(given, str) else given
        if not (callable(self._target) or hasattr(self._target, "sample")):
            raise InputError(f"In {label!r}, {given!r} is not a dimod sampler, nor something that makes one.")
        path = given if isinstance(given, str) else full_name(self._target)
        # Nothing tells two objects of one class apart, so without a key each is a source of its own.
        self._is_nameless = not key and not isinstance(given, str | type)
        self.identity = {"class": path, "key": uuid.uuid4().hex if self._is_nameless else key}
        self.is_cloud = is_cloud(self._target)
        if _lists_states(self._target):
            self.identity["states"] = "lowest"

    def warn_if_nameless(self) -> None:
        """Warn once, before paying for hardware results that the next run would not find in the store."""
        if self._is_nameless:
            self._is_nameless = False
            notice(f"{self._label!r} has no key. Give it key={self.identity['key']} next time, or it will pay again.")

    def make(self) -> Any:
        is_ready = hasattr(self._target, "sample") and not isinstance(self._target, type)
        sampler = self._target if is_ready else self._target()
        if not hasattr(sampler, "sample"):
            raise InputError(f"In {self._label!r}, {self.identity['class']} did not make a dimod sampler.")
        return sampler


class DimodSampler(CostlyMethod):
    """Any dimod sampler, such as neal. Its results are kept in the store."""

    name = "sampler"
    settings_class = SamplerSettings
    sampled = True

    def __init__(self, board: Board, settings: _SamplerKeys, label: str) -> None:
        super().__init__(board, settings, label)
        require_room(board, settings.reads)
        self._source = SamplerSource(getattr(settings, "class"), settings.key, label)
        self._options = {key: from_text(value) for key, value in settings.options.items()}
        self.calls_hardware = settings.hardware or self._source.is_cloud
        try:
            json.dumps(self._options, allow_nan=False)
        except (TypeError, ValueError):
            raise InputError(f"In {label!r}, options are recorded, so they must be finite JSON values.") from None

    @property
    def identity(self) -> dict[str, Any]:
        numbers = self.settings.model_dump(include={"reads", "seed"})
        return {"name": self.name, "version": 1, **self._source.identity, **numbers, "options": self._options}

    @property
    def seconds_per_class(self) -> float:
        return 5e-7 * self.settings.reads * self.board.vertices  # As neal at Rose's settings.

    def prepare(self) -> None:
        with one_at_a_time:
            keywords = _keywords(self._sampler)
            self.calls_hardware |= is_cloud(self._sampler)
            lists_all = any(kind.__name__ in _ALL_STATES for kind in _classes_of(self._sampler))
        if lists_all and (vertices := self.board.vertices) > _MAX_LISTED_VERTICES:
            raise InputError(
                f"{self.label!r} would list all 2^{vertices} states. It takes up to {_MAX_LISTED_VERTICES} vertices."
            )
        for key in self._options:
            if key.lower() not in keywords:
                raise unknown("option", key, keywords, f"for {self._source.identity['class']}")
        if self.calls_hardware:
            self._source.warn_if_nameless()

    def measure(self, problems: list[IsingProblem]) -> Iterator[SpinMeasurement]:
        if not problems:  # Making the sampler may connect to something.
            return
        with one_at_a_time:
            sampler = self._sampler
            is_listing, names = _lists_states(sampler), _keywords(sampler)
        options = {names.get(key.lower(), key): value for key, value in self._options.items()}
        ends, vertices = self.classifier.adjacency.ends, list(range(self.board.vertices))
        for problem in problems:
            if is_listing:  # TreeDecompositionSolver fails on a variable that nothing couples.
                vertices = np.unique(ends[problem.couplings != 0]).tolist()
            model = ising_model(vertices, ends, problem.couplings)
            offered = {"num_reads": self.settings.reads, "seed": problem.seed(self.settings.seed) % OCEAN_SEEDS}
            with one_at_a_time:
                taken = {key: value for key, value in offered.items() if key in getattr(sampler, "parameters", {})}
                try:
                    samples = sampler.sample(model, **taken | options)
                    if hasattr(samples, "resolve"):
                        samples.resolve()
                except Exception as error:
                    raise self._failure(error, sampler) from None
            reads = CountedReads.of(*read_spins(samples, vertices, self.label))
            yield self._ground_states(problem, reads, vertices) if is_listing else reads

    def interpret(self, problem: IsingProblem, stored: SpinMeasurement) -> SpinMeasurement:
        """Score a complete list of states by its ground states, since a user's class may hide an exact solver."""
        asked = self._options.get("num_reads", self.settings.reads)
        if isinstance(stored, CountedReads) and _is_whole_listing(stored, asked):
            return self._ground_states(problem, stored, list(range(self.board.vertices)))
        return stored

    def _ground_states(self, problem: IsingProblem, listing: CountedReads, vertices: list[int]) -> Correlations:
        """The exact mean over the states of the lowest energy. A vertex that is not listed has the spin 0."""
        spins = np.zeros((len(listing.counts), self.board.vertices), np.int8)
        spins[:, vertices] = listing.distinct_spins()
        energies = np.zeros(len(spins), np.int64)
        for (first, second), coupling in zip(self.board.edges, problem.couplings.tolist(), strict=True):
            energies += coupling * spins[:, first] * spins[:, second]
        lowest = spins[energies == energies.min()].astype(np.float64)
        if len(lowest) == len(spins) < 2 ** len(vertices):
            raise InputError(
                f"{self.label!r} listed {len(spins):,} states, all of the lowest energy, so some ground states may be "
                "missing. Raise reads."
            )
        values = lowest.T @ lowest / len(lowest)
        return Correlations(values, np.zeros_like(values))

    @cached_property
    def _sampler(self) -> Any:
        try:
            return self._source.make()
        except TangledSearchError:
            raise
        except Exception as error:
            raise self._failure(error, None) from None

    def _failure(self, error: Exception, sampler: Any) -> TangledSearchError:
        return TangledSearchError(f"The sampler of {self.label!r} failed with {without_tokens(error, sampler)}.")


def _keywords(sampler: Any) -> dict[str, str]:
    """The sampler's keywords, by their lower-case form, which is how specs give them.

    Signatures are read too, since some of Ocean's composites leave their own keywords out of `parameters`.
    """
    names = [*getattr(sampler, "parameters", ())]
    for part in _parts_of(sampler):
        with suppress(TypeError, ValueError):  # A compiled method may have no signature.
            parameters = inspect.signature(part.sample).parameters.values()
            names += [each.name for each in parameters if each.default is not each.empty]
    return {name.lower(): name for name in names}


def _parts_of(target: Any) -> Iterator[Any]:
    """A sampler, its class or a partial function that makes it, and whatever it is a composite over."""
    yield target
    inner = (target.func, *target.args, *target.keywords.values()) if isinstance(target, partial) else ()
    for part in () if isinstance(target, type) else inner or getattr(target, "children", ()):
        yield from _parts_of(part)


def _classes_of(target: Any) -> list[type]:
    return [kind for part in _parts_of(target) for kind in (part if isinstance(part, type) else type(part)).__mro__]


def _lists_states(target: Any) -> bool:
    return any(kind.__name__ in _ALL_STATES + _LOWEST_STATES for kind in _classes_of(target))


def _is_whole_listing(reads: CountedReads, asked: int) -> bool:
    """Whether `reads` holds every state equally often, more evenly than a true sampler would by chance."""
    total, states = int(reads.counts.sum()), 2 ** int(reads.vertices)
    return len(reads.counts) == states and np.ptp(reads.counts) <= 1 and (total != asked or total >= 250 * states)
