"""Fit an adjudicator to costly answers, and keep it in a file."""

from dataclasses import dataclass

from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike, format_spec
from tangled_search.core.storage.files import require_new, user_path
from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import Context, GameLike, PathLike, Result
from tangled_search.matches.executor import open_executor
from tangled_search.results.description import Description, Finding
from tangled_search.studies.costs.work import Work
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.wording import footnotes, heading
from tangled_search.tangled.adjudicators.fitted.fitted import Fitted
from tangled_search.tangled.adjudicators.registry import SAFE_ADJUDICATORS
from tangled_search.tangled.referees.referee import tangled_referee


@dataclass(frozen=True, kw_only=True)
class FitResult(Result):
    path: str
    spec: str  # Of the adjudicator that reads the file.
    answers: int
    overturned: int  # The answers that named another winner than the cheap adjudicator.
    held_back: int  # The answers that only measured the error.
    rms_error: float | None  # Of a score on their boards, over random gauges and owners.
    cheap_rms_error: float | None
    cpu_seconds: float  # Without the costly adjudicator's.

    def describe(self) -> Description:
        yield heading(self, f"A fit to {counted(self.answers, 'answer')}")
        yield f"Besides its answers, it took {format_seconds(self.cpu_seconds)} of CPU time."
        if self.rms_error is None:
            yield "Too few answers were left over to measure its error, so a board that has none gets a very large one."
        else:
            yield (
                f"On {counted(self.held_back, 'answer')} that it did not learn from, the RMS error of a score is "
                f"{self.rms_error:.2g}. The cheap adjudicator's is {self.cheap_rms_error:.2g}."
            )
        yield Finding(f"Use it as {self.spec}")
        yield from footnotes(self)


@staged
def fit(
    file: PathLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike = "fitted",
    workers: int | None = None,
    cluster: str | None = None,
) -> Stages[FitResult]:
    """Buy the answers of `judge`, which is a `fitted` spec, and write its model to a new file."""
    context, target = Context(game, judge, 0, workers), user_path(file)
    referee = tangled_referee(context.judge)
    if not isinstance(fitted := referee.adjudicator, Fitted):
        raise InputError(
            f"Only a fitted adjudicator can be fitted. Give one such as fitted:costly={referee.spec['name']}."
        )
    if fitted.cheap.name not in SAFE_ADJUDICATORS:
        raise InputError(f"A file may name only {', '.join(SAFE_ADJUDICATORS)} as cheap, and not {fitted.cheap.label}.")
    context.seed = fitted.settings.seed
    yield Work(context, [])

    require_new(target)
    with open_executor(cluster, context.workers) as executor:
        executor.remote_for(referee)
        model = fitted.model
    require_new(target)
    model.save(target)
    return FitResult(
        **context.header(),
        path=str(target),
        spec=format_spec({"name": Fitted.name, "model": str(file)}, quoted=True),
        answers=len(model.errors),
        overturned=model.card.overturned,
        held_back=model.card.held_back.answers,
        rms_error=model.card.held_back.rms_error,
        cheap_rms_error=model.card.held_back.cheap_rms_error,
        cpu_seconds=model.card.cpu_seconds,
    )
