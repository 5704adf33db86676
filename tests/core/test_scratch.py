import numpy as np

from tangled_search.core.compiled.scratch import recycled_array


def test_memory_is_used_again_only_once_its_last_view_has_gone():
    kind = np.dtype(np.int64)
    first = recycled_array((4, 100), kind)
    first[:] = 7
    view = first[1, 2:]
    del first
    other = recycled_array((4, 100), kind)
    other[:] = 1
    assert (view == 7).all()
    del other, view
    assert (recycled_array((2, 100), kind) == 7).all()
