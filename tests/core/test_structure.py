"""Promises about the source as a whole, which import-linter cannot state."""

import re
import subprocess
import sys
from pathlib import Path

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
LIST_MODULES = """
import atexit, runpy, sys
atexit.register(lambda: print(*sys.modules))
runpy.run_module("tangled_search", run_name="__main__")
"""


def test_every_released_name_is_still_public_and_every_public_name_loads():
    assert set(RELEASED.split()) <= set(ts.__all__)
    assert all(getattr(ts, name).__name__.removeprefix("tangled_search.") == name for name in ts.__all__)


def test_no_code_compares_a_networks_name():
    pattern = r'(==|!=) "(' + "|".join(NETWORKS) + ')"'
    assert [path for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text())] == []


def test_a_duel_on_hex_imports_nothing_of_tangled():
    words = ["duel", "alphazero:train.games=8", "descent:train.games=8", "--game", "hex:size=3", "--games", "2"]
    run = subprocess.run([sys.executable, "-c", LIST_MODULES, *words], capture_output=True, text=True, check=True)
    modules = run.stdout.split()
    assert "tangled_search.learning.methods.descent" in modules
    assert [name for name in modules if name.startswith("tangled_search.tangled")] == []
