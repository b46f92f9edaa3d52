"""Swin's window attention as Triton kernels, which read each window's tokens where they lie.

A window of 49 tokens is too small for PyTorch's fused attention, and its plain form moves the
scores through memory several times.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

MAX_IMAGES_A_PROGRAM = 4


def window_attention(qkv: Tensor, bias: Tensor, windows: Tensor) -> Tensor:
    """From (images, tokens, 3, heads, width) to (images, tokens, heads, width).

    `windows` lists the tokens of each window, padded with -1 to a power of two. `bias` is
    (windows, heads, padded, padded), and is very negative for the keys that are padding.
    """
    return _WindowAttention.apply(qkv, bias, windows)


class _WindowAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, bias: Tensor, windows: Tensor) -> Tensor:
        qkv, bias = qkv.contiguous(), bias.contiguous()
        ctx.save_for_backward(qkv, bias, windows)
        out = qkv.new_empty(*qkv.shape[:2], *qkv.shape[3:])
        grid, sizes = _launch(qkv, windows)
        _forward[grid](qkv, bias, windows, out, *sizes)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, None]:
        qkv, bias, windows = ctx.saved_tensors
        grid, sizes = _launch(qkv, windows)
        d_qkv, d_bias = torch.empty_like(qkv), bias.new_empty(grid[1], *bias.shape)
        _backward[grid](qkv, bias, windows, d_out.contiguous(), d_qkv, d_bias, *sizes)
        return d_qkv, d_bias.sum(0), None


def _launch(qkv: Tensor, windows: Tensor) -> tuple[tuple[int, int], tuple[Any, ...]]:
    """A program takes one head of one window in a few images, which share its bias."""
    images, tokens, _, heads, width = qkv.shape
    each = math.gcd(images, MAX_IMAGES_A_PROGRAM)
    sizes = tokens, heads, width, windows.shape[1], each, width**-0.5
    return (len(windows) * heads, images // each), sizes


@triton.jit
def _forward(
    qkv: tl.tensor,
    biases: tl.tensor,
    windows: tl.tensor,
    out: tl.tensor,
    TOKENS: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    IMAGES: tl.constexpr,
    SCALE: tl.constexpr,
) -> None:
    tokens, columns, square = _places(windows, HEADS, WIDTH, PADDED)
    bias, real = tl.load(biases + square), tokens >= 0
    for i in range(IMAGES):
        rows = (tl.program_id(1) * IMAGES + i) * TOKENS + tokens
        q, k, v = _load_qkv(qkv + rows * (3 * HEADS * WIDTH) + columns, real, HEADS * WIDTH)
        weights = _weights(q, k, bias, SCALE).to(v.dtype)
        tl.store(out + rows * (HEADS * WIDTH) + columns, tl.dot(weights, v), real)


@triton.jit
def _backward(
    qkv: tl.tensor,
    biases: tl.tensor,
    windows: tl.tensor,
    d_outs: tl.tensor,
    d_qkv: tl.tensor,
    d_biases: tl.tensor,
    TOKENS: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    IMAGES: tl.constexpr,
    SCALE: tl.constexpr,
) -> None:
    tokens, columns, square = _places(windows, HEADS, WIDTH, PADDED)
    bias, real = tl.load(biases + square), tokens >= 0
    d_bias = tl.zeros((PADDED, PADDED), tl.float32)
    for i in range(IMAGES):
        rows = (tl.program_id(1) * IMAGES + i) * TOKENS + tokens
        places = rows * (3 * HEADS * WIDTH) + columns
        q, k, v = _load_qkv(qkv + places, real, HEADS * WIDTH)
        d_out = tl.load(d_outs + rows * (HEADS * WIDTH) + columns, real, 0.0)
        weights, d_weights = _weights(q, k, bias, SCALE), tl.dot(d_out, tl.trans(v))
        d_scores = weights * (d_weights - tl.sum(weights * d_weights, 1)[:, None])
        d_bias += d_scores
        d_products = (d_scores * SCALE).to(q.dtype)
        tl.store(d_qkv + places, tl.dot(d_products, k), real)
        tl.store(d_qkv + places + HEADS * WIDTH, tl.dot(tl.trans(d_products), q), real)
        d_v = tl.dot(tl.trans(weights.to(v.dtype)), d_out)
        tl.store(d_qkv + places + 2 * HEADS * WIDTH, d_v, real)
    tl.store(d_biases + tl.program_id(1) * tl.num_programs(0) * PADDED * PADDED + square, d_bias)


@triton.jit
def _places(
    windows: tl.tensor, HEADS: tl.constexpr, WIDTH: tl.constexpr, PADDED: tl.constexpr
) -> tl.tensor:
    """This program's tokens as a column, its head's channels as a row, and its bias's places."""
    program, steps = tl.program_id(0), tl.arange(0, PADDED)
    tokens = tl.load(windows + program // HEADS * PADDED + steps)[:, None]
    columns = (program % HEADS * WIDTH + tl.arange(0, WIDTH))[None, :]
    return tokens, columns, (program * PADDED + steps[:, None]) * PADDED + steps[None, :]


@triton.jit
def _load_qkv(places: tl.tensor, real: tl.tensor, APART: tl.constexpr) -> tl.tensor:
    q, k = tl.load(places, real, 0.0), tl.load(places + APART, real, 0.0)
    return q, k, tl.load(places + 2 * APART, real, 0.0)


@triton.jit
def _weights(q: tl.tensor, k: tl.tensor, bias: tl.tensor, SCALE: tl.constexpr) -> tl.tensor:
    scores = tl.dot(q, tl.trans(k)) * SCALE + bias
    exponentials = tl.exp(scores - tl.max(scores, 1)[:, None])
    return exponentials * (1 / tl.sum(exponentials, 1))[:, None]
