"""³J(HN,HA) couplings, by the Karplus curve."""

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import dihedrals
from dynamice_dist.formats.tables import Layout, Row
from dynamice_dist.observables._base import ERROR_HEADINGS, RESIDUE_HEADINGS, Entry, Form, Observable
from dynamice_dist.observables._sites import Sites

# J = A α² + B α + C in Hz, with α = cos(φ − 60°): Vuister and Bax's curve, and X-EISD's variances.
KARPLUS = np.array([6.51, -1.76, 1.60])
KARPLUS_VARIANCES = np.array([0.14, 0.03, 0.08])
_LARGEST = 13.0  # Hz

_LAYOUT = Layout(
    RESIDUE_HEADINGS | {"value": "j jc 3j jhnha 3jhnha coupling j_coupling j_exp measured"} | ERROR_HEADINGS,
    required=["residue", "value"],
    bare=[["residue", "value"], ["residue", "value", "error"]],
)


def _amide(sites: Sites, row: Row) -> int:
    residue = sites.residue(row, "residue")
    sites.atoms(residue, "H")
    return residue


class Couplings(Observable):
    """The moments are α² and α. Glycine's are the means over its two HA, at φ − 60° and φ + 60°."""

    type = "jc"
    unit = "Hz"
    default_error = 0.5
    model_error = 0.4  # what KARPLUS_VARIANCES give for a coil
    form = Form(tuple(KARPLUS[:2]), KARPLUS[2], variances=tuple(KARPLUS_VARIANCES))

    def __init__(self, entry: Entry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        rows = self._read(_LAYOUT)
        self.measured = np.array([row.number("value") for row in rows])
        self.errors = self._errors(rows)
        for row, value, error in zip(rows, self.measured, self.errors, strict=True):
            if not 0 < value <= _LARGEST or error > _LARGEST:
                raise row.error(f"{value:g} ± {error:g} Hz cannot be a ³J(HN,HA); are the columns in another order?")
        residues = Sites(topology, entry.offset).locate(rows, _amide)
        self.spans = np.column_stack([residues, residues])
        atoms = topology.residues
        self.atoms = np.array([[atoms[k - 1]["C"], atoms[k]["N"], atoms[k]["CA"], atoms[k]["C"]] for k in residues])
        self._glycine = np.array([topology.sequence[k] == "G" for k in residues])

    def _angles(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The three bonds of φ, (3, conformers, data, 3), and HN-N-CA-HA for each HA, (2, conformers, data)."""
        corners = xyz[:, self.atoms].astype(np.float64)
        bonds, phi = np.diff(corners, axis=2).transpose(2, 0, 1, 3), dihedrals(corners)
        return bonds, np.stack([phi - np.pi / 3, phi + np.where(self._glycine, np.pi, -np.pi) / 3])

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        alpha = np.cos(self._angles(xyz)[1])
        return np.stack([alpha**2, alpha], axis=-1).mean(axis=0)

    def gradients(self, xyz: np.ndarray, weights: np.ndarray) -> np.ndarray:
        (first, axis, last), angles = self._angles(xyz)
        by_phi = -(np.sin(angles) * (2 * weights[..., 0] * np.cos(angles) + weights[..., 1])).mean(axis=0)
        length = np.linalg.norm(axis, axis=-1, keepdims=True)
        head, tail = (n * length / np.vecdot(n, n)[..., None] for n in (np.cross(axis, first), np.cross(axis, last)))
        shared = (np.vecdot(last, axis)[..., None] * tail - np.vecdot(first, axis)[..., None] * head) / length**2
        return by_phi[..., None, None] * np.stack([head, shared - head, -shared - tail, tail], axis=2)

    def attainable(self, topology: Topology) -> tuple[float, float]:
        a, b, c = KARPLUS
        return c - b**2 / (4 * a), a - b + c

    def draw_model(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        drawn = rng.normal(KARPLUS, np.sqrt(KARPLUS_VARIANCES), (count, len(self.measured), 3))
        return drawn[..., :2] / KARPLUS[:2], drawn[..., 2].mean(axis=0) - KARPLUS[2]
