import pytest

from tangled_search.core.units import format_bytes, format_seconds


@pytest.mark.parametrize(
    ("count", "words"),
    [(999, "999 bytes"), (999_400, "999 kB"), (999_999, "1 MB"), (10**18 - 1, "10^3 PB"), (10**400, "10^385 PB")],
)
def test_a_size_has_three_figures_and_no_exponent_below_the_last_unit(count, words):
    assert format_bytes(count) == words


def test_a_duration_takes_the_largest_unit_that_it_fills():
    durations = [59, 90, 36 * 3600, 2 * 365 * 86400]
    assert list(map(format_seconds, durations)) == ["59 s", "1.5 min", "1.5 days", "2 years"]
