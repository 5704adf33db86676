"""Specs: `name:key=value,key=value`, a TOML file or a mapping, for agents, games and adjudicators alike."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self, TypeAlias, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticKnownError

from tangled_search.core.errors import InputError, shorten, unknown
from tangled_search.core.storage.documents import read_toml, require_modest
from tangled_search.core.storage.files import user_path
from tangled_search.core.user_code import full_name

SpecLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

# One key=value. A value that is wholly in quotes or brackets may hold commas.
_PAIR = re.compile(r"""(?:[^,=]*=\s*(?:"([^"]*)"|'([^']*)'|([\[({][^=]*[\])}]))\s*|[^,]+)(?=,|$)""")
# Words for each type, by pydantic's name for it and by Python's.
_KINDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "string": "text", "list": "a list"}
_KINDS |= {"str": "text", "path": "a path", "dict": "a table"}

# A setting that is itself a spec. `adjudicator=sa` is short for `adjudicator.name=sa`.
NestedSpec = Annotated[
    dict[str, Any], BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)
]


class Settings(BaseModel):
    """The keys of one kind of spec. Give each field a description: `list` shows it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, protected_namespaces=()
    )
    # Keys of a nested group that may be written without its prefix, and the group that each belongs to.
    shortcuts: ClassVar[Mapping[str, str]] = {}

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_bool_for_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Pydantic would read true as 1."""
        if isinstance(value, bool):
            kinds = _member_types(cls.model_fields[info.field_name or ""].annotation)
            if bool not in kinds and (int in kinds or float in kinds):
                raise PydanticKnownError("float_type" if float in kinds else "int_type")
        return value

    @model_validator(mode="before")
    @classmethod
    def _expand_shortcuts(cls, options: Any) -> Any:
        for key, group in cls.shortcuts.items():
            if isinstance(options, dict) and key in options and isinstance(options.get(group, {}), dict):
                if key in options.get(group, {}):
                    raise ValueError(f"{key} is given twice, once as {group}.{key}")
                options = {**options, group: {**options.get(group, {}), key: options[key]}}
                del options[key]
        return options

    def filled_with(self, defaults: Mapping[str, Any]) -> Self:
        """These settings, with the value in `defaults` of each of their keys that was not given."""
        open_keys = type(self).model_fields.keys() - self.model_fields_set
        return self.model_copy(update={key: value for key, value in defaults.items() if key in open_keys})


SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class Spec:
    """A parsed spec whose options have not been checked yet."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    text: str = ""  # As typed, for labels and messages.

    def settings(self, model: type[SettingsT]) -> SettingsT:
        """The options as `model`, or an error that names the first key that is wrong."""
        try:
            return model.model_validate(self.options)
        except ValidationError as error:
            raise _explain(error, model, self.text or self.name) from None


def parse_spec(spec: SpecLike, kind: str, names: Collection[str], *, allow_files: bool = False) -> Spec:
    """Parse `spec`, whose name is one of `names` or, with `allow_files`, the path of a file that is not TOML."""
    if isinstance(spec, Mapping):
        require_modest(options := dict(spec), f"The {kind} spec")
        if "name" not in options:
            raise InputError(f"The {kind} spec has no name. Choose from: {', '.join(names)}.")
        name, text = str(options.pop("name")), format_spec(spec)
    else:
        text = os.fspath(spec).strip()
        name, option_text = _split(text, names)
        options = {}
        if name.lower() not in names and name.lower().endswith(".toml"):
            if "name" not in (options := read_toml(user_path(name))):
                raise InputError(f"{user_path(name)} has no 'name' key to say which {kind} it defines.")
            name = str(options.pop("name"))
        options = merge_options(options, _parse_options(option_text, text))
    if name.lower() in names:
        return Spec(name.lower(), options, text)
    if allow_files and _is_file(name):
        return Spec(name, options, text)
    raise unknown(kind, name, names, "(and there is no such file)" if allow_files else "")


def format_spec(spec: Mapping[str, Any], *, quoted: bool = False) -> str:
    """The one-line form of a spec given as a mapping. If it is to be parsed again, values with commas are `quoted`."""
    pairs = _flatten({key: value for key, value in spec.items() if key != "name"}, "")
    if quoted:
        pairs = [re.sub(r"=([^\[].*,.*)", r'="\1"', pair, count=1) for pair in pairs]
    return f"{spec['name']}:{','.join(pairs)}" if pairs else str(spec["name"])


def dotted_items(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested tables, with keys such as `train.games`."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from dotted_items(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def merge_options(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `overrides` on top. A nested spec that is given another name starts afresh."""
    merged = dict(base)
    for key, value in overrides.items():
        old = merged.get(key)
        if isinstance(value, Mapping) and old is not None:
            old = old if isinstance(old, Mapping) else {"name": old}
            if value.get("name", old.get("name")) == old.get("name"):
                value = merge_options(old, value)
        merged[key] = value
    return merged


def nested_settings(model: type[Settings], key: str) -> type[Settings] | None:
    """The settings class of `model`'s field `key`, if it has one of its own."""
    annotation = model.model_fields[key].annotation
    return annotation if isinstance(annotation, type) and issubclass(annotation, Settings) else None


def _member_types(annotation: Any) -> list[Any]:
    return [member for part in get_args(annotation) for member in _member_types(part)] or [annotation]


def _is_file(text: str) -> bool:
    with suppress(OSError):  # Such as for an overlong name.
        return user_path(text).is_file()
    return False


def _split(text: str, names: Collection[str]) -> tuple[str, str]:
    """A spec's name and its options. A built-in name wins over a file, and an existing path may contain colons."""
    head, _, tail = text.partition(":")
    if head.strip().lower() not in names:
        ends = [len(text), *(index for index in reversed(range(len(text))) if text[index] == ":")]
        for end in ends:
            if _is_file(text[:end]):
                return text[:end], text[end + 1 :]
    return head.strip(), tail


def _parse_options(option_text: str, text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for match in _PAIR.finditer(option_text):
        if not (pair := match[0].strip()):
            continue
        key, _, value = (part.strip() for part in pair.partition("="))
        value = match[1] or match[2] or value
        if not key or not value:
            raise InputError(f"In {text!r}, {pair!r} is not of the form key=value.")
        *parents, last = key.lower().split(".")
        table = options
        for parent in parents:
            if not isinstance(table.setdefault(parent, {}), dict):
                table[parent] = {"name": table[parent]}
            table = table[parent]
        if isinstance(table.get(last), dict):
            table, last = table[last], "name"
        if last in table:
            raise InputError(f"In {text!r}, the key {key!r} is given twice.")
        table[last] = value
    require_modest(options, repr(shorten(text)))
    return options


def _flatten(options: Mapping[str, Any], prefix: str) -> list[str]:
    pairs = []
    for key, value in options.items():
        if isinstance(value, Mapping):
            pairs += _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            pairs.append(f"{prefix[:-1] if key == 'name' else prefix + key}={_as_text(value)}")
    return pairs


def _as_text(value: Any) -> str:
    """A function or an object is shown by its name, since its `str` can hold a secret token or a memory address."""
    if isinstance(value, str | os.PathLike) or not (callable(value) or hasattr(value, "__dict__")):
        return str(value)
    return full_name(value)


def _explain(error: ValidationError, model: type[Settings], text: str) -> InputError:
    problem, text = error.errors()[0], text if len(text) < 1000 else shorten(text)
    path = [str(part) for part in problem["loc"]]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        for part in path[:-1]:
            model = nested_settings(model, part) or model
        valid = [".".join([*path[:-1], name]) for name in [*model.model_fields, *model.shortcuts]]
        return unknown("key", key, valid, f"in {text!r}")
    if problem["type"] == "missing":
        return InputError(f"{text!r} needs the key {key!r}.")
    if problem["type"] == "model_type":
        return InputError(f"In {text!r}, {key!r} is a group of keys: write {key}.KEY=VALUE.")
    given, reason = problem["input"], problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not key:
        return InputError(f"In {text!r}, {reason}.")
    if problem["type"].endswith("_type") and (kind := _KINDS.get(problem["type"].removesuffix("_type"))):
        reason = f"it has the wrong type. It should be {kind}, not {_KINDS.get(type(given).__name__, 'that')}"
        if isinstance(given, str) and kind not in ("a list", "a table"):
            reason += ", so leave out the quotes"
    return InputError(f"In {text!r}, {key}={shorten(str(given))} is not allowed: {reason}.")
