"""The adjudicator `fitted`: its keys, and where its model comes from."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED, fingerprint
from tangled_search.core.specs import NestedSpec
from tangled_search.core.storage.cache import cached, is_cached
from tangled_search.core.storage.files import user_path
from tangled_search.core.workers import uncharged
from tangled_search.games.spending import Advance
from tangled_search.nets.model_file import MODEL_FILE
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError, CapSettings, Paid, behind_store
from tangled_search.tangled.adjudicators.fitted.corrected import Corrected
from tangled_search.tangled.adjudicators.fitted.fitting import Fitting, Recipe, step_seconds
from tangled_search.tangled.adjudicators.fitted.model import FitCard, FittedModel
from tangled_search.tangled.adjudicators.fitted.plans import Plan
from tangled_search.tangled.adjudicators.registry import SAFE_ADJUDICATORS, make_adjudicator, make_cheap
from tangled_search.tangled.adjudicators.spending import TangledSpending, sample_boards
from tangled_search.tangled.game.board import Board

MAX_VERTICES = 256
MAX_CORRELATIONS = 20_000_000  # Answers times vertices². Their inputs to the networks then take 640 MB.

_SIMULATED_CALLS = 100
_STEPS_FOR_AN_ANSWER, _LEAST_STEPS, _MOST_STEPS = 25, 2000, 10_000
_MOST_NOMINAL_SECONDS = 300  # Of the last training, by default. It binds from about 50 vertices.


class FittedSettings(CapSettings):
    costly: NestedSpec = Field({"name": "schrodinger"})
    """The adjudicator to learn from. Its answers are stored for ever. Its own keys take a dot: costly.reads=1000."""
    cheap: NestedSpec = Field({"name": "sa", "reads": 1024})
    """The adjudicator whose correlations the model corrects. Default: sa with 1,024 reads, which serves as well."""
    calls: int | None = Field(None, ge=0)
    """The costly answers to use, stored or not. No more are paid for. Default: max_calls, or 100 from a simulation."""
    plan: Plan = "priority"
    """Which boards to buy. `priority` takes the close endings of which the model is least sure, `first-come` takes
    endings as they are played, and `random` takes random boards."""
    steps: int | None = Field(None, ge=1, le=1_000_000)
    """Steps of the last training. Default: 25 for each answer, from 2,000 to 10,000, and fewer on a large board."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """This fixes the boards and the first weights."""
    model: Path | None = None
    """A file that `fit` wrote, in place of all the other keys. It makes no call."""

    @model_validator(mode="after")
    def _a_model_is_whole(self) -> Self:
        if self.model is not None and (others := sorted(self.model_fields_set - {"model"})):
            raise ValueError(f"a model is already fitted, so {others[0]} cannot apply to it")
        return self


class Fitted(Corrected):
    """A cheap adjudicator, corrected by a model of a few costly answers. Its scores are estimates of theirs."""

    name = "fitted"
    settings_class = FittedSettings
    answers_key = "calls"

    def __init__(self, board: Board, settings: FittedSettings, label: str) -> None:
        if board.vertices > MAX_VERTICES:
            raise InputError(f"{label!r} takes boards of up to {MAX_VERTICES} vertices, not {board.vertices:,}.")
        self._model = None if settings.model is None else _given_model(user_path(settings.model), board)
        self._cheap_spec = {"name": "sa", **settings.cheap} if self._model is None else self._model.card.cheap
        super().__init__(board, settings, label, make_cheap(self._cheap_spec, board, label))
        if not self.cheap.allows_claims:
            raise InputError(f"In {label!r}, cheap={self.cheap.label} gives no correlations to correct.")
        self._lock = threading.Lock()
        self._copy: Path | None = None  # Where the run that is under way keeps the model.
        if self._model is None:
            self._paid, self._recipe = _resolve(board, settings, label)
            self.spending = _FitSpending(self, self._paid.spending.cap, self._paid.spending.ledgers)
        elif self.cheap.identity != self._model.card.cheap_identity:
            raise InputError(f"{settings.model} was fitted to other results than {self.cheap.label!r} now gives.")

    @property
    def identity(self) -> dict[str, Any]:
        if self.spending is not None:
            return self._fit_identity
        card = self.model.card
        parts = {"cheap": card.cheap_identity, "costly": card.costly_identity, "error_scale": card.error_scale}
        return {"name": Fitted.name, "version": 1, **parts, "weights": self.model.checksum}

    @property
    def caveat(self) -> str:
        costly = self.model.card.costly_label if self.spending is None else self._paid.label
        return f"{self.label} is a classical model of some answers from {costly}. Its results are only estimates."

    @property
    def usage(self) -> dict[str, Any]:
        return {} if self.spending is None else self._paid.usage

    @property
    def model(self) -> FittedModel:
        if self._model is None:
            with uncharged(), self._lock:
                if self._model is None:
                    self._model = self._obtain()
        return self._model

    def make_ready(self) -> None:
        _ = self.model

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        calls = self.advance().calls
        return {"calls": calls, **(self._paid.method.quote(calls) if calls else {})}

    def advance(self) -> Advance:
        """What is still to be spent before the first score. Which answers are stored is not known until then."""
        if self._model is not None or is_cached("fits", self._key):
            return Advance()
        calls = min(self._recipe.calls, self._paid.spending.most_shared_calls(priced=False))
        asking = calls * self._paid.method.nominal_seconds(sample_boards(self.board))
        return Advance(calls, asking + self._recipe.nominal_seconds(self))

    @contextmanager
    def kept_in(self, copy: Path) -> Iterator[None]:
        """A run has its own copy of the model, so it goes on with the same one and never pays for it again."""
        self._copy = copy
        try:
            yield
        finally:
            self._copy = None

    @property
    def _fit_identity(self) -> dict[str, Any]:
        parts = {"cheap": self.cheap.identity, "costly": self._paid.identity, "epsilon": self.board.epsilon}
        return {"name": Fitted.name, "version": 1, **parts, **self._recipe._asdict()}

    @property
    def _key(self) -> dict[str, Any]:
        return {"board": self.board.identity, "adjudicator": self._fit_identity}

    def _obtain(self) -> FittedModel:
        """The run's model, or else the cache's, or else a new one."""
        kept = FittedModel.load(self._copy) if self._copy is not None and self._copy.exists() else None
        folder = cached("fits", self._key, lambda folder: (kept or self._fit()).save(folder / MODEL_FILE))
        model = FittedModel.load(folder / MODEL_FILE)
        if kept is None and self._copy is not None:
            model.save(self._copy)
        if kept is not None and kept.checksum != model.checksum:  # Tables and models in the cache follow its fit.
            raise InputError(
                f"The run's fit of {self.label!r} learned from other answers than the one in the cache. To go on with "
                "the run's, use `tangled-search cache clear fits tables influences solutions models`."
            )
        return model

    def _fit(self) -> FittedModel:
        card = FitCard(
            graph=self.board.graph,
            anneal_ns=self.board.anneal_ns,
            cheap={key: getattr(value, "__name__", value) for key, value in self._cheap_spec.items()},
            cheap_identity=self.cheap.identity,
            costly_identity=self._paid.identity,
            costly_label=self._paid.label,
            plan=self._recipe.plan,
        )
        try:
            return Fitting(self.label, self.cheap, self._paid, self._recipe, card).run()
        except CallsExhaustedError:
            raise CallsExhaustedError(
                f"{self.label!r} has used its max_calls={self._paid.spending.max_calls}, and lacks some answers. The "
                f"others are in the store. Raise max_calls to go on, with {self.answers_key}={self._recipe.calls}."
            ) from None


class _FitSpending(TangledSpending):
    """All its calls come before the first score, and everything that uses the adjudicator shares them."""

    @property
    def name(self) -> str:
        """It leaves out the number of answers, which may follow the cap."""
        return fingerprint([self._adjudicator.board.identity, Fitted.name, self.cap.method.identity])

    def in_advance(self) -> Advance:
        return self._adjudicator.advance()

    def taken_in_advance(self) -> tuple[int, int, int]:
        model = self._adjudicator.model
        return self.ledgers["calls"].count, len(model.errors), model.card.overturned

    def kept_in(self, folder: Path) -> AbstractContextManager[None]:
        return self._adjudicator.kept_in(folder / f"{super().name}-{MODEL_FILE}")

    def most_calls(self, boards: int, *, priced: bool, taken: int = 0, sample: Array | None = None) -> int:
        return 0

    def most_shared_calls(self, *, priced: bool) -> int:
        return 0


def _resolve(board: Board, settings: FittedSettings, label: str) -> tuple[Paid, Recipe]:
    """The costly adjudicator under its cap, and the fit's keys with their defaults filled in."""
    costly = make_adjudicator({"name": "schrodinger", **settings.costly}, board)
    paid = behind_store(costly, settings.max_calls)
    if not isinstance(paid, Paid) or isinstance(paid.method, Corrected):
        raise InputError(f"In {label!r}, {costly.label!r} has no answers of its own to learn from.")
    calls = paid.spending.max_calls if settings.calls is None else settings.calls
    if calls is None:
        if paid.calls_hardware:
            raise InputError(f"{label!r} reaches hardware, so it needs calls=N. Nothing was paid.")
        calls = _SIMULATED_CALLS
    if calls > (most := MAX_CORRELATIONS // board.vertices**2):
        raise InputError(f"{label!r} asks for {calls:,} answers. On {board.name}, a fit takes at most {most:,}.")
    if paid.spending.max_calls is None and settings.calls is not None:  # A default is no consent to spend.
        paid = Paid(paid.method, calls)
    usual = min(max(_STEPS_FOR_AN_ANSWER * calls, _LEAST_STEPS), _MOST_STEPS)
    steps = settings.steps or min(usual, int(_MOST_NOMINAL_SECONDS / step_seconds(board)))
    return paid, Recipe(calls, settings.plan, steps, settings.seed)


def _given_model(path: Path, board: Board) -> FittedModel:
    card = (model := FittedModel.load(path)).card
    if card.graph != board.graph:
        raise InputError(f"{path} was fitted on another graph than that of {board.name}.")
    if card.anneal_ns != board.anneal_ns:
        raise InputError(f"{path} was fitted with anneal_ns={card.anneal_ns:g}, and not {board.anneal_ns:g}.")
    if card.cheap.get("name") not in SAFE_ADJUDICATORS:
        raise InputError(f"{path} corrects {card.cheap.get('name')!r}, which a file may not ask for. Give its keys.")
    return model
