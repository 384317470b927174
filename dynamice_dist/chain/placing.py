"""Atoms that another program's conformers leave out, and whose places follow from those of the others."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.builder import stretched
from dynamice_dist.chain.topology import ACETYL, AMIDE, Topology


def local_axes(corners: np.ndarray) -> np.ndarray:
    """Unit vectors as rows (..., 3, 3) from three atoms (..., 3, 3): along b-c, across it in their plane, normal."""
    first, axis = np.moveaxis(np.diff(corners, axis=-2), -2, 0)
    normal = np.cross(first, axis)
    axes = np.stack([axis, np.cross(normal, axis), normal], axis=-2)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


class Placer(NamedTuple):
    """Hydrogens, the last oxygen and caps, each fixed to three other atoms as in a built chain."""

    atoms: np.ndarray  # (placed,)
    bases: np.ndarray  # (placed, 3)
    local: np.ndarray  # (placed, 3) Å from the last of the base, in its `local_axes`

    @classmethod
    def of(cls, topology: Topology, wanted: np.ndarray) -> "Placer":
        """For those of the `wanted` atoms that can be placed."""
        loose = [name[0] == "H" or name in ("OXT", *ACETYL, *AMIDE) for name in topology.names]
        bonded: list[list[int]] = [[] for _ in loose]
        for a, b in sorted([*topology.bonds().tolist(), *topology.bonds()[:, ::-1].tolist()]):
            bonded[a].append(b)

        def firm(atom: int, *others: int) -> list[int]:
            return [k for k in bonded[atom] if not loose[k] and k not in others]

        atoms, bases = [int(atom) for atom in wanted if loose[atom]], []
        for atom in atoms:
            near = [atom]
            while all(loose[k] for k in near):
                near = [k for own in near for k in bonded[own]]
            anchor = next(k for k in near if not loose[k])
            first, *more = firm(anchor)
            bases.append([(more or firm(first, anchor))[0], first, anchor])
        corners = np.array(bases, int).reshape(-1, 3)
        xyz = stretched(topology) if atoms else np.zeros((0, 3))
        local = np.vecdot(local_axes(xyz[corners]), (xyz[atoms] - xyz[corners[:, 2]])[:, None])
        return cls(np.array(atoms, int), corners, local)

    def fill(self, xyz: np.ndarray) -> None:
        """Place the atoms in `xyz` (atoms, 3), in Å."""
        corners = xyz[self.bases]
        xyz[self.atoms] = corners[:, 2] + (self.local[:, None] @ local_axes(corners))[:, 0]
