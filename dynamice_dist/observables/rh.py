"""The hydrodynamic radius, from the convex hull (Fleming and Fleming, Biophys. J. 114, 856, 2018)."""

import numpy as np
from scipy import sparse

from dynamice_dist.chain.placing import local_axes
from dynamice_dist.chain.topology import Topology
from dynamice_dist.observables._base import Form
from dynamice_dist.observables._directions import hemisphere
from dynamice_dist.observables._size import Radius, RadiusEntry

_SHELL = 2.8  # Å of water on the hull
_TIP = 3.0  # Å by which the spheroid that stands for the shape is shorter at each end
_DIRECTIONS = hemisphere(160)


def hull_radius(points: np.ndarray) -> float:
    """Rh in Å of a body with these `points` (points, 3)."""
    from scipy.spatial import ConvexHull  # slow to import

    heights = _DIRECTIONS @ points.T
    corners = points[np.unique([heights.argmax(axis=1), heights.argmin(axis=1)])].astype(np.float64)
    hull = ConvexHull(corners, qhull_options="QJ")  # joggled, so that a flat peptide has one too
    volume = hull.volume + _SHELL * hull.area
    half_length = max(np.sqrt(np.square(corners[:, None] - corners).sum(axis=-1).max()) / 2 - _TIP, 1.0)
    aspect = np.clip(np.sqrt(3 * volume / (4 * np.pi * half_length**3)), 0.01, 0.999)
    eccentricity = np.sqrt(1 - aspect**2)
    perrin = eccentricity / (aspect ** (2 / 3) * np.log((1 + eccentricity) / aspect))
    return float(np.cbrt(3 * volume / (4 * np.pi)) * np.sqrt(perrin))


class HydrodynamicRadius(Radius):
    """The moment is 1 / Rh, since it is diffusion that averages."""

    type = "rh"
    form = Form(power=-1)
    relative_error = 0.02
    published_error = 0.812

    def __init__(self, entry: RadiusEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        self.atoms = topology.heavy_atoms()
        # Each backbone atom is a point, and so is the centre of each side chain.
        names = [topology.names[atom] for atom in self.atoms]
        slots = [min([*("N", "CA", "C", "O"), name].index(name), 4) for name in names]
        _, point, sizes = np.unique(
            5 * topology.residue_of[self.atoms] + slots, return_inverse=True, return_counts=True
        )
        self._points = sparse.csr_array(
            (np.float32(1 / sizes[point]), (point, self.atoms)), (len(sizes), topology.n_atoms)
        )

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        turned = xyz @ local_axes(xyz[:, self.atoms[:3]]).swapaxes(
            1, 2
        )  # the result is then the same in any orientation
        return self._for_each_row(1 / np.array([hull_radius(self._points @ conformer) for conformer in turned]))
