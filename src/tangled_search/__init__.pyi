"""The public API. This is the one list of its names: `__init__.py` reads it."""

from . import bits as bits, drawings as drawings, grids as grids, search as search
from .agents.base import (
    Agent as Agent,
    AgentError as AgentError,
    AgentSettings as AgentSettings,
    GameSession as GameSession,
)
from .agents.learned import LearnedAgent as LearnedAgent
from .agents.own.player import Player as Player, Position as Position
from .cli.progress import show_progress as show_progress
from .core.compiled.bits import random_below as random_below
from .core.compiled.kernels import inline as inline, kernel as kernel
from .core.errors import InputError as InputError, TangledSearchError as TangledSearchError
from .core.specs import Settings as Settings
from .core.tuned import Tuned as Tuned
from .games.base import Game as Game, Grid as Grid, SparseInputs as SparseInputs, Symmetries as Symmetries
from .games.python_game import PythonGame as PythonGame
from .games.rules import Rules as Rules
from .learning.learner import Learner as Learner
from .learning.rounds import TrainingRound as TrainingRound
from .learning.self_play import SelfPlay as SelfPlay
from .learning.settings import TrainSettings as TrainSettings
from .matches.match_run import MatchRun as MatchRun, read_match as read_match
from .nets.objective import Examples as Examples
from .nets.trained import TrainedModel as TrainedModel, load_model as load_model
from .report.write import ReportResult as ReportResult, write_report as write_report
from .search.decisions import Decisions as Decisions
from .stats.sprt import Sprt as Sprt
from .studies.costs.estimate_result import EstimateResult as EstimateResult
from .studies.duel import duel as duel
from .studies.duel_result import DuelResult as DuelResult
from .studies.exact.analyze import AnalyzeResult as AnalyzeResult, analyze as analyze
from .studies.exact.audit import audit as audit
from .studies.exact.audit_result import AuditResult as AuditResult
from .studies.exact.exploit import ExploitResult as ExploitResult, exploit as exploit
from .studies.exact.solve import SolveResult as SolveResult, solve as solve
from .studies.experiment import experiment as experiment
from .studies.experiment_result import ExperimentResult as ExperimentResult
from .studies.match_result import TournamentResult as TournamentResult
from .studies.pool_ratings import RaceResult as RaceResult
from .studies.race import race as race
from .studies.staged import estimate as estimate
from .studies.tournament import tournament as tournament
from .studies.train import train as train
from .studies.train_result import TrainResult as TrainResult
from .studies.tuning.result import TuneResult as TuneResult
from .studies.tuning.tune import tune as tune
from .tangled.adjudicators.base import Adjudication as Adjudication, Adjudicator as Adjudicator
from .tangled.commands.bench import BenchResult as BenchResult, bench as bench
from .tangled.commands.comparison import CompareResult as CompareResult, compare_tables as compare_tables
from .tangled.commands.fit import FitResult as FitResult, fit as fit
from .tangled.commands.rescore import RescoreResult as RescoreResult, rescore as rescore
from .tangled.commands.scoring import (
    PriceResult as PriceResult,
    ScoreResult as ScoreResult,
    TableResult as TableResult,
    build_table as build_table,
    price as price,
    score as score,
)
from .tangled.commands.store_summary import StoreResult as StoreResult, show_store as show_store
from .tangled.commands.table_exchange import (
    TableExportResult as TableExportResult,
    TableImportResult as TableImportResult,
    export_table as export_table,
    import_table as import_table,
)
from .tangled.pictures.histogram import draw_comparison as draw_comparison
from .tangled.pictures.score import draw_score as draw_score
from .tangled.snowdrop.api import snowdrop_adjudicator as snowdrop_adjudicator, snowdrop_agent as snowdrop_agent
from .tools.cache import CacheResult as CacheResult, clear_cache as clear_cache, show_cache as show_cache
from .tools.catalogue import catalogue as catalogue
from .tools.check import check_game as check_game
from .tools.embedding.agent import Choice as Choice, LoadedAgent as LoadedAgent, load_agent as load_agent
from .tools.embedding.positions import start as start
from .tools.embedding.zoo import pettingzoo_env as pettingzoo_env
from .tools.export import GamesExportResult as GamesExportResult, export_games as export_games
from .tools.gtp.server import GtpResult as GtpResult, serve_gtp as serve_gtp

__version__: str
