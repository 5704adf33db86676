"""A user's rule in specs: in matches, in each learner's self-play, and in the commands."""

import shutil
import sys
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from brute_force import seeds
from pydantic import Field
from small_games import oracle, referee

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.nets.model_file import read_model

ROOT = Path(__file__).parents[2]
RULE = "agents.implicit_minimax.ImplicitMinimax"
BEST_FIRST = "agents.policy_minimax.PolicyMinimax"
GAME, SHORT = "diamond", "train.games=64,train.parallel_games=32"


@pytest.fixture(autouse=True)
def in_the_project(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))


def agent_for(spec):
    return make_agent(spec, referee(GAME))


def decisions(spec):
    states = oracle(GAME).open_states[::9]
    (agent := agent_for(spec)).prepare()
    return tuple(agent.decide(states, seeds(len(states))))


def test_a_rule_shares_its_learners_model_and_takes_a_given_one():
    plain = agent_for(f"alphazero:{SHORT}")
    plain.prepare()
    expected = decisions(f"alphazero:{SHORT}")
    for spec in (f"python:class={RULE},alpha=0,", f"alphazero:rule={RULE},rule.alpha=0,"):
        assert agent_for(spec + SHORT).cached_model.path == plain.cached_model.path
        np.testing.assert_equal(decisions(f"{spec}model={plain.model_source.path}"), expected)


@pytest.mark.parametrize(
    ("spec", "exploration"),
    [
        (f"python:class={RULE}", 0.7),
        (f"python:class={RULE},network=sparse", 0.35),
        (f"python:class={RULE},exploration=2", 2.0),
        (f"alphazero:rule={RULE},exploration=3", 3.0),
        (f"descent:rule={RULE}", 0.7),
    ],
)
def test_an_inherited_key_follows_the_agents_own(spec, exploration):
    game = "hex:size=4" if "sparse" in spec else GAME
    assert make_agent(spec, referee(game)).identity["rule"]["exploration"] == exploration


def test_self_play_with_the_same_rule_written_by_a_user_trains_the_same_model():
    specs = "", f",train.rule={RULE},train.rule.alpha=0", f",train.rule={RULE},train.rule.alpha=0.9"
    plain, same, other = (agent_for(f"alphazero:{SHORT}{keys}").model().checksum for keys in specs)
    assert plain == same != other


@pytest.mark.parametrize("rule", [RULE, BEST_FIRST])
@pytest.mark.parametrize("learner", ["alphazero", "exit", "descent", "reinforce"])
def test_every_learner_learns_from_a_rule_and_plays_with_it(learner, rule):
    keys = f"rule={rule},train.rule={rule},train.games=1500,train.parallel_games=100,budget=20"
    agent, exact = agent_for(f"{learner}:{keys}"), oracle(GAME)
    states = exact.open_states
    agent.prepare()
    assert np.corrcoef(agent.evaluator(states).values, exact.values(states))[0, 1] > 0.6
    assert (exact.regrets(states, agent.decide(states, seeds(len(states))).moves) > 0).mean() < 0.1


def test_a_model_records_the_rule_that_trained_it_and_plays_without_the_class(own_folder, monkeypatch):
    monkeypatch.chdir(own_folder)
    shutil.copy(ROOT / "agents" / "implicit_minimax.py", path := own_folder / "passing_rule.py")
    spec = f"alphazero:{SHORT},train.rule=passing_rule.ImplicitMinimax,train.rule.alpha=0.5"
    ts.train(spec, game=GAME, out="run", measures=0)
    recorded = read_model(Path("run")).card.settings["rule"]
    assert (recorded["class"], recorded["alpha"]) == ("passing_rule.ImplicitMinimax", 0.5)
    agent_for(spec + ",model=run")
    with pytest.raises(ts.InputError, match=r"train\.rule cannot apply"):
        agent_for(spec.replace("0.5", "0.6") + ",model=run")

    path.write_text(path.read_text().replace("reach = 2.0", "reach = 3.0"))
    del sys.modules["passing_rule"]
    with pytest.raises(ts.InputError, match=r"rule\.source"):
        ts.train(spec, game=GAME, out="run", measures=0)

    path.unlink()
    del sys.modules["passing_rule"]
    assert ts.duel("alphazero:model=run", "random", games=2).games == 2


def test_a_rule_by_itself_goes_to_the_learner_of_its_model_or_else_of_its_leaves():
    (descent := agent_for(f"descent:{SHORT}")).prepare()
    specs = f"python:class={RULE},model={descent.model_source.path}", f"python:class={BEST_FIRST}", Flat, Ranged(0.25)
    assert [agent_for(spec).name for spec in specs] == ["descent", "alphazero", "mcts", "alphazero"]
    assert agent_for(Ranged(0.25)).identity["rule"]["share"] == 0.25


def test_a_rule_keeps_its_tree_and_its_clock():
    timed, kept = (f"python:class={RULE},{SHORT},{keys}" for keys in ("seconds=0.002", "reuse_tree=true,budget=50"))
    with ts.load_agent(kept, game=GAME) as agent:
        first = agent.analyze(position := agent.start())
        second = agent.analyze(position.play(first.move))
    assert sum(second.visits.values()) == first.visits[first.move] + 49
    assert ts.load_agent(timed, game=GAME).analyze(position).evaluations > 0


@pytest.mark.parametrize("rule", [RULE, BEST_FIRST])
def test_a_rule_runs_unchanged_on_torch_and_under_a_hybrid(rule, empty_store):
    judge = "hybrid:cheap=sa-exact,costly=schrodinger"
    spec = f"python:class={rule},network=mlp,train.games=0,budget=600"
    assert ts.audit(spec, game="k3", judge=judge).errors == 0


def test_a_duel_gives_a_rule_equal_time_for_its_moves_and_the_same_training():
    result = ts.duel(f"python:class={RULE}", "alphazero", game="k3", games=4, seeds=1)
    assert all("budget=" in spec and "train.games" not in spec for spec in result.repeat)


def test_a_race_and_an_experiment_take_rules(tmp_path):
    both = f"alphazero:rule={RULE},train.rule={RULE},train.parallel_games=32,label=mine"
    race = ts.race([both, "descent"], game=GAME, cpu_seconds=0.2, keep=1, seeds=1, games=2, out=tmp_path / "race")
    assert set(race.trainings) == {"mine", "descent"}
    (plan := tmp_path / "alpha.toml").write_text(
        f'game = "{GAME}"\nseeds = 1\nagent = "python:class={RULE},{SHORT}"\n[grid]\nagent.alpha = [0, 1]\n[audit]\n'
    )
    assert len(ts.experiment(plan, out=tmp_path / "experiment").cells) == 2


NOTEBOOK = """
@ts.inline
def width(children): return min(WIDTH, len(children))

@ts.search.Traits(leaves="playout")
class Narrow(NamedTuple):
    def select(self, node, children, step): return node.visits % width(children)
"""


def test_a_global_that_is_set_anew_in_a_notebook_reaches_the_compiled_rule():
    cells = {"__name__": "notebook", "ts": ts, "NamedTuple": NamedTuple}
    exec(NOTEBOOK, cells)
    for width in (2, 4):
        cells["WIDTH"] = width
        agent = ts.load_agent(cells["Narrow"], game="k3")
        assert sum(map(bool, agent.analyze(agent.start()).visits.values())) == width


@pytest.mark.parametrize("keys", ["train.seed=77", f"train.rule={RULE}"])
def test_reinforce_is_estimated_with_a_budget_and_without(keys):
    assert ts.estimate(ts.train, f"reinforce:{keys}", out="unused", game=GAME, measures=0).cpu_seconds > 0


@ts.search.Traits(leaves="playout")
class Flat(NamedTuple):
    def select(self, node, children, step):
        return node.visits % len(children)


class Ranged(NamedTuple):
    share: Annotated[float, Field(le=1)] = 0.5
    table: np.ndarray = np.zeros(1)
    select = Flat.select


class Valuing(ts.TrainSettings):
    learns_policy = False


class ValueLearner(ts.Learner):
    settings_class = Valuing

    def self_play(self, play):
        return ts.Examples(play.starts, np.zeros(len(play.starts)))


class Deciding(ts.LearnedAgent):
    learner_class = ValueLearner

    def decide(self, states, seeds):
        return ts.Decisions.of_moves(self.game, self.game.random_moves(states, seeds))


def test_a_learners_standard_minimax_plays_a_solved_game_of_chance_perfectly():
    spec = {"name": "python", "class": ValueLearner, "budget": 100_000, "train": {"games": 0}}
    assert ts.audit(spec, game="spcg:n=6").errors == 0


def set_move(node):
    node.move = 99


def writes_a_move(self, node, children, step):
    set_move(children[0])


def reads_everything(self, node, children, step):
    return children[0].prior + step.later_movers[0]


def choose(self, node, children, step):
    return step.state[0]


def rule_with(**members):
    kind = NamedTuple("Odd", members.pop("fields", []))
    for name, member in {"select": Flat.select, **members}.items():
        setattr(kind, name, member)
    return kind


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (f"python:class={RULE},alhpa=1", "alhpa.*Did you mean 'alpha'"),
        (f"alphazero:rule={RULE},rule.alhpa=1", "alhpa.*alpha"),
        (f"alphazero:rule={RULE},rule.alpha=much", "alpha=much is not allowed"),
        ("alphazero:rule.alpha=1", "name the rule's class"),
        ("alphazero:rule=agents.greedy.Greedy", "Greedy is not a rule"),
        (f"alphazero:rule={RULE},search=gumbel", "search is a key of the built-in search"),
        (f"alphazero:rule={RULE},exploration=1,rule.exploration=2", "exploration is a key of the built-in search"),
        (f"exit:train.rule={RULE},train.rave=false", "rave is a key of the built-in search"),
        (f"mcts:rule={RULE}", "needs a network"),
        (f"exit:rule={RULE},value_head=false", "needs the network's value"),
        (f"reinforce:train.rule={RULE},baseline=mean", "needs the network's value"),
        ("reinforce:train.budget=9", r"needs train\.rule"),
        ({"name": "alphazero", "rule": Flat}, "would never ask the network"),
        ({"name": "python", "class": Ranged, "share": 2}, "share=2 is not allowed"),
        (Ranged(table=np.ones(1)), r"cannot carry Ranged\.table"),
        ({"name": "python", "class": Deciding, "rule": RULE}, "Deciding decides its moves itself"),
        (rule_with(back_up=writes_a_move), r"In Odd, set_move \(line \d+\) sets move, which the toolkit keeps"),
        (rule_with(select=reads_everything), r"reads later_movers, which needs .*records_moves"),
        (rule_with(select=reads_everything, traits=ts.search.Traits(leaves="playout")), "reads prior, which playouts"),
        (rule_with(select=reads_everything, traits=ts.search.Traits(leaves="children")), "reads_policy=True"),
        (rule_with(choose=choose), "reads state, which only"),
        (rule_with(backup=Flat.select), r"Nothing calls Odd\.backup\. Did you mean back_up"),
        (rule_with(leaves="playout"), r"Odd\.leaves is a trait"),
        (rule_with(back_up_estimate=Flat.select), "no use with leaves='network'"),
        (rule_with(traits=ts.search.Traits(leaves="rollout")), "network, playout, both, children"),
        (rule_with(traits=ts.search.Traits(inherits=("c",))), "'c' is not one"),
        (rule_with(traits=ts.search.Traits(node_fields={"mean": 0.0})), "'mean' is one of the toolkit's"),
        (rule_with(fields=[("budget", int)]), "which is a key of its agent"),
        (rule_with(fields=[("c", float)]), "needs the key 'c'"),
    ],
)
def test_what_would_be_ignored_or_cannot_work_is_refused_by_cause(spec, message):
    with pytest.raises(ts.InputError, match=message):
        agent_for(spec).for_timing().search()
