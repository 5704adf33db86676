"""Operations of kernels on the records of a tree, whose fields a user may add to."""

from collections.abc import Callable
from typing import Any

from numba import TypingError, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from tangled_search.core.arrays import Array, Record


def span_between(first: str, count: str) -> Callable[[Array, Record], Array]:
    """Make a function for kernels: the part of a contiguous array that these two fields of a record describe.

    Nothing is checked. A function that is written in Python could not return the slice without reference counts.
    """

    def span(typing_context: Any, array: Any, record: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            start, length = (
                context.cast(
                    builder,
                    builder.load(_field(context, builder, record, arguments[1], name)),
                    record.typeof(name),
                    types.intp,
                )
                for name in (first, count)
            )
            whole, part = (
                context.make_array(array)(context, builder, arguments[0]),
                context.make_array(array)(context, builder),
            )
            data = builder.gep(whole.data, [start])
            return populate_array(part, data, [length], whole.strides, whole.itemsize, meminfo=None)._getvalue()

        return (array(array, record), generate) if array.layout == "C" else None

    return intrinsic(span)


def _field(context: Any, builder: Any, kind: Any, record: Any, name: str) -> Any:
    return cgutils.get_record_member(builder, record, kind.offset(name), context.get_data_type(kind.typeof(name)))


def _copy_shared_fields(typing_context: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, records: Any) -> Any:
        for name in sorted(source.fields.keys() & target.fields.keys()):
            value = builder.load(_field(context, builder, source, records[0], name))
            builder.store(value, _field(context, builder, target, records[1], name))
        return context.get_dummy_value()

    return types.void(source, target), generate


def _as_index(typing_context: Any, returned: Any) -> Any:
    if isinstance(returned, types.Optional):
        raise TypingError("select and choose should return the index of a child on every path, and never None")
    if not isinstance(returned, types.Integer):
        raise TypingError(f"select and choose should return the index of a child, which is an integer, not {returned}")
    return types.int64(types.int64), lambda context, builder, signature, arguments: arguments[0]


# (source, target): copy each field that both records have, which must have one type in both.
copy_shared_fields: Any = intrinsic(_copy_shared_fields)
# (returned): an int64. Anything but an integer does not compile.
as_index: Any = intrinsic(_as_index)
