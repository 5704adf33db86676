"""A paired match between two agents, in the order in which things happen."""

import math
from contextlib import closing
from dataclasses import replace

from tangled_search.agents.registry import AgentLike, make_agents
from tangled_search.core.defaults import DEFAULT_GAME, MATCH_GAMES, SPRT_GAMES
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.match import PAIRING, plan_match
from tangled_search.matches.playing import MatchInFolder
from tangled_search.matches.run import choices_of_run, run_of_match
from tangled_search.stats.sprt import SequentialTest, Sprt
from tangled_search.studies.costs.work import work_of_match
from tangled_search.studies.duel_result import DuelResult, summarise_duel
from tangled_search.studies.evidence import examine, pooled
from tangled_search.studies.exact.accuracy import position_count
from tangled_search.studies.exact.audit import PositionCountOrZero
from tangled_search.studies.exact.positions import to_ask
from tangled_search.studies.instances import InstanceCount, each_instance
from tangled_search.studies.staged import Stages, staged


@staged
def duel(
    first: AgentLike,
    second: AgentLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    games: int | None = None,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    instances: InstanceCount | None = None,
    positions: PositionCountOrZero | None = None,
    sprt: bool | Sprt = False,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> Stages[DuelResult]:
    """Play `games` games (400), each random opening from both seats. An odd number is rounded up.

    `openings` is a file to take them from, and `instances` shares the games among so many random instances. On a
    solved game, both agents are also asked about the same critical `positions`.
    With `sprt`, stop as soon as a sequential test has its verdict, and at the latest after `games` (20,000).
    `out` keeps the log. If it holds the start of the same duel, the duel resumes where it stopped.
    """
    # Resolve: every default is filled in, and every argument is checked.
    context = Context(game, judge, seed, workers)
    test = SequentialTest(Sprt() if sprt is True else sprt) if sprt else None
    if test is not None and instances is not None:
        raise InputError("A sequential test needs independent pairs of games, so it cannot pool instances.")
    specs, choices = [first, second], choices_of_run(out)
    match = plan_match(
        context,
        make_agents(specs, context.judge, choices),
        [PAIRING],
        games=SPRT_GAMES if sprt and games is None else games,
        opening_plies=opening_plies,
        openings=openings,
        instances=instances,
    )
    match, shares = replace(match, is_tested=test is not None), instances or 1
    all_games = MATCH_GAMES if sprt else 2 * match.size * shares
    positions = math.ceil(position_count(context, match.agents, all_games, positions) / shares)
    run = run_of_match("duel", context, match, out, instances)

    # Announce the work, if it is long. A dry run ends here.
    yield work_of_match(context, match, run, instances, [to_ask(agent, positions) for agent in match.agents])

    with (
        open_executor(cluster, context.workers) as executor,
        run.open() as folder,
        closing(each_instance(context, executor, match, folder, instances, specs, choices)) as parts,
    ):
        evidence = []
        for part_context, part, part_folder in parts:  # With no instances, the one part is the whole match.
            in_folder = MatchInFolder(part, part_folder)

            # Tabulate: on a small board, the judge scores every ending, so that searches can look them up.
            executor.tabulate([part.judge], always=positions > 0)
            executor.tabulate(agent.referee for agent in part.agents)

            # Train, unless the run or the cache has the models. The run keeps its own copies.
            executor.train(part.agents, run.models)
            executor.prepare(part.agents)
            in_folder.record()
            run.models.keep(part.agents)

            # Play the games that the folder lacks, and compare their moves with perfect play.
            blocks = in_folder.play(executor, test)
            evidence.append(examine(part_context, executor, part, blocks, positions))

            # Summarise.
            result = part_folder.finish(summarise_duel(part_context, part, evidence[-1], test))
        if instances is not None:
            result = folder.finish(summarise_duel(context, match, pooled(context, match, evidence, positions)))
        return result
