"""Turn the settings of a `hybrid` into its limits on spending: a cap on calls, and an allowance or a plan."""

from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.costly.allowance import Allowance
from tangled_search.tangled.adjudicators.costly.hybrid_settings import HybridSettings
from tangled_search.tangled.adjudicators.costly.paid import Paid
from tangled_search.tangled.adjudicators.costly.plans import Plan


def behind_store(costly: Adjudicator, settings: HybridSettings, label: str) -> Adjudicator:
    """Put `costly` behind the store, under the lower of its own cap and the hybrid's."""
    caps = [settings.max_calls]
    if isinstance(costly, Paid):
        caps.append(costly.max_calls)
        costly = costly.method
    if isinstance(costly, ClassAdjudicator):
        cap = min((cap for cap in caps if cap is not None), default=None)
        return Paid(costly, cap, use_gauge=settings.share == "class")
    if settings.max_calls is not None:
        raise InputError(f"In {label!r}, max_calls cannot apply, because {costly.label!r} makes no calls of its own.")
    return costly


def new_account(paid: Adjudicator, settings: HybridSettings, label: str, share: int | None = None) -> Allowance | None:
    """An empty account, or None if the hybrid needs none. `share` is the part of the cap that a study has assigned."""
    given = settings.allowance
    if given is None and settings.plan == "first-come":
        if isinstance(paid, Paid) and paid.max_calls is not None and settings.on_exhausted == "cheap":
            return Allowance(paid, share, is_share=True)
        return None
    if not isinstance(paid, Paid):
        raise InputError(f"In {label!r}, there is nothing to allow or plan, because {paid.label!r} makes no calls.")
    allowance = next((each for each in (given, share, paid.max_calls) if each is not None), None)
    if allowance is None:
        raise InputError(f"In {label!r}, plan={settings.plan} needs an allowance or max_calls to spend.")
    if paid.max_calls is not None and allowance > paid.max_calls:
        raise InputError(f"In {label!r}, allowance={allowance} is more than max_calls={paid.max_calls}.")
    if settings.plan == "first-come":
        return Allowance(paid, allowance, is_share=False)
    return Plan(paid, allowance, is_share=given is None, at_random=settings.plan == "random")
