"""FRET efficiencies, from the distance between two CA atoms."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from dynamice_dist.chain.clashes import CA_STEP
from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Layout, Row
from dynamice_dist.observables._base import Observable, Potentials
from dynamice_dist.observables._entry import ERROR_HEADINGS, PAIR_HEADINGS, Entry
from dynamice_dist.observables._sites import Sites

_LAYOUT = Layout(
    PAIR_HEADINGS | {"value": "efficiency e fret e_fret measured", "r0": "scale forster_radius"} | ERROR_HEADINGS,
    required=["res1", "res2", "value"],
    bare=[["res1", "res2", "value"], ["res1", "res2", "value", "error"]],
)


class FretEntry(Entry):
    residues: tuple[int, int] | None = None  # with `value`, one measurement in place of a file
    value: float | None = None
    r0: PositiveFloat | None = None  # Förster radius in Å, for the rows that give none
    linker_factor: PositiveFloat = 1.0  # dye distance over CA distance
    linker_residues: NonNegativeFloat = 0.0  # or that factor as √((N + this) / N), for dyes N residues apart


def _pair(sites: Sites, row: Row) -> list[int]:
    pair = sorted(sites.residue(row, column) for column in ("res1", "res2"))
    if pair[0] == pair[1]:
        raise row.error("both dyes are on the same residue")
    return pair


class Fret(Observable):
    """The moment is the efficiency, 1 / (1 + (r / R0)⁶)."""

    type = "fret"
    unit = ""
    settings = FretEntry
    default_error = 0.02
    own_error = 0.0074
    zero_is_missing = False
    tells_size = True

    def __init__(self, entry: FretEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        if entry.linker_factor != 1 and entry.linker_residues:
            raise InputError(f"{where}: give `linker_factor` or `linker_residues`, not both")
        if entry.file and not entry.residues and entry.value is None:
            rows = self._read(_LAYOUT)
        elif not entry.file and entry.residues and entry.value is not None:
            cells = {
                "res1": entry.residues[0],
                "res2": entry.residues[1],
                "value": entry.value,
                "error": entry.error or 0,
            }
            rows = [Row(where, {column: str(cell) for column, cell in cells.items()})]
        else:
            raise InputError(f"{where}: FRET data need either a `file`, or `residues` and `value`")

        self.measured = np.array([row.number("value") for row in rows])
        self.errors = self._errors(rows)
        radii = np.array([row.number("r0", entry.r0 or 0.0) for row in rows])
        for row, value, error, radius in zip(rows, self.measured, self.errors, radii, strict=True):
            if not -0.1 <= value <= 1.1 or error > 1:  # corrections can take a measured value just past 0 or 1
                raise row.error(f"{value:g} ± {error:g} is not an efficiency from 0 to 1; is it R0, or a percentage?")
            if radius < 10:
                raise row.error(
                    f"an R0 of {radius:g} is too small for Å" if radius else "no Förster radius; set `r0` in Å"
                )
        self.spans = np.array(Sites(topology, entry.offset).locate(rows, _pair))
        self.atoms = np.array([[topology.residues[k]["CA"] for k in pair] for pair in self.spans])
        apart = self.spans[:, 1] - self.spans[:, 0]
        self._scale = entry.linker_factor * np.sqrt(1 + entry.linker_residues / apart) / radii

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(xyz[:, self.atoms[:, 0]] - xyz[:, self.atoms[:, 1]], axis=-1)
        return 1 / (1 + (self._scale * distance)[..., None] ** 6)

    def attainable(self, topology: Topology) -> tuple[np.ndarray, float]:
        return 1 / (1 + (self._scale * CA_STEP * np.ptp(self.spans, axis=1)) ** 6), 1.0

    def potentials(self) -> Potentials:
        count = len(self.measured)
        return Potentials(self.atoms, np.arange(count), 1 / self._scale, np.ones(count), steep=False, blur=0.3)

    def gradients(self, xyz: np.ndarray, weights: np.ndarray) -> np.ndarray:
        lines, efficiency = np.diff(xyz[:, self.atoms].astype(np.float64), axis=2), self.moments(xyz)
        slopes = (6 * weights * efficiency * (1 - efficiency))[..., None]
        return slopes * lines / np.vecdot(lines, lines)[..., None] * [[1], [-1]]
