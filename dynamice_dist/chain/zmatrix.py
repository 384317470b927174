"""The order and the internal coordinates in which a chain's atoms are placed."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.topology import Topology, residue_table
from dynamice_dist.chain.torsions import TORSIONS

# Columns in front of the first atom. The last three carry the first frame, and all of them let the clash
# filter look back by a fixed count.
PADDING = 64
FIXED = len(TORSIONS)  # the "torsion" of an atom that none turns

Row = tuple[list[str], str | None, float, float, float]
_ACETYL: dict[str, Row] = {
    "CAY": (["-N", "-CA", "-C"], None, 1.5, 110.0, 180.0),
    "CY": (["-CA", "-C", "CAY"], None, 1.51, 110.0, 180.0),
    "N": (["-C", "CAY", "CY"], None, 1.33, 116.6, 180.0),
    "OY": (["-C", "CAY", "CY"], None, 1.23, 120.6, 0.0),
    **{f"HY{k + 1}": (["N", "CY", "CAY"], None, 1.09, 109.5, 60.0 + 120 * k) for k in range(3)},
}


class ZMatrix(NamedTuple):
    """A chain's building plan. Atoms are numbered as columns of a work array, in the order of placing.

    A residue is placed in two stages: what ω, φ and ψ settle, the next N included, then what χ moves.
    """

    stages: np.ndarray  # (2 * residues + 1,) the first column of each stage
    base: np.ndarray  # (columns, 3) the atoms a, b, c to build on; a is -1 if they are the last atom's
    torsion: np.ndarray  # (columns,) which torsion turns the atom about b-c
    local: np.ndarray  # (2, columns, 3) Å along b-c and across it, after a trans and after a cis bond
    ring: np.ndarray  # (columns,) the atom to which proline's CG closes the ring; 0 for all others
    ring_bond: np.ndarray  # (1,) the length of that bond, Å
    column: np.ndarray  # (atoms,) the column of each atom of the topology
    joint: np.ndarray  # (residues, 3) CA, C and the next N, which the rest of the chain is built on; O at the end


def _rows(topology: Topology, index: int) -> dict[str, Row]:
    """One residue's atoms by name: three atoms to build on, turning torsion, length, angle and offset."""
    rows = dict(topology.template(index)["atoms"])
    if index == 0 and topology.acetylated:
        onto = {"-C": "CY", "-CA": "CAY"}
        rows = {name: ([onto.get(atom, atom) for atom in base], *rest) for name, (base, *rest) in rows.items()}
        rows |= _ACETYL
    elif index == 0:
        rows.pop("H", None)
        rows["N"] = (["-N", "-CA", "-C"], None, 1.33, 116.6, 180.0)
        rows["CA"] = (rows["CA"][0], None, *rows["CA"][2:4], 180.0)
        rows["C"] = (rows["C"][0], None, *rows["C"][2:4], -65.0)  # places CD of a leading proline
        if topology.sequence[0] == "P":
            protons, base = {"H2": 120.0, "H3": -120.0}, ["CD", "CA", "N"]
        else:
            protons, base = {"H1": 180.0, "H2": -60.0, "H3": 60.0}, ["C", "CA", "N"]
        rows |= {name: (base, None, 1.01, 109.5, offset) for name, offset in protons.items()}
    if index == len(topology.sequence) - 1 and topology.amidated:
        rows["NT"] = rows.pop("+N")
        rows |= {name: (["CA", "C", "NT"], None, 1.01, 120.0, turn) for name, turn in (("HT1", 180.0), ("HT2", 0.0))}
    elif index == len(topology.sequence) - 1:
        base = rows.pop("+N")[0]
        rows |= {"O": (base, "psi", 1.25, 117.5, 180.0), "OXT": (base, "psi", 1.25, 117.5, 0.0)}
    return rows


def _stages(rows: dict[str, Row]) -> tuple[list[str], list[str]]:
    """The residue's atoms in its two stages, each after the atoms that it needs."""
    backbone: list[str] = []
    side: list[str] = []
    waiting = sorted(rows, key=lambda name: rows[name][0])  # atoms on one base stay together, to share a frame
    while waiting:
        name = next(name for name in waiting if not set(rows[name][0]) & set(waiting))
        base, torsion = rows[name][:2]
        moved_by_chi = (torsion or "").startswith("chi") or set(base) & set(side)
        (side if moved_by_chi else backbone).append(name)
        waiting.remove(name)
    return backbone, side


def make_zmatrix(topology: Topology) -> ZMatrix:
    proline = residue_table()["residues"]["PRO"]
    size = PADDING + topology.n_atoms
    base, ring = np.zeros((size, 3), np.int64), np.zeros(size, np.int64)
    torsion = np.full(size, FIXED)
    internal = np.zeros((2, size, 3))
    column = np.zeros(topology.n_atoms, np.int64)
    stages = [PADDING]
    at = {"N": PADDING - 3, "CA": PADDING - 2, "C": PADDING - 1, "+N": PADDING}
    orders, joint = {}, []
    for index, letter in enumerate(topology.sequence):
        rows = _rows(topology, index)
        key = letter, tuple(rows)
        if key not in orders:
            orders[key] = _stages(rows)
        at = {"-N": at["N"], "-CA": at["CA"], "-C": at["C"], "N": at["+N"]}
        for names in orders[key]:
            for k, name in enumerate(names, stages[-1]):
                on, turned_by, *coordinates = rows[name]
                at[name] = k
                base[k] = [at[atom] for atom in on]
                torsion[k] = TORSIONS.index(turned_by) if turned_by else FIXED
                internal[:, k] = coordinates
            stages.append(stages[-1] + len(names))
        internal[1, at["CA"], 1] = proline["cis_angle"]
        joint.append([at["CA"], at["C"], at.get("+N", at["O"])])
        if letter == "P":
            ring[at["CG"]] = at["CD"]
        for name, atom in topology.residues[index].items():
            column[atom] = at[name]

    base[1:, 0][(base[1:] == base[:-1]).all(axis=1) & ~np.isin(np.arange(1, size), stages)] = -1
    length, angle, offset = internal[..., 0], np.radians(internal[..., 1]), np.radians(internal[..., 2])
    across = length * np.sin(angle)
    local = np.stack([-length * np.cos(angle), across * np.cos(offset), across * np.sin(offset)], axis=-1)
    ring_bond = np.array([proline["ring_bond"]], np.float32)
    return ZMatrix(np.array(stages), base, torsion, local.astype(np.float32), ring, ring_bond, column, np.array(joint))
