"""Backbone scalar couplings, by their Karplus curves."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from dynamice_dist.chain.measuring import torsion_atoms
from dynamice_dist.chain.topology import Topology, standard_name
from dynamice_dist.chain.torsions import dihedrals
from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Layout, Row
from dynamice_dist.observables._base import Form, Observable
from dynamice_dist.observables._entry import ERROR_HEADINGS, RESIDUE_HEADINGS, Entry
from dynamice_dist.observables._karplus import CURVES
from dynamice_dist.observables._sites import Mismatch, Sites

_USUAL = "3JHNHA"
KARPLUS_VARIANCES = np.array([0.14, 0.03, 0.08])  # X-EISD's, in Hz², for the three coefficients of the usual curve
_USUAL_MEDIAN = 2.5, 10.0  # Hz
_ALIASES = {
    "3JHNHA": "JHNHA 3JHHA 3JHAHN 3JHAH", "3JCC": "JCC 3JCOCO", "1JHACA": "JHACA 1JCAHA JCAHA",
    "1JNCA": "1JCAN", "2JNCA": "2JCAN 2JCAINI",
}  # fmt: skip
_BY_ATOMS = {  # and by how many residues apart they are
    ("H", "HA", 0): "3JHNHA", ("C", "C", 1): "3JCC", ("CA", "HA", 0): "1JHACA",
    ("CA", "N", 0): "1JNCA", ("CA", "N", 1): "2JNCA",
}  # fmt: skip
_ADVICE = f"set `coupling:` to one of {', '.join(CURVES)}"

_LAYOUT = Layout(
    RESIDUE_HEADINGS | ERROR_HEADINGS
    | {"value": " ".join(["j jc 3j 1j 2j coupling j_coupling j_exp measured", *_ALIASES, *_ALIASES.values()])},
    required=["residue", "value"],
    bare=[
        ["residue", "value"], ["residue", "value", "error"],
        ["skip", "path1", "residue", "path2", "skip", "path3", "skip", "path4", "value", "skip", "skip", "weight"],
    ],
    kind="couplings",
)  # fmt: skip


def _coupling(text: Any) -> str:
    """The key in CURVES for a name such as ³J(C′,C′), HN-HA or 2JCaN; else the name in upper case."""
    plain = re.sub("[^0-9A-Z]", "", str(text).translate(str.maketrans("¹²³α", "123a")).upper())
    return next((key for key, more in _ALIASES.items() if {plain, f"J{plain}"} & {key, *more.split()}), plain)


class CouplingEntry(Entry):
    coupling: Annotated[Literal["3JHNHA", "3JCC", "1JHACA", "1JNCA", "2JNCA"], BeforeValidator(_coupling)] | None = None


def _with_kind(row: Row) -> Row:
    """A row with one `residue`, and with the `coupling` that it says it is of, if it says so."""
    cells = dict(row.cells)
    if "res1" in cells:
        (first, _), (second, _) = row.residue("res1"), row.residue("res2")
        atoms = sorted(standard_name(row.text(f"atom{k}")).rstrip("23") for k in "12")
        later = "res2" if second > first else "res1"
        cells |= {c.replace(later, "residue"): cell for c, cell in cells.items() if c.startswith(later)}
        cells["coupling"] = _BY_ATOMS.get((atoms[0], atoms[1], abs(second - first)), f"J({atoms[0]},{atoms[1]})")
    elif "coupling" in cells:
        cells["coupling"] = _coupling(cells["coupling"])
    if "path1" in cells and [cells.get(f"path{k}") for k in "1234"] != ["C", "N", "CA", "C"]:
        raise row.error("these four atoms are not those of φ")
    return row.with_cells(cells)


class Couplings(Observable):
    """The moments are α² and α of each of the curve's terms. Glycine's ³J(HN,HA) is the mean over its two HA."""

    type = "jc"
    unit = "Hz"
    settings = CouplingEntry

    def __init__(self, entry: CouplingEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        name, rows = self._of_one_kind([_with_kind(row) for row in self._read(_LAYOUT)], entry.coupling)
        self.curve = curve = CURVES[name]
        self.default_error, self.own_error = curve.default_error, curve.model_error
        advice = "" if entry.coupling else f", or {_ADVICE}"
        # The couplings of N are negative, and files differ in whether they say so.
        values = np.array([abs(row.number("value")) if "N" in curve.atoms else row.number("value") for row in rows])
        errors = self._errors(rows)
        for row, value, error in zip(rows, values, errors, strict=True):
            if not curve.possible[0] < value <= curve.possible[1] or error > curve.possible[1]:
                raise row.error(f"{value:g} ± {error:g} Hz cannot be a {curve.title}; check the columns' order{advice}")
        is_named = entry.coupling or "coupling" in rows[0].cells
        if not is_named and len(rows) >= 10 and not _USUAL_MEDIAN[0] < np.median(values) < _USUAL_MEDIAN[1]:
            raise InputError(f"{entry.file}: a median of {np.median(values):.3g} Hz is unlike {curve.title}; {_ADVICE}")
        corners = torsion_atoms(topology)

        def find(sites: Sites, row: Row) -> int:
            residue = sites.residue(row, "residue")
            try:
                sites.atoms(residue, curve.atoms[0])
            except Mismatch as mismatch:
                raise Mismatch(f"{mismatch}{'' if is_named else f' (for another kind, {_ADVICE})'}") from None
            if any(residue < term.back or corners[residue - term.back, term.torsion, 0] < 0 for term in curve.terms):
                raise Mismatch(f"{topology.label(residue)} is the N terminus, which has no {curve.title} by this curve")
            return residue

        residues = np.array(Sites(topology, entry.offset).locate(rows, find))
        constants = np.array([curve.constants.get(topology.sequence[k], np.nan) for k in residues])
        if not (known := ~np.isnan(constants)).all():
            if not known.any():
                raise InputError(f"{entry.file}: {curve.title} has no curve for glycine")
            self.notes.append(f"{np.sum(~known)} rows are of glycine, which has no curve, and are left out")
        self.measured, self.errors, residues = values[known], errors[known], residues[known]
        self.places = [row.where for row, kept in zip(rows, known, strict=True) if kept]

        backs, torsions, phases = np.array([(term.back, term.torsion, term.phase) for term in curve.terms]).T
        self.atoms = corners[residues[:, None] - backs, torsions]
        self.spans = np.column_stack([residues - backs.max()] * 2)
        mirrored = np.array([name == _USUAL and topology.sequence[k] == "G" for k in residues])
        self._phases = np.radians([np.outer(signs, phases) for signs in (np.ones(len(residues)), 1 - 2 * mirrored)])
        slopes = tuple(slope for term in curve.terms for slope in (term.a, term.b))
        refitted = name == _USUAL and not isinstance(entry.model_error, float)
        self.form = Form(slopes, constants[known], variances=tuple(KARPLUS_VARIANCES) if refitted else None)

    def _of_one_kind(self, rows: list[Row], wanted: str | None) -> tuple[str, list[Row]]:
        named = sorted({row.cells["coupling"] for row in rows if "coupling" in row.cells})
        known = [name for name in named if name in CURVES]
        if not wanted and named and len(known) != 1:
            raise InputError(f"{self.entry.file}: its couplings are {', '.join(named[:8])}; {_ADVICE}")
        name = wanted or (known[0] if known else _USUAL)
        is_told = bool(known) or "res1" in rows[0].cells
        own = [row for row in rows if not is_told or row.cells.get("coupling") == name]
        if not own:
            raise InputError(f"{self.entry.file}: its couplings are {', '.join(named[:8])}, and none is {name}")
        if len(own) < len(rows):
            self.notes.append(f"{len(rows) - len(own)} rows are of other couplings than {name}, and are left out")
        return name, own

    def _angles(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each torsion's bonds, (3, conformers, data, terms, 3), and α's angles, (2, conformers, data, terms)."""
        corners = xyz[:, self.atoms].astype(np.float64)
        return np.moveaxis(np.diff(corners, axis=-2), -2, 0), dihedrals(corners) + self._phases[:, None]

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        alpha = np.cos(self._angles(xyz)[1])
        return np.stack([alpha**2, alpha], axis=-1).mean(axis=0).reshape(len(xyz), len(self.measured), -1)

    def gradients(self, xyz: np.ndarray, weights: np.ndarray) -> np.ndarray:
        (first, axis, last), angles = self._angles(xyz)
        slopes = -(np.sin(angles) * (2 * weights[..., 0::2] * np.cos(angles) + weights[..., 1::2])).mean(axis=0)
        length = np.linalg.norm(axis, axis=-1, keepdims=True)
        head, tail = (n * length / np.vecdot(n, n)[..., None] for n in (np.cross(axis, first), np.cross(axis, last)))
        shared = (np.vecdot(last, axis)[..., None] * tail - np.vecdot(first, axis)[..., None] * head) / length**2
        return slopes[..., None, None] * np.stack([head, shared - head, -shared - tail, tail], axis=-2)

    def attainable(self, topology: Topology) -> tuple[np.ndarray | float, np.ndarray | float]:
        least, most = self.curve.extremes()
        return self.form.intercept + least, self.form.intercept + most

    def draw_model(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not self.form.variances:
            return super().draw_model(rng, count)
        changes = rng.normal(0, np.sqrt(KARPLUS_VARIANCES), (count, len(self.measured), 3))
        return 1 + changes[..., :2] / self.form.slopes, changes[..., 2].mean(axis=0)
