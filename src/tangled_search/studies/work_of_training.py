"""The work of `train`."""

import math
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.learning.driver import last_logged
from tangled_search.matches.context import Context
from tangled_search.matches.run import Run
from tangled_search.studies.costs.forecast import Work
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.measures import OPENINGS


def work_of_training(
    context: Context, trainee: LearnedAgent[Any], opponent: Agent[Any], run: Run, seconds: float | None, measures: int
) -> Work:
    """The rest of the training, and its measures. `seconds` limits its whole real time."""

    def itemise(workload: Workload) -> None:
        workload.training(trainee, last_logged(run.path), seconds or math.inf)
        if measures and any(part.seconds for part in workload.parts.values()):
            workload.trainings([opponent])
            games, plies = 2 * OPENINGS * (measures + 1), context.game.opening_plies
            workload.games(context.judge, [trainee, opponent], games, plies, OPENINGS, 1, "fewer measures")

    return Work(context, itemise, run.models)
