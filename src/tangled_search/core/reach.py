"""A hash of all that a user's class, function or object can reach in this process.

The walk follows live objects, so a file, a script and a notebook are treated alike. A function is its instructions and
the variables that they name, which leaves out comments, docstrings and unrelated code. An object is its class and its
contents. A library's code is known by its name alone.
"""

import copyreg
import dis
import hashlib
import importlib.util
import random
import subprocess
import sys
from collections.abc import Iterator, MappingView
from contextlib import suppress
from functools import cached_property
from itertools import chain, takewhile
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from tangled_search.core.sources import PACKAGE, file_of, is_library, modules_digest

_ATOMS = (type(None), bool, float, complex, str, type(...))
_METHODS = (FunctionType, classmethod, staticmethod)
_LEAST_ENTROPY = 2**96  # NumPy takes 128 bits from the system for a generator that has no seed.


def reach_digest(root: Any, package: str) -> str:
    """`package` counts as the user's own even if it is installed."""
    walk, digest = _Walk(package), hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}  # Holding each object stops its id from being used again.
    waiting = [root]
    while waiting:  # A loop, since a chain of objects can be longer than Python's stack.
        value = waiting.pop()
        kind = type(value)
        if kind in _ATOMS:
            digest.update(f"{value!r},".encode())
        elif kind is int:
            digest.update(f"{value:#x},".encode())
        elif kind in (bytes, bytearray):
            digest.update(b"b" + hashlib.sha256(value).digest())
        elif id(value) in seen:
            digest.update(f"@{seen[id(value)][0]},".encode())
        else:
            if kind not in (tuple, frozenset):  # Whether two equal constants are one object is the compiler's choice.
                seen[id(value)] = len(seen), value
            parts = walk.parts(value)
            digest.update(f"{kind.__name__}({len(parts)})".encode())
            waiting += parts
    return digest.hexdigest()[:16]


class _Walk:
    """Takes objects apart."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._modules: dict[str, bool] = {}

    def parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (tuple, list) or isinstance(value, MappingView):
            return list(value)
        if kind in (dict, MappingProxyType):
            return list(chain.from_iterable(list(value.items())))
        if kind in (set, frozenset):
            return sorted(value, key=repr)
        if kind is memoryview:
            return [value.tobytes()]
        if isinstance(value, ModuleType):
            return [value.__name__, *(_variables(vars(value)) if self._is_own(value.__name__) else ())]
        if isinstance(value, type):
            return self._class_parts(value)
        if callable(value) and (name := self._library_name(value)):
            return [name]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, CellType):
            with suppress(ValueError):  # The variable has no value yet.
                return [value.cell_contents]
            return []
        if not self._is_own(kind.__module__) and (inner := _wrapped(value)) is not None:
            return [inner]  # The wrapper's own contents are a cache, or compiled code.
        return self._contents(value)

    def _is_own(self, module: str) -> bool:
        if module not in self._modules:
            package, file = module.partition(".")[0], file_of(module)
            if file is None:  # A notebook and a folder with no `__init__` have no file either.
                origin = getattr(getattr(sys.modules.get(module), "__spec__", None), "origin", None)
                own = origin is None and package not in sys.stdlib_module_names
                own = own and (package == module or self._is_own(package))
            else:
                own = package == self._package or not is_library(module, file)
            self._modules[module] = own and package != PACKAGE
        return self._modules[module]

    def _library_name(self, value: Any) -> str | None:
        """The name of a library's function. Some, such as `random.choice`, are methods of an object that it keeps."""
        name = getattr(value, "__name__", None)
        module = _module_of(value.__self__ if isinstance(value, MethodType | BuiltinMethodType) else value)
        if isinstance(name, str) and not self._is_own(module) and getattr(sys.modules.get(module), name, None) is value:
            return f"{module.partition('.')[0]}.{name}"
        return None

    def _class_parts(self, kind: type) -> list[Any]:
        if not self._is_own(kind.__module__):
            return [kind.__module__.partition(".")[0], kind.__qualname__]
        # Python and libraries keep their own records of a class under special names, and add some on first use.
        members = {key: each for key, each in vars(kind).items() if not _is_special(key) or isinstance(each, _METHODS)}
        return [kind.__qualname__, kind.__bases__, *sorted(members.items())]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        given = [function.__defaults__, function.__kwdefaults__, function.__closure__]
        if self._is_own(function.__globals__.get("__name__", "")):
            return [*given, vars(function), *self._code_parts(function.__code__, function.__globals__)]
        if (inner := _wrapped(function)) is not None:
            return [function.__code__.co_qualname, inner, getattr(function, "registry", None)]
        return [function.__code__.co_qualname, *given]

    def _code_parts(self, code: CodeType, names: dict[str, Any]) -> Iterator[Any]:
        yield code.co_varnames, code.co_argcount, code.co_kwonlyargcount, code.co_exceptiontable
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if isinstance(step.argval, CodeType):
                yield from self._code_parts(step.argval, names)
                continue
            yield step.opname, step.argval
            if step.opname == "IMPORT_NAME":
                level, members = (earlier.argval for earlier in steps[index - 2 : index])
                yield self._import_digest("." * level + step.argval, members or (), names.get("__package__"))
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in names:
                yield self._narrowed(names[step.argval], steps[index + 1 :])
            elif step.opname == "LOAD_GLOBAL" and step.argval in ("globals", "eval", "exec"):
                yield _variables(names)

    def _narrowed(self, value: Any, following: list[dis.Instruction]) -> Any:
        """Of a user's module, only the member that the next instructions take from it."""
        for step in takewhile(lambda step: step.opname in ("LOAD_ATTR", "LOAD_METHOD"), following):
            if not (isinstance(value, ModuleType) and self._is_own(value.__name__) and step.argval in vars(value)):
                break
            value = vars(value)[step.argval]
        return value

    def _import_digest(self, name: str, members: tuple[str, ...], package: str | None) -> str | None:
        """A module that a function imports is known by its source, which is the same before and after it is loaded."""
        with suppress(ImportError):  # A relative import that the function itself expects to fail.
            name = importlib.util.resolve_name(name, package)
            modules = filter(self._is_own, [name, *(f"{name}.{member}" for member in members)])
            return modules_digest(modules, with_package=False, code_only=True)
        return None

    def _contents(self, value: Any) -> list[Any]:
        """What a copy of the object would be made from. A lock, a file or another handle is known by its class."""
        kind, torch = type(value), sys.modules.get("torch")
        # Neither an unseeded generator nor a process's number may make each run a new player.
        if isinstance(value, random.Random):
            return [kind]
        if isinstance(value, subprocess.Popen):
            return [kind, value.args]
        if isinstance(value, np.random.Generator):
            entropy = getattr(value.bit_generator.seed_seq, "entropy", None)
            if isinstance(entropy, int) and entropy >= _LEAST_ENTROPY:
                return [kind]
        if torch is not None and isinstance(value, torch.Tensor):  # Its usual description holds an address.
            numbers = value.detach().cpu().to_dense().contiguous().flatten()
            return [str(value.dtype), tuple(value.shape), numbers.view(torch.uint8).numpy().tobytes()]
        try:
            recipe = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
        except Exception:  # Each class refuses in its own way.
            return [kind, getattr(value, "__dict__", None)]
        if isinstance(recipe, str):
            return [kind, recipe]
        maker, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        if isinstance(value, set | frozenset):
            arguments = (frozenset(value),)
        if isinstance(state, dict):
            state = {key: each for key, each in list(state.items()) if not self._is_derived(kind, key)}
        return [kind, maker, arguments, state, list(items or ()), list(pairs or ())]

    def _is_derived(self, kind: type, key: Any) -> bool:
        """Whether a library fills this attribute in on first use."""
        member = getattr(kind, key, None) if isinstance(key, str) else None
        return isinstance(member, cached_property) and not self._is_own(member.func.__module__)


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    module = getattr(value, "__module__", None)
    return module if isinstance(module, str) else type(value).__module__


def _wrapped(value: Any) -> Any:
    if isinstance(value, classmethod | staticmethod):
        return value.__func__
    return getattr(value, "__dict__", {}).get("__wrapped__")


def _variables(names: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted((key, value) for key, value in list(names.items()) if not _is_special(key))


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")
