"""Call Python from inside a kernel."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _call_python(typing_context: Any, address: Any, numbers: Any) -> Any:
    """`call_python(id(function), integers)` is `function(*integers)`, an integer. The caller keeps `function` alive.

    It takes the GIL for the call. An exception leaves the kernel at once, and reaches the kernel's caller.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        boxed = [python.long_from_longlong(number) for number in cgutils.unpack_tuple(builder, arguments[1])]
        answer = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), boxed)
        for number in boxed:
            python.decref(number)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        result = python.long_as_longlong(answer)
        python.decref(answer)
        python.gil_release(gil)
        return result

    return types.int64(types.int64, types.UniTuple(types.int64, len(numbers))), generate


call_python = intrinsic(_call_python)
