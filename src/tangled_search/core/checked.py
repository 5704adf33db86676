"""Check the numbers that a caller passes, against the limits in a function's annotations."""

import inspect
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from numbers import Real
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.seeds import MAX_SEED

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Pass each argument whose type is `Annotated`, or `Annotated | None`, through `checked_number`.

    Other arguments are passed on untouched. A generator's arguments are checked at the call, before its first step.
    """
    signature = inspect.signature(function)
    kinds = {name: each.annotation for name, each in signature.parameters.items() if _has_limits(each.annotation)}

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            if name in kinds:
                bound.arguments[name] = checked_number(name, value, kinds[name])
        return function(*bound.args, **bound.kwargs)

    return call


def checked_number(name: str, value: Any, kind: Any) -> Any:
    """`value` as a plain `int` or `float`, which JSON can hold. NumPy's numbers are accepted, and so is 1e4 as an int.

    `kind` has both limits, as in `Annotated[int, Field(ge=1, le=9)]` or `Annotated[float, Field(gt=0, le=9)]`.
    """
    if isinstance(value, np.generic):
        value = value.item()  # Pydantic would read a NumPy integer as a float, and lose the last digits of a seed.
    adapter = TypeAdapter(kind)
    schema = adapter.json_schema()
    schema = schema.get("anyOf", [schema])[0]
    wanted = "a whole number" if schema["type"] == "integer" else "a number"
    # Pydantic would convert truth values and text. Its strict mode would refuse 1e4 too.
    if value is None or (isinstance(value, Real) and not isinstance(value, bool)):
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            if error.errors()[0]["type"].startswith(("greater_than", "less_than", "int_parsing_size")):
                wanted = _limits_in_words(schema)
    raise InputError(f"{name} must be {wanted}, not {shorten(_shown(value))}.")


def _has_limits(annotation: Any) -> bool:
    return any(get_origin(each) is Annotated for each in (annotation, *get_args(annotation)))


def _shown(value: Any) -> str:
    if type(value) is int:
        return f"{Decimal(value):,}"  # Python refuses to print an int of thousands of digits.
    return f"the text {value!r}" if isinstance(value, str) else str(value)


def _limits_in_words(schema: dict[str, Any]) -> str:
    if "minimum" in schema:
        return f"from {schema['minimum']:,} to {schema['maximum']:,}"
    return f"more than {schema['exclusiveMinimum']:,} and at most {schema['maximum']:,}"
