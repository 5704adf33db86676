"""The keys of `hybrid`."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from tangled_search.core.specs import NestedSpec
from tangled_search.tangled.adjudicators.costly.paid import CapSettings

MAX_BAND = 4096


class HybridSettings(CapSettings):
    cheap: NestedSpec = Field({"name": "sa"})
    """The adjudicator that scores every board first. Its own keys take a dot: cheap.reads=1000."""
    costly: NestedSpec = Field({"name": "qpu"})
    """The adjudicator that decides the boards in the band. Its answers are stored for ever."""
    band: Annotated[float, Field(ge=0, le=MAX_BAND)] | Literal["all"] = 0.25
    """A board is in the band if its cheap score is nearer than this to a draw line. `all` is every board.
    With a plan, the default is `all`."""
    cover: Literal["board", "class"] = "board"
    """`class` sends a whole class to the costly adjudicator if any of its members is in the band. It is for boards of
    up to 12 vertices."""
    share: Literal["class", "automorphism"] = "class"
    """Which boards share one call: a whole class or, as Rose counts, only the boards that are equal under automorphisms
    that fix the owners."""
    on_exhausted: Literal["error", "cheap"] = "error"
    """What happens at max_calls: stop with an error, or go on with cheap scores for the boards that are not stored, and
    count those boards."""
    allowance: int | None = Field(None, ge=0)
    """The costly answers, stored or not, that each training may have. Its other boards keep cheap scores.
    Default: with a plan, max_calls; in an experiment or a race, an equal share of it."""
    plan: Literal["first-come", "priority", "random"] = "first-come"
    """How a training spends its allowance. `first-come` buys boards as they are met. `priority` spreads it over the
    rounds, and buys the boards that are met most often and whose results are least certain. `random` is the control for
    `priority`."""

    @model_validator(mode="before")
    @classmethod
    def _no_band_for_a_plan(cls, options: Any) -> Any:
        is_planned = isinstance(options, dict) and options.get("plan", "first-come") != "first-come"
        return {"band": "all", **options} if is_planned else options

    @field_validator("band", mode="before")
    @classmethod
    def _check_band(cls, band: Any) -> Any:
        try:
            if band == "all" or 0 <= float(band) <= MAX_BAND:
                return band
        except (TypeError, ValueError):
            pass
        raise ValueError(f"it should be a number from 0 to {MAX_BAND}, or 'all'")
