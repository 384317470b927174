"""Distance restraints of XPLOR and CNS: assign (selection) (selection) d minus plus [or (selection) (selection)]."""

import re
from collections import deque
from itertools import pairwise, product
from pathlib import Path

from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import MAX_ROWS, NUMBER, Row

# A keyword counts by its first four letters. These are the columns that its values fill.
_KEYWORDS = {
    "resi": ["res#"],
    "resn": ["res#_name"],
    "name": ["atom#"],
    "segi": ["chain#"],
    "atom": ["chain#", "res#", "atom#"],
}
_MOST_CHOICES, _DEEPEST = 1000, 20

Selection = list[dict[str, str]]  # any of these; each gives a residue and an atom name


class _Statement:
    """The words after one `assign`, which are used up from the left."""

    def __init__(self, text: str, where: str) -> None:
        self.words, self.where = deque(re.findall(r'"[^"\n]*"|[()]|[^\s()]+', text)), where

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def _next(self) -> str:
        if not self.words:
            raise self._error("the statement ends too soon")
        return self.words.popleft()

    def _take(self, word: str) -> bool:
        return bool(self.words and self.words[0].lower() == word and self.words.popleft())

    def _factor(self, depth: int) -> Selection:
        word = self._next()
        if word.lower()[:4] in _KEYWORDS:
            values = {column: self._next().strip('" ') for column in _KEYWORDS[word.lower()[:4]]}
            return [{column: value for column, value in values.items() if value}]
        if word != "(" or depth > _DEEPEST:
            raise self._error(f"{word!r} is not understood; a selection has resid, name, segid, resname, and, or")
        either: Selection = []
        while not either or self._take("or"):
            both = self._factor(depth + 1)
            while len(both) <= _MOST_CHOICES and self._take("and"):
                both = [self._joined(a, b) for a, b in product(both, self._factor(depth + 1))]
            either += both
            if len(either) > _MOST_CHOICES:
                raise self._error(f"a selection has more than the limit of {_MOST_CHOICES:,} alternatives")
        if not self._take(")"):
            raise self._error(f"a bracket is not closed before {self._next()!r}")
        return either

    def _joined(self, a: dict[str, str], b: dict[str, str]) -> dict[str, str]:
        if a | b != b | a:
            raise self._error("a selection asks for two different residues or atoms at once")
        return a | b

    def _pairs(self) -> list[dict[str, str]]:
        ends = [[{c.replace("#", k): cell for c, cell in one.items()} for one in self._factor(0)] for k in "12"]
        return [a | b for a, b in product(*ends)]

    def row(self) -> Row:
        pairs = self._pairs()
        numbers = [self._next() for _ in range(3)]
        if not all(map(NUMBER.fullmatch, numbers)):
            raise self._error(f"a distance and its two half-widths must follow two selections, not {' '.join(numbers)}")
        while self.words:  # peak numbers, weights and the like come before any `or`
            if self._take("or"):
                pairs += self._pairs()
            elif self._next() == "(":
                raise self._error("a selection follows the numbers without `or` or `assign`")
        value, minus, plus = (float(number.replace(",", ".")) for number in numbers)
        limits = {"value": value, "min": max(value - minus, 0), "max": value + plus}
        first = pairs[0] | {column: f"{number:.9g}" for column, number in limits.items()}
        return Row(self.where, first, tuple(Row(self.where, pair) for pair in pairs[1:]), True)


def parse_xplor(text: str, path: Path, kind: str) -> list[Row]:
    if kind != "distances":
        raise InputError(f"{path}: only distances are read from XPLOR files, as type noe or pre")
    text = re.sub(r"!.*|\{[^{}]*\}", lambda comment: " " + "\n" * comment[0].count("\n"), text)
    starts = list(re.finditer(r"\bassi(gn?)?\b|\Z", text, re.IGNORECASE))
    if len(starts) > MAX_ROWS + 1:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    if stray := re.search(r"\(\s*(resi|name|segi|atom)", text[: starts[0].start()], re.IGNORECASE):
        number = 1 + text.count("\n", 0, stray.start())
        raise InputError(f"{path}, line {number}: a selection comes before any `assign`")
    rows, line = [], 1 + text.count("\n", 0, starts[0].start())
    for start, following in pairwise(starts):
        statement = text[start.end() : following.start()]
        rows.append(_Statement(statement, f"{path}, line {line}").row())
        line += statement.count("\n")
    return rows
