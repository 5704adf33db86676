"""A duel's figures and its verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tangled_search.core.units import counted
from tangled_search.matches.context import Context
from tangled_search.matches.match import Match
from tangled_search.results.description import BREAK, Description, Finding, Section, signed
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.stats.estimates import Estimate, HasElo, Limits, format_figures, score_fields
from tangled_search.stats.records import Games, Tally, distinct_rows
from tangled_search.stats.sprt import SequentialTest, SprtResult
from tangled_search.studies.evidence import Evidence, Side
from tangled_search.studies.exact.accuracy import Accuracy, accuracy_of
from tangled_search.studies.match_result import MatchResult
from tangled_search.studies.wording import UNCERTAIN_RATES, footnotes, heading

_SAME_TIME = 1.1  # Times within this ratio are called about the same.


@dataclass(frozen=True, kw_only=True)
class DuelResult(MatchResult, HasElo):
    """Counts, scores and Elo are from the first agent's point of view."""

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

    _summary_first = True

    def describe(self) -> Description:
        first, second = self.agents
        yield heading(self, f"{first.label} against {second.label}")
        yield from self._describe_games()
        tallies = {f"as {seat}": tally for seat, tally in self.by_seat.items()}
        tallies["in all"] = Tally(self.wins, self.draws, self.losses)
        counts = [{"": name} | {key: f"{n:,}" for key, n in vars(tally).items()} for name, tally in tallies.items()]
        yield Section(counts, f"Results of {first.label}", "pairings")
        yield BREAK
        yield f"{first.label} has a mean score of {self.mean_score:.3f}, which is {self.lead.in_sentence()}."
        if (test := self.sprt) is not None:
            yield (
                f"SPRT of {test.elo0:g} against {test.elo1:g} Elo: log-likelihood ratio {test.llr:+.2f} on "
                f"{counted(test.distinct_pairs, 'distinct pair')}, bounds {test.bounds[0]:+.2f} and "
                f"{test.bounds[1]:+.2f}. An early stop biases the Elo and its interval, so rely on the test's verdict."
            )
        accuracy = [_accuracy_section(self.accuracy, self.agents)] if self.accuracy else []
        yield from self._describe_sides(self.agents, accuracy)
        yield from footnotes(self)
        yield Finding(self.verdict)
        yield Finding(_time_verdict(self.agents))

    def _tables(self) -> Tables:
        return {"agents": rows(self.agents), "by_seat": keyed_rows("seat", self.by_seat)}


def summarise_duel(
    context: Context, match: Match, evidence: Evidence, test: SequentialTest | None = None
) -> DuelResult:
    games, sprt = evidence.games, None if test is None else test.result()
    labels = [agent.label for agent in match.agents]
    stronger, verdict = _verdict(labels, games) if sprt is None else _tested_verdict(labels, sprt)
    shared = evidence.shared_fields(context, match)
    if (accuracy := accuracy_of(evidence.erred, labels)) is not None:
        verdict += f" {_accuracy_verdict(accuracy, labels)}"
        if evidence.uncertain_errors:
            verdict += f" {UNCERTAIN_RATES}"
    figures = duel_figures(games, context.game.seats)
    return DuelResult(**shared, **figures, stronger=stronger, verdict=verdict, sprt=sprt, accuracy=accuracy)


def duel_figures(games: Games, seats: Sequence[str]) -> dict[str, Any]:
    """The fields of a duel's result that its games alone give."""
    return {
        "games": len(games.results),
        "distinct_games": len(distinct_rows(games.lines)[0]),
        **asdict(Tally.of(games.results_for(0))),
        "by_seat": games.tallies_by_seat(0, seats),
        **score_fields(games.score_of(0)),
    }


def _accuracy_section(accuracy: Accuracy, sides: Sequence[Side]) -> Section:
    table = [
        {"": side.label, "errors": f"{errors:,}", "rate": f"{rate:.2%}", "95% interval": f"{low:.2%} to {high:.2%}"}
        for side, errors, rate, (low, high) in zip(
            sides, accuracy.errors, accuracy.error_rates, accuracy.error_intervals, strict=True
        )
    ]
    gap, least, most = (f"{signed(100 * share, 2)}%" for share in (accuracy.difference, *accuracy.difference_interval))
    table.append({"": "difference, paired", "rate": gap, "95% interval": f"{least} to {most}"})
    title = f"Both were then asked about the same {counted(accuracy.positions, 'critical position')}"
    return Section(table, title, "accuracy")


def _time_verdict(sides: Sequence[Side]) -> str:
    """Compare CPU times. This is kept out of `verdict`, which a seed must reproduce."""
    (quick, quicker), (slow, slower) = sorted((side.cpu_seconds / max(side.moves, 1), side.label) for side in sides)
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


def _verdict(labels: Sequence[str], games: Games) -> tuple[str | None, str]:
    lead, pairs = games.score_of(0).as_elo(), len(distinct_rows(games.pair_lines)[0])
    (leader, trailer), is_sweep = labels, lead.finite_value is None
    if lead.value < 0:
        leader, trailer, lead = trailer, leader, lead.negated()
    if lead.sign:
        sweep = " won every game, and" if is_sweep else ""
        return leader, f"{leader}{sweep} is stronger than {trailer} by {lead.in_sentence(form='z.0f')}."
    if is_sweep:
        return None, f"{leader} won every game, but on {_pairs(pairs)} it is too close to call."
    tally = Tally.of(games.results)
    opening = "In games it is" if tally.wins or tally.losses else "Every game was drawn, so it is"
    return None, f"{opening} too close to call: {leader} stands at {lead.in_sentence()} against {trailer}."


def _pairs(count: int) -> str:
    return f"{counted(count, 'distinct pair')} of games"
