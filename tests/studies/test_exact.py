"""Audits, exploits and analyses."""

import numpy as np
import pytest
from small_games import oracle, referee

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.matches.context import Context
from tangled_search.studies.exact.positions import ask


def test_perfect_never_errs_and_cannot_be_beaten():
    assert ts.audit("perfect", game="barbell").errors == 0
    assert [seat.verdict for seat in ts.exploit("perfect", game="barbell").verdicts.values()] == ["unbeatable"] * 2


def test_random_errs_on_56_in_100_of_mosers_critical_positions():
    result = ts.audit("random", game="moser", positions=20_000)
    assert result.error_rate == pytest.approx(0.56, abs=0.015)
    for groups in (result.by_move, result.by_seat):
        assert sum(rate.positions for rate in groups.values()) == 20_000
        assert sum(rate.errors for rate in groups.values()) == sum(result.by_kind.values()) == result.errors
    assert result.mean_regret == pytest.approx((result.errors + result.by_kind["win to loss"]) / 20_000)


def test_perfect_play_for_the_wrong_rewards_errs_and_its_errors_can_be_pasted_back():
    agent = "perfect:adjudicator=sa-exact"
    result = ts.audit(agent, game="moser")
    assert result.error_interval[0] > 0.02
    assert ts.audit(agent, game="moser", judge="sa-exact").errors == 0
    again = ts.analyze(agent, [example.state for example in result.examples], game="moser").results
    assert [(found.move, found.regret) for found in again] == [(each.move, each.regret) for each in result.examples]


def test_an_audit_gives_the_range_of_error_rates_that_its_judge_allows():
    # Boards that score 2/3 are fragile under sa.
    result = ts.audit("random", game="k3:epsilon=0.667", judge="sa", positions=200)
    least, most = result.error_range
    assert least <= result.error_rate <= most
    assert result.warnings[0].startswith(f"{round(200 * (most - least))} of 200 ")
    assert f"{least:.1%} to {most:.1%}" in " ".join(map(str, result.describe()))


def test_an_audit_of_the_cube_is_in_no_doubt():
    result = ts.audit("random", game="cube", positions=12_000)
    assert (result.error_range, result.warnings) == (None, [])


def test_a_game_in_which_nothing_matters_has_no_critical_positions():
    with pytest.raises(ts.InputError, match="No critical position"):
        ts.audit("random", game="k3:epsilon=100")


def test_random_is_beaten_by_a_game_that_really_ends_so():
    game = referee("moser").game
    for seat, found in enumerate(ts.exploit("random", game="moser").verdicts.values()):
        states = [game.starts(1)]
        for move in found.line:
            states.append(game.play(states[-1], [game.move_numbers[move]]))
        assert found.verdict == "beaten"
        assert referee("moser").outcomes(states[-1]).results[0] == found.result == 2 * seat - 1
        assert found.mistake_state == game.format_state(states[found.mistake - 1][0])
        own = [game.format_state(state[0]) for state in states[seat:-1:2]]
        assert [each.move for each in ts.analyze("random", own, game="moser").results] == found.line[seat::2]


@pytest.mark.parametrize("name", ["diamond", "toy"])
def test_verdicts_equal_a_plain_best_response(name):
    game, exact, verdicts = referee(name).game, oracle(name), set()
    for seed, budget in enumerate([2, 10, 20, 30, 40, 60, 100, 3000]):
        spec, context = f"mcts:budget={budget}", Context(game, None, seed, 1)
        policy = dict(
            zip(
                map(bytes, exact.open_states),
                ask(context, make_agent(spec, context.judge), exact.open_states).moves,
                strict=True,
            )
        )
        for seat, found in enumerate(ts.exploit(spec, game=game, seed=seed).verdicts.values()):
            states, worst = game.starts(1), np.inf
            while len(states):
                rows, moves, children = game.children(states)
                chosen = np.array([policy[bytes(state)] for state in states])
                states = np.unique(children[(game.movers(states)[rows] != seat) | (moves == chosen[rows])], axis=0)
                over = game.is_over(states)
                worst, states = ((1 - 2 * seat) * exact.values(states[over])).min(initial=worst), states[~over]
            assert found.verdict == ("beaten" if worst < (1 - 2 * seat) * found.value else "unbeatable")
            verdicts.add(found.verdict)
    assert verdicts == {"beaten", "unbeatable"}


def test_a_search_that_runs_out_says_how_far_it_got():
    found = ts.exploit("perfect", game="barbell", positions=50).verdicts["red"]
    assert (found.verdict, found.positions) == ("unknown", 50)
    assert found.unexplored > 0


def test_a_timed_agent_is_never_called_unbeatable():
    assert {seat.verdict for seat in ts.exploit("perfect:seconds=1", game="k3").verdicts.values()} == {"unknown"}
    assert ts.exploit("perfect:seconds=1", game="hex:size=3").verdicts["white"].verdict == "unknown"  # A lost seat.


def test_analysis_shows_the_evidence_beside_the_exact_values(tmp_path):
    (tmp_path / "states.txt").write_bytes(b"\xef\xbb\xbf# openings\r\n20000\r\n\r\n23100\r\n")
    results = ts.analyze("mcts:budget=300", "00000", file=tmp_path / "states.txt", game="diamond").results
    game = referee("diamond").game
    assert [found.state for found in results] == ["00000", "20000", "23100"]
    for found in results:
        exact = oracle("diamond").move_values(game.parse_state(found.state)[None])[0]
        assert {move: evidence.exact_value for move, evidence in found.moves.items()} == {
            game.format_move(move): exact[move] for move in np.flatnonzero(~np.isnan(exact))
        }
        assert sum(evidence.visits for evidence in found.moves.values()) == found.evaluations == 300
        assert next(iter(found.moves)) == found.move == found.line[0]
    with pytest.raises(ts.InputError, match="The game is over in 22222"):
        ts.analyze("mcts", "22222", game="diamond")
