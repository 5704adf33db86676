"""What a tournament reports."""

from dataclasses import dataclass

from tangled_search.results.description import Description, Finding
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.standings import Standings
from tangled_search.studies.match_result import MatchResult, describe_standings
from tangled_search.studies.wording import footnotes, heading


@dataclass(frozen=True, kw_only=True)
class TournamentResult(Standings, MatchResult):
    title: str | None
    notes: list[str]
    gauntlet: bool

    def describe(self) -> Description:
        kind, sides = "Gauntlet" if self.gauntlet else "Round robin", {side.label: side for side in self.agents}
        yield heading(self, self.title or f"{kind} of {len(self.agents)} agents")
        yield from self._describe_games()
        yield from describe_standings(self, self.seats)
        yield from self._describe_sides([sides[rating.agent] for rating in self.ratings])
        yield from footnotes(self)
        yield from self.notes
        yield Finding(self.verdict)

    def _tables(self) -> Tables:
        return {"ratings": rows(self.ratings), "crosstable": rows(self.crosstable), "agents": rows(self.agents)}
