"""The result of a tournament, what a duel's result shares with it, and how standings are described."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import FragilityWarning, Result
from tangled_search.results.description import BREAK, Description, Finding, Heading, Local, Note, Section
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.estimates import Estimate, format_figures
from tangled_search.stats.ratings import SCALE_IN_WORDS
from tangled_search.stats.standings import Rating, Standings
from tangled_search.studies.caveats import costs_in_words
from tangled_search.studies.evidence import Side
from tangled_search.studies.wording import (
    CRITICAL_NOTE,
    describe_agent,
    footnotes,
    format_tally,
    heading,
    interval_notes,
)


@dataclass(frozen=True, kw_only=True)
class MatchResult(Result):
    agents: list[Side]  # In the order given.
    seeds: list[int]  # Those of the first learner's trainings. It is empty if nothing was trained.
    repeat: list[str]  # Specs that give the same games with no timing.
    opening_plies: int
    openings: int | None  # How many openings were read from a file, if one was given.
    instances: int | None
    games: int
    distinct_games: int
    fragile_results: int | None  # How many results the judge's own error could change. None if they were not counted.
    uncertain_errors: bool  # Whether some of the exact values behind the error rates rest on fragile boards.

    @property
    def _seeds_each(self) -> int:
        """How many seeds a learner was trained from on each instance."""
        return max(len(side.models) for side in self.agents) // (self.instances or 1)

    def _describe_games(self) -> Description:
        moves = counted(self.opening_plies, "random move")
        opening = f"of {moves}" if self.openings is None else f"from the file of {self.openings:,}"
        if self.openings is not None and self.opening_plies:
            opening += f", with {moves} after it,"
        yield f"{self.games:,} games ({self.distinct_games:,} distinct), each opening {opening} played from both seats."
        if self.instances is not None:
            spread = ", and the intervals include the spread between instances" if self.instances > 1 else ""
            yield f"The games are shared among {counted(self.instances, 'instance')}{spread}."
        elif len(self.seeds) > 1:
            seeds = f"{self.seeds[0]} to {self.seeds[-1]}"
            yield f"The training seeds {seeds} share the games, and the intervals include their spread."
        if self.fragile_results == 0:
            yield f"No result lies close enough to a draw line for the error of {self.judge} to change it."

    def _describe_sides(self, sides: Sequence[Side], accuracy: Sequence[Section] = ()) -> Description:
        """What the agents spent, how often they erred, and where their models came from."""
        yield Section(list(map(_spent, sides)), "Spent in the games", "spent")
        yield from accuracy
        if accuracy or any(side.errors for side in sides):
            yield CRITICAL_NOTE
        if any(side.model for side in sides):
            yield Section(title="Training cost", name="training")
        for side in sides:
            if len(own := side.models[: self._seeds_each]) > 1:  # The first instance's.
                first = side.settings["train"]["seed"]
                models = {f"{side.label}, seed {first + step}": model for step, model in enumerate(own)}
                yield from describe_agent(side, self.judge, models)
            else:
                yield from describe_agent(side, self.judge)

    def _describe_extent(self, positions: int = 0) -> str:
        asked = f" and {counted(positions, 'critical position')}" if positions else ""
        among = f", shared among {len(self.seeds)} training seeds" if len(self.seeds) > 1 else ""
        if self.instances is not None:
            among = f", shared among {counted(self.instances, 'instance')}"
        return f"{self.games:,} games ({self.distinct_games:,} distinct){asked}{among}."

    def _describe_verdict(self, verdict: str, *, briefly: bool = False) -> Description:
        """The end of a description. In brief, the verdict alone speaks of the judge's own error."""
        for side in self.agents if briefly else ():
            if side.adjudicator != self.judge and side.adjudicator_usage:
                yield from describe_agent(side, self.judge, {})
        warnings = [each for each in self.warnings if not (briefly and isinstance(each, FragilityWarning))]
        yield from footnotes(replace(self, warnings=warnings))
        findings = [verdict] if (costs := costs_in_words(self.agents)) in verdict else [verdict, costs]
        if briefly:  # A line for each sentence, so that the answer stands out.
            answer, *caveats = re.split(r"(?<=\.) ", " ".join(findings))
            yield from (Finding(answer), *caveats)
        else:
            yield from map(Finding, findings)
        if (specs := self.repeat) != [side.spec for side in self.agents]:
            words = [*specs, *(["--seeds", str(self._seeds_each)] if self.seeds else []), *self._repeat_options()]
            advice = f"For the same games on another machine, give: {shlex.join(words)}"
            # A label may be there to keep a spec's paths out of a report.
            yield from (BREAK, advice if all(side.label == side.spec for side in self.agents) else Local(advice))

    def _repeat_options(self) -> list[str]:
        return []


def costs_of(side: Side) -> dict[str, str | None]:
    """The cells of a brief table."""
    return {
        "training": format_seconds(side.training_cpu_seconds) if side.models else None,
        "ms a move": format_figures(1000 * side.cpu_seconds / side.moves, 2) if side.moves else None,
    }


def _spent(side: Side) -> dict[str, object]:
    errors = "no critical positions" if side.errors else None
    if side.errors and side.errors.error_rate is not None:
        errors = f"{side.errors.errors:,} of {side.errors.critical_positions:,} ({side.errors.error_rate:.1%})"
    return {
        "spent by": side.label,
        "leaves": f"{side.evaluations:,}",
        "leaves a move": f"{side.evaluations / side.moves:,.1f}" if side.moves else None,
        "CPU s": f"{side.cpu_seconds:.2f}",
        "ms a move": f"{1000 * side.cpu_seconds / side.moves:.3f}" if side.moves else None,
        "mean training": format_seconds(side.training_cpu_seconds) if len(side.models) > 1 else None,
        "errors in these games' critical positions": errors,
    }


def describe_standings(standings: Standings, seats: tuple[str, str]) -> Description:
    yield _crosstable(standings, seats)
    yield from describe_ratings(standings.ratings)
    yield f"Ratings are on Davidson's scale, where {SCALE_IN_WORDS}, with {standings.anchor} at 0."
    advantage = Estimate.within(standings.first_move_advantage, standings.first_move_advantage_interval)
    yield f"The advantage of playing {seats[0]} is {advantage.in_sentence()}."
    if standings.draw_rate is not None:
        yield f"Equal players would draw {standings.draw_rate:.0%} of their games."
    yield Note('"Above next" is the confidence that an agent is stronger than the agent in the next row.')
    if standings.misfits:
        yield Note("The ratings do not fit, so it is given only where the two agents' own games confirm the order.")


def describe_ratings(ratings: Sequence[Rating]) -> Description:
    rows = [
        {
            "agent": f"{rank}. {rating.agent}",
            "Elo (95% interval)": rating.lead.in_table(),
            "above next": _format_confidence(rating.ahead_of_next),
            **{outcome: f"{getattr(rating, outcome):,}" for outcome in ("wins", "draws", "losses")},
            "mean score": f"{rating.mean_score:.1%}",
        }
        for rank, rating in enumerate(ratings, 1)
    ]
    return [Section(rows, "Standings", "standings"), *interval_notes(rating.lead for rating in ratings)]


def _format_confidence(confidence: float | None) -> str | None:
    """No number of games gives certainty, so it is never rounded up to 100%."""
    if confidence is None:
        return None
    return ">99%" if confidence > 0.99 else f"{confidence:.0%}"


def _crosstable(standings: Standings, seats: tuple[str, str]) -> Section:
    ranks = {rating.agent: str(rank) for rank, rating in enumerate(standings.ratings, 1)}
    rows = {label: {"agent": f"{rank}. {label}"} | dict.fromkeys(ranks.values(), "") for label, rank in ranks.items()}
    for met in standings.crosstable:
        rows[met.agent][ranks[met.opponent]] = format_tally(met.by_seat[seats[0]])
    title = f"Wins, draws and losses of each row as {seats[0]}, against each column as {seats[1]}"
    return Section(list(rows.values()), title, "crosstable")


@dataclass(frozen=True, kw_only=True)
class TournamentResult(Standings, MatchResult):
    title: str | None
    notes: list[str]
    gauntlet: bool

    def describe(self) -> Description:
        yield self._heading()
        yield from self._describe_games()
        yield from describe_standings(self, self.seats)
        yield from self._describe_sides(self._ranked_sides())
        yield from self.notes
        yield from self._describe_verdict(self.verdict)

    def describe_briefly(self) -> Description:
        yield self._heading()
        yield self._describe_extent()
        table = [
            {"agent": f"{rank}. {rating.agent}", "Elo (95% interval)": rating.lead.in_table()}
            | {"score": f"{rating.mean_score:.1%}", **costs_of(side)}
            for rank, (rating, side) in enumerate(zip(self.ratings, self._ranked_sides(), strict=True), 1)
        ]
        yield Section(table)
        yield Note(f"Ratings are on Davidson's scale, where {SCALE_IN_WORDS}, with {self.anchor} at 0.")
        yield from self.notes
        yield from self._describe_verdict(self.verdict, briefly=True)

    def _repeat_options(self) -> list[str]:
        """An agent with no label is named by its spec, which then has more keys."""
        for side, spec in zip(self.agents[1:], self.repeat[1:], strict=True):
            if self.anchor == side.label == side.spec != spec:
                return ["--anchor", spec]
        return []

    def _heading(self) -> Heading:
        kind = "Gauntlet" if self.gauntlet else "Round robin"
        return heading(self, self.title or f"{kind} of {len(self.agents)} agents")

    def _ranked_sides(self) -> list[Side]:
        sides = {side.label: side for side in self.agents}
        return [sides[rating.agent] for rating in self.ratings]

    def _tables(self) -> Tables:
        return {"ratings": rows(self.ratings), "crosstable": rows(self.crosstable), "agents": rows(self.agents)}
