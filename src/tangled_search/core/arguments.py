"""The arguments of a user's class or function, from the `options` of a spec."""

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
            arguments[key] = _from_json(value)
        else:
            raise unknown("option", key, named, f"of {kind.__name__}")
    for key, parameter in named.items():
        if parameter.default is parameter.empty and parameter.name not in arguments:
            raise InputError(f"{kind.__name__} needs the key options.{key}.")
    return arguments


def _convert(key: str, value: Any, annotation: Any) -> Any:
    if not isinstance(value, str) or annotation in (inspect.Parameter.empty, Any) or isinstance(annotation, str):
        return _from_json(value)
    try:
        return TypeAdapter(annotation).validate_python(value)
    except PydanticUserError:
        return _from_json(value)
    except ValidationError as error:
        raise InputError(f"options.{key}={value} is not allowed: {error.errors()[0]['msg'].lower()}.") from None


def _from_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _from_json(inner) for key, inner in value.items()}
    with suppress(ValueError, AttributeError):
        return json.loads(value.lower() if value.lower() in ("true", "false") else value)
    return value
