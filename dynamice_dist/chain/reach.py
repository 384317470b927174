"""How near and how far two atoms can be in any conformer."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from dynamice_dist.chain.builder import stretched
from dynamice_dist.chain.clashes import LEAST_RADIUS
from dynamice_dist.chain.topology import Topology

_GIVE, _RING_GIVE = 1.03, 1.25  # bond angles open a little at a cis bond, and more around proline's CB and CG


def distance_limits(topology: Topology, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A lower and an upper limit in Å on the distance of each of the `pairs` of atoms (pairs, 2).

    No torsion changes a distance over one or two bonds, so a path of such steps bounds any other.
    """
    xyz, bonds = stretched(topology), topology.bonds()
    bonded = sparse.coo_array((np.ones(len(bonds)), bonds.T), (len(xyz), len(xyz)))
    bonded = (bonded + bonded.T).tocsr()
    first, second = (bonded + bonded @ bonded).nonzero()
    in_ring = np.array([topology.sequence[k] == "P" for k in topology.residue_of])
    in_ring &= [name[1:2] in ("B", "G", "D") for name in topology.names]
    give = np.where(in_ring[first] | in_ring[second], _RING_GIVE, _GIVE)
    lengths = np.linalg.norm(xyz[first] - xyz[second], axis=1)
    steps, least = (sparse.csr_array((lengths * factor, (first, second))) for factor in (give, 1 / give))
    farthest = np.zeros(len(pairs))
    starts = np.unique(pairs[:, 0])
    for some in np.array_split(starts, 1 + len(starts) // 100):
        rows = np.isin(pairs[:, 0], some)
        # No datum asks for more than the limit, and it keeps the search local on a long chain.
        farthest[rows] = dijkstra(steps, indices=some, limit=300)[np.searchsorted(some, pairs[rows, 0]), pairs[rows, 1]]
    radii = np.array([LEAST_RADIUS[name[0]] for name in topology.names])
    rigid = least[pairs[:, 0], pairs[:, 1]]
    return np.where(rigid > 0, rigid, radii[pairs].sum(axis=1)), farthest
