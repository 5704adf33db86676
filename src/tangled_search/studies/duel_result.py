"""A duel's figures and its verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tangled_search.core.units import counted
from tangled_search.matches.context import Context
from tangled_search.matches.match import Match
from tangled_search.results.description import BREAK, Description, Section, signed
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.stats.estimates import Estimate, HasElo, Limits, score_fields
from tangled_search.stats.records import Games, Tally, distinct_rows
from tangled_search.stats.sprt import SequentialTest, SprtResult
from tangled_search.studies.caveats import compares_methods, qualified
from tangled_search.studies.evidence import Evidence, Side
from tangled_search.studies.exact.accuracy import Accuracy, accuracy_of
from tangled_search.studies.match_result import MatchResult, costs_of
from tangled_search.studies.wording import format_tally, heading


@dataclass(frozen=True, kw_only=True)
class DuelResult(MatchResult, HasElo):
    """Counts, scores and Elo are from the first agent's point of view."""

    wins: int
    draws: int
    losses: int
    by_seat: dict[str, Tally]
    by_seed: list[Tally]  # For each training seed or instance, if there are several.
    mean_score: float
    score_interval: tuple[float, float]
    elo: float | None  # None after a clean sweep.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.
    stronger: str | None  # The label of the agent that is stronger in games, or None if they are too close to call.
    better: str | None  # The verdict's winner: the stronger, or else the agent that clearly errs less.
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
        if self.by_seed and self.instances is None:
            yield Section(self._seed_rows(), "Each training seed", "seeds")
        yield from self._describe_sides(self.agents, accuracy)
        yield from self._describe_verdict(self.verdict)

    def describe_briefly(self) -> Description:
        first, second = self.agents
        yield heading(self, f"{first.label} against {second.label}")
        yield self._describe_extent(self.accuracy.positions if self.accuracy else 0)
        rates = [f"{rate:.2%}" for rate in self.accuracy.error_rates] if self.accuracy else [None, None]
        table = [
            {"": side.label, "wins": f"{wins:,}", "draws": f"{self.draws:,}", "errors": rate, **costs_of(side)}
            for side, wins, rate in zip(self.agents, (self.wins, self.losses), rates, strict=True)
        ]
        yield Section(table)
        yield from self._describe_verdict(self.verdict, briefly=True)

    def _seed_rows(self) -> list[dict[str, object]]:
        table: list[dict[str, object]] = [
            {"seed": seed, f"won-drawn-lost by {self.agents[0].label}": format_tally(tally)}
            for seed, tally in zip(self.seeds, self.by_seed, strict=False)
        ]
        for row, rates in zip(table, self.accuracy.by_seed if self.accuracy else (), strict=False):
            row |= {f"errors of {side.label}": f"{rate:.2%}" for side, rate in zip(self.agents, rates, strict=True)}
        return table

    def _repeat_options(self) -> list[str]:
        """A larger budget in a spec would otherwise lower the number of positions."""
        return ["--positions", str(self.accuracy.positions)] if self.accuracy else []

    def _tables(self) -> Tables:
        return {"agents": rows(self.agents), "by_seat": keyed_rows("seat", self.by_seat)}


def summarise_duel(
    context: Context, match: Match, evidence: Evidence, repeat: Sequence[str] = (), test: SequentialTest | None = None
) -> DuelResult:
    games, labels = evidence.games, [agent.label for agent in match.agents]
    accuracy = accuracy_of([each.erred for each in evidence.answers], labels)
    if test is None:
        score = games.score_of(0)
        sprt, stronger = None, _stronger(labels, score)
        better = stronger or _more_accurate(accuracy)
        finding = _finding(labels, games, score, accuracy, methods=compares_methods(evidence.sides))
        is_firm = _winners_in_doubt(labels, evidence, score) <= {better}
    else:
        stronger, finding = _tested_verdict(labels, sprt := test.result())
        better = stronger
        is_firm = all(test.on_other(each).accepted == sprt.accepted for each in evidence.at_extremes(0, 1))
    return DuelResult(
        **evidence.shared_fields(context, match, repeat),
        **duel_figures(games, context.game.seats),
        stronger=stronger,
        better=better,
        verdict=qualified(finding, evidence, is_firm=is_firm),
        sprt=sprt,
        accuracy=accuracy,
    )


def duel_figures(games: Games, seats: Sequence[str]) -> dict[str, Any]:
    """The fields of a duel's result that its games alone give."""
    return {
        "games": len(games.results),
        "distinct_games": len(distinct_rows(games.lines)[0]),
        **asdict(Tally.of(games.results_for(0))),
        "by_seat": games.tallies_by_seat(0, seats),
        "by_seed": games.tallies_by_replicate(0),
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


def _stronger(labels: Sequence[str], score: Estimate) -> str | None:
    return {1: labels[0], -1: labels[1]}.get(score.as_elo().sign)


def _more_accurate(accuracy: Accuracy | None) -> str | None:
    return None if accuracy is None else accuracy.more_accurate


def _winners_in_doubt(labels: Sequence[str], evidence: Evidence, score: Estimate) -> set[str | None]:
    """The winners if the judge's own error went wholly one agent's way, and wholly the other's."""
    winners, scores = set(), [games.score_of(0) for games in evidence.at_extremes(0, 1)]
    for agent, extreme in enumerate(scores or [score, score]):
        accuracy = accuracy_of([each.favouring(agent) for each in evidence.answers], labels)
        winners.add(_stronger(labels, extreme) or _more_accurate(accuracy))
    return winners


def _finding(labels: Sequence[str], games: Games, score: Estimate, accuracy: Accuracy | None, *, methods: bool) -> str:
    """It gives one figure, which is the leader's: in Elo, unless only the errors tell the agents apart."""
    lead, (leader, trailer) = score.as_elo(), labels
    if lead.value < 0:
        leader, trailer, lead = trailer, leader, lead.negated()
    accurate, is_sweep = _more_accurate(accuracy), lead.finite_value is None

    def named(winner: str) -> str:
        return f"{winner} is the better method: it" if methods else winner

    if lead.sign:
        sweep = " won every game, and" if is_sweep else ""
        words = f"{named(leader)}{sweep} is stronger than {trailer} by {lead.in_sentence(form='z.0f')}."
        return f"{words} In critical positions, though, {trailer} errs less." if accurate == trailer else words
    drawn = (games.results == 0).all()
    if accuracy is not None and accurate is not None:
        gap = Estimate(accuracy.difference, *accuracy.difference_interval)
        gap, other = (gap.negated(), labels[1]) if accurate == labels[0] else (gap, labels[0])
        in_games = "Every game was drawn." if drawn else "Their games are too close to call."
        return f"{named(accurate)} errs less than {other} in critical positions, by {gap.in_points(2, '')}. {in_games}"
    if is_sweep:
        pairs = _pairs(len(distinct_rows(games.pair_lines)[0]))
        words = f"{leader} won every game, but on {pairs} it is too close to call."
    else:
        opening = "Every game was drawn, so it is" if drawn else "It is"
        words = f"{opening} too close to call: {leader} stands at {lead.in_sentence()} against {trailer}."
    if accuracy is not None:
        words += " Neither clearly errs less in critical positions."
    if score != games.score_alone(0):
        words += " The spread between seeds or instances sets the interval, so more of those would narrow it."
    return words


def _pairs(count: int) -> str:
    return f"{counted(count, 'distinct pair')} of games"
