"""Save the boards of a `score` as a picture."""

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.storage.files import user_path, write_atomically
from tangled_search.games.registry import make_game
from tangled_search.matches.context import GameLike, PathLike
from tangled_search.report.picture_files import picture_format
from tangled_search.tangled.commands.scoring import ScoreResult
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.referees.referee import require_adjudicated

_MAX_BOARDS = 12


def draw_score(result: ScoreResult, file: PathLike, *, game: GameLike | None = None) -> None:
    """Save the first twelve boards with their influences. Give `game` if it was not a spec, such as a graph."""
    kind, tangled = picture_format(file), _game_of(result, game)
    from tangled_search.report.page import picture_bytes
    from tangled_search.tangled.pictures.board import BoardFigure, can_print

    if len(result.results) > _MAX_BOARDS:
        notice(f"The picture shows the first {_MAX_BOARDS} of {len(result.results):,} boards.")
    names = [name if kind == "svg" or can_print(name) else f"#{index}" for index, name in enumerate(result.vertices)]
    drawing = BoardFigure(tangled, names)
    if not drawing.has_labels:
        notice("The vertices lie too close for their names and figures, so influence is shown by shade alone.")
    elif names != result.vertices:
        notice("The font lacks letters of some vertices' names, so those are shown as #INDEX. An .svg keeps them.")
    write_atomically(user_path(file), picture_bytes(drawing.draw(result, result.results[:_MAX_BOARDS]), kind))


def _game_of(result: ScoreResult, game: GameLike | None) -> AnyTangled:
    advice = f"Give draw_score the game on which the boards were scored, as game=... The result names {result.game!r}."
    try:
        tangled = require_adjudicated(make_game(result.game if game is None else game))
    except InputError:
        if game is not None:
            raise
        raise InputError(advice) from None
    if (list(tangled.board.vertex_names), list(tangled.board.edge_labels)) != (result.vertices, result.edges):
        raise InputError(advice)
    return tangled
