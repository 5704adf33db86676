"""A duel's figures and its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tangled_search.core.units import counted
from tangled_search.matches.context import Context, Result
from tangled_search.matches.match import Match
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.stats.estimates import Estimate, Limits, format_figures, score_fields
from tangled_search.stats.records import Tally, distinct_rows
from tangled_search.stats.sprt import SequentialTest, SprtResult
from tangled_search.stats.verdicts import UNCERTAIN_RATES
from tangled_search.studies.evidence import Evidence, Side
from tangled_search.studies.exact.accuracy import Accuracy, accuracy_of

_SAME_TIME = 1.1  # Times within this ratio are called about the same.


@dataclass(frozen=True, kw_only=True)
class DuelResult(Result):
    """Counts, scores and Elo are from the first agent's point of view."""

    agents: list[Side]
    opening_plies: int
    openings: int | None  # How many openings were read from a file, if one was given.
    instances: int | None
    games: int
    distinct_games: int
    wins: int
    draws: int
    losses: int
    by_seat: dict[str, Tally]
    mean_score: float
    score_interval: tuple[float, float]
    elo: float | None  # None after a clean sweep.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.
    stronger: str | None  # An agent's label, or None if it is too close to call.
    verdict: str
    sprt: SprtResult | None
    accuracy: Accuracy | None  # Both agents' errors on the same critical positions, if the game is solved.
    fragile_results: int | None  # How many results the judge's own error could change. None if they were not counted.
    uncertain_errors: bool  # Whether some of the exact values behind the error rates rest on fragile boards.

    _summary_first = True

    def _tables(self) -> Tables:
        return {"agents": rows(self.agents), "by_seat": keyed_rows("seat", self.by_seat)}


def summarise_duel(
    context: Context, match: Match, evidence: Evidence, test: SequentialTest | None = None
) -> DuelResult:
    games = evidence.games
    results, score = games.results_for(0), games.score_of(0)
    tally, sprt = Tally.of(results), None if test is None else test.result()
    labels = [agent.label for agent in match.agents]
    pairs = len(distinct_rows(games.pair_lines)[0])
    stronger, verdict = (
        _verdict(labels, tally, score.as_elo(), pairs) if sprt is None else _tested_verdict(labels, sprt)
    )
    shared = evidence.shared_fields(context, match)
    if (accuracy := accuracy_of(evidence.erred, labels)) is not None:
        verdict += f" {_accuracy_verdict(accuracy, labels)}" + f" {UNCERTAIN_RATES}" * shared["uncertain_errors"]
    return DuelResult(
        **shared,
        games=len(results),
        distinct_games=len(distinct_rows(games.lines)[0]),
        **asdict(tally),
        by_seat=games.tallies_by_seat(0, context.game.seats),
        **score_fields(score),
        stronger=stronger,
        verdict=verdict,
        sprt=sprt,
        accuracy=accuracy,
    )


def time_verdict(sides: Sequence[Mapping[str, Any]]) -> str:
    """Compare CPU times, from the two agents' JSON. This is kept out of `verdict`, which a seed must reproduce."""
    (quick, quicker), (slow, slower) = sorted(
        (side["cpu_seconds"] / max(side["moves"], 1), side["label"]) for side in sides
    )
    slow_ms, quick_ms = (f"{format_figures(1000 * seconds, 2)} ms" for seconds in (slow, quick))
    if slow <= _SAME_TIME * quick:
        return f"They take about the same CPU time, {quick_ms} a move."
    ratio = f", or {format_figures(slow / quick, 2)} times as long" if quick else ""
    return f"{quicker} takes {quick_ms} of CPU time a move, and {slower} {slow_ms}{ratio}."


def _accuracy_verdict(accuracy: Accuracy, labels: Sequence[str]) -> str:
    gap = Estimate(accuracy.difference, *accuracy.difference_interval)
    (better, leader), (worse, trailer) = sorted(zip(accuracy.error_rates, labels, strict=True))
    finding = (
        "neither agent clearly errs less" if accuracy.more_accurate is None else f"{leader} errs less than {trailer}"
    )
    gap = gap if gap.value >= 0 else gap.negated()
    return f"In critical positions, {finding}: {better:.2%} against {worse:.2%}, a gap of {gap.in_points(2)}."


def _tested_verdict(labels: Sequence[str], sprt: SprtResult) -> tuple[str | None, str]:
    """The ordinary interval is biased when the results decide where to stop, so this verdict uses only the test."""
    first, second = labels
    if sprt.accepted is None:
        return None, f"The test has no verdict after {_pairs(sprt.distinct_pairs)}."
    risk = f"with {100 * (1 - (sprt.alpha if sprt.accepted == 'H1' else sprt.beta)):.10g}% confidence"
    if sprt.accepted == "H1":
        words = f"H1 accepted: {first} leads {second} by more than {sprt.elo0:g} Elo, {risk}."
        return first if sprt.elo0 >= 0 else None, words
    words = f"H0 accepted: {first} does not lead {second} by {sprt.elo1:g} Elo or more, {risk}."
    return second if sprt.elo1 <= 0 else None, words


def _verdict(labels: Sequence[str], tally: Tally, lead: Estimate, pairs: int) -> tuple[str | None, str]:
    (leader, trailer), is_sweep = labels, lead.finite_value is None
    if lead.value < 0:
        leader, trailer, lead = trailer, leader, lead.negated()
    if lead.sign:
        sweep = " won every game, and" if is_sweep else ""
        return leader, f"{leader}{sweep} is stronger than {trailer} by {lead.in_sentence(form='z.0f')}."
    if is_sweep:
        return None, f"{leader} won every game, but on {_pairs(pairs)} it is too close to call."
    opening = "Every game was drawn, so it is" if not tally.wins and not tally.losses else "In games it is"
    return None, f"{opening} too close to call: {leader} stands at {lead.in_sentence()} against {trailer}."


def _pairs(count: int) -> str:
    return f"{counted(count, 'distinct pair')} of games"
