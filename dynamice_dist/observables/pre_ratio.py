"""PRE intensity ratios, by Solomon and Bloembergen's relaxation rate."""

from typing import Annotated

import numpy as np
from pydantic import Field

from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Layout, Row
from dynamice_dist.observables._base import Form, Observable, Potentials
from dynamice_dist.observables._entry import ERROR_HEADINGS, RESIDUE_HEADINGS, Entry
from dynamice_dist.observables._sites import Sites
from dynamice_dist.observables._spin_label import LONGEST_ARM, mean_inverse_sixth

_K = 1.23e16  # Å⁶/s², for a nitroxide and a proton
_MHZ_PER_TESLA = 42.577
_RANGE = -0.5, 2.0  # noise takes measured ratios past 0 and 1
_STEEPEST = 1.6  # the ratio's slope in ln r, at its largest

_LAYOUT = Layout(
    RESIDUE_HEADINGS | ERROR_HEADINGS
    | {"atom": "atom_name", "value": "ratio iratio intensity_ratio i/i0 iox/ired ipara/idia ip/id pre measured"},
    required=["residue", "value"],
    bare=[["residue", "value"], ["residue", "value", "error"]],
)  # fmt: skip


class RatioEntry(Entry):
    label: int  # the labelled residue, as the file counts
    label_atom: str | None = None  # an atom that stands for the electron, in place of the rotamers
    tau_c: Annotated[float, Field(ge=0.01, le=1000)] = 4.0  # ns
    r2: Annotated[float, Field(gt=0, le=1000)] = 4.0  # 1/s, of the proton without the label
    delay: Annotated[float, Field(ge=0.1, le=1000)] = 10.0  # ms that the proton is transverse, in all
    field: Annotated[float, Field(ge=1, le=2000)] = 800.0  # MHz, or tesla if it is under 50


def _proton(sites: Sites, row: Row) -> int:
    first, *more = sites.atoms(sites.residue(row, "residue"), row.cells.get("atom", "H"))
    if more or not sites.topology.names[first].startswith("H"):
        raise row.error("an intensity ratio is that of one proton")
    return first


class IntensityRatios(Observable):
    """The moment is r⁻⁶ from the electron. Its mean gives the rate Γ, and that the ratio R2 exp(−Γt) / (R2 + Γ)."""

    type = "pre_ratio"
    unit = ""
    settings = RatioEntry
    default_error = 0.1
    own_error = 0.15
    zero_is_missing = False

    def __init__(self, entry: RatioEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        sites = Sites(topology, entry.offset)
        rows = self._without_unclear_zeros(self._read(_LAYOUT), sites, "a fully broadened peak")
        self.measured, self.errors = np.array([row.number("value") for row in rows]), self._errors(rows)
        for row, value, error in zip(rows, self.measured, self.errors, strict=True):
            if not _RANGE[0] <= value <= _RANGE[1] or error > 1:
                raise row.error(
                    f"{value:g} ± {error:g} is not an intensity ratio; is it a distance, rate or percentage?"
                )
        self._protons = np.array(sites.locate(rows, _proton))
        self._label = label = sites.label(entry.label, where)
        own = topology.residues[label]
        if entry.label_atom and entry.label_atom.upper() not in own:
            raise InputError(f"{where}: {topology.label(label)} has no atom {entry.label_atom}")
        self._anchor, self._is_cloud = own[(entry.label_atom or "CA").upper()], entry.label_atom is None
        self._base = np.array([own[name] for name in ("C", "N", "CA")])
        # Other side chains can give way.
        firm = np.flatnonzero(np.isin(topology.names, ["N", "CA", "C", "O", "CB"]))
        self._obstacles = np.setdiff1d(firm, [own["CA"], own.get("CB", -1)])
        self.atoms = np.concatenate([self._protons, [self._anchor], firm if self._is_cloud else []]).astype(int)
        self.spans = np.sort(np.column_stack([np.full(len(rows), label), topology.residue_of[self._protons]]))

        tau, omega = entry.tau_c * 1e-9, 2e6 * np.pi * entry.field * (_MHZ_PER_TESLA if entry.field < 50 else 1)
        rate = _K * (4 * tau + 3 * tau / (1 + (omega * tau) ** 2))
        self.form = Form((rate / entry.r2,), 1.0, power=-1, decay=entry.r2 * entry.delay / 1000)

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        if self._is_cloud:
            return mean_inverse_sixth(xyz, self._base, self._obstacles, self._protons)[..., None]
        lines = (xyz[:, self._protons] - xyz[:, [self._anchor]]).astype(np.float64)
        return np.maximum(np.vecdot(lines, lines), 1e-2)[..., None] ** -3

    def _pairs(self) -> np.ndarray:
        return np.column_stack([np.full_like(self._protons, self._anchor), self._protons])

    def attainable(self, topology: Topology) -> tuple[float, np.ndarray]:
        from dynamice_dist.chain.reach import distance_limits  # SciPy's graphs are slow to import

        farthest = np.clip(distance_limits(topology, self._pairs())[1] + LONGEST_ARM * self._is_cloud, 0.1, 1e3)
        return 0.0, self.predict(farthest[:, None] ** -6)

    def groups(self) -> list[tuple[int, ...]]:
        return [(self._label,)] * len(self.measured)

    def potentials(self) -> Potentials:
        distances, count = np.geomspace(3, 100, 200), len(self.measured)
        reach = np.interp(self.measured.clip(0.05, 0.9), self.predict(distances[:, None] ** -6), distances)
        return Potentials(self._pairs(), np.arange(count), reach, np.full(count, -1 / _STEEPEST), steep=True, blur=0.05)
