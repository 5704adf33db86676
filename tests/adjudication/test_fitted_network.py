"""The kernels of `fitted`, against the same network written with whole matrices in Torch."""

import numpy as np
import pytest
import torch

from tangled_search.tangled.adjudicators.fitted import network
from tangled_search.tangled.adjudicators.fitted.training import _step


def scaled_square(root, offset):
    square = torch.einsum("uwc,vwc->uvc", root, root)
    scales = (offset + square.diagonal().T).rsqrt()
    return square * scales[:, None] * scales[None]


def reference(weights, couplings, cheap):
    identity = torch.eye(len(cheap), dtype=torch.float64)
    pairs = identity[..., None] - couplings[..., None] * torch.tensor(network._STRENGTHS)
    for _ in range(4):
        pairs = scaled_square(pairs, 0)
    pairs = torch.cat([torch.stack([cheap + identity, identity, -couplings], -1), pairs[..., 3:]], -1)
    for root, factor, pair_gate, spin_gate, from_square, from_self, bias in weights.reshape(-1, 7, 16, 16):
        square = scaled_square(pairs @ root, 1)
        spins = square.diagonal().T @ spin_gate
        gate = ((pairs @ factor) * pairs) @ pair_gate + spins[:, None] + spins[None] + bias[0]
        pairs = pairs + (1 + gate / (1 + gate**2).sqrt()) * (square @ from_square + pairs @ from_self)
    return pairs[..., 0] * (1 - identity)


def problem(size, seed):
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.integers(-1, 2, (size, size)), 1).astype(np.int8)
    cheap, targets = (each + each.T for each in np.triu(rng.uniform(-0.5, 0.5, (2, size, size)), 1))
    return rng.normal(0, 0.12, (3, network.MIXERS, 256)).astype(np.float32), couplings + couplings.T, cheap, targets


def predicted(weights, couplings, cheap):
    spins, space = np.arange(len(cheap)), network.Workspace.of(len(weights), len(cheap) + 2)
    found = np.zeros((1, *cheap.shape))
    network.predict(weights[None], network.inputs_of(couplings, cheap, spins, space), spins, space, found)
    return found[0]


@pytest.mark.parametrize("size", [2, 5, 9])
def test_the_prediction_and_the_gradient_are_torchs(size):
    weights, couplings, cheap, targets = problem(size, size)
    leaf = torch.tensor(weights, dtype=torch.float64, requires_grad=True)
    expected = reference(leaf, torch.tensor(couplings, dtype=torch.float64), torch.tensor(cheap))
    loss = (((expected - torch.tensor(targets)) ** 2).sum(1) + 0.05**2).sqrt().sum()
    loss.backward()
    np.testing.assert_allclose(predicted(weights, couplings, cheap), expected.detach().clamp(-1, 1), atol=1e-5)
    space, descent = network.Workspace.of(3, size), np.zeros_like(weights)
    inputs = network.inputs_of(couplings, cheap, np.arange(size), space)
    reverse = weights.reshape(-1, 16, 16).transpose(0, 2, 1).reshape(weights.shape)
    found = network.add_descent(weights, reverse, descent, inputs, targets.astype(np.float32), 0.05, space)
    assert found == pytest.approx(loss.item(), rel=1e-5)
    np.testing.assert_allclose(-descent, leaf.grad, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_any_weights_respect_gauges_and_relabelling(seed):
    weights, couplings, cheap, _ = problem(7, seed)
    rng = np.random.default_rng(seed)
    order, gauge = rng.permutation(7), rng.choice(np.int8([-1, 1]), 7)

    def moved(matrix):
        return np.ascontiguousarray((matrix * np.outer(gauge, gauge))[np.ix_(order, order)])

    before = predicted(weights, couplings, cheap)
    np.testing.assert_allclose(predicted(weights, moved(couplings), moved(cheap)), moved(before), atol=1e-5)
    assert np.abs(before - cheap).max() > 0.05


def test_a_step_follows_the_gradients_singular_vectors_at_about_equal_rates():
    weights, reverse, momentum = np.zeros((3, 1, 256), np.float32)
    descent = np.random.default_rng(0).normal(size=(1, 256)).astype(np.float32)
    left, _, right = np.linalg.svd(descent.reshape(16, 16))
    _step(weights, reverse, descent, momentum, np.zeros((4, 256), np.float32), 1.0)
    rates = left.T @ weights.reshape(16, 16) @ right.T
    np.testing.assert_allclose(rates, np.diag(np.diag(rates)), atol=1e-3)
    assert 0.6 < np.diag(rates)[:-1].min() < np.diag(rates).max() < 1.25
    assert (reverse.reshape(16, 16) == weights.reshape(16, 16).T).all()
