"""The atoms and bonds of a chain."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamice_dist.chain.sequence import RESIDUE_NAMES

if TYPE_CHECKING:
    import mdtraj

HISTIDINE_PKA = 6.5
_ALIASES = {"HN": "H", "CO": "C", "C'": "C", "OT1": "O", "OT2": "OXT", "OC1": "O", "OC2": "OXT"}
_MASSES = {"H": 1.008, "C": 12.011, "N": 14.007, "O": 15.999, "S": 32.06}
_BACKBONE = ("N", "CA", "C", "O")


@cache
def residue_table() -> dict[str, Any]:
    """Geometry, bonds and ff14SB parameters of each residue, as scripts/derive_residues.py writes them."""
    return json.loads(Path(__file__).with_name("residues.json").read_text())


def standard_name(name: str) -> str:
    """The PDB name for an atom name as NMR and simulation programs write it."""
    return _ALIASES.get(name.upper(), name.upper())


def _pdb_order(name: str) -> tuple[int, int, str]:
    if name in _BACKBONE:
        return 0, _BACKBONE.index(name), name
    group = 2 if name == "OXT" else 3 if name[0] == "H" else 1
    return group, "ABGDEZH".find(name[1:2] or "-"), name


class Topology:
    """All atoms of one chain with charged termini, in PDB order.

    Attributes:
        sequence: One-letter codes.
        ph: Histidine is charged below HISTIDINE_PKA, and otherwise carries HE2 alone.
        residues: Per residue, a dict from atom name to atom index.
        names, kinds: Per atom, its name and its ff14SB type.
        residue_of: Per atom, the index of its residue from 0, shape (atoms,).
    """

    def __init__(self, sequence: str, ph: float = 7.0) -> None:
        self.sequence = sequence
        self.ph = ph
        self.residues: list[dict[str, int]] = []
        self.names: list[str] = []
        self.kinds: list[str] = []
        for index in range(len(sequence)):
            place = "first" if index == 0 else "last" if index == len(sequence) - 1 else "inner"
            kinds = self.template(index)["kinds"][place]
            names = sorted(kinds, key=_pdb_order)
            self.residues.append({name: len(self.names) + k for k, name in enumerate(names)})
            self.names += names
            self.kinds += [kinds[name] for name in names]
        self.residue_of = np.repeat(np.arange(len(sequence)), [len(atoms) for atoms in self.residues])

    @property
    def n_atoms(self) -> int:
        return len(self.names)

    @property
    def masses(self) -> np.ndarray:
        """In Da, shape (atoms,)."""
        return np.array([_MASSES[name[0]] for name in self.names])

    def template(self, index: int) -> dict[str, Any]:
        """The residue table's entry for the residue at `index`, from 0."""
        name = RESIDUE_NAMES[self.sequence[index]]
        if name == "HIS":
            name = "HIP" if self.ph < HISTIDINE_PKA else "HIE"
        return residue_table()["residues"][name]

    def label(self, index: int) -> str:
        """A residue as users know it, such as ``Ala 3`` for index 2."""
        return f"{RESIDUE_NAMES[self.sequence[index]].title()} {index + 1}"

    def bonds(self) -> np.ndarray:
        """Pairs of bonded atoms, shape (bonds, 2)."""
        pairs = []
        for index, atoms in enumerate(self.residues):
            named = [*self.template(index)["bonds"], ("N", "H1"), ("N", "H2"), ("N", "H3"), ("C", "OXT")]
            pairs += [(atoms[a], atoms[b]) for a, b in named if a in atoms and b in atoms]
            if index:
                pairs.append((self.residues[index - 1]["C"], atoms["N"]))
        return np.array(pairs)

    def to_mdtraj(self) -> "mdtraj.Topology":
        import mdtraj

        topology = mdtraj.Topology()
        chain = topology.add_chain("A")
        atoms = []
        for index, (letter, names) in enumerate(zip(self.sequence, self.residues, strict=True)):
            residue = topology.add_residue(RESIDUE_NAMES[letter], chain, index + 1)
            atoms += [topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue) for name in names]
        for a, b in self.bonds():
            topology.add_bond(atoms[a], atoms[b])
        return topology
