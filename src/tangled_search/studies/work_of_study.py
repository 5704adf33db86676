"""The work of an experiment or a race."""

from tangled_search.core.seeds import generator
from tangled_search.learning.driver import last_logged
from tangled_search.matches.match import OPENINGS_PER_BLOCK, PAIRING, record_bytes
from tangled_search.matches.run import Run
from tangled_search.matches.run_log import logged_openings
from tangled_search.studies.costs.forecast import Work
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.study import AUDITS_FOLDER, MATCHES_FOLDER, Study

_MEASUREMENTS_TIMED = 60


def work_of_study(study: Study, run: Run) -> Work:
    """The work that the run's folder does not hold already."""

    def itemise(workload: Workload) -> None:
        for trainee, folder in study.trainings.items():
            workload.training(trainee, last_logged(run.path / folder))
        workload.trainings(study.agents)
        _add_measurements(workload, study, run)
        if study.pool is not None:
            workload.match(study.pool.untrained_match(), run.path / study.pool_folder)

    return Work(study.context, itemise, run.models)


def _add_measurements(workload: Workload, study: Study, run: Run) -> None:
    """Only a sample of the measurements that make no costly calls is timed."""
    folder, measurements = run.path, study.measurements
    left = []
    for key, each in measurements.items():
        done = 0
        if each.match is not None:
            workload.record_bytes += 2 * each.size * record_bytes(each.context.game)
            done = logged_openings(folder / MATCHES_FOLDER / key).get(PAIRING, 0)
        elif (folder / AUDITS_FOLDER / f"{key}.json").exists():
            done = each.size
        if each.size > done:
            left.append((each, each.size - done))
    costly, free = ([row for row in left if row[0].costly == wanted] for wanted in (True, False))
    sample = [free[place] for place in generator("sample").permutation(len(free))[:_MEASUREMENTS_TIMED]]
    for each, size in costly + sample:
        count, batch = size * (1 if each.costly else len(free) / len(sample)), min(size, OPENINGS_PER_BLOCK)
        threads = len(left) * size / batch
        if each.match is not None:
            workload.games(each.context.judge, each.agents, 2 * count, each.match.openings.plies, batch, threads)
        else:
            workload.table(each.context.judge, always=True)
            workload.moves(each.agents[0], count, batch, threads, 0, "fewer positions")
