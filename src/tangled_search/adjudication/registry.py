"""Adjudicators by name."""

from tangled_search.adjudication.base import Adjudicator
from tangled_search.core.registry import OWN, Registry
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.games.tangled.board import Board

ADJUDICATORS = Registry[Adjudicator](
    "adjudicator",
    "adjudicators",
    {
        "schrodinger": "adjudication.quantum.schrodinger:Schrodinger",
        "mps": "adjudication.quantum.mps:Mps",
        "sa": "adjudication.classical.sa:SimulatedAnnealing",
        "sa-exact": "adjudication.classical.sa_exact:ExactAnnealing",
        "pimc": "adjudication.classical.pimc:PathIntegral",
        "qpu": "adjudication.hardware.qpu:Qpu",
        "sampler": "adjudication.hardware.sampler:DimodSampler",
        "hybrid": "adjudication.costly.hybrid:Hybrid",
        "table": "adjudication.tables.own_table:OwnTable",
        OWN: "adjudication.own:OwnAdjudicator",
    },
)

_MAX_QUANTUM_VERTICES = 10
_MAX_QUANTUM_EDGES = 15


def default_judge(board: Board) -> str:
    small = board.vertices <= _MAX_QUANTUM_VERTICES and len(board.edges) <= _MAX_QUANTUM_EDGES
    return "schrodinger" if small else "sa"


def make_adjudicator(spec: SpecLike | Spec, board: Board) -> Adjudicator:
    """The adjudicator for a spec such as `sa:reads=1000`."""
    parsed = spec if isinstance(spec, Spec) else ADJUDICATORS.parse(spec)
    return ADJUDICATORS[parsed.name].from_spec(board, parsed)
