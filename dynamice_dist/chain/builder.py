"""Torsions to coordinates. Growth, scoring and output all place atoms with `place`."""

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import BIN_CENTRES, OMEGA, SLOTS, to_bins
from dynamice_dist.chain.zmatrix import FIXED, PADDING, ZMatrix, make_zmatrix
from dynamice_dist.kernels import frozen, inlined, kernel, read_only

Vector = tuple[np.float32, np.float32, np.float32]

_COS = np.cos(np.radians(BIN_CENTRES)).astype(np.float32)
_SIN = np.sin(np.radians(BIN_CENTRES)).astype(np.float32)
_ZERO, _ONE = np.float32(0), np.float32(1)
_STRETCHED = 180.0, -65.0, 150.0, 15.0, 180.0, 180.0, 180.0, 180.0  # degrees, and open to proline


@inlined
def between(work: np.ndarray, start: int, end: int) -> Vector:
    """The vector from one column of the work array to another."""
    return work[0, end] - work[0, start], work[1, end] - work[1, start], work[2, end] - work[2, start]


@inlined
def dot(a: Vector, b: Vector) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _unit(a: Vector) -> Vector:
    scale = _ONE / np.sqrt(dot(a, a))
    return a[0] * scale, a[1] * scale, a[2] * scale


@inlined
def frame(work: np.ndarray, a: int, b: int, c: int) -> tuple[Vector, Vector, Vector]:
    """Unit vectors from three columns: along b-c, across it in their plane, and normal to that."""
    bond = between(work, b, c)
    axis, normal = _unit(bond), _unit(_cross(between(work, a, b), bond))
    return axis, _cross(normal, axis), normal


@inlined
def place(plan: ZMatrix, tokens: np.ndarray, stage: int, work: np.ndarray) -> bool:
    """Place one stage's atoms in `work` (3, columns), in Å, from its residue's `tokens` (9,).

    Returns false for a proline whose ring cannot close with these torsions.
    """
    closed = True
    cis = 1 if stage > 1 and _COS[tokens[OMEGA]] > 0 else 0
    axis = normal = side = (_ZERO, _ZERO, _ZERO)
    for k in range(plan.stages[stage], plan.stages[stage + 1]):
        a, b, c = plan.base[k, 0], plan.base[k, 1], plan.base[k, 2]
        if a >= 0:
            axis, side, normal = frame(work, a, b, c)
        along, y, z = plan.local[cis, k, 0], plan.local[cis, k, 1], plan.local[cis, k, 2]
        cos, sin = _ONE, _ZERO
        if plan.torsion[k] != FIXED:
            token = tokens[OMEGA + plan.torsion[k]]
            cos, sin = _COS[token], _SIN[token]
        if plan.ring[k]:
            # Keep χ1 and both of CG's bonds; the angle at CB gives way, as it does in real rings.
            reach = between(work, c, plan.ring[k])
            p, q = dot(reach, axis), cos * dot(reach, side) + sin * dot(reach, normal)
            length2, span2 = along * along + y * y, p * p + q * q
            h = np.float32(0.5) * (length2 + dot(reach, reach) - plan.ring_bond[0] ** 2)
            closed = bool(length2 * span2 >= h * h)
            root = np.sqrt(max(length2 * span2 - h * h, _ZERO))
            along, y = (h * p + q * root) / span2, (h * q - p * root) / span2
        y, z = y * cos - z * sin, y * sin + z * cos
        work[0, k] = work[0, c] + along * axis[0] + y * side[0] + z * normal[0]
        work[1, k] = work[1, c] + along * axis[1] + y * side[1] + z * normal[1]
        work[2, k] = work[2, c] + along * axis[2] + y * side[2] + z * normal[2]
    return closed


@inlined
def copy_out(plan: ZMatrix, work: np.ndarray, xyz: np.ndarray) -> None:
    """Copy a finished chain to `xyz` (atoms, 3), in the topology's order and centred on the origin."""
    for axis in range(3):
        total = 0.0
        for k in range(PADDING, work.shape[1]):
            total += work[axis, k]
        centre = np.float32(total / len(xyz))
        for atom in range(len(xyz)):
            xyz[atom, axis] = work[axis, plan.column[atom]] - centre


def work_array(plan: ZMatrix) -> np.ndarray:
    """An empty chain, (3, columns), with the three points that its first atom is built on."""
    work = np.zeros((3, len(plan.base)), np.float32)
    work[:2, PADDING - 3 : PADDING - 1] = [[-1.5, -1.5], [1.5, 0.0]]
    return work


@kernel
def _build(plan: ZMatrix, tokens: np.ndarray, work: np.ndarray, xyz: np.ndarray) -> None:
    for n in range(len(tokens)):
        for stage in range(len(plan.stages) - 1):
            place(plan, tokens[n, stage // 2], stage, work)
        copy_out(plan, work, xyz[n])


def build(plan: ZMatrix, tokens: np.ndarray) -> np.ndarray:
    """Coordinates (conformers, atoms, 3) in Å from tokens (conformers, residues, 9)."""
    xyz = np.empty((len(tokens), len(plan.column), 3), np.float32)
    _build(frozen(plan), read_only(tokens), work_array(plan), xyz)
    return xyz


def stretched(topology: Topology) -> np.ndarray:
    """One extended conformer, (atoms, 3) in Å."""
    tokens = np.zeros((1, len(topology.sequence), SLOTS), np.uint8)
    tokens[..., 1:] = to_bins(np.array(_STRETCHED))
    return build(make_zmatrix(topology), tokens)[0]
