import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from small_games import referee, tiny_training

from tangled_search import InputError, load_model, train
from tangled_search.agents.choices import Choices
from tangled_search.agents.registry import make_agent
from tangled_search.nets.model_file import Model, read_model

SAMPLES = Path(__file__).parents[1] / "samples"


def prepared(spec, game="diamond"):
    agent = make_agent(spec, referee(game))
    agent.prepare()
    return agent


def test_a_model_is_cached_by_its_training_alone(empty_home, caplog):
    first = prepared(tiny_training("descent"))
    assert (first.model_source.origin, first.model_source.games) == ("trained", 32)
    assert prepared(tiny_training("descent", budget=7, move="best", label="x")).model_source.origin == "cache"
    for change in ({"train.seed": 1}, {"adjudicator": "sa-exact"}, {"heuristic": "score"}):
        assert prepared(tiny_training("descent", **change)).model_source.origin == "trained"
    assert prepared(tiny_training("descent"), "diamond:epsilon=0.1").model_source.origin == "trained"

    Path(first.model_source.path).write_bytes(b"damaged")
    again = prepared(tiny_training("descent"))
    assert (again.model_source.origin, again.identity) == ("trained", first.identity)
    assert "damaged" in caplog.text


def test_a_model_is_cached_by_the_kind_of_device_that_trains_it(monkeypatch):
    def path(network, device, has_gpu):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
        return make_agent(tiny_training("descent", network=network, device=device), referee("k3")).cached_model.path

    assert path("mlp", "auto", False) == path("mlp", "cpu", True) != path("mlp", "auto", True)
    assert path("patterns", "auto", False) == path("patterns", "auto", True)


def test_training_leaves_the_callers_torch_as_it_was():
    torch.manual_seed(1)
    before = torch.get_rng_state(), torch.get_num_threads()
    prepared(tiny_training("alphazero", network="mlp", **{"train.seed": 77}))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


@pytest.mark.parametrize("sample", ["train-1", "patterns-1", "graph-1"])
def test_a_model_of_format_1_gives_its_stored_outputs(sample):
    agent = prepared(f"alphazero:model={SAMPLES / sample}", "k3")
    logits, values = agent.evaluator(agent.game.parse_state("200")[None])
    assert agent.model_source.origin == "file"
    assert [*values, *logits[0, -2:]] == pytest.approx(np.loadtxt(SAMPLES / f"{sample}-outputs.txt"), abs=1e-5)


def test_a_spec_may_repeat_any_part_of_its_models_network():
    for keys in ("network=auto", "network=patterns", "network.width=16"):
        agent = make_agent(f"alphazero:model={SAMPLES / 'patterns-1'},{keys}", referee("k3"))
        assert agent.settings.train.network.model_dump() == {"name": "patterns", "width": 16, "depth": 1}


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("descent:model={}", "k3", "trained by alphazero, not descent"),
        ("alphazero:model={}", "diamond", "made for another game, k3, which differs from diamond in: vertices"),
        ("alphazero:model={}", "k3:epsilon=0.1", "differs from k3:epsilon=0.1 in: epsilon"),
        ("alphazero:model={},train.games=5", "k3", "train.games cannot apply"),
        ("alphazero:model={},network=patterns", "k3", "train.network cannot apply"),
        ("alphazero:model={}/nothing", "k3", "There is no model at"),
        ("alphazero:network=conv", "k3", "needs a rectangular board"),
        ("alphazero:network=mlp,network.width=4096,network.depth=9", "k3", "parameters"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_name(spec, game, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec.format(SAMPLES / "train-1"), referee(game))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-20], "truncated"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'format\\": 1', b'format\\": 9'), "newer tangled-search"),
        (lambda content: safetensors.numpy.save({"x": np.zeros(1)}), "not a tangled-search model"),
        (lambda content: b"\x80\x04cos\nsystem\n.", "not a safetensors file"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(tmp_path, damage, message):
    path = Path(shutil.copy(SAMPLES / "train-1" / "model.safetensors", tmp_path))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        make_agent(f"alphazero:model={path}", referee("k3"))


@pytest.mark.parametrize("key", ["network", "symmetries", "policy", "bounded_value"])
def test_a_model_whose_description_is_damaged_is_refused(tmp_path, key):
    content, path = (SAMPLES / "patterns-1" / "model.safetensors").read_bytes(), tmp_path / "model.safetensors"
    path.write_bytes(content.replace(f'{key}\\"'.encode(), f'{key.title()}\\"'.encode()))
    for use in (
        lambda: load_model(path),
        lambda: make_agent(f"alphabeta:model={path}", referee("k3")),
        lambda: train("alphazero", game="k3", games=1, start_from=path, out=tmp_path / "tuned"),
    ):
        with pytest.raises(InputError, match="is damaged"):
            use()


def test_a_model_whose_game_or_json_cannot_be_read_is_refused(tmp_path):
    model, path = read_model(SAMPLES / "patterns-1"), tmp_path / "model.safetensors"
    Model(model.card.model_copy(update={"game_definition": {}}), model.arrays).save(path)
    with pytest.raises(InputError, match="is damaged"):
        load_model(path)
    for text in ("[" * 100_000, "9" * 5000):
        safetensors.numpy.save_file(model.arrays, path, {"tangled-search": text})
        with pytest.raises(InputError, match="is damaged"):
            load_model(path)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_gpu_that_is_not_there_is_not_silently_replaced():
    with pytest.raises(InputError, match="no CUDA GPU"):
        prepared(tiny_training("alphazero", network="mlp", device="cuda"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_training_and_play_use_a_gpu_where_there_is_one(empty_home):
    agent = prepared(tiny_training("alphazero", network="mlp"))
    assert agent.model_source.device == "cuda"
    assert agent.decide(agent.game.starts(3), np.zeros(3, np.uint64)).evaluations.tolist() == [200] * 3


@pytest.mark.parametrize(("key", "length", "scaled"), [("games", 30_001, 7501), ("cpu_seconds", 80, 20)])
def test_a_scaled_training_is_the_one_that_a_spec_of_that_length_gives(key, length, scaled):
    long = make_agent(f"descent:train.{key}={length}", referee("diamond"), Choices(train_scale=0.25))
    short = make_agent(f"descent:train.{key}={scaled}", referee("diamond"))
    assert long.training_identity == short.training_identity
