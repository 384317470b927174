"""Tables of measurements, as programs write them and as people type or save them."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dynamice_dist.chain.sequence import residue_letter
from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import read_text

MAX_ROWS = 20_000
_MAX_TITLES = 100
Lines = dict[int, list[str]]  # the cells of each line, by its number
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

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {_plain(name): column for column, more in self.headings.items() for name in (column, *more.split())}

    def column(self, heading: str) -> str | None:
        """The column that a heading names, whatever its case, punctuation and unit."""
        key = _plain(heading)
        return self._columns.get(key) or self._columns.get(re.sub("(hz|angstroms?)$", "", key))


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


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number. A spreadsheet's quoted cell can hold line breaks, which end no line."""
    number = 1
    for match in re.finditer(r'(?:(?<![^,;\t\n])"(?:[^"]|"")*+"(?![^,;\t\n])|[^\n])*+\n?', text):
        yield number, match[0].replace("\n", " ").rstrip(" ")
        number += match[0].count("\n")


def _delimiter(lines: Sequence[str]) -> str | None:
    """What parts the cells of most lines; None is white space."""
    lines = [line for line in lines if re.search(r"\d", line)]
    for mark in ";|\t,":
        marked = [line for line in lines if mark in line]
        if 2 * len(marked) <= len(lines):
            continue
        if mark == "\t" and any(re.search(r"\d +[\d.]", line) for line in marked[1:]):
            return None
        if mark == "," and re.match(r"\s*\d+(\s+[^,\s]|,\d+\s+\d)", marked[-1]):  # decimal commas
            return None
        return mark
    return None


def _split(line: str, delimiter: str | None) -> list[str]:
    line = re.sub(r"\s[#!](?!N/A).*", "", line)
    if delimiter is None:
        return [cell.strip('"') for cell in _UNIT.sub("", line).split()]
    cells = [
        cell.strip()
        for cell in next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _looks_like_data(cells: Sequence[str], may_be_title: bool) -> bool:
    """Generous where no headings follow, so that a first row with a typing error is reported, not skipped."""
    filled = [cell for cell in cells if cell]
    if may_be_title:
        return len(filled) > 1 and all(map(_NUMBER.fullmatch, filled))
    has_residue = any(map(_RESIDUE.fullmatch, filled[:2]))
    values = sum(bool(re.match(r"[-+<>~.]?\d", cell)) for cell in filled[1:])
    return bool(filled) and (filled[0].isdigit() or (has_residue and values > 0) or values > len(filled) / 2)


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


def _divide(lines: Lines, comments: set[int], layout: Layout, spaced: bool) -> tuple[int | None, Lines]:
    """The line of the headings, if there is one, and the lines of data. The rest are titles and comments."""

    def understood(n: int) -> bool:
        return set(layout.required) <= set(map(layout.column, lines[n]))

    plain = [n for n in lines if n not in comments]
    titles_end = next(filter(understood, plain[:_MAX_TITLES]), 0)
    first = next((n for n in plain if _looks_like_data(lines[n], n < titles_end)), math.inf)
    body = {n: lines[n] for n in plain if n >= first}
    width = max(map(len, body.values()), default=0)
    above = [n for n in lines if n < first]

    def suspect(n: int) -> bool:
        """Headings that are not understood must be reported; taking them for a title would misread the columns."""
        known = sum(layout.column(cell) is not None for cell in lines[n])
        if len(lines[n]) == width:
            return known > 1 or n not in comments
        return known > 1 and not spaced and n not in comments

    # A comment can hold the headings, but it can also be a sentence with such words in it.
    found = [n for n in above if understood(n) and (n not in comments or len(lines[n]) == width)]
    heading = max(found or filter(suspect, above), default=None)
    # Tables pasted one under another repeat their headings.
    return heading, {n: cells for n, cells in body.items() if heading is None or cells != lines[heading]}


def _bare_columns(body: Lines, layout: Layout, where: str) -> list[str | None]:
    used = sorted({k for cells in body.values() for k, cell in enumerate(cells) if cell})
    for names in layout.bare:
        if len(names) == len(used):
            return [names[used.index(k)] if k in used else None for k in range(used[-1] + 1)]
    raise InputError(
        f"{where}: {len(used)} columns and no headings; add headings or list them with `columns:` "
        f"(known: {', '.join(layout.headings)})"
    )


def read_table(path: Path, layout: Layout, columns: Sequence[str] | None = None) -> list[Row]:
    """The rows of a table. `columns` names its columns in order, in place of any headings."""
    texts = {n: line for n, line in _lines(read_text(path)) if line.strip(" \t,;\xa0\x1a")}
    comments = {n for n, line in texts.items() if line.lstrip(' \t"').startswith(("#", "!", "%", "//"))}
    too_long = InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    if len(texts) > 2 * MAX_ROWS:
        raise too_long
    delimiter = _delimiter([line for n, line in texts.items() if n not in comments])
    lines = {n: _split(line.lstrip("#!%/ ") if n in comments else line, delimiter) for n, line in texts.items()}
    heading, body = _divide(lines, comments, layout, spaced=delimiter is None)
    if not body:
        raise InputError(f"{path}: found no row with a residue number and a value")
    if len(body) > MAX_ROWS:
        raise too_long
    for n in range(heading or min(body), min(body)):
        if unit := _OTHER_UNIT.search(texts.get(n, "").lstrip("% ")):
            raise InputError(f"{path}, line {n}: the unit is {unit[0]}; give lengths in Å, efficiencies from 0 to 1")

    if columns:
        names = _named_columns(columns, layout, f"{path}, `columns:`")
    elif heading:
        names = _named_columns(lines[heading], layout, f"{path}, line {heading}")
    else:
        names = _bare_columns(body, layout, f"{path}, line {min(body)}")
    rows = []
    for n, cells in body.items():
        if len(cells) > len(names):
            raise InputError(f"{path}, line {n}: {len(cells)} cells, but the table has {len(names)} columns")
        named = zip(names, cells, strict=False)
        rows.append(Row(f"{path}, line {n}", {k: cell for k, cell in named if k and cell.lower() not in _BLANK}))
    return rows
