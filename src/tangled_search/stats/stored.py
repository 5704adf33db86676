"""Bring a stored result, or a line of a training's log, up to today's form."""

from pathlib import Path
from typing import Any

from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.run_folder import RESULT_FILE
from tangled_search.stats.estimates import Estimate


def upgrade(result: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The result that is stored in `folder`, with the keys that older versions did not write. None is "not recorded".

    A duel or a tournament gains no keys, since its readers must be able to work from its games alone.
    """
    result = without_stand_ins(result)
    if "measures" in result:  # A training.
        later = {"costly_answers": 0, "overturned": 0, "parent": None, "total_cpu_seconds": result["cpu_seconds"]}
        result = later | {"kept": [], "opponent": "mcts:budget=100"} | result
    rated = []
    if "opponents" in result:  # A race.
        rated = [*result["opponents"].values(), *(point for curve in result["curves"].values() for point in curve)]
    if pool := result if "opponents" in result else result.get("pool"):
        pool |= {"leads": [], "timed": [], "ratings_fit": "the ratings do not fit" not in pool["verdict"]} | pool
    if "cells" in result:  # An experiment.
        result.setdefault("effects", [])
        rated = [*result["comparisons"], *(match for cell in result["cells"] for match in cell["matches"])]
        for match in rated:
            if "wins" not in match:  # Version 0.1.0 kept the outcomes only with each seed's match.
                duels = [read_record(folder / name / RESULT_FILE) for name in match["folders"]]
                match |= {key: sum(duel[key] for duel in duels) for key in ("wins", "draws", "losses")}
        for cell in result["cells"]:
            cell |= {"costly_calls": None, "swept_settings": {}, "pool": None} | cell
            if cell["audit"]:
                cell["audit"].setdefault("uncertain_positions", None)
            if cell["training"] and "calls_by_seed" not in cell["training"]:
                by_seed = ("calls_by_seed", "answers_by_seed", "overturned_by_seed")
                cell["training"] = {"costly_calls": None} | cell["training"] | {key: [] for key in by_seed}
    for record in rated:
        record["elo_limits"] = record["elo_interval"]
    return result


def without_stand_ins(record: Any) -> Any:
    """Older versions stored finite stand-ins for an Elo or a limit that does not exist. They become None."""
    if isinstance(record, list):
        return list(map(without_stand_ins, record))
    if not isinstance(record, dict):
        return record
    record = {key: without_stand_ins(value) for key, value in record.items()}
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
