"""A user's rule in a spec: the key `rule`, the checks on the class, and the rule's own keys."""

import inspect
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self, cast, get_args, get_type_hints

from pydantic import BeforeValidator, ConfigDict, create_model, model_serializer

from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import code_digest
from tangled_search.core.registry import OWN, own_class
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.user_code import blaming, import_class, name_of
from tangled_search.search.rule import LeafKind, Rule, Traits, traits_of

_METHODS = [name for name in vars(Rule) if not name.startswith("_")]
_NOT_OF_THE_RULE = ("name", "class", "source")  # The keys of a rule's table that are not its fields.
# The methods and traits that only some kinds of leaves have a use for.
_ONLY_WITH = {
    **dict.fromkeys(("back_up_estimate", "expansion_threshold"), ("both",)),
    "records_moves": ("playout", "both"),
    **dict.fromkeys(("value_of", "is_solved", "orders_children"), ("network", "playout", "both")),
}


def is_rule(given: Any) -> bool:
    """Whether a class or an object is meant as a rule. `keys_of` says whether it is a sound one."""
    kind = given if isinstance(given, type) else type(given)
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def keys_of(kind: Any) -> type[Settings]:
    """The settings class for a rule's fields that are numbers or bools. A class that is no sound rule is refused."""
    if not (isinstance(kind, type) and is_rule(kind) and inspect.isfunction(getattr(kind, "select", None))):
        raise InputError(f"{getattr(kind, '__name__', kind)} is not a rule: a NamedTuple with a method `select`.")
    return _keys_of(cast(Any, kind))


@lru_cache(64)
def _keys_of(kind: Any) -> type[Settings]:
    with blaming(f"Reading the annotations of {kind.__name__}", InputError):
        plain, in_full = get_type_hints(kind), get_type_hints(kind, include_extras=True)
    keys: dict[str, Any] = {}
    for name in kind._fields:
        if name in (*_NOT_OF_THE_RULE, *_METHODS, "traits"):
            raise InputError(f"{kind.__name__} cannot have a field {name}, since the toolkit uses that name.")
        if plain.get(name) in (int, float, bool):
            keys[name] = in_full[name], kind._field_defaults.get(name, ...)
        elif name not in kind._field_defaults:
            raise InputError(f"{kind.__name__}.{name} is not an int, a float or a bool, so it needs a default.")
    _require_nothing_ignored(kind, keys)
    return create_model(f"{kind.__name__}Keys", __base__=_Keys, **keys)


class _Keys(Settings):
    model_config = ConfigDict(validate_default=True, use_attribute_docstrings=False)  # A default of 1 becomes 1.0.


def class_traits(kind: Any) -> Traits:
    """The traits of a rule whose fields have their defaults."""
    with blaming(f"{kind.__name__}.traits", InputError):
        traits = traits_of(kind._make(kind._field_defaults.get(name, 1) for name in kind._fields))
    if not isinstance(traits, Traits) or traits.leaves not in get_args(LeafKind):
        raise InputError(f"{kind.__name__} should have Traits whose leaves are: {', '.join(get_args(LeafKind))}.")
    return traits


def _require_nothing_ignored(kind: Any, keys: Collection[str]) -> None:
    """Refuse what would have no effect, since the search would then quietly not be the one that was meant."""
    name, traits, usual = kind.__name__, class_traits(kind), vars(Traits())
    if strays := [key for key in traits.inherits if key not in keys]:
        raise InputError(f"What {name} inherits should be a tuple of its keys, and {strays[0]!r} is not one.")
    members = set(dir(kind)) - {*dir(tuple), *kind._fields}
    for member in sorted(members.union(key for key, value in vars(traits).items() if value != usual[key])):
        if traits.leaves not in _ONLY_WITH.get(member, [traits.leaves]):
            raise InputError(f"{name} has {member}, which has no use with leaves={traits.leaves!r}.")
    used = {each for _, method in inspect.getmembers(kind, inspect.isfunction) for each in method.__code__.co_names}
    for member in sorted(members - {*used, *_METHODS}):
        if member in usual:
            raise InputError(f"{name}.{member} is a trait. Write @tangled_search.search.Traits({member}=...).")
        if not member.startswith("_") and (meant := get_close_matches(member, _METHODS, 1, 0.8)):
            raise InputError(f"Nothing calls {name}.{member}. Did you mean {meant[0]}?")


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
        inherited = {key: getattr(self, key) for key in class_traits(kind).inherits if key in fields}
        values = Spec("rule", inherited | _rules_own(self.rule), spec).settings(keys).model_dump()
        for key in sorted(fields.keys() & self.built_in_keys):
            is_taken = key in inherited and values[key] == inherited[key]
            if not is_taken and getattr(self, key) != usual.get(key, fields[key].default):
                raise InputError(f"In {spec!r}, {key} is a key of the built-in search, which {kind.__name__} replaces.")
        named = {"name": OWN, "class": self.rule["class"], "source": code_digest(kind)}
        return self.model_copy(update={"rule": named | values})


def with_keys_of(resolved: Mapping[str, Any], given: Mapping[str, Any], spec: str) -> dict[str, Any]:
    """A resolved table of a rule, with the keys of another table of the same class."""
    keys = keys_of(own_class(Spec(OWN, dict(given), spec))[0])
    return {**resolved, **Spec("rule", _rules_own(resolved) | _rules_own(given), spec).settings(keys).model_dump()}


def _rules_own(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in _NOT_OF_THE_RULE}
