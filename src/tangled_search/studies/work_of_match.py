"""The work of a duel or a tournament."""

from tangled_search.matches.context import Context
from tangled_search.matches.match import Match
from tangled_search.matches.run import Run
from tangled_search.matches.run_log import instance_folder, logged_openings
from tangled_search.studies.costs.forecast import Work
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.exact.positions import add_asking_cost


def work_of_match(context: Context, match: Match, run: Run, instances: int | None, positions: int = 0) -> Work:
    """The work that the run's folder does not hold already."""

    def itemise(workload: Workload) -> None:
        workload.trainings(match.agents)
        workload.match(match, run.path)
        for agent in match.agents if positions else ():
            add_asking_cost(workload, agent, positions)
        if instances is not None:
            logs = (logged_openings(instance_folder(run.path, number)) for number in range(instances))
            workload.repeat(sum(log.get(match.pairings[-1], 0) < match.size for log in logs))

    return Work(context, itemise, run.models)
