"""What NOEs and PREs share: distances between groups of atoms, averaged as r⁻⁶."""

from collections.abc import Sequence

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.formats.tables import Layout, Row
from dynamice_dist.kernels import kernel, read_only
from dynamice_dist.observables._base import ERROR_HEADINGS, PAIR_HEADINGS, Form, Observable, Potentials
from dynamice_dist.observables._sites import Sites

_SHORTEST = 1.5  # Å
_FLAGS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}

VALUE_COLUMNS = ("value", "max", "upper")
VALUE_HEADINGS = ERROR_HEADINGS | {
    "value": "dist_value distance dist measured",
    "minus": "d_minus",
    "plus": "d_plus",
    "min": "lower_bound lower_bound_value lower_limit",
    "max": "upper_bound upper_bound_value upper_limit",
    "lower": "",
    "upper": "",
}
_PAIR = ["res1", "atom1", "res2", "atom2"]
PAIR_LAYOUT = Layout(
    PAIR_HEADINGS
    | {f"atom{k}": f"atom{k}_name atom_name{k}" for k in "12"}
    | {f"group{k}": f"atom{k}_multiple_assignments" for k in "12"}
    | VALUE_HEADINGS,
    required=_PAIR,
    bare=[[*_PAIR, "value"], [*_PAIR, "value", "error"]],
)


def _atom_pairs(sites: Sites, row: Row) -> list[tuple[int, int]]:
    groups = []
    for k in "12":
        flag = row.cells.get(f"group{k}", "").lower().removesuffix(".0")
        if flag and flag not in _FLAGS:
            raise row.error(f"the group flag of atom {k} is {flag!r}; it must be 0 or 1")
        groups.append(sites.atoms(sites.residue(row, f"res{k}"), row.text(f"atom{k}"), _FLAGS.get(flag)))
    pairs = [(a, b) for a in groups[0] for b in groups[1] if a != b]
    if not pairs:
        raise row.error("both ends are the same atom")
    return pairs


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
    return [Row(row.where, {names.get(column, column): cell for column, cell in row.cells.items()}) for row in rows]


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
    if "min" in row.cells:
        raise row.error("a lower bound needs an upper bound beside it")
    error = row.number("error", 0.0)
    return row.number("value"), row.number("minus", error), row.number("plus", error)


@kernel
def _mean_inverse_sixth(xyz: np.ndarray, pairs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    means = np.zeros((len(xyz), len(starts) - 1, 1))
    for n in range(len(xyz)):
        for datum in range(len(starts) - 1):
            for k in range(starts[datum], starts[datum + 1]):
                squared = 0.0
                for axis in range(3):
                    squared += (xyz[n, pairs[k, 0], axis] - xyz[n, pairs[k, 1], axis]) ** 2
                means[n, datum, 0] += 1 / (squared**3 * (starts[datum + 1] - starts[datum]))
    return means


class Distances(Observable):
    """The moment is r⁻⁶, as the mean over the pairs of an ambiguous group.

    Attributes:
        minus, plus: The half-widths in Å. X-EISD's σ, `errors`, is their mean.
        is_limit: Where `minus` reaches down to zero, so that the datum only says "at most measured + plus".
        is_bound: Where any distance in the range is as good as another: upper limits, and rows with bounds alone.
    """

    unit = "Å"
    model_error = 1e-4
    form = Form(power=-1 / 6)
    paper_weight = 2.0

    def _bind(self, rows: Sequence[Row], topology: Topology) -> None:
        rows = _settle_lower_and_upper(list(rows))
        self.measured, minus, plus = np.array([_target(row) for row in rows]).T
        least = np.minimum(minus, plus)
        self.errors = self._errors(rows, np.where(least < 0, least, (minus + plus) / 2).tolist())
        self.minus, self.plus = (np.where(side == 0, self.errors, side) for side in (minus, plus))
        self.is_limit = minus >= self.measured
        self.is_bound = self.is_limit | [_only_bounds(row) for row in rows]
        self.stiffness = np.where(self.is_bound, 2.0, 1.0)  # a half-width is no measure of how far a bound may give
        for row, reach in zip(rows, np.where(self.is_limit, self.measured + plus, self.measured), strict=True):
            if reach < _SHORTEST:
                raise row.error(f"{reach:g} is too short for a distance in Å; is it in nm, or an intensity ratio?")

        pairs = Sites(topology, self.entry.offset).locate(rows, _atom_pairs)
        self.atoms = np.concatenate(pairs)
        self._starts = np.cumsum([0, *map(len, pairs)])
        self._datum = np.repeat(np.arange(len(pairs)), np.diff(self._starts))
        self.spans = np.sort(topology.residue_of[self.atoms[self._starts[:-1]]], axis=1)

    def moments(self, xyz: np.ndarray) -> np.ndarray:
        return _mean_inverse_sixth(read_only(xyz), read_only(self.atoms), read_only(self._starts))

    def excess(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residual, beyond = predicted - self.measured, predicted - np.clip(predicted, *self.bounds())
        return np.where(self.is_bound, beyond, residual), np.where(residual > 0, self.plus, self.minus)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.measured - self.minus, self.measured + self.plus

    def attainable(self, topology: Topology) -> tuple[np.ndarray, np.ndarray]:
        from dynamice_dist.chain.reach import distance_limits  # SciPy's graphs are slow to import

        least, most = distance_limits(topology, self.atoms)
        return np.minimum.reduceat(least, self._starts[:-1]), np.maximum.reduceat(most, self._starts[:-1])

    def potentials(self) -> Potentials:
        reach = np.where(self.is_limit, self.measured + self.plus, self.measured)
        return Potentials(self.atoms, self._datum, reach, -1 / reach, steep=True, blur=0.05)

    def gradients(self, xyz: np.ndarray, weights: np.ndarray) -> np.ndarray:
        lines = np.diff(xyz[:, self.atoms].astype(np.float64), axis=2)
        shares = (weights[..., 0] / np.diff(self._starts))[:, self._datum, None, None]
        return shares * 6 * lines / np.vecdot(lines, lines)[..., None] ** 4 * [[1], [-1]]
