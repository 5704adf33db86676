"""Stored results and training logs may hold finite stand-ins for figures that do not exist. They are read as null."""

from typing import Any

from tangled_search.stats.estimates import Estimate


def upgrade(record: Any) -> Any:
    """A result's JSON or a line of a training's log, without stand-ins."""
    if isinstance(record, list):
        return list(map(upgrade, record))
    if not isinstance(record, dict):
        return record
    record = {key: upgrade(value) for key, value in record.items()}
    for name in ("elo", "first_move_advantage"):
        if f"{name}_interval" in record:
            estimate = _true_estimate(record, name)
            record |= {name: estimate.finite_value, f"{name}_interval": list(estimate.limits)}
    return record


def _true_estimate(record: dict[str, Any], name: str) -> Estimate:
    if "score_interval" in record:
        return Estimate.elo_in(record)
    value, (low, high) = record[name], record.get(f"{name}_limits", record[f"{name}_interval"])
    # With no limits stored, only a flag or a perfect score tells of a sweep, and the sign tells whose it was.
    is_sweep = record.get(f"{name}_capped", record.get("mean_score") in (0, 1))
    if is_sweep and f"{name}_limits" not in record and value is not None and low < high:
        low, high = (low, None) if value > 0 else (None, high)
    return Estimate.within(None if None in (low, high) else value, (low, high))
