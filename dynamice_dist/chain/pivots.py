"""A chain that moves: one residue is rebuilt, and all after it follow as a rigid arm.

CA atoms are kept in blocks of 16 residues with a bounding sphere each, so that a move need only look at the
pairs of blocks that lie on its two sides and near each other.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dynamice_dist.chain.builder import Vector, dot, frame, work_array
from dynamice_dist.chain.clashes import ClashFilter, bounding_radius, clash_with
from dynamice_dist.chain.zmatrix import ZMatrix
from dynamice_dist.kernels import aligned, called, inlined

SPAN = 16  # residues per block
_ONE = np.float32(1)

Motion = tuple[Vector, Vector, Vector, Vector, Vector]  # a rotation's rows, and its centre before and after


class Body(NamedTuple):
    """A chain in space, in Å. Index 0 of a leading axis of two is the trial, and 1 the accepted state."""

    work: np.ndarray  # (2, 3, columns)
    beads: np.ndarray  # (2, 3, blocks * SPAN) CA atoms; the last fills up its block
    radii: np.ndarray  # (blocks * SPAN,) of each residue about its CA
    spheres: np.ndarray  # (4, blocks) centres and radii
    gaps: np.ndarray  # (blocks,) scratch
    tiles: np.ndarray  # (blocks², 2) the pairs of blocks that `find_tiles` found


def block_count(length: int) -> int:
    return -(-length // SPAN)


def new_body(plan: ZMatrix) -> Body:
    blocks = block_count(len(plan.stages) // 2)
    shapes = (2, 3, blocks * SPAN), blocks * SPAN, (4, blocks), blocks
    floats = (aligned(np.zeros(shape, np.float32)) for shape in shapes)
    return Body(aligned(np.stack([work_array(plan)] * 2)), *floats, np.zeros((blocks**2, 2), np.int64))  # type: ignore[call-arg]


@inlined
def copy_columns(both: np.ndarray, into: int, first: int, end: int) -> None:
    """Copy columns of `both` (2, 3, columns) into the trial (0) or the accepted state (1), from the other."""
    for axis in range(3):
        target, source = both[into, axis, first:end], both[1 - into, axis, first:end]
        for k in range(len(target)):
            target[k] = source[k]


@inlined
def _turned(new: tuple[Vector, Vector, Vector], old: tuple[Vector, Vector, Vector], row: int) -> Vector:
    a, b, c = new[0][row], new[1][row], new[2][row]
    return (
        a * old[0][0] + b * old[1][0] + c * old[2][0],
        a * old[0][1] + b * old[1][1] + c * old[2][1],
        a * old[0][2] + b * old[1][2] + c * old[2][2],
    )


@inlined
def arm_motion(plan: ZMatrix, body: Body, residue: int) -> Motion:
    """How the arm after `residue` must move to follow its trial state."""
    a, b, c = plan.joint[residue, 0], plan.joint[residue, 1], plan.joint[residue, 2]
    trial, kept = body.work[0], body.work[1]
    new, old = frame(trial, a, b, c), frame(kept, a, b, c)
    before, after = (kept[0, c], kept[1, c], kept[2, c]), (trial[0, c], trial[1, c], trial[2, c])
    return _turned(new, old, 0), _turned(new, old, 1), _turned(new, old, 2), before, after


@inlined
def move_columns(both: np.ndarray, motion: Motion, first: int, end: int) -> None:
    """Set the trial's columns of `both` (2, 3, columns) to the accepted ones, moved."""
    xs, ys, zs = both[1, 0, first:end], both[1, 1, first:end], both[1, 2, first:end]
    x, y, z = motion[3]
    for axis in range(3):
        target, (a, b, c), centre = both[0, axis, first:end], motion[axis], motion[4][axis]
        for k in range(len(target)):
            target[k] = a * (xs[k] - x) + b * (ys[k] - y) + c * (zs[k] - z) + centre


@called
def update_beads(plan: ZMatrix, limits: ClashFilter, body: Body, first: int, end: int) -> None:
    """Bring beads, radii and spheres up to date with the trial, in which residues `first` to `end` were rebuilt."""
    beads, spheres, length = body.beads[0], body.spheres, len(limits.alpha)
    for residue in range(first, end):
        body.radii[residue] = bounding_radius(plan, limits, body.work[0], 2 * residue + 1)
    for axis in range(3):
        for k in range(first, end if end < length else len(body.radii)):
            beads[axis, k] = body.work[0, axis, limits.alpha[min(k, length - 1)]]
        for b in range(first // SPAN, len(body.gaps)):
            spheres[axis, b] = np.float32(0.5) * (beads[axis, b * SPAN + 3] + beads[axis, b * SPAN + 12])
    for b in range(first // SPAN, (end - 1) // SPAN + 1):
        radius2 = np.float32(0)
        for k in range(b * SPAN, (b + 1) * SPAN):
            arm = beads[0, k] - spheres[0, b], beads[1, k] - spheres[1, b], beads[2, k] - spheres[2, b]
            radius2 = max(radius2, dot(arm, arm))
        spheres[3, b] = np.sqrt(radius2)


@inlined
def find_tiles(body: Body, first: int, end: int, reach: np.float32) -> int:
    """List and count the pairs of blocks that may lie within `reach`, across or at residues `first` to `end`."""
    count = 0
    for a in range((end - 1) // SPAN, -1, -1):
        start = max(a, first // SPAN)
        x, y, z, radius = body.spheres[0, a], body.spheres[1, a], body.spheres[2, a], body.spheres[3, a] + reach
        xs, ys, zs = body.spheres[0, start:], body.spheres[1, start:], body.spheres[2, start:]
        radii, gaps, near = body.spheres[3, start:], body.gaps, np.int32(0)
        for k in range(len(xs)):
            gaps[k] = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2 - (radii[k] + radius) ** 2
            near = np.int32(near | (gaps[k] < 0))
        for k in range(len(xs) if near else 0):
            body.tiles[count, 0], body.tiles[count, 1] = a, start + k
            count += gaps[k] < 0
    return count


@inlined
def arms_clash(plan: ZMatrix, limits: ClashFilter, body: Body, first: int, end: int, tiles: int) -> bool:
    """Whether, in the first `tiles`, a residue before `end` clashes with one from `first` on, beyond its window."""
    beads, radii, length = body.beads[0], body.radii, len(limits.alpha)
    for tile in range(tiles):
        top, left = body.tiles[tile, 0] * SPAN, body.tiles[tile, 1] * SPAN
        xs, ys, zs, rs = beads[0, left:], beads[1, left:], beads[2, left:], radii[left:]
        for i in range(top, min(top + SPAN, end)):
            x, y, z, radius = beads[0, i], beads[1, i], beads[2, i], radii[i] + limits.reach[0]
            low, high, near = np.int32(max(first, i + 2) - left), np.int32(length - left), np.int32(0)
            for k in range(SPAN):
                touching = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2 < (rs[k] + radius) ** 2
                near = np.int32(near | (np.int32(touching & (k >= low) & (k < high)) << k))
            while near:
                j = left + trailing_zeros(near)
                near = np.int32(near & (near - 1))
                if clash_with(plan, limits, body.work[0], radii, plan.stages[2 * j], plan.stages[2 * j + 2], i, _ONE):
                    return True
    return False
