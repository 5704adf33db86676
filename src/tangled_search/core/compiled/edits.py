"""Forget the machine code of a user's classes and functions once they have changed in this process.

Numba compiles a global in with the value that it has. In a notebook, a class can stay the same object while a global
or a helper that it uses is set anew. Its hash would then describe other code than that which runs.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import _OverloadFunctionTemplate

from tangled_search.core.compiled.pasted import PastedCompiler, forget_pasted
from tangled_search.core.own_identity import call_at_new_code, present_digest


class _Compiled(NamedTuple):
    definitions: Sequence[Any]
    digests: list[str]
    forget: Callable[[], Any]


_watched: list[_Compiled] = []


def forget_after_edit(definitions: Sequence[Any], forget: Callable[[], Any]) -> None:
    """`forget` drops a kernel that is about to be compiled from the user's `definitions`."""
    _watched.append(_Compiled(definitions, [present_digest(each) for each in definitions], forget))


def _forget_edited() -> None:
    present = {each: present_digest(each) for each in {each for kernel in _watched for each in kernel.definitions}}
    edited = [kernel for kernel in _watched if kernel.digests != [present.get(each) for each in kernel.definitions]]
    if not edited:
        return
    with global_compiler_lock:
        for kernel in edited:
            _watched.remove(kernel)
            kernel.forget()
        # Any function that kernels call may have the old code pasted into it.
        forget_pasted()
        for template in _OverloadFunctionTemplate.__subclasses__():
            if template._jit_options.get("pipeline_class") is PastedCompiler:
                template._impl_cache.clear()


call_at_new_code(_forget_edited)
