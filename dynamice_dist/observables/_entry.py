"""The config's keys for an item of data, and reading the rows that they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat

from dynamice_dist.errors import InputError
from dynamice_dist.formats.measurements import read_rows
from dynamice_dist.formats.rows import Layout, Row

RESIDUE_HEADINGS = {
    "residue": "res resnum resid resi resno resnr residue_number residue_no residue_id number position pos seq_id",
    "residue_name": "resname resn aa amino_acid residue_type comp_id",
}
PAIR_HEADINGS = {
    column: headings.replace("#", k).replace("@", letter)
    for k, letter in ("1i", "2j")
    for column, headings in {
        f"res{k}": "residue# resid# resnum# resi# resid_@",
        f"res{k}_name": "resname# residue#_name aa# resname_@",
    }.items()
}
ATOM_HEADINGS = {f"atom{k}": f"atom{k}_name atom_name{k} atomname_{letter}" for k, letter in ("1i", "2j")}
ERROR_HEADINGS = {"error": "err errors sigma sd std stdev stddev uncertainty"}


class Entry(BaseModel):
    """One item of a config's `data`. A data type adds its own keys in a subclass."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())

    type: str
    file: Path | None = None
    use: Literal["fit", "validate"] = "fit"
    offset: int = 0  # added to the file's residue numbers
    columns: tuple[str, ...] | None = None
    frame: str | None = None  # in an NMR-STAR or NEF file
    chain: str | None = None
    missing: float | Literal["none"] | None = None  # the value that stands for "not measured"
    error: PositiveFloat | None = None  # for the rows that give none
    model_error: PositiveFloat | Literal["published"] | None = None

    def rows(self, layout: Layout, where: str, notes: list[str]) -> list[Row]:
        """The file's rows, but for those that it gives no weight."""
        if self.file is None:
            raise InputError(f"{where}: data of type {self.type} need a `file`")
        rows = read_rows(self.file, layout, self.columns, self.frame, self.chain, notes)
        weights = [row.number("weight", 1.0) for row in rows]
        if 0 in weights:
            notes.append(f"{weights.count(0)} of {len(rows)} rows have a weight of 0, and are left out")
        if len(set(weights) - {0}) > 1:
            notes.append("weights other than 0 are not used; errors weight the rows")
        return [row for row, weight in zip(rows, weights, strict=True) if weight]

    def measured(
        self, rows: list[Row], value_columns: Sequence[str], zero_is_missing: bool, notes: list[str]
    ) -> list[Row]:
        """Those `rows` that hold a measurement: the first of `value_columns` that each has."""
        missing = 0 if self.missing is None and zero_is_missing else self.missing
        numbers = [next((row.number(c) for c in value_columns if c in row.cells), missing) for row in rows]
        valued = [row for row, number in zip(rows, numbers, strict=True) if number != missing]
        if not valued:
            raise InputError(f"{self.file}: no row holds a measured value")
        if len(valued) < len(rows):
            blank = "blank" if missing in (None, "none") else f"blank or {missing:g}"
            notes.append(f"{len(rows) - len(valued)} of {len(rows)} rows are {blank}, and count as not measured")
        return valued
