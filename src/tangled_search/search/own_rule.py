"""A user's rule in a spec: the key `rule`, the checks on the class, and the rule's own keys."""

import inspect
from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self, get_args, get_type_hints

from pydantic import BeforeValidator, create_model, model_serializer

from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import code_digest
from tangled_search.core.registry import OWN, own_class
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.user_code import blaming, import_class, name_of
from tangled_search.search.rule import LeafKind, Rule, trait

_MEMBERS = [name for name in vars(Rule) if not name.startswith("_")]
_NOT_OF_THE_RULE = ("name", "class", "source")  # The keys of a rule's table that are not its fields.
_MAY_BE_FIELDS = ("temperature", "expansion_threshold", "reads_policy", "orders_children", "records_moves")
# The members that only some kinds of leaves have a use for.
_ONLY_WITH = {
    "back_up_estimate": ("both",),
    "expansion_threshold": ("both",),
    "records_moves": ("playout", "both"),
    **dict.fromkeys(("value_of", "is_solved", "orders_children"), ("network", "playout", "both")),
}


def is_rule(given: Any) -> bool:
    """Whether a class or an object is meant as a rule. `keys_of` says whether it is a sound one."""
    kind = given if isinstance(given, type) else type(given)
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


@lru_cache(64)
def keys_of(kind: type) -> type[Settings]:
    """The settings class for a rule's fields that are numbers or bools. A class that is no sound rule is refused."""
    if not (isinstance(kind, type) and is_rule(kind) and inspect.isfunction(getattr(kind, "select", None))):
        raise InputError(f"{getattr(kind, '__name__', kind)} is not a rule: a NamedTuple with a method `select`.")
    _require_known_members(kind)
    with blaming(f"Reading the annotations of {kind.__name__}", InputError):
        plain, in_full = get_type_hints(kind), get_type_hints(kind, include_extras=True)
    defaults, keys = kind._field_defaults, {}  # type: ignore[attr-defined]
    for name in kind._fields:  # type: ignore[attr-defined]
        if name in _NOT_OF_THE_RULE or (name in _MEMBERS and name not in _MAY_BE_FIELDS):
            raise InputError(
                f"{kind.__name__} cannot have a field {name}. An attribute with no annotation is no field."
            )
        if plain.get(name) in (int, float, bool):
            keys[name] = in_full[name], defaults.get(name, ...)
        elif name not in defaults:
            raise InputError(f"{kind.__name__}.{name} is not an int, a float or a bool, so it needs a default.")
    if strays := [name for name in trait(kind, "inherits") if name not in keys]:
        raise InputError(f"{kind.__name__}.inherits should be a tuple of its keys, and {strays[0]!r} is not one.")
    config = Settings.model_config | {"validate_default": True, "use_attribute_docstrings": False}
    base = type("RuleSettings", (Settings,), {"model_config": config, "__module__": __name__})
    return create_model(f"{kind.__name__}Keys", __base__=base, **keys)  # type: ignore[call-overload]


def _require_known_members(kind: type) -> None:
    """Refuse a member that would be ignored, since the search would then quietly not be the one that was meant."""
    if (leaves := trait(kind, "leaves")) not in get_args(LeafKind) and "leaves" not in kind._fields:  # type: ignore[attr-defined]
        raise InputError(f"{kind.__name__}.leaves should be one of: {', '.join(get_args(LeafKind))}.")
    used = {name for _, method in inspect.getmembers(kind, inspect.isfunction) for name in method.__code__.co_names}
    for name in set(dir(kind)) - set(dir(tuple)):
        if leaves not in _ONLY_WITH.get(name, [leaves]):
            raise InputError(f"{kind.__name__}.{name} has no use with leaves = {leaves!r}.")
        if name not in (*_MEMBERS, *used) and name[0] != "_" and (meant := get_close_matches(name, _MEMBERS, 1, 0.8)):
            raise InputError(f"Nothing uses {kind.__name__}.{name}. Did you mean {meant[0]}?")


def rule_table(given: Any) -> Any:
    """A rule's name, class or object, or a table of one and its keys, as the table of a `python` spec."""
    table = dict(given) if isinstance(given, Mapping) else {"class": given}
    if table.get("name", OWN) != OWN:
        table.setdefault("class", table["name"])
    if (named := table.get("class")) is None:
        raise ValueError("it should name the rule's class, as in rule=mine.Name")
    if is_rule(named) and not isinstance(named, type):
        keys, named = keys_of(type(named)).model_fields, type(rule := named)
        if lost := [
            key for key, value in rule._asdict().items() if key not in keys and value is not rule._field_defaults[key]
        ]:
            raise InputError(f"A spec cannot carry {named.__name__}.{lost[0]}. Fill it in with `for_search`.")
        table = {key: getattr(rule, key) for key in keys} | table
    return table | {"name": OWN, "class": named if isinstance(named, str) else name_of(named)}


class RuleKeys(Settings):
    """The settings of a search whose rule a user can replace."""

    # The keys of the built-in rule, which another has no use for unless it inherits them.
    built_in_keys: ClassVar[tuple[str, ...]] = ("search",)

    rule: Annotated[dict[str, Any], BeforeValidator(rule_table)] | None = None
    """module.Name: a search of your own, in place of the built-in one. Its keys are written rule.KEY."""

    @model_serializer(mode="wrap")
    def _without_absent_rule(self, dump: Any) -> Any:
        return {key: value for key, value in dump(self).items() if value is not None or key != "rule"}

    @property
    def has_rule(self) -> bool:
        return isinstance(self.rule, dict)

    @property
    def rule_name(self) -> str | None:
        return self.rule["class"] if isinstance(self.rule, dict) else None

    def own_rule(self) -> Any:
        """The rule that resolved settings describe, or None. This imports its class."""
        if not isinstance(self.rule, dict):
            return None
        return import_class(self.rule["class"])(**_rules_own(self.rule))

    def with_rule_resolved(self, usual: Mapping[str, Any], spec: str) -> Self:
        """These settings with all the rule's keys, and a hash of its code. `usual` are defaults that a network sets."""
        if not isinstance(self.rule, dict):
            return self
        kind, _ = own_class(Spec(OWN, self.rule, spec))
        keys, fields = keys_of(kind), type(self).model_fields
        inherited = {key: getattr(self, key) for key in trait(kind, "inherits") if key in fields}
        given = _rules_own(self.rule)
        for key in fields.keys() & self.built_in_keys:
            if key not in inherited and getattr(self, key) != usual.get(key, fields[key].default):
                raise InputError(f"In {spec!r}, {key} is a key of the built-in search, which {kind.__name__} replaces.")
        values = Spec("rule", inherited | given, spec).settings(keys).model_dump()
        named = {"name": OWN, "class": self.rule["class"], "source": code_digest(kind)}
        return self.model_copy(update={"rule": named | values})


def with_keys_of(resolved: Mapping[str, Any], given: Mapping[str, Any], spec: str) -> dict[str, Any]:
    """A resolved table of a rule, with the keys of another table of the same class."""
    keys = keys_of(own_class(Spec(OWN, dict(given), spec))[0])
    return {**resolved, **Spec("rule", _rules_own(resolved) | _rules_own(given), spec).settings(keys).model_dump()}


def _rules_own(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in _NOT_OF_THE_RULE}
