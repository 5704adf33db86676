"""Nested PCGs, against a minimax on their files' own JSON."""

import json
import math
import random
import tracemalloc
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import tangled_search as ts
from tangled_search.core.errors import InputError
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game, rebuild_game
from tangled_search.solving.solvers import solution_for

SIMPLE = Path(__file__).with_name("spcg-format-1.json")


def sure(value):
    return {"values": [value], "probabilities": [1]}


def choice(left, right):
    return {"left": left, "right": right}


def chain(depth):
    return choice([chain(depth - 1)], [sure(-1)]) if depth else sure(1)


COIN = {"values": [3, -2], "probabilities": [0.5, 0.5]}
RAGGED = [choice([sure(1), choice([COIN], [sure(-4), sure(0)])], sure(-1)), COIN, choice(sure(2), [COIN])]


@pytest.fixture
def file_of(tmp_path):
    def write(*subgames):
        (path := tmp_path / "game.json").write_text(json.dumps({"subgames": subgames}))
        return path

    return write


@pytest.fixture
def game_of(file_of):
    return lambda *subgames: make_game({"name": "pcg", "path": file_of(*subgames)})


def ragged(rng, depth, stop=0.0):
    """Small values, so that sums often tie."""
    if not depth or rng.random() < stop:
        weights = [rng.randint(1, 9) for _ in range(rng.randint(1, 3))]
        return {"values": [rng.randint(-4, 4) for _ in weights], "probabilities": [w / sum(weights) for w in weights]}
    return choice(*([ragged(rng, depth - 1, 0.5) for _ in range(rng.randint(1, 2))] for _ in "LR"))


def as_json(subgame):
    fields = subgame._asdict()
    if "values" in fields:
        return {**fields, "values": [value / 10**6 for value in fields["values"]]}
    return {side: [as_json(option) for option in options] for side, options in fields.items()}


def plain_minimax(subgames):
    """For the text of every position: its value, its endings' texts, and its expected sum if it is over."""
    known = {}

    def visit(paths, parts, turn):
        text = "+".join(path or "." for path in paths)
        if text in known:
            return known[text]
        side, mark, best = (("left", "L", max), ("right", "R", min))[turn % 2]
        children = [
            visit(
                [*paths[:i], f"{paths[i]}{mark}{k}", *paths[i + 1 :]], [*parts[:i], option, *parts[i + 1 :]], turn + 1
            )
            for i, part in enumerate(parts)
            for k, option in enumerate(part.get(side, []), 1)
        ]
        if children:
            known[text] = best(child[0] for child in children), set().union(*(child[1] for child in children)), None
        else:
            draws = product(*(zip(part["values"], part["probabilities"], strict=True) for part in parts))
            sums = [(sum(v for v, _ in draw), math.prod(p for _, p in draw)) for draw in draws]
            known[text] = sum(p * ((s > 0) - (s < 0)) for s, p in sums), {text}, sum(p * s for s, p in sums)
        return known[text]

    visit([""] * len(subgames), subgames, 0)
    return known


def assert_agrees_with_minimax(game, subgames):
    known = plain_minimax(subgames)
    values, endings, scores = zip(*known.values(), strict=True)
    states = np.array([game.parse_state(text) for text in known])
    np.testing.assert_allclose(solution_for(Referee(game)).values(states), values, atol=1e-12)
    over = game.is_over(states)
    assert over.tolist() == [score is not None for score in scores]
    assert Referee(game).outcomes(states[over]).scores == pytest.approx([s for s in scores if s is not None])
    assert (game.ending_counts()[game.moves_played(states)] >= list(map(len, endings))).all()
    assert len(game.ending_counts()) == game.max_length + 1
    assert game.legal(states).sum(axis=1).max() <= game.max_branching
    assert len(np.unique(game.encode(states), axis=0)) == len(states) <= game.max_positions


@pytest.mark.parametrize(("n", "depth", "options"), [(1, 3, 2), (2, 3, 2), (3, 2, 2), (4, 2, 1), (3, 1, 3)])
def test_random_instances_have_the_values_of_plain_minimax(n, depth, options):
    game = make_game(f"pcg:n={n},depth={depth},options={options},seed=3")
    assert_agrees_with_minimax(game, [as_json(subgame) for subgame in game.instance])


@pytest.mark.parametrize("seed", range(12))
def test_ragged_files_have_the_values_of_plain_minimax(game_of, seed):
    rng = random.Random(seed)
    subgames = [ragged(rng, 3), *(ragged(rng, 2, 0.3) for _ in range(seed % 4))]
    rng.shuffle(subgames)
    assert_agrees_with_minimax(game_of(*subgames), subgames)


@pytest.mark.parametrize(
    ("simple", "nested"), [(f"path={SIMPLE}",) * 2, *((f"n={n}", f"n={n},depth=1,options=1") for n in (1, 6, 9))]
)
def test_simple_instances_have_the_values_and_endings_of_spcg(simple, nested):
    games = make_game(f"spcg:{simple}"), make_game(f"pcg:{nested}")
    first, second = (ts.solve(game=game, workers=1) for game in games)
    assert {f"{move}L1": value for move, value in first.moves.items()} == pytest.approx(second.moves, abs=1e-12)
    np.testing.assert_array_equal(*(game.ending_counts() for game in games))


def test_the_game_interface_is_kept(game_of):
    for game in game_of(*RAGGED), game_of(chain(10)), make_game("pcg:n=4"):
        ts.check_game(game, games=10)


def test_notation_picture_and_inputs(game_of):
    game = game_of(*RAGGED)
    assert game.move_names == ["1L1", "1L2", "1R1", "3L1", "3R1", "1L2L1", "1L2R1", "1L2R2"]
    state = game.parse_state("l2 + . + r1")
    assert game.format_state(state) == "L2+.+R1"
    assert game.picture(state).splitlines() == [
        "1L2",
        "  1L2L1  +3 at 50%, -2 at 50%",
        "  1L2R1  -4 at 100%",
        "  1L2R2  +0 at 100%",
        "2  +3 at 50%, -2 at 50%",
        "3R1  +3 at 50%, -2 at 50%",
    ]
    read = np.unpackbits(state.view(np.uint8), bitorder="little")[: game.sparse_inputs()["nodes"].rows.shape[2]]
    assert np.flatnonzero(read).tolist() == np.flatnonzero(game.encode(state[None])).tolist() == [1, 4, 7]
    assert ts.solve("1L2 3R1", game=game).state == ts.solve("L2+.+R1", game=game).state


def test_sampled_results_converge_on_exact_ones(game_of):
    referee = Referee(game := game_of(*RAGGED))
    states = np.array([game.parse_state(text) for text in ("L2L1+.+R1", "L2R1+.+L1", "R1+.+L1")])
    exact = referee.outcomes(states).results
    assert referee.sampling(100_000).outcomes(states).results == pytest.approx(exact, abs=0.01)
    assert set(referee.sampling(1).outcomes(states).results) <= {-1, 0, 1}


def test_perfect_and_the_monte_carlo_player_are_audited_and_matched():
    common = {"game": "pcg:n=4,seed=1", "workers": 1}
    crude, fine = "alphabeta:depth=1,playouts=1,samples=1", "alphabeta:samples=200,budget=2000"
    regrets = [ts.audit(a, positions=100, **common).in_probability.mean_regret for a in (crude, fine, "perfect")]
    assert regrets[0] > regrets[1] >= regrets[2] == 0
    assert ts.duel("perfect", "perfect", games=20, **common).mean_score == pytest.approx(0.5, abs=1e-12)
    assert ts.duel(crude, "perfect", games=20, **common).mean_score < 0.5


def test_instances_are_the_following_seeds(game_of):
    agents, spec = ("perfect", "random"), "pcg:n=2,depth=3,options=1,seed={}"
    pooled = ts.duel(*agents, game=spec.format(4), games=24, instances=3, workers=1)
    alone = [ts.duel(*agents, game=spec.format(4 + k), games=8, seed=k, workers=1).mean_score for k in range(3)]
    assert pooled.mean_score == pytest.approx(np.mean(alone))
    with pytest.raises(InputError, match="drawn at random"):
        ts.duel(*agents, game=game_of(*RAGGED), instances=2)


def test_a_run_is_read_without_its_file(file_of, tmp_path):
    game = make_game(f"pcg:path={(path := file_of(*RAGGED))}")
    ts.duel("random", "random", game=game, games=4, workers=1, out=tmp_path / "run")
    path.unlink()
    assert ts.read_match(tmp_path / "run").game.identity == game.identity
    assert rebuild_game(json.loads(json.dumps(game.definition)), "again").instance == game.instance


@cache
def wide(seed):
    return {"values": np.random.default_rng(seed).random(200).tolist(), "probabilities": [1 / 200] * 200}


@pytest.mark.parametrize(
    ("subgames", "message"),
    [
        ([COIN, choice([choice([COIN], [])], COIN)], "subgame 2, left 1 has no option for 'right'"),
        ([{"right": COIN}], "subgame 1 has no option for 'left'"),
        ([choice([COIN, 5], COIN)], "subgame 1, left 2 must be a JSON object"),
        ([{**choice(COIN, COIN), "values": [1]}], "'values'.*subgame 1"),
        ([COIN, COIN], "no move to make"),
        ([COIN, chain(11)], "subgame 2(, left 1){10} is nested too deeply.* at most 10 moves"),
        ([choice(COIN, [COIN] * 2047)], "subgame 1, right 2047 is one too many.* 2,048"),
        ([chain(1)] * 23, "from 1 to 22 entries, not 23"),
        ([choice([COIN] * 25, [COIN] * 25)] * 8, "subgames 1 to 4 can end in 6,250,000 ways"),
        ([choice(wide(seed), wide(seed)) for seed in range(6)], "too many different sums in subgames 1 to 3"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(game_of, subgames, message):
    with pytest.raises(InputError, match=message):
        game_of(*subgames)


def test_nesting_beyond_the_json_parser_is_refused(tmp_path):
    (path := tmp_path / "deep.json").write_text('{"subgames": [' + '{"left": [' * 100_000)
    with pytest.raises(InputError, match=r"deep\.json is nested too deeply"):
        make_game(f"pcg:path={path}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("n=23", "n=23.* not allowed"),
        ("depth=11", "depth=11.* not allowed"),
        ("options=0", "options=0.* not allowed"),
        ("n=22,depth=10,options=2000", "options=2000 make .* may have 2,048"),
        ("n=12", "subgames 1 to 6 can end in 16,777,216 ways"),
        (f"depth=1,path={SIMPLE}", "cannot apply"),
    ],
)
def test_sizes_out_of_range_are_refused_before_allocating(keys, message):
    make_game("pcg:n=1")  # So that imports are not counted.
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            make_game(f"pcg:{keys}")
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_game_too_large_to_solve_is_refused(game_of):
    with pytest.raises(InputError, match=r"too large to solve: it has up to 1\.5e\+11 positions"):
        ts.solve(game=game_of(*[chain(2)] * 16))


def test_spcg_reads_lists_of_one_and_sends_nested_files_to_pcg(file_of):
    assert make_game(f"spcg:path={file_of(chain(1))}").max_length == 1
    for subgame in chain(2), COIN, choice([COIN, COIN], COIN):
        with pytest.raises(InputError, match=r"subgame 2 .* Use the game pcg"):
            make_game(f"spcg:path={file_of(chain(1), subgame)}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("L1+.", "gives 2"),
        ("L3+.+.", "subgame 1 has no position 'L3'"),
        ("++", "no position"),
        ("R1+.+.", "take turns"),
    ],
)
def test_a_bad_state_is_refused(game_of, text, message):
    with pytest.raises(InputError, match=message):
        game_of(*RAGGED).parse_state(text)
