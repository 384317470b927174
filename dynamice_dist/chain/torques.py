"""Gradients through the builder: a torsion turns all the atoms beyond its bond about that bond."""

import numpy as np

from dynamice_dist.chain.torsions import TORSIONS
from dynamice_dist.chain.zmatrix import FIXED, PADDING, ZMatrix


def torsion_gradient(plan: ZMatrix, xyz: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """From a `gradient` in `xyz`, both (conformers, atoms, 3), that in the torsions, (conformers, residues, 8).

    It is per radian. Proline's CG and its neighbours count as turning rigidly, though the ring bends to close.
    """
    places = np.zeros((len(plan.base), len(xyz), 3))
    sums = np.zeros((len(plan.base), 2, len(xyz), 3))  # of force and of torque, over each atom and those built on it
    places[plan.column] = xyz.swapaxes(0, 1)
    sums[plan.column] = np.stack([gradient, np.cross(xyz, gradient)]).transpose(2, 0, 1, 3)
    for column in range(len(places) - 1, PADDING, -1):
        sums[plan.base[column, 2]] += sums[column]

    turned = np.flatnonzero(plan.torsion != FIXED)
    start, pivot = plan.base[turned, 1:].T
    axis = places[pivot] - places[start]
    torque = sums[pivot, 1] - np.cross(places[pivot], sums[pivot, 0])
    result = np.zeros((len(plan.joint), len(TORSIONS), len(xyz)))
    residue = (np.searchsorted(plan.stages, turned, side="right") - 1) // 2
    result[residue, plan.torsion[turned]] = np.vecdot(axis, torque) / np.linalg.norm(axis, axis=-1)
    return result.transpose(2, 0, 1)
