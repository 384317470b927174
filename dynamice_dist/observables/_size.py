"""What SAXS, Rg and Rh share: telling nm from Å by the size that the chain can be expected to have."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat

from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Layout, Row
from dynamice_dist.observables._base import Observable
from dynamice_dist.observables._entry import ERROR_HEADINGS, Entry

ANGSTROMS = {"Å": 1.0, "nm": 10.0}
_PLAUSIBLE = 0.34, 2.0  # of the expected size: from a folded chain's to a stiff one's


def _unit(text: Any) -> Any:
    """nm from nm, 1/nm or nm^-1, and Å from A, 1/Å or angstrom."""
    bare = re.sub(r"^(1/|/|per |inverse )|\^?(-1|⁻¹)$", "", str(text).strip().lower())
    return "Å" if bare in ("a", "å", "ang", "angstrom", "ångström") else bare


Unit = Annotated[Literal["Å", "nm"], BeforeValidator(_unit)]


def expected_rg(topology: Topology) -> float:
    """In Å, by Bernadó and Blackledge's power law for disordered chains (Biophys. J. 97, 2839, 2009)."""
    return 2.54 * len(topology.sequence) ** 0.522


def infer_unit(radius: float, topology: Topology, what: str, where: str) -> str:
    """The unit of length in which a chain can have this `radius`."""
    expected = expected_rg(topology)
    for unit, angstroms in ANGSTROMS.items():
        if _PLAUSIBLE[0] < radius * angstroms / expected < _PLAUSIBLE[1]:
            return unit
    raise InputError(
        f"{where}: {what} {radius:.3g}, where this chain should have about {expected:.0f} Å or {expected / 10:.1f} nm; "
        "check the data, or say which is meant with `unit: A` or `unit: nm`"
    )


class RadiusEntry(Entry):
    value: PositiveFloat | None = None  # one measurement in place of a file
    unit: Unit | None = None


class Radius(Observable):
    """A measured radius of the whole chain."""

    unit = "Å"
    settings = RadiusEntry
    tells_size = True
    relative_error: float  # of the back-calculation

    def __init__(self, entry: RadiusEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        if (entry.file is None) == (entry.value is None):
            raise InputError(f"{where}: data of type {self.type} need either a `file` or a `value`")
        headings = {"value": f"{self.type} radius measured", "index": ""} | ERROR_HEADINGS
        layout = Layout(headings, ["value"], [["value"], ["value", "error"]], takes_unit=True)
        rows = (
            self._read(layout)
            if entry.file
            else [Row(where, {"value": str(entry.value), "error": str(entry.error or 0)})]
        )
        values = np.array([row.number("value") for row in rows])
        for row, value in zip(rows, values, strict=True):
            if value <= 0 or row.number("error", 0.0) >= value:
                raise row.error("this cannot be a radius and its error; are the columns in another order?")
        if not (unit := entry.unit or rows[0].cells.get("unit")):
            units = {infer_unit(v, topology, "the radius is", row.where) for row, v in zip(rows, values, strict=True)}
            if len(units) > 1:
                raise InputError(f"{entry.file}: some radii seem to be in nm, and others in Å")
            unit = units.pop()
            if entry.file or unit == "nm":
                self.notes.append(f"the radius is taken to be in {unit}, from the chain's length; `unit:` sets it")
        self.measured = ANGSTROMS[unit] * values
        self.errors = ANGSTROMS[unit] * self._errors(rows, default=0.03 * values, described="3%")
        self.own_error = self.relative_error * self.measured
        self.spans = np.tile([0, len(topology.sequence) - 1], (len(rows), 1))

    def _for_each_row(self, values: np.ndarray) -> np.ndarray:
        """Moments (conformers, data, 1) from one value per conformer."""
        return np.tile(values[:, None, None], (1, len(self.measured), 1))
