"""A user's class that does not compile is named, with the method, the cause and the line."""

import inspect
from typing import NamedTuple

import numpy as np
import pytest

import tangled_search as ts
from tangled_search.core.compiled.errors import compiling

TABLE = [1, 2]


def plain(number):
    return number


@ts.inline
def marked(words):
    return words.length  # At fault.


class Sound(NamedTuple):
    size: int

    def go(self, words):
        return self.step(words)

    def twice(self, number):
        return 2 * number


class Misspelt(Sound):
    "has no attribute 'sise'"

    def step(self, words):
        return self.sise  # At fault.


class Constant(Sound):
    "LIMIT is neither a field"

    LIMIT = 3

    def step(self, words):
        return self.LIMIT  # At fault.


class Unmarked(Sound):
    "plain is a plain Python function, so mark it with @ts.inline"

    def step(self, words):
        return plain(1)  # At fault.


class Listed(Sound):
    "the global TABLE is not a number"

    def step(self, words):
        return TABLE[0]  # At fault.


class Undefined(Sound):
    "name 'nothing' is not defined"

    def step(self, words):
        return nothing  # noqa: F821  # At fault.


class TwoTypes(Sound):
    "the variable found is given two types"

    def step(self, words):
        found = 1
        if self.size:
            found = words
        return found  # At fault.


class Floating(Sound):
    "both a uint64 and an int64"

    def step(self, words):
        bits = words[0]
        while bits:
            bits &= bits - 1  # At fault.


class Miscalled(Sound):
    "missing a required argument: 'number'"

    def step(self, words):
        return self.twice()  # At fault.


class NewArray(Sound):
    "it allocates memory"

    def step(self, words):
        return np.zeros(3)[0]  # At fault.


class NewList(Sound):
    "it allocates memory"

    def step(self, words):
        return len([1, self.size])  # At fault.


class Assigning(Sound):
    "it sets the field size"

    def step(self, words):
        self.size = 1  # At fault.


class Helped(Sound):
    "in marked: array has no attribute 'length'"

    def step(self, words):
        return marked(words)


class Raising(NamedTuple):
    size: int

    def go(self, words):
        raise KeyError("at run time")


def run(kind):
    with compiling(kind, Raising):
        ts.kernel(lambda own, words: own.go(words))(kind(1), np.ones(1, np.uint64))


@pytest.mark.parametrize("kind", Sound.__subclasses__())
def test_the_message_has_the_class_the_method_the_cause_and_the_line(kind):
    with pytest.raises(ts.InputError) as raised:
        run(kind)
    source, first = inspect.getsourcelines(marked if kind is Helped else kind.step)
    (line,) = [number for number, text in enumerate(source, first) if "At fault" in text]
    message = str(raised.value)
    assert message.startswith(f"{kind.__name__}.step does not compile")
    assert kind.__doc__ in message
    assert f"test_compile_errors.py, line {line}:" in message
    assert ("allocates" in message) == (kind in (NewArray, NewList))
    assert "\n" not in message


def test_an_error_at_run_time_is_left_alone():
    with pytest.raises(KeyError, match="at run time"):
        run(Raising)
