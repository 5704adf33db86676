"""The result of a race: the rating of each checkpoint, pooled over the seeds, and the verdict."""

from dataclasses import dataclass
from pathlib import Path

from tangled_search.core.units import format_seconds
from tangled_search.matches.context import Result
from tangled_search.results.description import Description, Finding, Local
from tangled_search.results.tabular import Tables
from tangled_search.studies import train
from tangled_search.studies.evidence import Evidence
from tangled_search.studies.pool import Pool
from tangled_search.studies.pool_ratings import PoolRatings, rate_pool
from tangled_search.studies.wording import footnotes, heading

_TIME_TOLERANCE = 0.05


@dataclass(frozen=True, kw_only=True)
class RaceResult(PoolRatings, Result):
    cpu_seconds: float  # The training time that was asked for.
    seeds: list[int]
    folder: str
    figure: str

    def describe(self) -> Description:
        yield heading(self, f"Race of {', '.join(self.curves)}")
        yield from self.describe_ratings(len(self.seeds))
        yield from footnotes(self)
        yield Local(f"Figure: {self.figure}")
        yield Finding(self.verdict)

    def _tables(self) -> Tables:
        return self.rating_tables()


def summarise_race(pool: Pool, evidence: Evidence, cpu_seconds: float, path: Path) -> RaceResult:
    context, ratings = pool.context, rate_pool(pool, evidence, f"{format_seconds(cpu_seconds)} of training")
    for label, seconds in ratings.trainings.items():
        if (most := max(seconds)) > (1 + _TIME_TOLERANCE) * cpu_seconds:
            context.warnings.append(
                f"{label} trained for up to {format_seconds(most)}: its rounds are too long for so short a race."
            )
    if pool.seeds == 1:
        context.warnings.append("With one seed, the intervals cannot include the luck of training.")
    return RaceResult(
        **context.header(),
        **vars(ratings),
        cpu_seconds=cpu_seconds,
        seeds=list(range(context.seed, context.seed + pool.seeds)),
        folder=str(path),
        figure=str(path / train.CURVES_FILE),
    )
