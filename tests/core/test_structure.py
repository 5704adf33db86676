"""Promises about the source as a whole, which import-linter cannot state."""

import re
from pathlib import Path

import pytest

import tangled_search as ts
from tangled_search.nets.settings import NETWORKS

PACKAGE = Path(ts.__file__).parent
RELEASED = """
AgentError AnalyzeResult AuditResult BenchResult CompareResult DuelResult ExperimentResult ExploitResult Game
GamesExportResult Grid InputError MatchRun Player Position PriceResult ReportResult RescoreResult ScoreResult
SolveResult Sprt Symmetries TableExportResult TableImportResult TableResult TangledSearchError TournamentResult
TrainResult analyze audit bench build_table catalogue check_game compare_tables draw_comparison duel experiment
exploit export_games export_table import_table inline price random_below read_match rescore score show_progress
snowdrop_adjudicator snowdrop_agent solve tournament train write_report
"""


def test_every_released_name_is_still_public_and_every_public_name_loads():
    assert set(RELEASED.split()) <= set(ts.__all__)
    assert all(getattr(ts, name).__name__ == name for name in ts.__all__)


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"(isinstance|issubclass)\(.*Tangled", "tangled"),
        (r'(==|!=) "(' + "|".join(NETWORKS) + ')"', None),
    ],
    ids=["tests for Tangled", "compares a network's name"],
)
def test_no_code_asks_what_only_a_game_or_a_network_should_know(pattern, home):
    found = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text())]
    assert [path for path in found if not (home and path.is_relative_to(home))] == []
