"""A paired match between two agents, in the order in which things happen."""

import math
from contextlib import closing
from dataclasses import replace

from tangled_search.agents.given_game import game_for
from tangled_search.agents.registry import AgentLike
from tangled_search.core.defaults import MATCH_GAMES, SPRT_GAMES
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.match import PAIRING, plan_match
from tangled_search.matches.playing import MatchInFolder
from tangled_search.matches.run import choices_of_run, run_of_match
from tangled_search.stats.sprt import SequentialTest, Sprt
from tangled_search.studies.duel_result import DuelResult, summarise_duel
from tangled_search.studies.equal_time import make_ready, repeat_specs, timed_limits, work_of_lineup
from tangled_search.studies.evidence import examine, pooled
from tangled_search.studies.exact.accuracy import position_count
from tangled_search.studies.exact.audit import PositionCountOrZero
from tangled_search.studies.instances import InstanceCount, each_instance
from tangled_search.studies.lineup import SeedCount, line_up
from tangled_search.studies.staged import Stages, staged


@staged
def duel(
    first: AgentLike,
    second: AgentLike,
    *,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    games: int | None = None,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    instances: InstanceCount | None = None,
    seeds: SeedCount | None = None,
    equal_time: bool = True,
    positions: PositionCountOrZero | None = None,
    sprt: bool | Sprt = False,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> Stages[DuelResult]:
    """Play `games` games (400), each random opening from both seats. An odd number is rounded up.

    A learner with no model is trained from `seeds` seeds (3), which share the games. With `equal_time`, a learner and
    another method get equal CPU time, in training and for a move, where neither's spec sets that limit.
    `openings` is a file to take openings from, and `instances` shares the games among so many random instances. On a
    solved game, both agents are also asked about the same critical `positions`.
    With `sprt`, stop as soon as a sequential test has its verdict, and at the latest after `games` (20,000).
    `out` keeps the log. If it holds the start of the same duel, the duel resumes where it stopped.
    """
    # Resolve: every default is filled in, and every argument is checked.
    context = Context(game_for(game, [first, second], choices_of_run(out)), judge, seed, workers)
    test = SequentialTest(Sprt() if sprt is True else sprt) if sprt else None
    if test is not None and (instances is not None or seeds not in (None, 1)):
        raise InputError("A sequential test needs independent pairs of games, so it cannot pool instances or seeds.")
    if test is not None:
        games, seeds = SPRT_GAMES if games is None else games, 1
    sizes = {"games": games, "instances": instances}
    lineup = line_up(context, [first, second], out, seeds=seeds, equal_time=equal_time, **sizes)
    match = plan_match(
        context, lineup.agents, [PAIRING], opening_plies=opening_plies, openings=openings, seeds=lineup.seeds, **sizes
    )
    match, shares = replace(lineup.enter(match), is_tested=test is not None), instances or 1
    all_games = MATCH_GAMES if sprt else 2 * match.size * shares
    positions = math.ceil(position_count(context, match, all_games, positions) / shares)
    run = run_of_match("duel", context, match, out, instances, timed_limits(lineup))

    # Announce the work, if it is long. A dry run ends here.
    yield work_of_lineup(context, lineup, match, run, instances, positions)

    with (
        open_executor(cluster, context.workers) as executor,
        run.open() as folder,
        closing(each_instance(context, executor, match, folder, instances)) as parts,
    ):
        evidence = []
        for part_context, part, part_folder in parts:  # With no instances, the one part is the whole match.
            lineup = lineup.in_run(part_context, part_folder.path)
            in_folder = MatchInFolder(lineup.enter(part), part_folder)

            # Tabulate: on a small board, the judge scores every ending, so that searches can look them up.
            executor.tabulate([part.judge], always=positions > 0)

            # Train, unless the run or the cache has the models, and turn equal time into counts. The run keeps both.
            lineup = make_ready(lineup, part, executor, run.models)
            in_folder.record(settled := lineup.enter(part), terms=lineup.terms)
            run.models.keep(settled.all_agents)

            # Play the games that the folder lacks, and compare their moves with perfect play.
            blocks = in_folder.play(executor, test)
            evidence.append(examine(part_context, executor, settled, blocks, positions))

            # Summarise.
            repeat = repeat_specs(lineup)
            result = part_folder.finish(summarise_duel(part_context, settled, evidence[-1], repeat, test))
        if instances is not None:
            result = folder.finish(summarise_duel(context, match, pooled(context, match, evidence, positions), repeat))
        return result
