"""What a run folder of any release needs, so that no other code knows how an earlier release wrote one."""

import inspect
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tangled_search.core.own_identity import code_digest
from tangled_search.core.seeds import fingerprint
from tangled_search.core.sources import is_current, modules_digest

Json = dict[str, Any]

# The keys that a stored identity may lack, with the value that it then stands for.
_IMPLIED_IN_AGENT = {"reuse_tree": False, "leaves_at_once": None}
_IMPLIED_IN_TRAINING = {"blocks": 1, "lag": 0, "cpu_seconds": None, "window": 1.0}
_IMPLIED_IN_ALPHAZERO_TRAINING = {"lookahead": 0.0, "resign": 1.0}
_IMPLIED_IN_DESCENT = {"visit_bonus": 0.0}

# By the hash of a user's code: what versions up to 0.2.0 stored in its place, or None if they stored nothing.
_released: dict[str, str | None] = {}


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


def in_older_form(value: Any) -> Any:
    """An identity that this process has made, or any part of one, as versions up to 0.2.0 recorded a user's code."""
    if isinstance(value, str):
        return _released.get(value, value)
    if isinstance(value, list):
        return list(map(in_older_form, value))
    if not isinstance(value, dict):
        return value
    older = {key: old for key, each in value.items() if (old := in_older_form(each)) is not None or each is None}
    return older | {"options": json.dumps(value["options"], sort_keys=True)} if _has_options(value) else older


# The hashes of a user's code that identities store. Each notes its older form.


def class_digest(*classes: Any) -> str:
    digest = code_digest(*classes)
    if (files := _files_digest(classes)) is not None:
        _released[digest] = files
    return digest


def player_digest(kind: type, given: Iterable[Any]) -> str:
    digest = code_digest(kind, given=given)
    with suppress(OSError, TypeError, SyntaxError):  # The class has no text.
        _released[digest] = fingerprint(inspect.getsource(kind))
    return digest


def game_digest(defined: tuple[Any, ...], given: Iterable[Any], definition: Json | None) -> str:
    digest = fingerprint([code_digest(*defined, given=given), definition])
    _released[digest] = fingerprint([_files_digest(defined), definition])
    return digest


def contents_digest(*classes: Any, given: Iterable[Any]) -> str:
    digest = code_digest(*classes, given=given)
    _released[digest] = None
    return digest


# Folders up to version 0.2.0 have no copies of their models, which the cache therefore keeps for them.


def pins_of(model_entry: Path) -> Path:
    """The folder in which those versions noted the path of each run that uses this entry of the cache."""
    return model_entry.parents[1] / "runs" / model_entry.name


def runs_without_copy(manifest: Path) -> list[str]:
    """The runs that need the cached model with this manifest."""
    if runs := sorted(os.fsdecode(pin.read_bytes()) for pin in pins_of(manifest.parent).glob("[!.]*")):
        return runs
    # Version 0.1.0 kept no note of its runs, and its keys have no hash of the code.
    return ["any run of version 0.1.0"] if manifest.exists() and b'"code":' not in manifest.read_bytes() else []


def _files_digest(definitions: tuple[Any, ...]) -> str | None:
    """A hash of whole files, or None if a class or function has no file."""
    if not all(map(is_current, definitions)):
        return None
    return fingerprint([modules_digest([each.__module__], with_package=False) for each in definitions])


def _upgrade_identity(table: Json) -> Json:
    if _has_training(table):
        table["train"] = _implied_in(table["train"]) | table["train"]
    if _is_descent(table):
        table = _IMPLIED_IN_DESCENT | table
    if _is_agent(table) and ("search" in table or table["name"] == "mcts"):  # These agents have a tree.
        table["reuse_tree"] = bool(table.get("reuse_tree"))
    if _has_options(table) and isinstance(text := table["options"], str) and text.startswith("{"):
        with suppress(ValueError):  # Up to version 0.2.0, the options were one text.
            table["options"] = json.loads(text, parse_constant=str)
    return table


def _without_implied_keys(table: Json) -> Json:
    if _has_training(table):
        table["train"] = _without(table["train"], _implied_in(table["train"]))
    if _is_descent(table):
        table = _without(table, _IMPLIED_IN_DESCENT)
    return _without(table, _IMPLIED_IN_AGENT) if _is_agent(table) else table


def _implied_in(training: Json) -> Json:
    is_alphazeros = training.keys() >= {"sampled_plies", "noise_concentration", "value_range", "search_value_weight"}
    return _IMPLIED_IN_TRAINING | (_IMPLIED_IN_ALPHAZERO_TRAINING if is_alphazeros else {})


def _is_descent(table: Json) -> bool:
    return _is_agent(table) and table["name"] == "descent"


def _without(table: Json, implied: Json) -> Json:
    return {key: value for key, value in table.items() if (key, value) not in implied.items()}


def _has_training(table: Json) -> bool:
    return isinstance(table.get("train"), dict) and "parallel_games" in table["train"]


def _has_options(table: Json) -> bool:
    """Whether it is the identity of a player or of a UCI engine."""
    if table.get("name") == "uci":
        return {"options", "adjudicator"} <= table.keys()
    keys = {key for key, value in table.items() if value is not None} | {"seconds", "source"}
    return keys - {"contents"} == {"name", "class", "options", "source", "budget", "seconds", "adjudicator"}


def _is_agent(table: Json) -> bool:
    return table.keys() >= {"name", "budget", "adjudicator"}


def _each_table(value: Any, change: Callable[[Json], Json]) -> Any:
    return json.loads(json.dumps(value), object_hook=change)
