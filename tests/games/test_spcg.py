"""SPCG's rules, solver and player, against enumeration of every outcome."""

import json
import math
from collections import Counter
from functools import cache
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pytest
from brute_force import BruteForce, seeds
from hypothesis import given, strategies as st

from tangled_search.agents.registry import make_agent
from tangled_search.cli.terminal import show
from tangled_search.core.errors import InputError
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.solving.solvers import solution_for
from tangled_search.studies.duel import duel
from tangled_search.studies.exact.audit import audit
from tangled_search.studies.exact.mistakes import ordering_errors
from tangled_search.studies.exact.solve import solve

SAMPLE = Path(__file__).with_name("spcg-format-1.json")
NOTHING = {0: 1}


@pytest.fixture(scope="module")
def game_of(tmp_path_factory):
    """Makes a game from (left, right) pairs of {value: probability}, through a file."""
    path = tmp_path_factory.mktemp("spcg") / "game.json"

    def make(*subgames):
        options = [[{"values": list(o), "probabilities": list(o.values())} for o in pair] for pair in subgames]
        path.write_text(json.dumps({"subgames": [{"left": left, "right": right} for left, right in options]}))
        return make_game({"name": "spcg", "path": path})

    return make


@cache
def random_game(n, seed):
    referee = Referee(make_game(f"spcg:n={n},seed={seed}"))
    return referee, BruteForce(referee)


def chance(referee, text):
    return (1 + referee.outcomes(referee.game.parse_state(text)[None]).results[0]) / 2


def enumerated_chance(instance, text):
    options = [zip(*subgame[mark == "R"], strict=True) for subgame, mark in zip(instance, text, strict=True)]
    return sum(
        math.prod(p for _, p in points) * (1 + np.sign(sum(value for value, _ in points))) / 2
        for points in product(*options)
    )


def plain_minimax(instance, text):
    if "." not in text:
        return enumerated_chance(instance, text)
    mark, best = ("L", max) if text.count("L") == text.count("R") else ("R", min)
    return best(plain_minimax(instance, text[:i] + mark + text[i + 1 :]) for i in range(len(text)) if text[i] == ".")


def distributions(values):
    weights = st.dictionaries(values, st.integers(0, 9), min_size=1, max_size=4).filter(lambda w: any(w.values()))
    return weights.map(lambda w: {value: weight / sum(w.values()) for value, weight in w.items()})


def instances(values, most):
    return st.lists(st.tuples(distributions(values), distributions(values)), min_size=1, max_size=most)


@given(subgames=instances(st.integers(-3, 3), 6), data=st.data())
def test_meeting_in_the_middle_equals_enumerating_every_outcome(game_of, subgames, data):
    game = game_of(*subgames)
    text = "".join(data.draw(st.permutations(("LR" * 3)[: len(subgames)])))
    assert chance(Referee(game), text) == pytest.approx(enumerated_chance(game.instance, text), abs=1e-12)
    mean = sum(v * p for pair, mark in zip(subgames, text, strict=True) for v, p in pair[mark == "R"].items())
    assert Referee(game).outcomes(game.parse_state(text)[None]).scores[0] == pytest.approx(mean)


@pytest.mark.parametrize("n", [1, 2, 5, 8, 11])
def test_random_instances_have_the_enumerated_results(n):
    game = make_game(f"spcg:n={n},seed={n}")
    for turn in range(3):
        text = "".join(np.random.default_rng(turn).permutation(list(("LR" * n)[:n])))
        assert chance(Referee(game), text) == pytest.approx(enumerated_chance(game.instance, text), abs=1e-12)
    assert all(abs(v) <= 1000e6 and not v % 10**6 for pair in game.instance for o in pair for v in o.values)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
def test_solve_equals_a_minimax_that_shares_no_code(n):
    result = solve(game=f"spcg:n={n},seed=1", workers=1)
    expected = plain_minimax(make_game(f"spcg:n={n},seed=1").instance, "." * n)
    assert result.winning_probability == pytest.approx(expected, abs=1e-12)
    assert result.value == pytest.approx(2 * expected - 1, abs=1e-12)


@pytest.mark.parametrize("n", range(1, 9))
def test_the_solution_equals_plain_minimax_in_every_position(n):
    referee, exact = random_game(n, 0)
    states = np.random.default_rng(0).permutation(exact.states)
    np.testing.assert_array_equal(solution_for(referee).values(states), exact.values(states))


@given(
    st.integers(1, 8), st.integers(0, 1), st.integers(0, 8), st.floats(0.01, 1), st.integers(1, 9), st.integers(1, 300)
)
def test_estimates_and_bounds_never_pass_for_exact_values(n, seed, dm, nt, nc, table_size):
    referee, exact = random_game(n, seed)
    keys = f"solver=true,ordering_depth={dm},playout_share={nt},samples={nc},table_size={table_size}"
    states = exact.open_states[:: 1 + len(exact.open_states) // 40]
    decisions = make_agent(f"alphabeta:{keys}", referee).decide(states, seeds(len(states), table_size))
    np.testing.assert_array_equal(decisions.values, exact.values(states).astype(np.float32))
    assert not exact.regrets(states, decisions.moves).any()


def test_outcomes_are_sampled_by_their_probabilities(game_of):
    referee = Referee(game_of(({15: 0.8, -7: 0.2}, NOTHING)))
    assert chance(referee.sampling(100_000), "L") == pytest.approx(0.8, abs=0.005)
    assert chance(referee.sampling(1), "L") in (0, 1)


def test_sampling_converges_on_many_points_and_ties():
    referee = Referee(make_game({"name": "spcg", "path": SAMPLE}))
    assert chance(referee, "LR") == pytest.approx(0.8 * 0.75 + 0.2 * 0.25 / 2)
    assert chance(referee.sampling(100_000), "LR") == pytest.approx(chance(referee, "LR"), abs=0.005)


@pytest.mark.parametrize("agent", ["perfect", "alphabeta", "alphabeta:samples=500", "alphabeta:terminal=score"])
def test_a_sure_point_is_preferred_to_a_higher_mean_unless_playing_for_points(game_of, agent):
    game = game_of(({1: 1}, NOTHING), ({100: 0.4, -1: 0.6}, NOTHING))
    assert make_agent(agent, Referee(game)).decide(game.starts(1), seeds(1)).moves[0] == ("score" in agent)


@given(subgames=instances(st.integers(-1, 1), 5))
def test_swapping_the_players_turns_the_winning_probability_into_its_complement(game_of, subgames):
    game = game_of(*subgames)
    value = solution_for(Referee(game)).values(game.starts(1))[0]
    negated = [tuple({-v: p for v, p in option.items()} for option in pair[::-1]) for pair in subgames]
    mirror = game_of((NOTHING, NOTHING), *negated)  # Left has spent a move on the empty subgame, so Right starts.
    state = mirror.parse_state("L" + "." * len(subgames))
    assert solution_for(Referee(mirror)).values(state[None])[0] == pytest.approx(-value, abs=1e-12)


def test_decimal_values_tie_exactly(game_of):
    game = game_of(({0.1: 1}, NOTHING), (NOTHING, {0.2: 1}), ({-0.3: 1}, NOTHING))
    assert chance(Referee(game), "LRL") == 0.5


def test_dice_fit_because_equal_sums_are_merged(game_of):
    plus, minus = ({sign * face: 1 / 6 for face in range(1, 7)} for sign in (1, -1))
    assert chance(Referee(game_of(*[(plus, minus)] * 18)), "LR" * 9) == pytest.approx(0.5, abs=1e-12)


def test_positions_remember_who_took_each_subgame():
    referee, exact = random_game(8, 0)
    counts = np.bincount(referee.game.moves_played(exact.states))
    assert counts.tolist() == [math.comb(8, k) * math.comb(k, k // 2) for k in range(9)]
    assert referee.game.ending_counts()[0] == counts[-1]
    assert len(np.unique(referee.game.encode(exact.states), axis=0)) == len(exact.states)
    assert all((referee.game.parse_state(referee.game.format_state(s)) == s).all() for s in exact.states)


@pytest.mark.filterwarnings("ignore:overflow")  # Run as Python, the random stream's wrapping sums warn.
def test_playouts_alternate_and_reach_every_ending_equally_often():
    game = make_game("spcg:n=6")
    endings, stream = Counter(), np.array([7], np.uint64)
    for _ in range(3000):
        state = game.parse_state("..L...")
        game.rules.playout(state, stream, np.zeros(6, np.int64))
        endings[game.format_state(state)] += 1
    assert set(endings) == {"".join((*marks[:2], "L", *marks[2:])) for marks in permutations("RRRLL")}
    assert all(240 < count < 360 for count in endings.values())


def test_a_match_is_scored_by_exact_probability_with_sides_exchanged():
    common = {"game": "spcg:n=7,seed=2", "games": 40, "workers": 1}
    assert duel("perfect", "perfect", **common).mean_score == pytest.approx(0.5, abs=1e-12)
    for player in ("alphabeta:depth=1,playouts=1,samples=1", "alphabeta:depth=2,samples=20,budget=5000"):
        assert duel(player, "perfect", **common).mean_score <= 0.5 + 1e-12


def test_a_duels_mean_score_is_the_mean_winning_probability(game_of):
    game = game_of(({1: 0.9, -1: 0.1}, NOTHING), ({1: 0.3, -1: 0.7}, NOTHING))
    # With one leaf, alphabeta plays whichever move it happens to see.
    result = duel("perfect", "alphabeta:budget=1", game=game, games=40, opening_plies=0, workers=1)
    blunders = result.agents[1].errors.errors
    assert 0 < blunders < 20
    assert result.mean_score == pytest.approx((20 * 0.9 + blunders * 0.7 + (20 - blunders) * 0.1) / 40)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=2, max_size=5))
def test_ordering_errors_equal_their_definitions_averaged_over_ties(moves):
    losses, ranks = np.array(moves, float).T
    losses -= losses.min()
    orders = [order for order in permutations(range(len(moves))) if (np.diff(ranks[list(order)]) <= 0).all()]
    average = np.mean([[max(losses[a] - losses[b], 0) for a, b in combinations(order, 2)] for order in orders])
    worst = np.mean([losses[order[0]] for order in orders])
    errors = ordering_errors(np.append(losses, np.nan)[None], np.append(ranks, 9)[None])
    assert errors[:, 0] == pytest.approx([average, worst])


def test_audit_and_solve_speak_in_winning_probability(capsys):
    common = {"game": "spcg:n=8,seed=1", "positions": 200, "workers": 1}
    crude, fine, perfect, blind = (
        audit(agent, **common)
        for agent in ("alphabeta:depth=1,playouts=1,samples=2", "alphabeta:depth=1,budget=999", "perfect", "random")
    )
    assert crude.in_probability.mean_regret == pytest.approx(crude.mean_regret / 2)
    assert crude.in_probability.average_ordering_error > fine.in_probability.average_ordering_error > 0
    assert fine.in_probability.worst_ordering_error == pytest.approx(fine.in_probability.mean_regret)
    assert perfect.errors == 0
    assert perfect.in_probability.average_ordering_error == pytest.approx(0, abs=1e-7)
    assert blind.in_probability.average_ordering_error is None
    solved = solve(game=common["game"], workers=1)
    show(crude.describe())
    show(solved.describe())
    shown = capsys.readouterr().out
    assert f"{crude.in_probability.average_ordering_error:.6f} on average" in shown
    assert f"a tie counting half: {solved.winning_probability:.6f}" in shown


def test_a_file_reads_alike_however_it_was_saved(tmp_path):
    path = tmp_path / "saved.json"
    path.write_bytes(SAMPLE.read_text().upper().replace("\n", "\r\n").encode("utf-8-sig"))
    game = make_game(f"spcg:path={path}")
    assert game.identity == make_game(f"spcg:path={SAMPLE}").identity != make_game("spcg:n=2").identity
    assert game.picture(game.parse_state("l-")).splitlines()[1:] == [
        " 1  left     +15 at 80%, -7 at 20%",
        " 2  -        +2.5 at 100%           -20 at 25%, +0 at 50%, +7 at 25%",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.8, 0.2", "0.8, 0.3", "subgame 1, left: the probabilities sum to 1.1, not 1"),
        ("0.8, 0.2", "1.2, -0.2", "probabilities must be numbers from 0 to 1, not 1.2"),
        ("0.8, 0.2", "NaN, 0.2", "not NaN"),
        ("2.5", "-Infinity", "subgame 2, left: values must be numbers .* not -Infinity"),
        ("2.5", "1e400", "values must be numbers"),
        ("2.5", "1e99999999999999999999", "exponent is out of range"),
        ("2.5", "true", "not True"),
        ("[2.5]", "2.5", "values must be a list"),
        ("[2.5]", "[]", "from 1 to 1,000 entries, not 0"),
        ("[2.5]", "[2.5, 3]", "2 values but 1 probabilities"),
        ('"right"', '"rigth"', "Did you mean 'right'"),
        ('"right"', '"left"', "'left' twice"),
        ('"format": 1', '"format": 2', "has format 2"),
        ("}\n  ]", "", "not valid JSON"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, old, new, message):
    path = tmp_path / "bad.json"
    path.write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        make_game(f"spcg:path={path}")


def test_sizes_out_of_range_are_refused(game_of):
    for spec in ("spcg:n=0", "spcg:n=23", "spcg:seed=-1", f"spcg:n=2,path={SAMPLE}"):
        with pytest.raises(InputError, match=r"not allowed|cannot apply"):
            make_game(spec)
    with pytest.raises(InputError, match="from 1 to 22 entries, not 23"):
        game_of(*[(NOTHING, NOTHING)] * 23)
    wide = [dict.fromkeys(np.random.default_rng(seed).random(200).tolist(), 1 / 200) for seed in range(8)]
    with pytest.raises(InputError, match="too many different sums"):
        game_of(*zip(wide, wide, strict=True))


@pytest.mark.parametrize(
    ("text", "message"), [("L.", "2 symbols"), ("R..", "take turns"), ("L1.", "'1' has no meaning")]
)
def test_a_bad_state_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        make_game("spcg:n=3").parse_state(text)


def test_a_judge_is_refused():
    with pytest.raises(InputError, match="takes no judge"):
        solve(game="spcg:n=3", judge="sa")
