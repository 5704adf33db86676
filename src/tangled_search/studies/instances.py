"""A match over several random instances of a game. Each instance is a run of its own, inside the match's folder."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.storage.run_folder import RunFolder, open_run_folder
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.matches.run_log import POOLED, instance_folder

MAX_INSTANCES = 10_000

InstanceCount = Annotated[int, Field(ge=1, le=MAX_INSTANCES)]


def each_instance(
    context: Context, executor: Executor, match: Match, folder: RunFolder, count: int | None
) -> Generator[tuple[Context, Match, RunFolder], None, None]:
    """Each instance's context, locked folder and match, which is still to be given agents. They are closed after it.

    With no `count`, the match is its own only instance.
    """
    if count is None:
        yield context, match, folder
        return
    if instance_folder(folder.path, count).exists():
        raise InputError(f"{folder.path} already holds more than {count:,} instances. Nothing was changed.")
    folder.claim({"game": context.game.identity, "seed": context.seed}, {})
    kind = folder.kind.removesuffix(POOLED.format(""))
    with task("Playing instances", count) as advance:
        for number in range(count):
            seed = (context.seed + number) % (MAX_SEED + 1)
            own = Context(context.game.instance_number(number), None, seed, context.workers)
            with closing(executor), open_run_folder(instance_folder(folder.path, number), kind) as inner:
                yield own, replace(match, judge=own.judge, openings=match.openings._replace(seed=seed)), inner
            advance(1)
