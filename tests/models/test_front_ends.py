"""The front ends against the paper's equations, written out pixel by pixel in float64."""

import itertools
import math

import numpy as np
import pytest
import torch

from sarship_models.networks.front_ends import Pauli, Texture

IMAGES = np.random.default_rng(0).normal(size=(2, 6, 7))


def literal_texture(image, p):
    padded = np.pad(image, ((0, 0), (1, 1), (1, 1)))
    out = np.zeros((3, *image.shape[1:]))
    phi = np.exp(p["phi"]) / np.exp(p["phi"]).sum()
    for i, j in np.ndindex(image.shape[1:]):
        x = [padded[c, i : i + 3, j : j + 3].ravel() for c in (0, 1)]
        d = [p["alpha"][c] * np.abs(x[c] - x[c][4]) for c in (0, 1)]  # 3, 4
        m = 1 - np.tanh(p["beta"] * (d[0] + d[1]))  # 5
        out[:2, i, j] = [(m * x[c]) @ p["w"][c] for c in (0, 1)]  # 6, 7
        levels = [[], [], []]
        for k, n in itertools.permutations(range(9), 2):
            r = math.dist(divmod(k, 3), divmod(n, 3))
            vv, vh = (
                np.exp(-p["gamma"][c] * (x[c][k] - x[c][n]) ** 2 - p["eta"] * r) for c in (0, 1)
            )  # 8
            fused = p["lam"] * vv + (1 - p["lam"]) * vh + p["mu"] * vv * vh  # 9
            levels[0 if r == 1 else 1 if r < 1.5 else 2].append(fused)
        assert [len(level) for level in levels] == [24, 16, 32]
        out[2, i, j] = phi @ [np.mean(level) for level in levels]  # 10, 11
    return out


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5)])
def test_texture(dtype, tolerance):
    torch.manual_seed(0)
    texture = Texture().to(dtype).requires_grad_(False)
    for parameter in texture.parameters():
        parameter += 0.3 * torch.rand_like(parameter)
    weights = {name: value.double().numpy() for name, value in texture.named_parameters()}
    ours = texture(torch.tensor(IMAGES, dtype=dtype)[None])[0]
    assert np.abs(ours.numpy() - literal_texture(IMAGES, weights)).max() < tolerance


def test_texture_starts_from_table_14():
    start = {name: set(p.flatten().tolist()) for name, p in Texture().named_parameters()}
    ones, halves = ("alpha", "beta", "w", "gamma"), ("eta", "lam", "mu")
    assert start == {n: {1} for n in ones} | {n: {0.5} for n in halves} | {"phi": {0}}


def test_pauli():
    vv, vh = IMAGES
    ours = Pauli(0.15)(torch.tensor(IMAGES, dtype=torch.float32)[None])[0].detach()
    assert np.abs(ours.numpy() - np.stack([vv + vh, vv - vh, vh]) / math.sqrt(2)).max() < 1e-6


def test_the_pauli_bound_is_absolute():
    pauli = Pauli(0.15).requires_grad_(False)
    pauli.basis += torch.tensor([[1, -1], [0.1, -0.1], [-1, 0]])
    pauli.constrain()
    expected = torch.tensor([[0.15, -0.15], [0.1, -0.1], [-0.15, 0]])
    assert torch.allclose(pauli.basis - pauli.start, expected, atol=1e-6)
