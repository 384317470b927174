"""Tables of measurements, as programs write them and as people type or save them."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dynamice_dist.chain.sequence import residue_letter
from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import read_text

MAX_ROWS = 20_000
_BLANK = {"", "nan", "na", "n/a", "#n/a", "nd", "n.d.", "null", "none", "-", "–", "—", "."}
_RESIDUE = re.compile(r"([A-Za-z]{1,3})?\s*(-?\d+)(?:[.,]0)?\s*([A-Za-z]{1,3})?")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_UNIT = re.compile(r"[ _]*[(\[]([^()\[\]]*)[)\]]")
_OTHER_UNIT = re.compile(r"(?<![a-z])(nm|pm|%|percent)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The columns that one data type's tables can have."""

    headings: Mapping[str, str]  # column: its other accepted headings, apart by spaces
    required: Sequence[str]
    bare: Sequence[Sequence[str]]  # the columns of a table without headings, by their count

    def column(self, heading: str) -> str | None:
        """The column that a heading names, whatever its case, punctuation and unit."""
        key = _plain(heading)
        names = {
            _plain(name): column
            for column, others in self.headings.items()
            for name in (column, *others.split())
        }
        return names.get(key) or names.get(re.sub("(hz|angstroms?)$", "", key))


def _plain(heading: str) -> str:
    return re.sub("[^a-z0-9]", "", _UNIT.sub("", heading).lower())


@dataclass(frozen=True)
class Row:
    """One line of data. `cells` maps a column to its text, and lacks the cells that are blank."""

    where: str
    cells: Mapping[str, str]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise self.error(f"{column} is missing")
        return self.cells[column]

    def number(self, column: str, default: float | None = None) -> float:
        if column not in self.cells and default is not None:
            return default
        text = self.text(column).replace("−", "-")
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.error(f"{column} is {text!r}, which is not a number")
        return value

    def residue(self, column: str) -> tuple[int, str | None]:
        """A residue number as the file counts, and its one-letter code if the row gives one: 12, A12, Ala 12."""
        match = _RESIDUE.fullmatch(self.text(column))
        if not match:
            raise self.error(f"{column} is {self.text(column)!r}, which is not a residue number")
        name = match[1] or match[3] or self.cells.get(f"{column}_name")
        if name and not residue_letter(name):
            raise self.error(f"unknown residue {name!r}")
        return int(match[2]), name and residue_letter(name)


def _delimiter(lines: Sequence[str]) -> str | None:
    """What parts the cells of most lines; None is white space."""
    lines = [line for line in lines if re.search(r"\d", line)]
    for mark in ";|\t,":
        marked = [line for line in lines if mark in line]
        if 2 * len(marked) <= len(lines):
            continue
        if mark == "\t" and any(re.search(r"\d +[\d.]", line) for line in marked[1:]):
            return None
        if mark == "," and re.match(r"\s*\d+\s+[^,\s]", marked[-1]):  # decimal commas
            return None
        return mark
    return None


def _split(line: str, delimiter: str | None) -> list[str]:
    line = re.sub(r"\s[#!](?!N/A).*", "", line)
    if delimiter is None:
        return [cell.strip('"') for cell in _UNIT.sub("", line).split()]
    cells = [
        cell.strip()
        for cell in next(
            csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), []
        )
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _looks_like_data(cells: Sequence[str]) -> bool:
    """Generous, so that a first row with a typing error is reported rather than skipped as a title."""
    filled = [cell for cell in cells if cell]
    residues = [match for cell in filled[:2] if (match := _RESIDUE.fullmatch(cell))]
    values = [cell for cell in filled[1:] if re.match(r"[-+<>~.]?\d", cell)]
    return bool(filled) and (
        filled[0].isdigit() or bool(residues and values) or len(values) > len(filled) / 2
    )


def _named_columns(headings: Sequence[str], layout: Layout, where: str) -> list[str | None]:
    columns = [layout.column(heading) for heading in headings]
    for column in filter(None, columns):
        if columns.count(column) > 1:
            twins = " and ".join(repr(h) for h, c in zip(headings, columns, strict=True) if c == column)
            raise InputError(f"{where}: {twins} could each be the {column}; name the columns with `columns:`")
    if absent := [column for column in layout.required if column not in columns]:
        raise InputError(
            f"{where}: no column for {', '.join(absent)} among {', '.join(map(repr, headings))}; "
            f"rename the headings or list them with `columns:` (known: {', '.join(layout.headings)})"
        )
    return columns


def read_table(path: Path, layout: Layout, columns: Sequence[str] | None = None) -> list[Row]:
    """The rows of a table. `columns` names its columns in order, in place of any headings."""
    numbered = [
        (n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip(" \t,;\xa0\x1a")
    ]
    if len(numbered) > MAX_ROWS + 100:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    comments = {n for n, line in numbered if line.lstrip(' \t"').startswith(("#", "!", "%", "//"))}
    delimiter = _delimiter([line for n, line in numbered if n not in comments])
    lines = {n: _split(line.lstrip("#!%/ ") if n in comments else line, delimiter) for n, line in numbered}
    first = next((n for n, cells in lines.items() if n not in comments and _looks_like_data(cells)), None)
    if first is None:
        raise InputError(f"{path}: found no row with a residue number and a value")
    body = {n: cells for n, cells in lines.items() if n >= first and n not in comments}
    width = max(map(len, body.values()))

    # Of the lines above the data, the headings are the last that names every column needed. Failing that, a
    # line as wide as the data is headings that are not understood, and anything else is a title.
    above = [n for n in lines if n < first and (n not in comments or len(lines[n]) >= width)]
    understood = [n for n in above if set(layout.required) <= set(map(layout.column, lines[n]))]
    suspect = [
        n for n in above
        if (n not in comments and len(lines[n]) == width) or sum(bool(layout.column(c)) for c in lines[n]) > 1
        if delimiter or len(lines[n]) == width
    ]  # fmt: skip
    heading = (understood or suspect or [0])[-1]
    for n, line in numbered:
        if 0 < heading <= n < first and (unit := _OTHER_UNIT.search(line)):
            raise InputError(
                f"{path}, line {n}: the unit is {unit[0]}; give lengths in Å and efficiencies from 0 to 1"
            )

    names: Sequence[str | None]
    if columns:
        names = _named_columns(columns, layout, f"{path}, `columns:`")
    elif heading:
        names = _named_columns(lines[heading], layout, f"{path}, line {heading}")
    else:
        used = [k for k in range(width) if any(cells[k : k + 1] not in ([], [""]) for cells in body.values())]
        bare = next((names for names in layout.bare if len(names) == len(used)), None)
        if bare is None:
            raise InputError(
                f"{path}, line {first}: {len(used)} columns and no headings; add headings or list them with "
                f"`columns:` (known: {', '.join(layout.headings)})"
            )
        names = [bare[used.index(k)] if k in used else None for k in range(width)]

    rows = []
    for n, cells in body.items():
        if cells == lines.get(heading):  # tables pasted one under another
            continue
        if len(cells) > len(names):
            raise InputError(f"{path}, line {n}: {len(cells)} cells, but the table has {len(names)} columns")
        named = {
            name: cell
            for name, cell in zip(names, cells, strict=False)
            if name and cell.lower() not in _BLANK
        }
        rows.append(Row(f"{path}, line {n}", named))
    return rows
