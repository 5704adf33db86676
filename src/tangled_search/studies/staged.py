"""A command is written as its stages. It resolves its arguments, yields the work that lies ahead, and then does it."""

import inspect
from collections.abc import Callable, Generator
from contextlib import closing
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar, get_args

from tangled_search.core.checked import checked
from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import steady_digests
from tangled_search.games.spending import caps_of
from tangled_search.studies.ahead import compiling_ahead
from tangled_search.studies.costs.estimate_result import EstimateResult
from tangled_search.studies.costs.forecast import dry_run, forecast
from tangled_search.studies.costs.work import Work

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Stages: TypeAlias = Generator[Work, None, Result]

_stages_of: dict[Callable[..., Any], Callable[..., Stages[Any]]] = {}


def staged(stages: Callable[Arguments, Stages[Result]]) -> Callable[Arguments, Result]:
    """The command that runs `stages` to their end. Before their one `yield`, they must write and spend nothing."""
    begin = checked(stages)

    @wraps(stages)
    def command(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with (
            steady_digests(),
            caps_of(),
            closing(begin(*arguments, **keywords)) as steps,
            compiling_ahead(keywords.get("workers")) as expect,
        ):
            expect(work := next(steps))
            forecast(work)
            try:
                next(steps)
            except StopIteration as end:
                return end.value
        raise AssertionError(f"{stages.__name__} yields more than once.")

    signature = inspect.signature(stages)
    vars(command)["__signature__"] = signature.replace(return_annotation=get_args(signature.return_annotation)[-1])
    _stages_of[command] = begin
    return command


def estimate(command: Callable[Arguments, Any], *args: Arguments.args, **kwargs: Arguments.kwargs) -> EstimateResult:
    """What `command` would cost: duel, tournament, experiment, race, tune, train, fit, audit or analyze.

    The arguments are checked as in a real run. No folder is written, and no costly call is made.
    """
    if command not in _stages_of:
        raise InputError(
            "Give duel, tournament, experiment, race, tune, train, fit, audit or analyze. "
            "For score and tables, use price."
        )
    with steady_digests(), caps_of(), closing(_stages_of[command](*args, **kwargs)) as steps:
        return dry_run(next(steps))
