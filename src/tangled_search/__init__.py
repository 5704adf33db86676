"""Compare search and learning methods on Tangled, against each other and against perfect play.

The names in `__all__` are the public API. Each is imported when it is first used, so that this module loads at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.version import VERSION

if TYPE_CHECKING:
    from tangled_search.agents.base import AgentError
    from tangled_search.agents.player import Player, Position
    from tangled_search.arena.analyze import AnalyzeResult, analyze
    from tangled_search.arena.audit import AuditResult, audit
    from tangled_search.arena.bench import BenchResult, bench
    from tangled_search.arena.catalogue import catalogue
    from tangled_search.arena.check import check_game
    from tangled_search.arena.comparison import CompareResult, compare_tables
    from tangled_search.arena.duel import DuelResult, duel
    from tangled_search.arena.experiment import ExperimentResult, experiment
    from tangled_search.arena.exploit import ExploitResult, exploit
    from tangled_search.arena.match_run import MatchRun, read_match
    from tangled_search.arena.rescore import GamesExportResult, RescoreResult, export_games, rescore
    from tangled_search.arena.scoring import PriceResult, ScoreResult, TableResult, build_table, price, score
    from tangled_search.arena.snowdrop import snowdrop_adjudicator, snowdrop_agent
    from tangled_search.arena.solve import SolveResult, solve
    from tangled_search.arena.sprt import Sprt
    from tangled_search.arena.table_exchange import TableExportResult, TableImportResult, export_table, import_table
    from tangled_search.arena.tournament import TournamentResult, tournament
    from tangled_search.arena.train import TrainResult, train
    from tangled_search.cli.progress import show_progress
    from tangled_search.core.bits import random_below
    from tangled_search.core.kernels import inline
    from tangled_search.games.base import Game, Grid, Symmetries
    from tangled_search.report.score_histogram import draw_comparison
    from tangled_search.report.write import ReportResult, write_report

__version__ = VERSION

__all__ = [
    "AgentError",
    "AnalyzeResult",
    "AuditResult",
    "BenchResult",
    "CompareResult",
    "DuelResult",
    "ExperimentResult",
    "ExploitResult",
    "Game",
    "GamesExportResult",
    "Grid",
    "InputError",
    "MatchRun",
    "Player",
    "Position",
    "PriceResult",
    "ReportResult",
    "RescoreResult",
    "ScoreResult",
    "SolveResult",
    "Sprt",
    "Symmetries",
    "TableExportResult",
    "TableImportResult",
    "TableResult",
    "TangledSearchError",
    "TournamentResult",
    "TrainResult",
    "analyze",
    "audit",
    "bench",
    "build_table",
    "catalogue",
    "check_game",
    "compare_tables",
    "draw_comparison",
    "duel",
    "experiment",
    "exploit",
    "export_games",
    "export_table",
    "import_table",
    "inline",
    "price",
    "random_below",
    "read_match",
    "rescore",
    "score",
    "show_progress",
    "snowdrop_adjudicator",
    "snowdrop_agent",
    "solve",
    "tournament",
    "train",
    "write_report",
]

_MODULES = {
    "arena.experiment": ("ExperimentResult", "experiment"),
    "arena.match_run": ("MatchRun", "read_match"),
    "arena.rescore": ("GamesExportResult", "RescoreResult", "export_games", "rescore"),
    "arena.sprt": ("Sprt",),
    "arena.tournament": ("TournamentResult", "tournament"),
    "agents.base": ("AgentError",),
    "agents.player": ("Player", "Position"),
    "arena.analyze": ("AnalyzeResult", "analyze"),
    "arena.audit": ("AuditResult", "audit"),
    "arena.bench": ("BenchResult", "bench"),
    "arena.catalogue": ("catalogue",),
    "arena.check": ("check_game",),
    "arena.comparison": ("CompareResult", "compare_tables"),
    "arena.duel": ("DuelResult", "duel"),
    "arena.exploit": ("ExploitResult", "exploit"),
    "arena.scoring": ("PriceResult", "ScoreResult", "TableResult", "build_table", "price", "score"),
    "arena.snowdrop": ("snowdrop_adjudicator", "snowdrop_agent"),
    "arena.solve": ("SolveResult", "solve"),
    "arena.table_exchange": ("TableExportResult", "TableImportResult", "export_table", "import_table"),
    "arena.train": ("TrainResult", "train"),
    "cli.progress": ("show_progress",),
    "core.bits": ("random_below",),
    "core.kernels": ("inline",),
    "games.base": ("Game", "Grid", "Symmetries"),
    "report.score_histogram": ("draw_comparison",),
    "report.write": ("ReportResult", "write_report"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
