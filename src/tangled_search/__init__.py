"""Compare search and learning methods on Tangled, against each other and against perfect play.

The names in `__all__` are the public API. Each is imported when it is first used, so that this module loads at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.version import VERSION

if TYPE_CHECKING:
    from tangled_search.agents.base import AgentError
    from tangled_search.agents.own.player import Player, Position
    from tangled_search.arena.bench import BenchResult, bench
    from tangled_search.arena.catalogue import catalogue
    from tangled_search.arena.check import check_game
    from tangled_search.arena.exact.analyze import AnalyzeResult, analyze
    from tangled_search.arena.exact.audit import AuditResult, audit
    from tangled_search.arena.exact.exploit import ExploitResult, exploit
    from tangled_search.arena.exact.solve import SolveResult, solve
    from tangled_search.arena.matches.duel import DuelResult, duel
    from tangled_search.arena.matches.match_run import MatchRun, read_match
    from tangled_search.arena.matches.rescore import GamesExportResult, RescoreResult, export_games, rescore
    from tangled_search.arena.matches.tournament import TournamentResult, tournament
    from tangled_search.arena.stats.sprt import Sprt
    from tangled_search.arena.studies.experiment import ExperimentResult, experiment
    from tangled_search.arena.studies.train import TrainResult, train
    from tangled_search.arena.tangled.comparison import CompareResult, compare_tables
    from tangled_search.arena.tangled.scoring import PriceResult, ScoreResult, TableResult, build_table, price, score
    from tangled_search.arena.tangled.snowdrop import snowdrop_adjudicator, snowdrop_agent
    from tangled_search.arena.tangled.table_exchange import (
        TableExportResult,
        TableImportResult,
        export_table,
        import_table,
    )
    from tangled_search.cli.progress import show_progress
    from tangled_search.core.compiled.bits import random_below
    from tangled_search.core.compiled.kernels import inline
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
    "arena.studies.experiment": ("ExperimentResult", "experiment"),
    "arena.matches.match_run": ("MatchRun", "read_match"),
    "arena.matches.rescore": ("GamesExportResult", "RescoreResult", "export_games", "rescore"),
    "arena.stats.sprt": ("Sprt",),
    "arena.matches.tournament": ("TournamentResult", "tournament"),
    "agents.base": ("AgentError",),
    "agents.own.player": ("Player", "Position"),
    "arena.exact.analyze": ("AnalyzeResult", "analyze"),
    "arena.exact.audit": ("AuditResult", "audit"),
    "arena.bench": ("BenchResult", "bench"),
    "arena.catalogue": ("catalogue",),
    "arena.check": ("check_game",),
    "arena.tangled.comparison": ("CompareResult", "compare_tables"),
    "arena.matches.duel": ("DuelResult", "duel"),
    "arena.exact.exploit": ("ExploitResult", "exploit"),
    "arena.tangled.scoring": ("PriceResult", "ScoreResult", "TableResult", "build_table", "price", "score"),
    "arena.tangled.snowdrop": ("snowdrop_adjudicator", "snowdrop_agent"),
    "arena.exact.solve": ("SolveResult", "solve"),
    "arena.tangled.table_exchange": ("TableExportResult", "TableImportResult", "export_table", "import_table"),
    "arena.studies.train": ("TrainResult", "train"),
    "cli.progress": ("show_progress",),
    "core.compiled.bits": ("random_below",),
    "core.compiled.kernels": ("inline",),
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
