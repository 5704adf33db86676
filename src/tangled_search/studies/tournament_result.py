"""What a tournament reports."""

from dataclasses import dataclass

from tangled_search.matches.context import Result
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.standings import Standings
from tangled_search.studies.evidence import Side


@dataclass(frozen=True, kw_only=True)
class TournamentResult(Standings, Result):
    title: str | None
    notes: list[str]
    agents: list[Side]  # In the order given.
    gauntlet: bool
    opening_plies: int
    openings: int | None  # How many openings were read from a file, if one was given.
    instances: int | None
    fragile_results: int | None  # How many results the judge's own error could change. None if they were not counted.
    uncertain_errors: bool  # Whether some of the exact values behind the error rates rest on fragile boards.

    def _tables(self) -> Tables:
        return {"ratings": rows(self.ratings), "crosstable": rows(self.crosstable), "agents": rows(self.agents)}
