"""The class of a user's rule: its keys, and the checks that need no compiling."""

import dis
import inspect
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import lru_cache
from types import FunctionType
from typing import Any, cast, get_args, get_type_hints

from pydantic import ConfigDict, create_model

from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.core.user_code import blaming, is_own
from tangled_search.search.mcts import visit_tree
from tangled_search.search.minimax import tree as minimax_tree
from tangled_search.search.rule import LeafKind, Rule, Traits, traits_of

_METHODS = [name for name in vars(Rule) if not name.startswith("_")]
NOT_OF_THE_RULE = ("name", "class", "source")  # The keys of a rule's table that are not its fields.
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
        if name in (*NOT_OF_THE_RULE, *_METHODS, "traits"):
            raise InputError(f"{kind.__name__} cannot have a field {name}, since the toolkit uses that name.")
        if plain.get(name) in (int, float, bool):
            keys[name] = in_full[name], kind._field_defaults.get(name, ...)
        elif name not in kind._field_defaults:
            raise InputError(f"{kind.__name__}.{name} is not an int, a float or a bool, so it needs a default.")
    _require_nothing_ignored(kind, keys)
    _require_sound_use_of_fields(kind)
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


def _require_sound_use_of_fields(kind: Any) -> None:
    """Refuse code that writes the fields which hold a tree together, or that reads what nothing has filled in."""
    traits = class_traits(kind)
    is_table = traits.leaves == "children"
    fields = dict((*minimax_tree.NODE_FIELDS, *minimax_tree.EDGE_FIELDS) if is_table else visit_tree.NODE_FIELDS)
    absent = {}
    if not isinstance(inspect.getattr_static(kind, "traits", None), property):  # Other keys could give it more.
        if traits.leaves == "playout" or (is_table and not traits.asks_for_policy):
            absent["prior"] = "needs Traits(reads_policy=True)" if is_table else "playouts alone do not give"
        if not traits.records_moves:
            absent["later_movers"] = "needs playouts and Traits(records_moves=True)"
    for function in _compiled_functions(kind):
        for step in dis.get_instructions(function):
            problem, name = None, step.argval
            if step.opname == "STORE_ATTR" and name in fields and name not in ("prior", "value"):
                problem = f"sets {name}, which the toolkit keeps. Use a field of your own, from Traits(node_fields=...)"
            elif step.opname == "LOAD_ATTR" and name in absent and name not in kind._fields:
                problem = f"reads {name}, which {absent[name]}"
            elif step.opname == "LOAD_ATTR" and name in ("state", "rules") and function.__name__ == "choose":
                problem = f"reads {name}, which only `select` and the back-ups are given"
            if problem:
                line = step.positions and step.positions.lineno
                raise InputError(f"In {kind.__name__}, {function.__name__} (line {line}) {problem}.")


def _compiled_functions(kind: Any) -> Iterator[FunctionType]:
    """The user's methods that kernels call, and the user's methods and functions that those name."""
    waiting, seen = [getattr(kind, name, None) for name in _METHODS if name != "for_search"], set()
    while waiting:
        if inspect.isfunction(function := waiting.pop()) and function not in seen and is_own(function):
            seen.add(function)
            yield function
            names = function.__code__.co_names
            waiting += [getattr(kind, name, None) for name in names] + [
                function.__globals__.get(name) for name in names
            ]
