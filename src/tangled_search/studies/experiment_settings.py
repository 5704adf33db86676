"""The keys of an experiment's file."""

from typing import Any

from pydantic import Field, StrictInt

from tangled_search.agents.base import MoveSeconds
from tangled_search.core.defaults import AUDIT_POSITIONS, MATCH_GAMES, RACE_GAMES, RACE_OPPONENTS
from tangled_search.core.specs import Settings
from tangled_search.studies.cells import MAX_SEEDS
from tangled_search.studies.exact.audit import MAX_POSITIONS
from tangled_search.studies.pretraining import Pretraining
from tangled_search.studies.study_file import StudySettings
from tangled_search.studies.train import MAX_KEPT


class MatchSettings(Settings):
    opponents: list[Any] = Field(default_factory=list)
    games: StrictInt = MATCH_GAMES
    opening_plies: StrictInt | None = None


class AuditSettings(Settings):
    positions: StrictInt = Field(AUDIT_POSITIONS, ge=1, le=MAX_POSITIONS)


class ComparisonSettings(Settings):
    first: str
    second: str
    published: str | None = None


class PoolSettings(Settings):
    opponents: list[Any] = Field(default_factory=lambda: list(RACE_OPPONENTS))
    """Fixed players, of which the first is rated 0."""
    games: StrictInt = RACE_GAMES
    """In each pairing."""
    opening_plies: StrictInt | None = None
    move_seconds: MoveSeconds | None = None
    """CPU time for each move of the players that have no limit of their own."""


class ExperimentSettings(StudySettings):
    agent: Any = None
    seeds: StrictInt = Field(3, ge=1, le=MAX_SEEDS)
    train_scale: float = Field(1.0, gt=0, le=1e6)
    """Multiplies every learner's training games or CPU time, so that methods which took equal time still do."""
    max_calls: StrictInt | None = Field(None, ge=0)
    """Refuse to start unless the adjudicators' own limits keep all their calls together within this."""
    keep: StrictInt = Field(0, ge=0, le=MAX_KEPT)
    """Checkpoints to keep of each cell's trainings, at even steps."""
    pretrain: Pretraining | None = None
    grid: dict[str, Any] = Field(default_factory=dict)
    match: MatchSettings = MatchSettings()
    audit: AuditSettings = AuditSettings()
    pool: PoolSettings | None = None
    compare: list[dict[str, Any]] = Field(default_factory=list)
