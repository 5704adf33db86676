"""The `table` commands, which work on every finished board at once."""

import typer

from tangled_search.cli.command import GameOption, JsonOption, JudgeOption, OutOption, SeedOption, WorkersOption, run
from tangled_search.core.defaults import DEFAULT_GAME

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with the scores of all finished boards.")


@app.command()
def build(
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score every finished board, and count the results."""
    from tangled_search.arena.scoring import build_table
    from tangled_search.cli.show_scores import show_table_counts

    run(
        lambda: build_table(game=game, judge=judge, seed=seed, workers=workers), show_table_counts, as_json, keep_in=out
    )
