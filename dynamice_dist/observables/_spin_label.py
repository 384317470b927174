"""Where the electron of an MTSL label can be: a cloud of rotamers, thinned where the chain is in its way."""

from functools import cache
from itertools import product

import numpy as np

from dynamice_dist.chain.builder import stretched
from dynamice_dist.chain.placing import local_axes
from dynamice_dist.chain.topology import Topology
from dynamice_dist.kernels import kernel, read_only

# Degrees and share of each well of χ1 to χ5.
_WELLS = (
    {-60: 0.55, 180: 0.35, 60: 0.1},
    {-60: 0.3, 180: 0.4, 70: 0.3},
    {-90: 0.5, 90: 0.5},
    {-70: 0.3, 180: 0.4, 70: 0.3},
    {-90: 0.5, 90: 0.5},
)
# Å and degrees from CB on, to SG, SD, CE, the ring's first atom, and the middle of N-O.
_STEPS = (1.81, 114.0), (2.03, 104.0), (1.81, 104.0), (1.5, 113.0), (2.97, 158.0)
_SIZES = np.array([4.0, 5.5, 4.5], np.float32)  # Å within which an atom hinders SD, the methylated ring and N-O
_HINDRANCE = np.float32(5)  # kT for an atom at the very centre of one of those
LONGEST_ARM = 10.0  # Å from CA to the electron


@cache
def rotamers() -> tuple[np.ndarray, np.ndarray]:
    """The places (3 sites, 3, rotamers) of SD, ring and electron in the axes of C, N and CA, and the shares."""
    topology = Topology("AAA")
    c, n, ca, cb = stretched(topology)[[topology.residues[1][name] for name in ("C", "N", "CA", "CB")]]
    torsions = np.radians(list(product(*_WELLS)))
    path = [np.tile(local_axes(np.array([c, n, ca])) @ (atom - ca), (len(torsions), 1)) for atom in (n, ca, cb)]
    for (length, angle), turn in zip(_STEPS, torsions.T, strict=True):
        along, across = -length * np.cos(np.radians(angle)), length * np.sin(np.radians(angle))
        step = np.column_stack([np.full_like(turn, along), across * np.cos(turn), across * np.sin(turn)])
        path.append(path[-1] + (step[:, None] @ local_axes(np.stack(path[-3:], axis=1)))[:, 0])
    sites = np.stack([path[4], (path[6] + path[7]) / 2, path[7]]).swapaxes(1, 2)
    return sites.astype(np.float32), np.prod(list(product(*(well.values() for well in _WELLS))), axis=1)


@kernel
def _averaged(obstacles: np.ndarray, protons: np.ndarray, sites: np.ndarray, shares: np.ndarray) -> np.ndarray:
    means, energies = np.zeros(protons.shape[:2]), np.empty(len(shares), np.float32)
    for n in range(len(protons)):
        energies[:] = 0
        for atom in range(obstacles.shape[1]):
            x, y, z = obstacles[n, atom, 0], obstacles[n, atom, 1], obstacles[n, atom, 2]
            for site in range(3 if x * x + y * y + z * z < (LONGEST_ARM + 5.5) ** 2 else 0):
                xs, ys, zs, scale = sites[site, 0], sites[site, 1], sites[site, 2], _SIZES[site] ** -2
                for k in range(len(shares)):
                    depth = np.float32(1) - ((xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2) * scale
                    energies[k] += _HINDRANCE * depth * depth if depth > 0 else np.float32(0)
        weights = shares * np.exp(energies.min() - energies)
        weights /= weights.sum()
        xs, ys, zs = sites[2, 0], sites[2, 1], sites[2, 2]
        for proton in range(protons.shape[1]):
            x, y, z, total = protons[n, proton, 0], protons[n, proton, 1], protons[n, proton, 2], 0.0
            for k in range(len(shares)):
                squared = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2
                total += weights[k] / max(squared, np.float32(9)) ** 3  # no proton comes nearer than 3 Å
            means[n, proton] = total
    return means


def mean_inverse_sixth(xyz: np.ndarray, base: np.ndarray, obstacles: np.ndarray, protons: np.ndarray) -> np.ndarray:
    """⟨r⁻⁶⟩ in Å⁻⁶ over the cloud on `base` (its C, N and CA), (conformers, protons), from (conformers, atoms, 3)."""
    axes = local_axes(xyz[:, base]).swapaxes(1, 2)
    local = (((xyz[:, atoms] - xyz[:, base[2:]]) @ axes).astype(np.float32) for atoms in (obstacles, protons))
    return _averaged(*map(read_only, (*local, *rotamers())))
