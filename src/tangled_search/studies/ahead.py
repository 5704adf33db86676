"""Compile a command's later kernels on a second core, while the command compiles its first ones.

Numba compiles one function at a time in a process. So a child process rehearses the command's searches and trainings,
from the last to the first, which leaves their kernels in the cache. Whichever process reaches a kernel first compiles
it. The child is told of no adjudicator, model or user's class, and the command never depends on it.
"""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import make_agent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.core.compiled.kernels import watching_misses
from tangled_search.core.processes import Program, ProgramError
from tangled_search.core.workers import worker_count
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import rebuild_game
from tangled_search.studies.costs.samples import time_move, time_training_game
from tangled_search.studies.costs.work import ToAsk, ToPlay, ToTrain, Work

_LEAST_WORKERS = 2
_REHEARSAL_SECONDS = 0.05  # A training must get as far as learning from its first games.
# With -P, no file in the current folder is imported.
_CHILD = [sys.executable, "-P", "-m", "tangled_search.studies.ahead"]
_LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(("adjudicator", "model", "label", "budget", "seconds"), True),
    "train": {"adjudicator", "late_adjudicator"},
}


@contextmanager
def compiling_ahead(workers: Any) -> Iterator[Callable[[Work], None]]:
    """Yield the function that is given the command's work, once that is known."""
    with closing(_Child(workers)) as child, watching_misses(child.start):
        yield child.expect


class _Child:
    """It starts with the first kernel that the cache lacks, so it can import while the command resolves its specs."""

    def __init__(self, workers: int | None) -> None:
        self._workers = workers
        self._program: Program | None = None
        self._work: Work | None = None

    def start(self) -> None:
        """Numba's lock lets only one thread call this at a time."""
        if self._program is None and worker_count(self._workers) >= _LEAST_WORKERS:
            with suppress(ProgramError):
                self._program = Program(_CHILD, timeout=0)
            self._send()

    def expect(self, work: Work) -> None:
        self._work = work
        self._send()

    def close(self) -> None:
        if self._program is not None:
            self._program.kill()

    def _send(self) -> None:
        if self._program is not None and self._work is not None:
            game = self._work.context.game
            job = "" if game.own_code else json.dumps([game.definition, game.label, _specs(self._work)])
            with suppress(ProgramError):
                self._program.send(job)


def _specs(work: Work) -> list[tuple[dict[str, Any], bool]]:
    """The spec of one built-in search of each name, and whether it trains. The command's first agent comes last."""
    agents = [item.agent for item in work.items if isinstance(item, ToTrain | ToAsk)]
    agents += [agent for item in work.items if isinstance(item, ToPlay) for agent in item.match.agents]
    trained = {item.agent.name for item in work.items if isinstance(item, ToTrain)}
    specs = {}
    for agent in agents:
        if isinstance(agent, SearchingAgent) and not agent.own_code:
            keys = agent.settings.model_dump(mode="json", exclude_unset=True, exclude=_LEFT_OUT)
            off_gpu = {"device": "cpu"} if hasattr(agent.settings, "device") else {}
            if "rule" not in keys.keys() | keys.get("train", {}):  # The child imports no user's code.
                specs[agent.name] = {"name": agent.name} | keys | off_gpu
    return [(spec, name in trained) for name, spec in reversed(specs.items())]


def _rehearse(job: str) -> None:
    definition, label, specs = json.loads(job)
    referee = make_referee(rebuild_game(definition, label), workers=1)
    for spec, trains in specs:
        time_move(agent := make_agent(spec, referee), seconds=0)
        if trains and isinstance(agent, LearnedAgent):
            time_training_game(agent, seconds=_REHEARSAL_SECONDS)


def _exit_with_input() -> None:
    """The child's input ends when the command's process does, however that dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__" and (line := sys.stdin.readline().strip()):
    threading.Thread(target=_exit_with_input, daemon=True).start()
    _rehearse(line)
