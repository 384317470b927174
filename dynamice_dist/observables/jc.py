"""³J(HN,HA) couplings, by the Karplus curve."""

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.formats.tables import Layout, Row
from dynamice_dist.observables._base import ERROR_HEADINGS, RESIDUE_HEADINGS, Entry, Observable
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

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        first, axis, last = np.diff(xyz[:, self.atoms].astype(np.float64), axis=2).transpose(2, 0, 1, 3)
        normal = np.cross(axis, last)
        sine = np.linalg.norm(axis, axis=-1) * np.vecdot(first, normal)
        phi = np.arctan2(sine, np.vecdot(np.cross(first, axis), normal))
        alpha = np.cos(phi - np.pi / 3)
        twin = np.where(self._glycine, np.cos(phi + np.pi / 3), alpha)
        return np.stack([alpha**2 + twin**2, alpha + twin], axis=-1) / 2

    @staticmethod
    def predict(mean: np.ndarray) -> np.ndarray:
        return mean @ KARPLUS[:2] + KARPLUS[2]

    def xeisd_variances(self, mean: np.ndarray) -> tuple[np.ndarray, float]:
        added = mean**2 @ KARPLUS_VARIANCES[:2] + KARPLUS_VARIANCES[2]
        return added, np.log(2 * np.pi * KARPLUS_VARIANCES).sum() / 2
