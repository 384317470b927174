"""What every data type gives to fitting and scoring."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import InputError
from dynamice_dist.formats.tables import Layout, Row, read_table

DATA_TYPES: dict[str, type["Observable"]] = {}

RESIDUE_HEADINGS = {
    "residue": "res resnum resid resi resno resnr residue_number residue_no residue_id number position pos seq_id",
    "residue_name": "resname resn aa amino_acid residue_type",
}
PAIR_HEADINGS = {
    column: headings.replace("#", k)
    for k in "12"
    for column, headings in {
        f"res{k}": "residue# resid# resnum# resi#",
        f"res{k}_name": "resname# residue#_name aa#",
    }.items()
}
ERROR_HEADINGS = {"error": "err errors sigma sd std stdev stddev uncertainty"}


class Entry(BaseModel):
    """One item of a config's `data`. A data type adds its own keys in a subclass."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    type: str
    file: Path | None = None
    use: Literal["fit", "validate"] = "fit"
    offset: int = 0  # added to the file's residue numbers
    columns: tuple[str, ...] | None = None
    missing: float | Literal["none"] | None = None  # the value that stands for "not measured"
    error: PositiveFloat | None = None  # for the rows that give none


class Form(NamedTuple):
    """How a prediction follows from a datum's mean moments m (k,): (slopes · m + intercept) ^ power."""

    slopes: tuple[float, ...] = (1.0,)
    intercept: float = 0.0
    power: float = 1.0
    # X-EISD's prior variances of the slopes and of an offset, if it fits more than an offset of `model_error`.
    variances: tuple[float, ...] | None = None


class Potentials(NamedTuple):
    """The pair potentials by which the field can move a set of data."""

    atoms: np.ndarray  # (pairs, 2)
    datum: np.ndarray  # (pairs,) the row of each
    reach: np.ndarray  # (data,) Å
    closeness: np.ndarray  # (data,) the share by which atoms are too near, per unit of `excess`
    steep: bool  # whether the closest approaches rule the average, so that repulsion must grow as r⁻⁶
    blur: float  # data are alike if their residues differ by this share of their separation


class Observable(ABC):
    """One set of measurements, bound to a chain's atoms.

    Conformers contribute *moments*, which average linearly; the value predicted for an ensemble is a function
    of their mean. A subclass's constructor sets the arrays below, each with one row per datum.

    Attributes:
        measured: The values, in `unit`.
        errors: The experimental σ.
        spans: The first and last residue whose torsions a datum depends on, from 0, shape (data, 2).
        atoms: Every atom that `moments` reads, in any shape.
        stiffness: How many times more closely than σ a fit holds each datum.
        places: The file and line of each row, for messages.
        notes: What the user should know about how the file was read.
    """

    type: ClassVar[str]
    unit: ClassVar[str]
    settings: ClassVar[Any] = Entry
    default_error: ClassVar[float]
    model_error: ClassVar[float]  # of the back-calculation
    form: ClassVar[Form] = Form()
    zero_is_missing: ClassVar[bool] = True
    tells_size: ClassVar[bool] = False  # whether such data show how large the chain is
    paper_weight: ClassVar[float] = 1.0  # in the loss of the paper's method

    stiffness: np.ndarray | float = 1.0
    measured: np.ndarray
    errors: np.ndarray
    spans: np.ndarray
    atoms: np.ndarray

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            DATA_TYPES[cls.type] = cls

    def __init__(self, entry: Entry, topology: Topology, where: str) -> None:
        """Read the data that `entry` names. `where` is its place in the config, for messages."""
        self.entry = entry
        self.where = where
        self.places = [where]
        self.notes: list[str] = []

    @abstractmethod
    def moments(self, xyz: np.ndarray) -> np.ndarray:
        """From coordinates (conformers, atoms, 3) in Å, float64 of shape (conformers, data, k)."""

    def predict(self, mean: np.ndarray) -> np.ndarray:
        """From mean moments (..., data, k), the predicted values (..., data)."""
        slopes, intercept, power, _ = self.form
        return (sum(slope * mean[..., k] for k, slope in enumerate(slopes)) + intercept) ** power

    def predict_slopes(self, mean: np.ndarray) -> np.ndarray:
        """The derivatives of `predict` in the mean moments, (..., data, k)."""
        power = self.form.power
        return power * self.predict(mean)[..., None] ** (1 - 1 / power) * self.form.slopes

    def excess(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each prediction (..., data) is from what the datum allows, and the σ to judge that by."""
        return predicted - self.measured, self.errors

    def amount(self, value: float) -> str:
        """A value with its unit, for messages."""
        return f"{value:.3g} {self.unit}".strip()

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The range in which each datum counts as met, each (data,)."""
        return self.measured - self.errors, self.measured + self.errors

    def attainable(self, topology: Topology) -> tuple[np.ndarray | float, np.ndarray | float]:
        """A range that holds the value of every conformer, for each datum."""
        return -np.inf, np.inf

    def groups(self) -> list[tuple[int, ...]]:
        """A key for each datum. Cross-validation leaves out together those of one type and key."""
        return [tuple(span) for span in self.spans.tolist()]

    def potentials(self) -> Potentials | None:
        """The field's terms for these data, if they are long-range."""
        return None

    def gradients(self, xyz: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The gradient of Σ `weights` × `moments` at each entry of `atoms`, shape (conformers, *atoms.shape, 3)."""
        raise InputError(f"{self.where}: the paper's method cannot fit data of type {self.type}")

    def draw_model(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray | float, np.ndarray | float]:
        """A random back-calculation: factors on the moments of `count` conformers, and offsets on the result."""
        return 1.0, 0.0

    def nuisance_variances(self) -> np.ndarray:
        """X-EISD's prior variances of each slope and of an offset, (k + 1,); 0 for what it does not fit."""
        return np.array(self.form.variances or [0.0] * len(self.form.slopes) + [self.model_error**2])

    def _read(self, layout: Layout, value_columns: Sequence[str] = ("value",)) -> list[Row]:
        """The rows of the entry's file that hold a measurement: the first of `value_columns` that each has."""
        if self.entry.file is None:
            raise InputError(f"{self.where}: data of type {self.type} need a `file`")
        rows = read_table(self.entry.file, layout, self.entry.columns)
        missing = 0 if self.entry.missing is None and self.zero_is_missing else self.entry.missing
        numbers = [next((row.number(c) for c in value_columns if c in row.cells), missing) for row in rows]
        valued = [row for row, number in zip(rows, numbers, strict=True) if number != missing]
        if not valued:
            raise InputError(f"{self.entry.file}: no row holds a measured value")
        if len(valued) < len(rows):
            blank = "blank" if missing in (None, "none") else f"blank or {missing:g}"
            self.notes.append(f"{len(rows) - len(valued)} of {len(rows)} rows are {blank}, and count as not measured")
        self.places = [row.where for row in valued]
        return valued

    def _errors(self, rows: Sequence[Row], given: Sequence[float] | None = None) -> np.ndarray:
        """Each row's error, from `given` or its error column, with the default where that is absent or zero."""
        errors = np.array([row.number("error", 0.0) for row in rows] if given is None else given)
        for row, error in zip(rows, errors, strict=True):
            if error < 0:
                raise row.error(f"the error is negative ({error:g})")
        default = self.entry.error or self.default_error
        if count := int(np.sum(errors == 0)):
            source = "the config's" if self.entry.error else "the default of"
            self.notes.append(
                f"{count} of {len(rows)} errors are missing or zero, and take {source} {default:g} {self.unit}".strip()
            )
        return np.where(errors == 0, default, errors)
