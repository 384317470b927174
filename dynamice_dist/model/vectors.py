"""Vector arithmetic in float32 for the network's kernels. One chain at a time is too little work for BLAS."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dynamice_dist.kernels import inlined

BLOCK = 64  # how many outputs of a product stay in registers
_ONE = np.float32(1)


def padded(array: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """`array` as float32, with its last axis filled up to a multiple of BLOCK."""
    widths = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % BLOCK)]
    return np.pad(array.astype(np.float32), widths, constant_values=fill)


def packed(matrix: np.ndarray) -> np.ndarray:
    """Matrices (..., inputs, outputs) in the order that `affine` reads, (..., blocks, inputs, BLOCK)."""
    return np.ascontiguousarray(padded(matrix).reshape(*matrix.shape[:-1], -1, BLOCK).swapaxes(-2, -3))


@intrinsic
def _affine_block(typing_context: Any, out: Any, bias: Any, x: Any, block: Any) -> Any:
    """out[:BLOCK] = bias[:BLOCK] + x @ block. As a plain loop it stores its sums at every step."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, bias, x, block = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        )
        vector = ir.VectorType(ir.FloatType(), BLOCK)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None)
        total = cgutils.alloca_once_value(
            builder, builder.load(builder.bitcast(bias.data, vector.as_pointer()), align=4)
        )
        rows = builder.bitcast(block.data, vector.as_pointer())
        with cgutils.for_range(builder, builder.extract_value(block.shape, 0)) as loop:
            scalar = builder.load(builder.gep(x.data, [loop.index]))
            lane = builder.insert_element(ir.Constant(vector, None), scalar, ir.IntType(32)(0))
            row = builder.load(builder.gep(rows, [loop.index]), align=4)
            term = builder.fmul(builder.shuffle_vector(lane, lane, zeros), row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=4)

    if all(array.dtype == types.float32 and array.layout == "C" for array in (out, bias, x, block)):
        return types.none(out, bias, x, block), generate
    return None


@inlined
def affine(out: np.ndarray, bias: np.ndarray, x: np.ndarray, matrix: np.ndarray) -> None:
    """out = bias + x @ matrix, for a `packed` matrix. `out` may be `bias`."""
    for block in range(len(matrix)):
        _affine_block(out[block * BLOCK :], bias[block * BLOCK :], x, matrix[block])


@inlined
def add(out: np.ndarray, x: np.ndarray) -> None:
    for k in range(len(x)):
        out[k] += x[k]


@inlined
def relu(x: np.ndarray) -> None:
    for k in range(len(x)):
        x[k] = x[k] if x[k] > 0 else np.float32(0)


@inlined
def exp(x: np.float32) -> np.float32:
    """exp(x) to a relative 1e-5, in a form that vectorises; x is clipped to ±40."""
    x = x if x > np.float32(-40) else np.float32(-40)
    x = (x if x < np.float32(40) else np.float32(40)) * np.float32(1.4426950409)
    whole = np.floor(x + np.float32(0.5))
    f = x - whole
    series = np.float32(0.0555041087) + f * (np.float32(0.0096181291) + f * np.float32(0.0013333558))
    series = _ONE + f * (np.float32(0.6931471806) + f * (np.float32(0.2402265070) + f * series))
    return series * np.int32((whole + np.float32(127)) * np.float32(2**23)).view(np.float32)


@inlined
def lstm_cell(gates: np.ndarray, last_cell: np.ndarray, cell: np.ndarray, hidden: np.ndarray) -> None:
    """One LSTM step from `gates` in torch's order, whose third quarter comes doubled: tanh x = 2σ(2x) − 1."""
    width = len(cell)
    for k in range(4 * width):
        gates[k] = _ONE / (_ONE + exp(-gates[k]))
    keep, new, show = gates[width:], gates[2 * width :], gates[3 * width :]
    for k in range(width):
        new[k] = keep[k] * last_cell[k] + gates[k] * (new[k] + new[k] - _ONE)
    for k in range(width):
        cell[k] = new[k]
    for k in range(width):
        decay = exp(np.float32(-2) * new[k])
        hidden[k] = show[k] * (_ONE - decay) / (_ONE + decay)


@inlined
def exponentiate(logits: np.ndarray) -> np.float32:
    """Turn logits into weights in place, the largest being about 1, and return their sum."""
    top = np.int32(-(2**31))
    for k in range(len(logits)):
        top = max(top, np.int32(logits[k]))  # the largest of integers vectorises
    total = np.float32(0)
    for k in range(len(logits)):
        shifted = logits[k] - np.float32(top)
        logits[k] = exp(shifted) if shifted > np.float32(-40) else np.float32(0)
        total += logits[k]
    return total


@inlined
def choose(weights: np.ndarray, target: np.float32) -> int:
    """The index at which the running sum of `weights` passes `target`. Its weight is never zero."""
    start = 0
    for first in range(0, len(weights), 16):
        group, total = weights[first:], np.float32(0)
        for k in range(16):
            total += group[k]
        start = first if total > 0 else start
        if target < total:
            break
        target -= total
    group, index = weights[start:], 0
    for k in range(16):
        index = k if group[k] > 0 and target >= 0 else index
        target -= group[k]
    return start + index
