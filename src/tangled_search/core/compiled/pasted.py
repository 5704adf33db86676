"""Compile the functions that kernels call only as far as a kernel needs them.

Numba would optimise each such function in full and make machine code for it, which nothing runs, and then do both
again in each caller. It would also compile the function once for kernels and once for other such functions.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from tangled_search.core.user_code import is_own

_compiled: dict[tuple[Any, ...], Any] = {}  # Numba's lock on compiling guards this.
_checked: set[type] = set()


def check_bounds_in(kind: type) -> None:
    """From now on, an index that is out of range raises IndexError in a user's function that is given this NamedTuple.

    It always does in one that is given records, which are the nodes of a tree. A game's rules are not slowed by this.
    """
    _checked.add(kind)


def _is_checked(argument: Any) -> bool:
    is_records = isinstance(getattr(argument, "dtype", argument), types.Record)
    return is_records or getattr(argument, "instance_class", None) in _checked


def forget_pasted() -> None:
    _compiled.clear()


class PastedCompiler(Compiler):  # type: ignore[misc]
    """The `pipeline_class` of a function that only compiled code calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        if (key := (function, state.args, state.flags.copy())) not in _compiled:
            if is_own(function) and any(map(_is_checked, state.args)):
                state.targetctx = state.targetctx.subtarget(enable_boundscheck=True)
            state.library = _PastedLibrary(state.targetctx.codegen(), function.__qualname__)
            _compiled[key] = super().compile_extra(function)
        return _compiled[key]._replace(metadata={})  # Each caller writes its own timings there.


class _PastedLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """Keep a copy for callers to link, and tell LLVM to make no machine code of the original."""
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name in ("external", "linkonce_odr"):
                self._shared_module.get_function(function.name).linkage = "linkonce_odr"
                function.linkage = "available_externally"
