"""From the residues and atoms that a data file names to those of the chain."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from dynamice_dist.chain.sequence import RESIDUE_NAMES
from dynamice_dist.chain.topology import Topology, standard_name
from dynamice_dist.formats.tables import Row

_Found = TypeVar("_Found")


class _Mismatch(Exception):
    """A row does not fit the chain, as it would not if the file counted residues from elsewhere."""


@dataclass(frozen=True)
class Sites:
    topology: Topology
    offset: int

    def residue(self, row: Row, column: str) -> int:
        """The index, from 0, of the residue that a cell names."""
        number, letter = row.residue(column)
        sequence, index = self.topology.sequence, number + self.offset - 1
        if not 0 <= index < len(sequence):
            shifted = f" ({index + 1} with the offset)" if self.offset else ""
            side = "before the start" if index < 0 else "past the end"
            raise _Mismatch(
                f"residue {number}{shifted} is {side} of the chain, which has residues 1 to {len(sequence)}"
            )
        if letter and letter != sequence[index]:
            raise _Mismatch(
                f"the row says {RESIDUE_NAMES[letter].title()}, but the chain has {self.topology.label(index)}"
            )
        return index

    def atoms(self, residue: int, name: str, group: bool | None = None) -> list[int]:
        """The atoms that `name` stands for.

        A group is every atom whose name starts so. HB*, HB#, HB% and QB are groups; so is any other name if
        `group` is true, or if it is None and no atom has that very name.
        """
        own, label = self.topology.residues[residue], self.topology.label(residue)
        stem = standard_name(re.sub("^[QM](?=[A-Z])", "H", name.upper().rstrip("*#%")))
        group = stem != standard_name(name) or group
        if stem == "CD" and self.topology.sequence[residue] == "I":
            stem = "CD1"
        if stem == "H" and "H" not in own:
            what = "a proline" if self.topology.sequence[residue] == "P" else "the N terminus"
            raise _Mismatch(f"{label} is {what}, which has no amide H")
        if stem in own and not (group and len(stem) > 1):
            return [own[stem]]
        members = {atom: index for atom, index in own.items() if len(stem) > 1 and atom.startswith(stem)}
        if members and group is not False:
            return list(members.values())
        hint = f"write {stem}* for the group of {', '.join(members)}" if members else f"it has {', '.join(own)}"
        raise _Mismatch(f"{label} has no atom {name}; {hint}")

    def locate(self, rows: Sequence[Row], find: Callable[["Sites", Row], _Found]) -> list[_Found]:
        """`find` for each row. If one does not fit the chain, say so, with the offsets that would fit all."""
        found = []
        for row in rows:
            try:
                found.append(find(self, row))
            except _Mismatch as mismatch:
                raise row.error(f"{mismatch}. {self._suggestion([row, *rows], find)}") from None
        return found

    def _suggestion(self, rows: list[Row], find: Callable[["Sites", Row], object]) -> str:
        numbers = [row.residue(c)[0] for row in rows for c in ("residue", "res1", "res2") if c in row.cells]
        possible = range(1 - min(numbers), len(self.topology.sequence) - max(numbers) + 1)
        fitting = []
        for offset in sorted(possible, key=lambda offset: abs(offset - self.offset)):
            sites = replace(self, offset=offset)
            for row in rows:
                try:
                    find(sites, row)
                except _Mismatch:
                    rows.insert(0, rows.pop(rows.index(row)))  # likely to rule out the next offset too
                    break
            else:
                fitting.append(f"`offset: {offset}`")
            if len(fitting) == 3:
                break
        if fitting:
            return f"Is the numbering off? Every row fits with {' or '.join(fitting)}"
        return "No numbering `offset:` makes every row fit"
