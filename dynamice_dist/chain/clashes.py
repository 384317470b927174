"""The Lennard-Jones filter.

A pair's ff14SB energy falls steadily with distance wherever it is positive, so a limit on that energy is a
least distance for each pair of atom types, and the filter computes no energies.
"""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.builder import between, dot
from dynamice_dist.chain.topology import Topology, residue_table
from dynamice_dist.chain.zmatrix import PADDING, ZMatrix
from dynamice_dist.kernels import inlined

DEFAULT_THRESHOLD = 250.0  # kJ/mol per pair
_SCALE_14 = 0.5
# ff14SB gives hydroxyl hydrogens no size, so no pair may come within 0.6 of its summed Bondi radii either.
LEAST_RADIUS = {"H": 0.6 * 1.2, "C": 0.6 * 1.7, "N": 0.6 * 1.55, "O": 0.6 * 1.52, "S": 0.6 * 1.8}
_ROUNDING = 0.002  # Å; a conformer still passes after a PDB file has rounded it
# Squared distances are kept this much larger again, for the rounding of float32 between a move and a rebuild.
SLACK = np.float32(1.004)
# Å from proline's CG to N and to CA. A χ1 that does not suit φ closes the ring with an angle below 96°.
_ACROSS_RING = 2.25
CA_STEP = np.float32(3.9)  # Å; no less than the distance between neighbouring CA atoms
WINDOW = PADDING  # columns; spans any two neighbouring residues, and so every pair within three bonds


class ClashFilter(NamedTuple):
    """Least squared distances (Å²) between the columns of a work array."""

    near: np.ndarray  # (columns, WINDOW) to each of the preceding columns; 0 for 1-2 and 1-3 pairs
    far: np.ndarray  # (kinds, columns) from an atom of each kind
    kind: np.ndarray  # (columns,)
    alpha: np.ndarray  # (residues,) the column of CA
    reach: np.ndarray  # (2,) Å: the largest least distance, and the most that an atom can lie from its CA


def least_distance(sigma: np.ndarray, epsilon: np.ndarray, threshold: float) -> np.ndarray:
    """The distance, in the unit of σ, at which 4ε((σ/r)¹² − (σ/r)⁶) equals `threshold`; 0 where ε is."""
    return sigma * (2 * np.sqrt(epsilon) / (np.sqrt(epsilon) + np.sqrt(epsilon + threshold))) ** (1 / 6)


def _bonds_apart(bonds: np.ndarray, size: int) -> np.ndarray:
    """How many bonds lie between each column and those in its window, (size, WINDOW); 4 stands for more."""
    neighbours = np.tile(np.arange(size)[:, None], 4)
    ends = np.concatenate([bonds, bonds[:, ::-1]])
    ends = ends[np.argsort(ends[:, 0])]
    neighbours[ends[:, 0], np.arange(len(ends)) - np.searchsorted(ends[:, 0], ends[:, 0])] = ends[:, 1]
    apart = np.full((size, WINDOW), 4, np.uint8)
    second = neighbours[neighbours]
    for count, reached in ((3, neighbours[second]), (2, second), (1, neighbours)):
        back = np.arange(size)[:, None] - reached.reshape(size, -1)
        column, which = np.nonzero(back > 0)
        apart[column, WINDOW - back[column, which]] = count
    return apart


def make_filter(topology: Topology, plan: ZMatrix, threshold: float = DEFAULT_THRESHOLD) -> ClashFilter:
    """The filter that rejects a conformer if any one pair's energy is above `threshold`, in kJ/mol."""
    table = residue_table()["lennard_jones"]
    size = len(plan.base)
    per_atom = [
        (*table[kind], LEAST_RADIUS[name[0]]) for kind, name in zip(topology.kinds, topology.names, strict=True)
    ]
    kinds = {parameters: k for k, parameters in enumerate(dict.fromkeys(per_atom))}
    kind = np.zeros(size, np.int64)
    kind[plan.column] = [kinds[parameters] for parameters in per_atom]

    sigma, epsilon, radius = np.array(list(kinds)).T
    sigma, epsilon = np.add.outer(sigma, sigma) / 2, np.sqrt(np.outer(epsilon, epsilon))
    by_bonds = np.zeros((5, *sigma.shape), np.float32)
    for count, scale in ((3, _SCALE_14), (4, 1.0)):
        least = np.maximum(least_distance(sigma, scale * epsilon, threshold), np.add.outer(radius, radius))
        by_bonds[count] = (least + _ROUNDING) ** 2 * SLACK

    others = np.arange(size)[:, None] + np.arange(-WINDOW, 0)
    near = by_bonds[_bonds_apart(plan.column[topology.bonds()], size), kind[:, None], kind[others]]
    near[others < PADDING] = 0
    closing = np.flatnonzero(plan.ring)
    for across in plan.base[closing, :2].T:
        near[closing, WINDOW + across - closing] = _ACROSS_RING**2 * SLACK
    alpha = plan.column[[atoms["CA"] for atoms in topology.residues]]
    # 8.5 Å is beyond the last hydrogen of a stretched arginine.
    reach = np.array([np.sqrt(by_bonds.max()), 8.5], np.float32)
    return ClashFilter(near, by_bonds[4][:, kind], kind, alpha, reach)


@inlined
def _overlaps(work: np.ndarray, atom: int, first: int, count: int, least2: np.ndarray, slack: np.float32) -> bool:
    """Whether `atom` is nearer than `least2` / `slack` allows to any of `count` columns from `first`."""
    x, y, z = work[0, atom], work[1, atom], work[2, atom]
    xs, ys, zs = work[0, first:], work[1, first:], work[2, first:]
    hits = np.int32(0)
    for k in range(count):
        dx, dy, dz = xs[k] - x, ys[k] - y, zs[k] - z
        hits = np.int32(hits | ((dx * dx + dy * dy + dz * dz) * slack < least2[k]))
    return bool(hits)


@inlined
def clash_nearby(limits: ClashFilter, work: np.ndarray, first: int, end: int, slack: np.float32) -> bool:
    """Whether any of the columns `first` to `end` clashes with one of the WINDOW before it."""
    for atom in range(first, end):  # noqa: SIM110 (Numba has no generators here)
        if _overlaps(work, atom, atom - WINDOW, WINDOW, limits.near[atom], slack):
            return True
    return False


@inlined
def clash_with(
    plan: ZMatrix, limits: ClashFilter, work: np.ndarray, radii: np.ndarray,
    first: int, end: int, other: int, slack: np.float32,
) -> bool:  # fmt: skip
    """Whether those of the columns `first` to `end` whose window misses residue `other` clash with it."""
    start, stop = plan.stages[2 * other], plan.stages[2 * other + 2]
    touch2 = (radii[other] + limits.reach[0]) ** 2
    for atom in range(max(first, start + WINDOW + 1), end):
        line = between(work, atom, limits.alpha[other])
        least2 = limits.far[limits.kind[atom], start:]
        if dot(line, line) < touch2 and _overlaps(work, atom, start, stop - start, least2, slack):
            return True
    return False


@inlined
def bounding_radius(plan: ZMatrix, limits: ClashFilter, work: np.ndarray, stage: int) -> np.float32:
    """How far in Å a residue's atoms, up to those of `stage`, lie from its CA."""
    radius2 = np.float32(0)
    for atom in range(plan.stages[stage // 2 * 2], plan.stages[stage + 1]):
        arm = between(work, limits.alpha[stage // 2], atom)
        radius2 = max(radius2, dot(arm, arm))
    return np.sqrt(radius2)


@inlined
def clashes(
    plan: ZMatrix, limits: ClashFilter, stage: int, work: np.ndarray, radii: np.ndarray, slack: np.float32
) -> bool:
    """Whether the stage just placed clashes with itself or with any before it.

    `radii` (residues,) holds each residue's bounding radius, and is kept up to date here. `slack` is 1 for a
    new conformer, and SLACK for one that has been rebuilt.
    """
    residue = stage // 2
    first, end, alpha = plan.stages[stage], plan.stages[stage + 1], limits.alpha[residue]
    if clash_nearby(limits, work, first, end, slack):
        return True
    radii[residue] = bounding_radius(plan, limits, work, stage)
    other = residue - 2 if first < end else -1
    while other >= 0:
        line = between(work, alpha, limits.alpha[other])
        gap = np.sqrt(dot(line, line)) - radii[residue] - limits.reach[0]
        if gap < radii[other] and clash_with(plan, limits, work, radii, first, end, other, slack):
            return True
        # The chain cannot come back faster than a CA step per residue.
        other -= 1 + max(0, int((gap - limits.reach[1]) / CA_STEP))
    return False
