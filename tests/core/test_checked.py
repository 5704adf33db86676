from typing import Annotated

import numpy as np
import pytest
from pydantic import Field

import tangled_search as ts
from tangled_search.core.checked import Seed, checked
from tangled_search.core.seeds import MAX_SEED


@checked
def command(
    spec: str,
    games: Annotated[int, Field(ge=1, le=20_000)] = 1,
    *,
    seconds: Annotated[float, Field(gt=0, le=3600)] | None = None,
    seed: Seed = 0,
):
    yield spec, games, seconds, seed


@pytest.mark.parametrize("number", [1000, 1e3, np.int16(1000), np.uint64(1000), np.float32(1000), np.float64(1000)])
def test_any_kind_of_number_becomes_a_plain_one_and_other_arguments_are_untouched(number):
    spec, games, seconds, _ = next(command(given := {"name": "mcts"}, number, seconds=number))
    assert spec is given
    assert (type(games), games, type(seconds), seconds) == (int, 1000, float, 1000)


def test_a_large_seed_keeps_every_digit_and_an_optional_number_may_be_none():
    assert next(command("", seconds=None, seed=np.uint64(MAX_SEED - 1))) == ("", 1, None, MAX_SEED - 1)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("games", 0, "from 1 to 20,000, not 0"),
        ("games", 1e30, "from 1 to 20,000, not 1e"),
        pytest.param("games", 10**5000, "from 1 to 20,000, not 100,000", id="huge"),
        ("games", 2.5, "a whole number, not 2.5"),
        ("games", np.float32(2.5), "a whole number, not 2.5"),
        ("games", np.inf, "a whole number, not inf"),
        ("games", True, "a whole number, not True"),
        ("games", np.True_, "a whole number, not True"),
        ("games", "10", "a whole number, not the text '10'"),
        ("games", None, "a whole number, not None"),
        ("seconds", 0, "more than 0 and at most 3,600, not 0"),
        ("seconds", np.nan, "more than 0 and at most 3,600, not nan"),
        ("seconds", "1", "a number, not the text '1'"),
    ],
)
def test_a_wrong_number_is_refused_by_name_before_a_generator_starts(name, value, message):
    with pytest.raises(ts.InputError, match=f"^{name} must be {message}"):
        command("", **{name: value})


def test_a_command_checks_its_numbers():
    with pytest.raises(ts.InputError, match="seed must be from 0"):
        ts.check_game("hex", seed=-1)
