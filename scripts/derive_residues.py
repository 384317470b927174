"""Derive dynamice_dist/chain/residues.json, the builder's table of residues.

Heavy atoms take their median bond lengths, angles and fixed torsions from crystal structures. Hydrogens are
placed on those structures by the usual rules and measured in the same way. Atom names, bonds and
Lennard-Jones parameters are ff14SB's, as OpenMM ships it.

    python scripts/derive_residues.py ../shared/data/pdb/structures
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import gemmi
import numpy as np
import openmm.app

from dynamice_dist.chain.sequence import RESIDUE_NAMES
from dynamice_dist.chain.torsions import CHI_PATHS

OUT = Path(__file__).parents[1] / "dynamice_dist/chain/residues.json"
HYDROGEN_BOND_LENGTH = {"C": 1.09, "N": 1.01, "O": 0.96, "S": 1.336}  # Å, by the atom that carries it
Atoms = dict[str, np.ndarray]  # name: (observed residues, 3), Å; "-C" and "+N" are the neighbours'


def read_residues(folder: Path) -> dict[str, list[Atoms]]:
    """The heavy atoms of every residue that is bonded on both sides, by residue name."""
    found = defaultdict(list)
    for path in sorted(folder.glob("*.pdb.gz")):
        chain = list(gemmi.read_structure(str(path))[0][0])
        atoms = [{a.name: np.array(a.pos.tolist()) for a in r if not a.is_hydrogen()} for r in chain]
        for before, residue, own, after in zip(atoms, chain[1:], atoms[1:], atoms[2:], strict=False):
            if all({"N", "CA", "C"} <= r.keys() for r in (before, own, after)):
                gaps = np.linalg.norm([before["C"] - own["N"], own["C"] - after["N"]], axis=1)
                if gaps.max() < 1.5:
                    found[residue.name].append(own | {"-CA": before["CA"], "-C": before["C"], "+N": after["N"]})
    return found


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def measure(xyz: Atoms, *names: str) -> np.ndarray:
    """Length c-d, angle b-c-d and torsion a-b-c-d of four atoms, shape (3, residues), in Å and degrees."""
    a, b, c, d = (xyz[name] for name in names)
    axis = unit(c - b)
    normal = unit(np.cross(b - a, axis))
    x, y, z = (np.sum((d - c) * e, axis=1) for e in (axis, np.cross(normal, axis), normal))
    length = np.linalg.norm(d - c, axis=1)
    return np.array([length, np.degrees(np.arccos(-x / length)), np.degrees(np.arctan2(z, y))])


def median_angle(degrees: np.ndarray) -> float:
    mean = np.degrees(np.angle(np.exp(1j * np.radians(degrees)).mean()))
    return float(mean + np.median((degrees - mean + 180) % 360 - 180))


def place_hydrogens(xyz: Atoms, atom: str, heavy: list[str], hydrogens: list[str]) -> None:
    """Add the hydrogens of an atom whose `heavy` neighbours, the one nearest to N first, fix their places."""
    bonds = [unit(xyz[neighbour] - xyz[atom]) for neighbour in heavy]
    away = -unit(np.sum(bonds, axis=0))
    directions = [away]
    if len(hydrogens) == 2:
        side, half = unit(np.cross(bonds[0], bonds[1])), np.radians(107.5 / 2)
        directions = [np.cos(half) * away + sign * np.sin(half) * side for sign in (-1, 1)]  # IUPAC: 2, then 3
    for name, direction in zip(hydrogens, directions, strict=True):
        xyz[name] = xyz[atom] + HYDROGEN_BOND_LENGTH[atom[0]] * direction


def end_group(atom: str, count: int) -> list[tuple[float, float]]:
    """Angle and torsion of each hydrogen on an atom with one heavy neighbour: staggered, or planar."""
    if count == 2:
        return [(120.0, 0.0), (120.0, 180.0)]
    return [(96.0 if atom[0] == "S" else 109.5, torsion) for torsion in (180.0, -60.0, 60.0)[:count]]


def derive(letter: str, template: ElementTree.Element, observed: list[Atoms]) -> dict:
    """One residue's rows: [three atoms to build on, the torsion that turns it, length, angle, offset]."""
    names = [atom.attrib["name"] for atom in template.findall("Atom")]
    bonds = [[bond.attrib["atomName1"], bond.attrib["atomName2"]] for bond in template.findall("Bond")]
    heavy = [name for name in names if name[0] != "H"]
    whole = [atoms for atoms in observed if set(heavy) <= atoms.keys()]
    xyz = {name: np.array([atoms[name] for atoms in whole]) for name in [*heavy, "-CA", "-C", "+N"]}
    bonded = {name: [n for n in names if [n, name] in bonds or [name, n] in bonds] for name in names}

    parent = {"N": "-C", "CA": "N", "C": "CA", "O": "C"} | ({"CD": "N"} if letter == "P" else {})
    queue = ["N", "CA", *(["CD"] if letter == "P" else [])]
    for atom in queue:
        for child in bonded[atom]:
            if child not in parent and (letter, atom, child) != ("P", "CD", "CG"):
                parent[child] = atom
                queue.append(child)

    rows: dict[str, list] = {}
    for atom in heavy:
        hydrogens = [name for name in bonded[atom] if name[0] == "H"]
        others = [parent[atom], *(n for n in bonded[atom] if n[0] != "H" and n != parent[atom])]
        if len(others) == 1:
            base = [parent[parent[atom]], parent[atom], atom]
            for name, angles in zip(hydrogens, end_group(atom, len(hydrogens)), strict=False):
                rows[name] = [base, None, HYDROGEN_BOND_LENGTH[atom[0]], *angles]
        elif hydrogens:
            place_hydrogens(xyz, atom, others[::-1] if (letter, atom) == ("P", "CD") else others, hydrogens)

    path = CHI_PATHS[letter]
    turning = {("-CA", "-C", "N"): ("omega", "CA"), ("-C", "N", "CA"): ("phi", "C"), ("N", "CA", "C"): ("psi", "+N")}
    turning |= {tuple(path[k : k + 3]): (f"chi{k + 1}", path[k + 3]) for k in range(len(path) - 3)}
    parent |= {"-C": "-CA", "+N": "C"}
    for name in [*names, "+N"]:
        if name == "N" or name in rows:
            continue
        on = parent[name]
        base = [parent[parent[on]], parent[on], on]
        if on == "N" and name != "CA":
            base = ["-C", "CA", "N"]
        elif on == "CA" and name != "C":
            base = ["C", "N", "CA"]
        elif letter == "P" and name[0] == "H":  # follow the ring, wherever closing it has put CG
            base = [{"CB": "CG", "CG": "CD", "CD": "CG"}[on], parent[on], on]
        length, angle, torsion = measure(xyz, *base, name)
        turned_by, lead = turning.get(tuple(base), (None, None))
        offset = median_angle(torsion - (measure(xyz, *base, lead)[2] if lead else 0))
        rows[name] = [base, turned_by, round(np.median(length), 3), round(np.median(angle), 1), round(offset, 1)]

    result = {"atoms": rows, "bonds": bonds, "observed": len(whole)}
    if letter == "P":
        result["ring_bond"] = round(np.median(measure(xyz, "CA", "CB", "CG", "CD")[0]), 3)
        cis = np.abs(measure(xyz, "-CA", "-C", "N", "CA")[2]) < 90
        result["cis_angle"] = round(np.median(measure(xyz, "-CA", "-C", "N", "CA")[1][cis]), 1)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("structures", type=Path, help="folder of high-resolution chains, *.pdb.gz")
    observed = read_residues(parser.parse_args().structures)
    force_field = ElementTree.parse(Path(openmm.app.__file__).parent / "data/amber14/protein.ff14SB.xml")
    templates = {residue.attrib["name"]: residue for residue in force_field.iter("Residue")}
    kinds = {
        atom.attrib["type"].removeprefix("protein-"): [float(atom.attrib["sigma"]) * 10, float(atom.attrib["epsilon"])]
        for atom in force_field.findall("NonbondedForce/Atom")
    }
    residues, used = {}, set()
    for letter, name in RESIDUE_NAMES.items():
        for variant in ("HIE", "HIP") if letter == "H" else (name,):
            residues[variant] = derive(letter, templates[variant], observed[name])
            residues[variant]["kinds"] = {}
            for place, prefix in (("first", "N"), ("inner", ""), ("last", "C")):
                atoms = [atom.attrib for atom in templates[prefix + variant].findall("Atom")]
                residues[variant]["kinds"][place] = {a["name"]: a["type"].removeprefix("protein-") for a in atoms}
                used |= set(residues[variant]["kinds"][place].values())
    lines = [f"{json.dumps(name)}: {json.dumps(residue)}" for name, residue in residues.items()]
    lennard_jones = json.dumps({kind: np.round(kinds[kind], 6).tolist() for kind in sorted(used)})
    OUT.write_text(f'{{"lennard_jones": {lennard_jones},\n"residues": {{\n' + ",\n".join(lines) + "\n}}\n")


if __name__ == "__main__":
    main()
