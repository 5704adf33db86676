"""A user's rule as an agent by itself, which is short for a built-in agent with that `rule`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tangled_search.agents.learned_settings import BatchingSettings
from tangled_search.core.errors import InputError, unknown
from tangled_search.core.specs import Spec
from tangled_search.core.storage.files import user_path
from tangled_search.nets.model_file import read_model
from tangled_search.search.rule_class import class_traits, keys_of

_LEARNERS = "alphazero", "exit", "descent", "reinforce"


def as_key_of_agent(spec: Spec, given: Any, find_model: Callable[[Path], Path], agents: Mapping[str, Any]) -> Spec:
    """`spec` names `given`, which is a rule or its class. The keys that are not the rule's go to the agent."""
    kind = given if isinstance(given, type) else type(given)
    keys = keys_of(kind).model_fields
    if shared := sorted(keys.keys() & BatchingSettings.model_fields.keys()):
        raise InputError(f"{kind.__name__} cannot have a field {shared[0]}, which is a key of its agent.")
    options = dict(spec.options)
    rule = {key: options.pop(key) for key in ("class", *keys) if key in options}
    name = _agent_for(kind, options.get("model"), find_model)
    settings = agents[name].settings_class
    offered = [
        key for key in (*settings.model_fields, *settings.shortcuts) if key not in (*settings.built_in_keys, "rule")
    ]
    if strays := [key for key in options if key not in offered]:
        raise unknown("key", strays[0], [*keys, *offered], f"in {spec.text!r}")
    return Spec(name, options | {"rule": rule}, spec.text)


def _agent_for(kind: type, model: Any, find_model: Callable[[Path], Path]) -> str:
    """The method that trained the given model, or else the one whose search values its leaves as the rule does."""
    if isinstance(model, str | Path):
        with suppress(InputError):  # The agent reports what is wrong with the model.
            if (method := read_model(user_path(find_model(Path(model)))).card.method) in _LEARNERS:
                return method
    traits = class_traits(kind)
    if traits.leaves == "children":
        return "alphazero" if traits.asks_for_policy else "descent"
    return {"network": "alphazero", "playout": "mcts", "both": "exit"}[traits.leaves]
