"""PRE distances from a spin label, for which one atom of the chain stands in."""

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Layout, Row
from dynamice_dist.observables._distances import VALUE_COLUMNS, VALUE_HEADINGS, DistanceEntry, Distances, pair_layout
from dynamice_dist.observables._entry import RESIDUE_HEADINGS
from dynamice_dist.observables._sites import Sites

_ONE_LABEL = Layout(
    RESIDUE_HEADINGS | {"atom": "atom_name"} | VALUE_HEADINGS,
    required=["residue"],
    bare=[["residue", "value"], ["residue", "value", "error"]],
)
_AS_SECOND = {"residue": "res2", "residue_name": "res2_name", "atom": "atom2"}


class PreEntry(DistanceEntry):
    label: int | None = None  # the labelled residue, as the file counts, for a table of residues and distances
    label_atom: str | None = None  # CB, or CA at a glycine


class Pres(Distances):
    type = "pre"
    settings = PreEntry
    default_error = 5.0

    def __init__(self, entry: PreEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        self._residue_of = topology.residue_of
        if entry.label is None:
            if entry.label_atom:
                raise InputError(f"{where}: `label_atom` needs `label`")
            self._bind(self._read(pair_layout("lower", "upper"), VALUE_COLUMNS), topology)
            return
        index = Sites(topology, entry.offset).label(entry.label, where)
        atom = entry.label_atom or ("CA" if topology.sequence[index] == "G" else "CB")
        ends = {"res1": str(entry.label), "atom1": atom, "atom2": "H"}
        rows = self._read(_ONE_LABEL, VALUE_COLUMNS)
        self._bind(
            [Row(r.where, ends | {_AS_SECOND.get(c, c): cell for c, cell in r.cells.items()}) for r in rows], topology
        )

    def groups(self) -> list[tuple[int, ...]]:
        """The labelled residue: of a row's two atoms, the one that more rows name, or else the first."""
        ends = self.atoms[self._starts[:-1]]
        labels = np.take_along_axis(ends, np.bincount(ends.ravel())[ends].argmax(axis=1)[:, None], axis=1)
        return [tuple(label) for label in self._residue_of[labels].tolist()]
