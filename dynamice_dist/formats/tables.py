"""Tables of measurements, as programs write them and as people type or save them."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import MAX_ROWS, NUMBER, RESIDUE, UNIT, Layout, Row

_MAX_TITLES = 100
Lines = dict[int, list[str]]  # the cells of each line, by its number
_BLANK = {"", "nan", "na", "n/a", "#n/a", "nd", "n.d.", "null", "none", "-", "–", "—", "."}
_OTHER_UNIT = re.compile(r"(?<![a-z])(nm|pm|%|percent)(?![a-z])", re.IGNORECASE)
_ANGSTROM = re.compile(r"[ÅÅ]|(?i:angstrom)|[(\[/_]A(?![a-zA-Z.])")
# A spreadsheet's #DIV/0! starts no comment, and a key as in "Sample: lysozyme" does.
_COMMENT = re.compile(r'[ \t"]*(#(?!N/A|[A-Z/0]{3,5}[!?])|[!%]|//|[A-Za-z][A-Za-z ()_-]*:)')
_TEXT_COLUMNS = re.compile(r"atom\d?|.*_name|text")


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
        return [cell.strip('"') for cell in UNIT.sub("", line).split()]
    cells = [
        cell.strip()
        for cell in next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _looks_like_data(cells: Sequence[str], may_be_title: bool) -> bool:
    """Generous where no headings follow, so that a first row with a typing error is reported, not skipped."""
    filled = [cell for cell in cells if cell.lower() not in _BLANK]
    if may_be_title or all(map(NUMBER.fullmatch, filled)):
        return len(filled) > may_be_title and all(map(NUMBER.fullmatch, filled))
    has_residue = any(map(RESIDUE.fullmatch, filled[:2]))
    values = sum(bool(re.match(r"[-+<>~.]?\d", cell)) for cell in filled[1:])
    return filled[0].isdigit() or (has_residue and values > 0) or values > len(filled) / 2


def _named_columns(headings: Sequence[str], layout: Layout, where: str) -> list[str | None]:
    columns = [layout.column(heading) for heading in headings]
    for column in filter(None, columns):
        if columns.count(column) > 1:
            twins = " and ".join(repr(h) for h, c in zip(headings, columns, strict=True) if c == column)
            raise InputError(f"{where}: {twins} could each be the {column}; name the columns with `columns:`")
    if absent := layout.lacks(columns):
        raise InputError(
            f"{where}: no column for {', '.join(absent)} among {', '.join(map(repr, headings))}; "
            f"rename the headings or list them with `columns:` (known: {', '.join(layout.headings)})"
        )
    return columns


def _divide(lines: Lines, comments: set[int], layout: Layout, spaced: bool) -> tuple[int | None, Lines]:
    """The line of the headings, if there is one, and the lines of data. The rest are titles, comments and a footer."""

    def understood(n: int) -> bool:
        return not layout.lacks(map(layout.column, lines[n]))

    plain = [n for n in lines if n not in comments]
    titles_end = next(filter(understood, plain[:_MAX_TITLES]), 0)

    def is_data(n: int) -> bool:
        under_headings = 0 < titles_end < n and sum(bool(NUMBER.fullmatch(cell)) for cell in lines[n]) > 1
        return under_headings or _looks_like_data(lines[n], n < titles_end)

    first = next(filter(is_data, plain), math.inf)
    last = next(filter(is_data, reversed(plain)), 0)
    body = {n: lines[n] for n in plain if first <= n <= last}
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
    fullest = max(body.values(), key=len)
    is_text = [k < len(fullest) and fullest[k].lower() not in _BLANK and not NUMBER.fullmatch(fullest[k]) for k in used]
    fitting = [names for names in layout.bare if len(names) == len(used)]
    if len(fitting) > 1:  # a residue can be A12, and so tells nothing
        fitting = [
            names
            for names in fitting
            if all(
                bool(_TEXT_COLUMNS.fullmatch(n)) == text or n == "residue"
                for n, text in zip(names, is_text, strict=True)
            )
        ]
    for names in fitting:
        return [names[used.index(k)] if k in used else None for k in range(used[-1] + 1)]
    raise InputError(
        f"{where}: {len(used)} columns and no headings; add headings or list them with `columns:` "
        f"(known: {', '.join(layout.headings)})"
    )


def _without_pales_keywords(texts: dict[int, str]) -> dict[int, str]:
    """PALES and NMRPipe put VARS before the headings, and other keywords before lines that hold no data."""
    if not any(line.lstrip().startswith("VARS") for line in texts.values()):
        return texts
    kept = {n: line.lstrip() for n, line in texts.items()}
    return {n: line.removeprefix("VARS") for n, line in kept.items() if not re.match("DATA|FORMAT|REMARK|NULL", line)}


def _with_alternatives(rows: list[Row]) -> list[Row]:
    """Join the rows whose value is OR to the next one that has a value, as in PED's lists."""
    joined, waiting = [], []
    for row in rows:
        if row.cells.get("value", "").upper() == "OR":
            waiting.append(row)
        else:
            joined.append(Row(row.where, row.cells, tuple(waiting), True) if waiting else row)
            waiting = []
    if waiting:
        raise waiting[-1].error("no row follows this OR")
    return joined


def _parted(cells: list[str]) -> list[str]:
    """Part a second residue number from a hydrogen that fixed columns have run into it, as in 19HD1."""
    match = re.fullmatch(r"(\d+)(H[ABGDEZHN]\d*)", "".join(cells[2:3]))
    return [*cells[:2], *match.groups(), *cells[3:]] if match and cells[0].isdigit() else cells


def parse_table(text: str, path: Path, layout: Layout, columns: Sequence[str] | None, notes: list[str]) -> list[Row]:
    """The rows of a table. `columns` names its columns in order, in place of any headings."""
    too_long = InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    texts = dict(islice(((n, line) for n, line in _lines(text) if line.strip(" \t,;\xa0\x1a")), 2 * MAX_ROWS + 1))
    if len(texts) > 2 * MAX_ROWS:
        raise too_long
    texts = _without_pales_keywords(texts)
    comments = {n for n, line in texts.items() if _COMMENT.match(line)}
    delimiter = _delimiter([line for n, line in texts.items() if n not in comments])
    lines = {n: _split(line.lstrip("#!%/ ") if n in comments else line, delimiter) for n, line in texts.items()}
    heading, body = _divide(lines, comments, layout, spaced=delimiter is None)
    if not body:
        raise InputError(f"{path}: found no row of measurements")
    if len(body) > MAX_ROWS:
        raise too_long
    end = max(body)
    if footer := [n for n in lines if n > end and n not in comments]:
        notes.append(f"the text from line {footer[0]} on is taken for a footer")
    if layout.kind == "distances" and not heading:
        body = {n: _parted(cells) for n, cells in body.items()}

    shared = {}
    for n in range(heading or min(body), min(body)):
        unit = _OTHER_UNIT.search(texts.get(n, "").lstrip("% "))
        if unit and not (layout.takes_unit and unit[0].lower() == "nm"):
            raise InputError(f"{path}, line {n}: the unit is {unit[0]}; give lengths in Å, efficiencies from 0 to 1")
        if layout.takes_unit and n == heading and (unit or _ANGSTROM.search(texts[n])):
            shared["unit"] = "nm" if unit else "Å"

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
        named = {k: cell for k, cell in zip(names, cells, strict=False) if k and cell.lower() not in _BLANK}
        rows.append(Row(f"{path}, line {n}", shared | named))
    return _with_alternatives(rows) if layout.kind == "distances" else rows
