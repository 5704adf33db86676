"""A user's rule in a spec: the key `rule`, and how it is resolved."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_serializer

from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import code_digest
from tangled_search.core.registry import OWN, own_class
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.user_code import import_class, name_of
from tangled_search.search.rule_class import NOT_OF_THE_RULE, class_traits, is_rule, keys_of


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
    return {key: value for key, value in table.items() if key not in NOT_OF_THE_RULE}
