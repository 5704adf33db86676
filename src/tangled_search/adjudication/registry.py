"""Adjudicators and referees from specs."""

import threading
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from tangled_search.adjudication.base import Adjudicator
from tangled_search.adjudication.classical.pimc import PathIntegral
from tangled_search.adjudication.classical.sa import SimulatedAnnealing
from tangled_search.adjudication.classical.sa_exact import ExactAnnealing
from tangled_search.adjudication.hardware.hybrid import Hybrid
from tangled_search.adjudication.hardware.qpu import Qpu
from tangled_search.adjudication.hardware.sampler import DimodSampler
from tangled_search.adjudication.quantum.schrodinger import Schrodinger
from tangled_search.adjudication.referees.free_referee import FreeReferee
from tangled_search.adjudication.referees.referee import AnyTangledReferee, ScoreBook, TangledReferee
from tangled_search.adjudication.tables.own_table import OwnTable
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.specs import Spec, SpecLike, merge_options, parse_spec
from tangled_search.core.storage.files import cache_folder
from tangled_search.games.base import Game, Referee
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.free_game import FreeTangled
from tangled_search.games.tangled.game import Tangled

ADJUDICATORS: dict[str, type[Adjudicator]] = {
    "schrodinger": Schrodinger,
    "sa": SimulatedAnnealing,
    "sa-exact": ExactAnnealing,
    "pimc": PathIntegral,
    "qpu": Qpu,
    "sampler": DimodSampler,
    "hybrid": Hybrid,
    "table": OwnTable,
}

_MAX_QUANTUM_VERTICES = 10
_MAX_QUANTUM_EDGES = 15

_books: WeakValueDictionary[str, ScoreBook] = WeakValueDictionary()
_books_lock = threading.Lock()


def default_judge(board: Board) -> str:
    small = board.vertices <= _MAX_QUANTUM_VERTICES and len(board.edges) <= _MAX_QUANTUM_EDGES
    return "schrodinger" if small else "sa"


def make_adjudicator(spec: SpecLike, board: Board) -> Adjudicator:
    """The adjudicator for a spec such as `sa:reads=1000`."""
    return _create(parse_spec(spec, "adjudicator", ADJUDICATORS), board)


def make_referee(
    game: Game, spec: SpecLike | None = None, *, default: Referee | None = None, workers: int | None = None
) -> Referee:
    """A referee for `game` that asks the adjudicator `spec`.

    With no spec it is `default`, or `sa` if that would call hardware, or the board's default judge. A mapping with
    no name changes some keys of that choice. `workers` build its table, when that is first needed.
    """
    if not isinstance(game, Tangled | FreeTangled):
        if spec is not None:
            raise InputError(f"The rules of {game.label} say who wins, so it takes no judge or adjudicator.")
        return default or Referee(game)
    if hasattr(spec, "sample"):
        raise InputError("A dimod sampler judges through a spec: {'name': 'sampler', 'class': SAMPLER, 'key': NAME}.")
    if spec is None or (isinstance(spec, Mapping) and "name" not in spec):
        base: dict[str, Any] = {"name": default_judge(game.board)}
        if isinstance(default, AnyTangledReferee) and default.adjudicator.calls_hardware:
            base = {"name": "sa"}
        elif default is not None and not spec:
            return default
        elif isinstance(default, AnyTangledReferee):
            base = default.spec
        spec = merge_options(base, spec or {})
    parsed = parse_spec(spec, "adjudicator", ADJUDICATORS)
    adjudicator = _create(parsed, game.board)
    key = fingerprint([str(cache_folder()), game.board.identity, adjudicator.identity, adjudicator.limits])
    with _books_lock:
        book = _books.setdefault(key, ScoreBook(adjudicator, workers))
    arguments = book, {"name": parsed.name, **parsed.options}, parsed.text
    return TangledReferee(game, *arguments) if isinstance(game, Tangled) else FreeReferee(game, *arguments)


def _create(spec: Spec, board: Board) -> Adjudicator:
    kind = ADJUDICATORS[spec.name]
    return kind.create(board, spec.settings(kind.settings_class), spec.text)
