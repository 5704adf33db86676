"""Slow, plain versions of what the adjudicators compute, and stand-ins for samplers."""

import csv
import itertools
import json
from importlib.resources import files
from pathlib import Path
from typing import ClassVar

import dimod
import networkx as nx
import numpy as np
from dwave.system.testing import MockDWaveSampler
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.interpolate import PchipInterpolator

from tangled_search.tangled.game.board import Board, named_boards

REFERENCE = Path(__file__).parents[1] / "reference"
COUNTS = json.loads((REFERENCE / "counts.json").read_text())
BOARDS = named_boards()
SCHEDULE_TEXT = files("tangled_search.tangled.adjudicators.quantum").joinpath("advantage2.csv").read_text()
ROSE = {"num_sweeps": 16, "randomize_order": True}


def reference_rows(name):
    with (REFERENCE / name).open() as file:
        return list(csv.DictReader(file))


def colourings(*states):
    return np.array([[int(digit) for digit in state] for state in states], np.uint8)


def random_colourings(board, count, seed=0):
    return np.random.default_rng(seed).integers(1, 4, (count, len(board.edges)), dtype=np.uint8)


def every_colouring(board):
    """In the order of a table."""
    return np.array(list(itertools.product((1, 2, 3), repeat=len(board.edges))), np.uint8)[:, ::-1]


def board_of(graph, red=0, blue=1, anneal_ns=5.0):
    graph = nx.convert_node_labels_to_integers(graph, ordering="sorted")
    edges = tuple(sorted(tuple(sorted(edge)) for edge in graph.edges))
    return Board("test", len(graph), edges, red, blue, 0.5, anneal_ns)


@st.composite
def coloured_boards(draw, most=7):
    """Any graph, connected or not, with any owners and a colouring that may be unfinished."""
    vertices = draw(st.integers(2, most))
    pairs = list(itertools.combinations(range(vertices), 2))
    colours = draw(st.lists(st.sampled_from([None, 2, 3, 2, 3, 1, 0]), min_size=len(pairs), max_size=len(pairs)))
    kept = [(pair, colour) for pair, colour in zip(pairs, colours, strict=True) if colour is not None]
    edges, colouring = zip(*(kept or [((0, 1), 2)]), strict=True)
    red, blue = draw(st.permutations(range(vertices)))[:2]
    return Board("test", vertices, edges, red, blue, 0.5, 2.0), np.array(colouring, np.uint8)


def couplings(board, colouring):
    return {edge: {2: -1, 3: 1}[colour] for edge, colour in zip(board.edges, colouring, strict=True) if colour > 1}


def spins_and_energies(board, colouring):
    spins = 1 - 2 * ((np.arange(2**board.vertices)[:, None] >> np.arange(board.vertices)) & 1)
    terms = (j * spins[:, u] * spins[:, v] for (u, v), j in couplings(board, colouring).items())
    return spins, sum(terms, np.zeros(len(spins)))


def correlations(spins, weights):
    return (spins.T * weights) @ spins / weights.sum() - np.eye(spins.shape[1])


def score(board, matrix):
    return matrix[board.red].sum() - matrix[board.blue].sum()


def markov_correlations(board, colouring, sweeps=16, beta_max=3.0):
    spins, energies = spins_and_energies(board, colouring)
    states = np.arange(len(spins))
    weights = np.full(len(spins), 1 / len(spins))
    for beta in np.geomspace((len(couplings(board, colouring)) + 0.001) ** -0.5, beta_max, sweeps):
        flipped = [states ^ (1 << site) for site in range(board.vertices)]
        accepted = [np.exp(-beta * np.maximum(energies[other] - energies, 0)) for other in flipped]
        for _ in range(board.vertices):
            flows = [weights * chance / board.vertices for chance in accepted]
            weights = weights + sum(flow[other] - flow for flow, other in zip(flows, flipped, strict=True))
    return correlations(spins, weights)


def ode_correlations(board, colouring, anneal_ns, d=0.25, schedule=None, tolerance=1e-8):
    s, a, b = np.loadtxt(SCHEDULE_TEXT.splitlines(), delimiter=",", skiprows=1).T if schedule is None else schedule
    transverse, problem = PchipInterpolator(s, a), PchipInterpolator(s, b)
    spins, energies = spins_and_energies(board, colouring)
    flips = (np.abs(spins[:, None] - spins).sum(axis=2) == 2).astype(float)
    flipped = np.arange(len(spins)) ^ (1 << np.arange(board.vertices))[:, None]
    start = np.linalg.eigh(-d * a[0] * flips + np.diag(b[0] / 2 * energies))[1][:, 0].astype(complex)

    def slope(s, state):
        return (
            -2j
            * np.pi
            * anneal_ns
            * (problem(s) / 2 * energies * state - d * transverse(s) * (state[flipped].sum(axis=0)))
        )

    final = solve_ivp(slope, (0, 1), start, method="DOP853", rtol=tolerance, atol=tolerance / 10).y[:, -1]
    return correlations(spins, np.abs(final) ** 2)


def ground_correlations(board, colouring):
    spins, energies = spins_and_energies(board, colouring)
    return correlations(spins, (energies == energies.min()).astype(float))


class GroundStates(dimod.Sampler):
    """Exact: within each connected part, the rows cycle through its ground states. Columns come in reverse order."""

    parameters: ClassVar = {"num_reads": []}
    properties: ClassVar = {}

    def __init__(self, fail=lambda job: None):
        self.jobs = []
        self.fail = fail

    def sample(self, model, **keywords):
        self.jobs.append((model, keywords))
        self.fail(len(self.jobs))
        columns = {}
        for part in dimod.connected_components(model):
            inner = {(u, v): j for (u, v), j in model.quadratic.items() if u in part}
            lowest = dimod.ExactSolver().sample_ising(dict.fromkeys(part, 0), inner).lowest()
            rows = lowest.record.sample[np.arange(keywords["num_reads"]) % len(lowest)]
            columns.update(zip(lowest.variables, rows.T, strict=True))
        labels = sorted(columns, reverse=True)
        rows = np.column_stack([columns[label] for label in labels])
        return dimod.SampleSet.from_samples_bqm((rows, labels), model, sort_labels=False)


def mock_solver(substitute=None, **keywords):
    keywords = {"topology_type": "zephyr", **keywords}
    return MockDWaveSampler(substitute_sampler=substitute or GroundStates(), parameter_warnings=False, **keywords)
