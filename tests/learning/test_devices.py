"""Where tensors are placed. Torch's `meta` device stands in for a GPU, under a GPU's rule that devices do not mix."""

import io

import numpy as np
import pytest
import torch
from miniatures import train
from small_games import referee, tiny_training
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.matches.context import Context
from tangled_search.nets.on_torch import network
from tangled_search.tools.session import Session

aten = torch.ops.aten
CASES = [
    ("alphazero", "mlp", "diamond"),
    ("alphazero", "conv", "hex:size=3"),
    ("descent", "graph", "k3:vertices=free"),
    ("exit", "tower", "diamond"),
    ("reinforce", "graph", "diamond"),
]


class OneDeviceAtATime(TorchDispatchMode):
    """A meta tensor has no numbers, so whatever is read back from one is 0.5."""

    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        parts = tree_leaves((arguments, keywords))
        devices = {part.device.type for part in parts if torch.is_tensor(part) and (part.ndim or part.is_meta)}
        if "meta" in devices:
            self.operations += 1
            if function is aten._local_scalar_dense.default or function is aten.item.default:
                return 0.5
            if any(isinstance(part, torch.device) and part.type == "cpu" for part in parts):
                return torch.full(arguments[0].shape, 0.5, device="cpu").to(arguments[0].dtype)
            devices |= {part.device.type for part in parts if isinstance(part, torch.Generator)}
            assert devices == {"meta"} or function is aten.copy_.default, f"{function} mixes devices"
        return function(*arguments, **keywords)


def agent_on(device, method, kind, game):
    keys = {"network": kind, "network.width": 4, "train.parallel_games": 4, "train.batch_size": 16, "device": device}
    return make_agent(tiny_training(method, 8, **keys), referee(game))


def test_the_stand_in_refuses_what_a_gpu_refuses():
    weights = torch.empty(3, device="meta")
    for mixed in (lambda: weights + torch.ones(3), lambda: weights.uniform_(generator=torch.Generator())):
        with OneDeviceAtATime(), pytest.raises(AssertionError, match="mixes devices"):
            mixed()


@pytest.mark.filterwarnings("ignore:.*meta parameter")
@pytest.mark.parametrize("case", CASES)
def test_a_training_keeps_its_tensors_on_its_device(monkeypatch, case):
    monkeypatch.setattr(network, "choose_device", lambda name: torch.device("meta"))
    monkeypatch.setitem(network._ROWS_PER_CALL, "meta", 128)
    adam = torch.optim.AdamW
    monkeypatch.setattr(torch.optim, "AdamW", lambda *given, **keys: adam(*given, **keys | {"fused": False}))
    agent = agent_on("auto", *case)
    with OneDeviceAtATime() as checked:
        training = train(agent.training())
        agent.training().restore(training.checkpoint())
    assert training.card().device == "meta"
    assert checked.operations > 100


@pytest.mark.parametrize(
    ("padded", "leaves", "expected"), [(False, 1, [1]), (False, 300, [300]), (True, 1, [128]), (True, 300, [128] * 3)]
)
def test_the_rows_that_a_gpu_is_given(monkeypatch, padded, leaves, expected):
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor)
    game, rows = referee("diamond").game, []

    def module(features):
        rows.append(len(features))
        return features, features[:, 0]

    found = network.NetworkEvaluator(game, module, torch.device("cuda"), padded=padded)(game.starts(leaves))
    assert (rows, len(found.values)) == (expected, leaves)


def test_a_match_pads_its_leaves_and_a_lone_game_does_not(monkeypatch):
    spec, game = tiny_training("alphazero", 0, network="mlp", budget=4), "hex:size=3"
    forward, rows = network.TorchNetwork.forward, set()
    monkeypatch.setattr(network.TorchNetwork, "forward", lambda *given: rows.add(len(given[1])) or forward(*given))
    Session(Context(game, None, 0, 1), spec).prepare()
    ts.serve_gtp(spec, game=game, commands=["genmove b"], answers=io.StringIO())
    assert rows == {1}
    rows.clear()
    ts.duel(spec, "random", game=game, games=2, positions=0)
    assert rows == {128}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("case", CASES)
def test_a_gpu_starts_from_the_cpus_weights_and_its_model_plays_alike_on_both(case):
    on_gpu, on_cpu = (agent_on(device, *case).training() for device in ("cuda", "cpu"))
    assert on_gpu.model().checksum == on_cpu.model().checksum
    with on_gpu.spread_over(2):
        train(on_gpu)
    on_cpu.restore(on_gpu.checkpoint())
    states = on_gpu.game.starts(2)
    for there, here in zip(
        *(each.state.network.evaluator(padded=True)(states) for each in (on_gpu, on_cpu)), strict=True
    ):
        np.testing.assert_allclose(there, here, atol=1e-3)
    assert on_gpu.card().device == "cuda"
