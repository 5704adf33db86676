"""The commands that play matches and work on their records."""

from pathlib import Path
from typing import Annotated

import typer

from tangled_search.cli.command import (
    ClusterOption,
    GameOption,
    JsonOption,
    JudgeOption,
    OutOption,
    SeedOption,
    WorkersOption,
    reporting_errors,
    run,
)
from tangled_search.core.defaults import DEFAULT_GAME, MATCH_GAMES, SPRT_ELO0, SPRT_ELO1, SPRT_ERROR_RATE, SPRT_GAMES
from tangled_search.core.errors import InputError

OpeningPliesOption = Annotated[
    int | None,
    typer.Option(
        help="Random moves that start each game.", show_default="the game's; in Tangled, a third of the edges"
    ),
]
AnchorOption = Annotated[str | None, typer.Option(help="The agent that is rated 0.", show_default="the first")]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A duel's or a tournament's --out folder.")]


def duel(
    first: Annotated[str, typer.Argument(metavar="A", help="An agent, such as alphazero or mcts:budget=100.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Its opponent.")],
    games: Annotated[
        int | None,
        typer.Option(help="Rounded up to whole pairs.", show_default=f"{MATCH_GAMES}; with --sprt, up to {SPRT_GAMES}"),
    ] = None,
    opening_plies: OpeningPliesOption = None,
    sprt: Annotated[bool, typer.Option("--sprt", help="Stop once a sequential test has its verdict.")] = False,
    elo0: Annotated[float | None, typer.Option(help="A's lead under H0.", show_default=f"{SPRT_ELO0:g}")] = None,
    elo1: Annotated[float | None, typer.Option(help="A's lead under H1.", show_default=f"{SPRT_ELO1:g}")] = None,
    alpha: Annotated[float | None, typer.Option(help="Risk of a wrong H1.", show_default=f"{SPRT_ERROR_RATE}")] = None,
    beta: Annotated[float | None, typer.Option(help="Risk of a wrong H0.", show_default=f"{SPRT_ERROR_RATE}")] = None,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a match, each random opening from both seats. Results are A's."""
    from tangled_search.arena.matches.duel import duel
    from tangled_search.arena.stats.sprt import Sprt
    from tangled_search.cli.show.duel import show_duel

    options = {"elo0": elo0, "elo1": elo1, "alpha": alpha, "beta": beta}
    given = {key: value for key, value in options.items() if value is not None}
    with reporting_errors():
        if given and not sprt:
            raise InputError(f"--{next(iter(given))} applies only with --sprt.")
        test = sprt and Sprt(**given)
    run(
        lambda: duel(
            first,
            second,
            game=game,
            judge=judge,
            games=games,
            opening_plies=opening_plies,
            sprt=test,
            seed=seed,
            workers=workers,
            cluster=cluster,
            out=out,
        ),
        show_duel,
        as_json,
        resumable=out is not None,
    )


def tournament(
    agents: Annotated[
        list[str], typer.Argument(metavar="A B C... | FILE.toml", help="Agents, or one file that options override.")
    ],
    games: Annotated[int | None, typer.Option(help="For each pairing.", show_default=str(MATCH_GAMES))] = None,
    opening_plies: OpeningPliesOption = None,
    gauntlet: Annotated[bool, typer.Option("--gauntlet", help="Only the first agent plays the others.")] = False,
    anchor: AnchorOption = None,
    game: Annotated[str | None, typer.Option(help="A game's spec.", show_default=DEFAULT_GAME)] = None,
    judge: JudgeOption = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same result.", show_default="0")] = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a round robin or a gauntlet, and rate the agents."""
    from tangled_search.arena.matches.tournament import tournament
    from tangled_search.cli.show.studies import show_tournament

    run(
        lambda: tournament(
            agents[0] if len(agents) == 1 and agents[0].lower().endswith(".toml") else agents,
            game=game,
            judge=judge,
            games=games,
            opening_plies=opening_plies,
            gauntlet=gauntlet or None,
            anchor=anchor,
            seed=seed,
            workers=workers,
            cluster=cluster,
            out=out,
        ),
        show_tournament,
        as_json,
        resumable=out is not None,
    )


def experiment(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The grid, and how to measure its cells.")],
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train and measure a grid of settings over several seeds."""
    from tangled_search.arena.studies.experiment import experiment
    from tangled_search.cli.show.studies import show_experiment

    run(
        lambda: experiment(file, workers=workers, cluster=cluster, out=out),
        show_experiment,
        as_json,
        resumable=out is not None,
    )


def rescore(
    folder: FolderArgument,
    judge: Annotated[str | None, typer.Option(help="An adjudicator.", show_default="the recorded scores")] = None,
    epsilon: Annotated[float | None, typer.Option(help="The draw margin.", show_default="the recorded one")] = None,
    anchor: AnchorOption = None,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rate recorded games under another judge or draw margin."""
    from tangled_search.arena.matches.rescore import rescore
    from tangled_search.cli.show.studies import show_rescore

    run(
        lambda: rescore(folder, judge=judge, epsilon=epsilon, anchor=anchor, workers=workers),
        show_rescore,
        as_json,
        keep_in=out,
    )


def export(
    folder: FolderArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="A new file.")],
    as_json: JsonOption = False,
) -> None:
    """Write recorded games to a CSV file."""
    from tangled_search.arena.matches.rescore import export_games
    from tangled_search.cli.show.studies import show_games_export

    run(lambda: export_games(folder, file), show_games_export, as_json)
