"""What a run folder of any release needs, so that no other code knows how an earlier release wrote one."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tangled_search.core.own_identity import has_options, in_older_form
from tangled_search.core.seeds import fingerprint

Json = dict[str, Any]

# The keys that a stored identity may lack, with the value that it then stands for.
_IMPLIED_IN_AGENT = {"reuse_tree": False, "leaves_at_once": None}
_IMPLIED_IN_TRAINING = {"blocks": 1, "lag": 0, "cpu_seconds": None}


def upgrade(record: Json) -> Json:
    """A run.json or an audit's file of any release, as this one would have written it."""
    record = {"version": "0.1.0"} | record  # That version recorded none for an experiment.
    if record.get("kind") == "experiment" and record["version"] == "0.1.0":
        record.setdefault("shares_caps", False)
    for key in record.keys() & {"identity", "pool", "agents", "agent", "measured"}:
        record[key] = _each_table(record[key], _upgrade_identity)
    return record


def stored_names(identity: Any) -> list[str]:
    """The names that a folder may have given to the files of `identity`. The first is the one for new files."""
    short = _each_table(identity, _without_implied_keys)
    return [fingerprint(short), fingerprint(in_older_form(short))]


def _upgrade_identity(table: Json) -> Json:
    if _has_training(table):
        table["train"] = _IMPLIED_IN_TRAINING | table["train"]
    if _is_agent(table) and ("search" in table or table["name"] == "mcts"):  # These agents have a tree.
        table["reuse_tree"] = bool(table.get("reuse_tree"))
    if has_options(table) and isinstance(text := table["options"], str) and text.startswith("{"):
        with suppress(ValueError):  # Up to version 0.2.0, the options were one text.
            table["options"] = json.loads(text, parse_constant=str)
    return table


def _without_implied_keys(table: Json) -> Json:
    if _has_training(table):
        table["train"] = _without(table["train"], _IMPLIED_IN_TRAINING)
    return _without(table, _IMPLIED_IN_AGENT) if _is_agent(table) else table


def _without(table: Json, implied: Json) -> Json:
    return {key: value for key, value in table.items() if (key, value) not in implied.items()}


def _has_training(table: Json) -> bool:
    return isinstance(table.get("train"), dict) and "parallel_games" in table["train"]


def _is_agent(table: Json) -> bool:
    return table.keys() >= {"name", "budget", "adjudicator"}


def _each_table(value: Any, change: Callable[[Json], Json]) -> Any:
    return json.loads(json.dumps(value), object_hook=change)
