"""The radius of gyration, as a Guinier analysis gives it."""

import numpy as np

from dynamice_dist.chain.conformers import radius_of_gyration
from dynamice_dist.chain.topology import Topology
from dynamice_dist.observables._base import Form
from dynamice_dist.observables._size import Radius, RadiusEntry


class GyrationRadius(Radius):
    """The moment is the square of the mass-weighted Rg."""

    type = "rg"
    form = Form(power=0.5)
    relative_error = 0.02

    def __init__(self, entry: RadiusEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        self._masses = topology.masses
        self.atoms = np.array([own["CA"] for own in topology.residues])

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        return self._for_each_row(radius_of_gyration(xyz, self._masses) ** 2)
