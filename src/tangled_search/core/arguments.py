"""The arguments of a user's class or function, from the `options` of a spec."""

import ast
import inspect
import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from tangled_search.core.errors import InputError, unknown


def arguments_for(
    kind: Callable[..., Any], options: Mapping[str, Any], supplied: Collection[str] = ()
) -> dict[str, Any]:
    """`options` as the constructor's arguments. Text takes an argument's annotated type, or else is read as JSON.

    `supplied` names arguments that the caller gives itself.
    """
    try:
        signature = inspect.signature(kind, eval_str=True)
    except NameError:
        signature = inspect.signature(kind)
    parameters = [each for each in signature.parameters.values() if each.name not in supplied]
    named = {each.name.lower(): each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    arguments = {}
    for key, value in options.items():
        if (parameter := named.get(key.lower())) is not None:
            arguments[parameter.name] = _convert(key, value, parameter.annotation)
        elif any(each.kind == each.VAR_KEYWORD for each in parameters):
            arguments[key] = from_text(value)
        else:
            raise unknown("option", key, named, f"of {kind.__name__}")
    for key, parameter in named.items():
        if parameter.default is parameter.empty and parameter.name not in arguments:
            raise InputError(f"{kind.__name__} needs the key options.{key}.")
    return arguments


def _convert(key: str, value: Any, annotation: Any) -> Any:
    if not isinstance(value, str) or annotation in (inspect.Parameter.empty, Any) or isinstance(annotation, str):
        return from_text(value)
    try:
        adapter = TypeAdapter(annotation)
        with suppress(ValidationError):
            return adapter.validate_python(value)
        return adapter.validate_python(from_text(value) if value.startswith(("[", "(", "{")) else value)
    except PydanticUserError:
        return from_text(value)
    except ValidationError as error:
        raise InputError(f"options.{key}={value} is not allowed: {error.errors()[0]['msg'].lower()}.") from None


def from_text(value: Any) -> Any:
    """Read text that spells a number, a truth value or a list as that value, since a command line gives only text."""
    if isinstance(value, Mapping):
        return {key: from_text(inner) for key, inner in value.items()}
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value.lower() if value.lower() in ("true", "false", "null") else value)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(value) if value.startswith(("[", "(")) else value
    return value
