"""Compile Numba kernels on first use, and keep the machine code in the cache.

Numba's own cache misses edits to a callee's file, and cannot load an index that mentions a type whose module is
absent. So each kernel gets one folder for each game, named by a hash of every source file that it can reach.
"""

import gc
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial, wraps
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.typing.templates import AttributeTemplate, infer_getattr, make_overload_method_template
from numba.extending import overload, overload_method, register_jitable

from tangled_search.core.compiled.edits import forget_after_edit
from tangled_search.core.compiled.errors import compiling
from tangled_search.core.compiled.pasted import PastedCompiler
from tangled_search.core.own_identity import code_digest
from tangled_search.core.progress import task
from tangled_search.core.sources import is_current, modules_digest
from tangled_search.core.storage.cache import check_or_clear, entry_folder, locked, seal
from tangled_search.core.user_code import full_name, is_own
from tangled_search.core.workers import uncharged

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type)
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can run without Numba's reference counts. Those are atomic operations on every
# array passed to a function, which cost more than a tree search does and make threads contend for shared tables.
JIT_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINE_OPTIONS = {"forceinline": True, "pipeline_class": PastedCompiler, **JIT_OPTIONS}

_creating = threading.Lock()
_watchers: list[Callable[[], None]] = []


def inline(function: Function) -> Function:
    """Let kernels call `function`, and paste its machine code into them."""
    return cast(Function, register_jitable(**INLINE_OPTIONS)(function))


# Numba takes the type of a NamedTuple with no fields for false, and then calls its methods without `self`.
numba.types.BaseNamedTuple.__bool__ = lambda self: True


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    """Lets compiled code call any method of any NamedTuple, which is pasted into its caller."""

    key = numba.types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        if not inspect.isfunction(method := inspect.getattr_static(owner.instance_class, name, None)):
            return None
        template = _method_template(method)
        self.context.refresh()
        return template(self.context).resolve(owner, template._attr)


@cache
def _method_template(method: Callable[..., Any]) -> Any:
    """Numba knows a method by its name alone, so each function gets a name that no other has."""
    choose = _choosing(method)
    options = {"jit_options": INLINE_OPTIONS, "strict": False}
    overload(choose, **options)(choose)
    name = f"{method.__name__}@{id(choose)}"
    return make_overload_method_template(numba.types.BaseNamedTuple, name, choose, "never", **options)


def _choosing(function: Callable[..., Any]) -> Callable[..., Any]:
    """For Numba's `overload`: choose `function`, whatever the arguments."""
    return wraps(function)(lambda *_, **__: function)


def _as_default_method(function: Callable[..., Any]) -> None:
    register = overload_method(numba.types.BaseNamedTuple, function.__name__, jit_options=INLINE_OPTIONS, strict=False)
    register(_choosing(function))


def inline_methods(protocol: Class) -> Class:
    """In kernels, a NamedTuple that lacks one of the methods of `protocol` gets the protocol's."""
    for name, method in vars(protocol).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _as_default_method(method)
    return protocol


def optional_method(function: Function) -> Function:
    """Let kernels call `function`, also as a method. A first argument's own method of that name comes first."""
    choose = wraps(function)(lambda owner, *_: getattr(owner.instance_class, function.__name__, function))
    overload(function, jit_options=INLINE_OPTIONS, strict=False)(choose)
    _as_default_method(function)
    return function


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make `function` an entry point from Python, which releases the GIL and takes positional arguments only.

    The caller allocates: array expressions and assignment of one slice to another do not compile here. The classes
    of the first three arguments, which for a search are the game's rules, the evaluator and the search's rule, choose
    the cache folder.
    """
    dispatchers: dict[tuple[type, ...], Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        owners = tuple(map(type, arguments[:3]))
        if (dispatcher := dispatchers.get(owners)) is None:
            with _creating, uncharged():
                if (dispatcher := dispatchers.get(owners)) is None:
                    forget = partial(dispatchers.pop, owners, None)
                    dispatcher = dispatchers[owners] = _dispatcher(function, owners, forget)
        return dispatcher(*arguments)

    return cast(Callable[Parameters, Result], call)


@contextmanager
def watching_misses(watcher: Callable[[], None]) -> Iterator[None]:
    """Call `watcher` whenever a kernel is about to be compiled for the cache, on the thread that needs the kernel."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache with checksums, since damaged code crashes. Whoever loads or saves holds the lock of `folder`."""

    def __init__(self, function: Callable[..., Any], key: dict[str, Any]) -> None:
        self._key = key
        self.folder = entry_folder("kernels", key)
        # Numba reads this setting once, as it chooses where a function's cache will live.
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self.folder)
        try:
            with locked(self.folder):
                check_or_clear(self.folder)
                super().__init__(function)
        finally:
            numba.config.CACHE_DIR = users_folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (compiled := super().load_overload(signature, context)) is None:
            for watcher in list(_watchers):
                watcher()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        super().save_overload(signature, compiled)
        seal(self.folder, self._key)


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Python's collector waits meanwhile. It would walk Numba's many objects again and again."""
        if not gc.isenabled():
            return super().compile_extra(function)
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            gc.enable()


def _dispatcher(function: Callable[..., Any], owners: tuple[type, ...], forget: Callable[[], Any]) -> Any:
    dispatcher = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **JIT_OPTIONS)(function)
    lock: Callable[[], AbstractContextManager[None]] = nullcontext
    kinds = [owner for owner in owners if issubclass(owner, tuple) and owner is not tuple]
    defined: list[Any] = [function, *kinds]
    own = [each for each in defined if is_own(each)]
    if all(map(is_current, defined)):  # A game that is defined in a notebook has no file whose edits could be noticed.
        key = {
            "kernel": full_name(function),
            "for": " and ".join(map(full_name, owners)),
            "sources": modules_digest(each.__module__ for each in defined),
            "numba": numba.__version__,
        }
        if own:  # A global is compiled in with the value that it has.
            key["values"] = code_digest(*own)
        dispatcher._cache = _CheckedCache(function, key)
        # It is held while compiling too, so that another process waits for the result and does not repeat the work.
        lock = partial(locked, dispatcher._cache.folder)
    if own:
        forget_after_edit(own, forget)
    compile_signature = dispatcher.compile

    def compile_uncharged(signature: Any) -> Any:
        name = function.__module__.removeprefix("tangled_search.")
        with uncharged(), task(f"Compiling {name} kernels"), lock(), compiling(*([] if is_own(function) else own)):
            return compile_signature(signature)

    dispatcher.compile = compile_uncharged  # Numba calls this for each new set of argument types.
    return dispatcher
