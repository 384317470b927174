"""What NOEs and PREs share: distances between groups of atoms, averaged as r⁻⁶."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.formats.rows import Layout, Row
from dynamice_dist.kernels import kernel, read_only
from dynamice_dist.observables._base import Form, Observable, Potentials
from dynamice_dist.observables._entry import ATOM_HEADINGS, ERROR_HEADINGS, PAIR_HEADINGS, Entry
from dynamice_dist.observables._sites import Sites

_SHORTEST = 1.5  # Å

VALUE_COLUMNS = ("value", "max", "upper", "min", "lower")
VALUE_HEADINGS = ERROR_HEADINGS | {
    "value": "dist_value distance dist measured",
    "minus": "d_minus",
    "plus": "d_plus",
    "min": "lower_bound lower_bound_value lower_limit",
    "max": "upper_bound upper_bound_value upper_limit",
    "lower": "",
    "upper": "",
    "weight": "",
}
_PAIR = ["res1", "atom1", "res2", "atom2"]


def pair_layout(*ped_limits: str) -> Layout:
    """`ped_limits` are the two columns that PED's lists of this type have between the distance and a weight."""
    return Layout(
        PAIR_HEADINGS | ATOM_HEADINGS | {f"group{k}": f"atom{k}_multiple_assignments" for k in "12"} | VALUE_HEADINGS,
        required=_PAIR,
        bare=[[*_PAIR, "value"], [*_PAIR, "value", "error"], [*_PAIR, "value", *ped_limits, "weight"]],
        kind="distances",
    )


class DistanceEntry(Entry):
    ambiguous: Literal["sum", "mean"] | None = None  # of r⁻⁶ over a row's pairs; by default as its format has it


def _settle_lower_and_upper(rows: list[Row]) -> list[Row]:
    """Rename `lower` and `upper`: X-EISD means half-widths by them, and most people mean bounds."""
    using = [row for row in rows if row.cells.keys() & {"lower", "upper"}]
    valued = [row for row in using if "value" in row.cells]
    limits = [(row.number("lower", 0.0), row.number("value"), row.number("upper", np.inf)) for row in valued]
    if all(low <= value <= high for low, value, high in limits) and any(low < value for low, value, _ in limits):
        raise valued[0].error(
            "`lower` and `upper` could be bounds or half-widths; head them `min` and `max` for bounds, "
            "or `minus` and `plus` for half-widths"
        )
    names = {"lower": "minus", "upper": "plus"} if valued else {"lower": "min", "upper": "max"}
    return [row.with_cells({names.get(column, column): cell for column, cell in row.cells.items()}) for row in rows]


def _only_bounds(row: Row) -> bool:
    """Whether a row gives a range with no distance inside it."""
    return "max" in row.cells and not row.number("min", 0.0) < row.number("value", np.inf) < row.number("max")


def _target(row: Row) -> tuple[float, float, float]:
    """A row's distance and its half-widths below and above, in Å; a half-width that is not given is 0."""
    if "max" in row.cells:
        low, high = row.number("min", 0.0), row.number("max")
        if not 0 <= low < high:
            raise row.error(f"the bounds {low:g} to {high:g} Å enclose no distance")
        value = row.number("value", high)
        if not low <= value <= high:
            raise row.error(f"the distance of {value:g} Å lies outside its bounds, {low:g} to {high:g} Å")
        value = (low + high) / 2 if _only_bounds(row) else value
        return value, value - low, high - value
    if {"min", "value"} <= row.cells.keys() and not row.is_restraint:
        raise row.error("a distance with a lower bound needs an upper bound too")
    error = row.number("error", 0.0)
    return row.number("min" if "min" in row.cells else "value"), row.number("minus", error), row.number("plus", error)


@kernel
def _inverse_sixths(xyz: np.ndarray, pairs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(xyz), len(starts) - 1, 1))
    for n in range(len(xyz)):
        for datum in range(len(starts) - 1):
            for k in range(starts[datum], starts[datum + 1]):
                squared = 0.0
                for axis in range(3):
                    squared += (xyz[n, pairs[k, 0], axis] - xyz[n, pairs[k, 1], axis]) ** 2
                sums[n, datum, 0] += 1 / squared**3
    return sums


class Distances(Observable):
    """The moment is r⁻⁶, summed or averaged over the pairs of an ambiguous group.

    Attributes:
        minus, plus: The half-widths in Å. X-EISD's σ, `errors`, is their mean.
        is_limit: Where `minus` reaches down to zero, so that the datum only says "at most measured + plus".
        is_bound: Where any distance in the range is as good as another: limits, restraints, and rows with bounds alone.
        is_floor: Where a datum only says "at least measured".
    """

    unit = "Å"
    settings = DistanceEntry
    entry: DistanceEntry
    own_error = 1e-4
    paper_weight = 2.0

    def _bind(self, rows: Sequence[Row], topology: Topology) -> None:
        rows = _settle_lower_and_upper(list(rows))
        self.measured, minus, plus = np.array([_target(row) for row in rows]).T
        least = np.minimum(minus, plus)
        self.errors = self._errors(rows, np.where(least < 0, least, (minus + plus) / 2).tolist())
        self.minus, self.plus = (np.where(side == 0, self.errors, side) for side in (minus, plus))
        self.is_floor = np.array(["min" in row.cells and "max" not in row.cells for row in rows])
        self.is_limit = (minus >= self.measured) & ~self.is_floor
        self.is_bound = self.is_limit | [_only_bounds(r) or (r.is_restraint and "max" in r.cells) for r in rows]
        self.form = Form(power=-1 / 6, ceiling=np.where(self.is_floor, self.measured, np.inf))
        self.stiffness = np.where(self.is_bound, 2.0, 1.0)  # a half-width is no measure of how far a bound may give
        for row, reach in zip(rows, np.where(self.is_limit, self.measured + plus, self.measured), strict=True):
            if reach < _SHORTEST:
                raise row.error(f"{reach:g} is too short for a distance in Å; is it in nm, or an intensity ratio?")

        pairs = Sites(topology, self.entry.offset).locate(rows, Sites.pairs)
        self.atoms = np.concatenate(pairs)
        self._starts = np.cumsum([0, *map(len, pairs)])
        self._datum = np.repeat(np.arange(len(pairs)), np.diff(self._starts))
        summed = [self.entry.ambiguous == "sum" if self.entry.ambiguous else row.is_restraint for row in rows]
        self._shares = np.where(summed, 1, 1 / np.diff(self._starts))
        # Of several assignments, the nearest in sequence rules the average.
        self.spans = np.array([min(np.sort(topology.residue_of[own]).tolist(), key=np.ptp) for own in pairs])

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        return _inverse_sixths(read_only(xyz), read_only(self.atoms), read_only(self._starts)) * self._shares[:, None]

    def excess(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residual, beyond = predicted - self.measured, predicted - np.clip(predicted, *self.bounds())
        return np.where(self.is_bound, beyond, residual), np.where(residual > 0, self.plus, self.minus)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.measured - self.minus * ~self.is_floor, self.measured + self.plus

    def attainable(self, topology: Topology) -> tuple[np.ndarray, np.ndarray]:
        from dynamice_dist.chain.reach import distance_limits  # SciPy's graphs are slow to import

        least, most = distance_limits(topology, self.atoms)
        least, most = (
            (np.add.reduceat(np.maximum(r, 0.1) ** -6.0, self._starts[:-1]) * self._shares) ** (-1 / 6)
            for r in (least, most.clip(max=1e4))
        )
        return least, most

    def potentials(self) -> Potentials:
        reach = np.where(self.is_limit, self.measured + self.plus, self.measured)
        return Potentials(self.atoms, self._datum, reach, -1 / reach, steep=True, blur=0.05)

    def gradients(self, xyz: np.ndarray, weights: np.ndarray) -> np.ndarray:
        lines = np.diff(xyz[:, self.atoms].astype(np.float64), axis=2)
        shares = (weights[..., 0] * self._shares)[:, self._datum, None, None]
        return shares * 6 * lines / np.vecdot(lines, lines)[..., None] ** 4 * [[1], [-1]]
