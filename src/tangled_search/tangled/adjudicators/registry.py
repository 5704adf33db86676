"""Adjudicators by name."""

from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN, Registry
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.spending import require_no_advance
from tangled_search.tangled.game.board import Board

ADJUDICATORS = Registry[Adjudicator](
    "adjudicator",
    "adjudicators",
    {
        "schrodinger": "tangled.adjudicators.quantum.schrodinger:Schrodinger",
        "mps": "tangled.adjudicators.quantum.mps:Mps",
        "sa": "tangled.adjudicators.classical.sa:SimulatedAnnealing",
        "sa-exact": "tangled.adjudicators.classical.sa_exact:ExactAnnealing",
        "pimc": "tangled.adjudicators.classical.pimc:PathIntegral",
        "qpu": "tangled.adjudicators.hardware.qpu:Qpu",
        "sampler": "tangled.adjudicators.hardware.sampler:DimodSampler",
        "hybrid": "tangled.adjudicators.hybrid:Hybrid",
        "fitted": "tangled.adjudicators.fitted.fitted:Fitted",
        "table": "tangled.adjudicators.tables.own_table:OwnTable",
        OWN: "tangled.adjudicators.own:OwnAdjudicator",
    },
)

SAFE_ADJUDICATORS = ("schrodinger", "sa", "sa-exact", "pimc")  # They import no class and make no costly call.

_MAX_QUANTUM_VERTICES = 10
_MAX_QUANTUM_EDGES = 15


def default_judge(board: Board) -> str:
    small = board.vertices <= _MAX_QUANTUM_VERTICES and len(board.edges) <= _MAX_QUANTUM_EDGES
    return "schrodinger" if small else "sa"


def make_adjudicator(spec: SpecLike | Spec, board: Board) -> Adjudicator:
    """The adjudicator for a spec such as `sa:reads=1000`."""
    parsed = spec if isinstance(spec, Spec) else ADJUDICATORS.parse(spec)
    return ADJUDICATORS[parsed.name].from_spec(board, parsed)


def make_cheap(spec: SpecLike, board: Board, label: str) -> Adjudicator:
    """The adjudicator that scores every board first, as the key `cheap` of the spec `label`."""
    cheap = make_adjudicator(spec, board)
    require_no_advance(cheap)
    if cheap.costly:
        raise InputError(f"In {label!r}, cheap={cheap.label} is itself costly, and would score every board.")
    return cheap
