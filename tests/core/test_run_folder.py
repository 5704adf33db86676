"""A folder belongs to one identity, whichever of two came first."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, given, settings, strategies as st

from tangled_search.core.errors import InputError
from tangled_search.core.storage.run_folder import RunFolder

# Few names and values, so that two identities often differ in one key alone.
NAMES = st.sampled_from(["a", "b", "c"])
SCALARS = st.sampled_from([0, 2, 0.5, "", "x", True])


def values(scalars):
    return st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner), max_leaves=5
    )


OPTIONS = st.dictionaries(NAMES, values(SCALARS | st.none()))
IDENTITIES = st.fixed_dictionaries({}, optional={"judge": values(SCALARS), "seed": SCALARS, "options": OPTIONS})


def without_one_key(value):
    """Every value that lacks one key of `value`, at any depth."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: shorter} for shorter in without_one_key(inner))
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            yield from ([*value[:place], shorter, *value[place + 1 :]] for shorter in without_one_key(inner))


def resumes(stored, wanted):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.json").write_text(json.dumps({"kind": "duel", "format": 1, "identity": stored}))
        try:
            RunFolder(Path(folder), "duel").require(wanted)
        except InputError as error:
            assert "a different run: its " in str(error)
            return False
    return True


@settings(max_examples=200)
@given(IDENTITIES, IDENTITIES)
def test_unequal_identities_are_refused_in_both_directions(first, second):
    assume(first != second)
    assert resumes(first, first)
    for other in (second, *without_one_key(first)):
        assert not resumes(first, other)
        assert not resumes(other, first)


@pytest.mark.parametrize(("stored", "wanted"), [({"openings": None}, {}), ({}, {"openings": None})])
def test_a_setting_that_is_not_set_need_not_be_recorded(stored, wanted):
    assert resumes(stored, wanted)
