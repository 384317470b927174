"""Ensembles in, from any program, with their atoms matched by name to a topology's."""

import ctypes
import gzip
import os
import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path

import gemmi
import numpy as np

from dynamice_dist.chain.builder import build
from dynamice_dist.chain.sequence import clean_sequence, residue_letter
from dynamice_dist.chain.topology import Topology, standard_name
from dynamice_dist.chain.zmatrix import make_zmatrix
from dynamice_dist.errors import InputError
from dynamice_dist.formats.parquet import read_parquet

TRAJECTORY_UNITS = {".dcd": 1.0, ".xtc": 10.0}  # Å per unit of the file
_PIECE = 100  # conformers in memory at once
_LONGEST_CA_STEP, _LONGEST_BOND = 5.0, 2.5  # Å

Residues = list[tuple[str, list[str]]]  # per residue of a file, its name and those of its atoms
# Where it is from, its residues (None if they are the last one's), and (atoms, 3) in Å.
Frame = tuple[str, Residues | None, np.ndarray]


def _in_pdb_names(names: list[str], own: dict[str, int]) -> list[str]:
    """A residue's atom names, whether from old PDB files (1HB), GROMACS (HB1, HB2) or CHARMM."""
    names = [standard_name(re.sub(r"^(\d)(.+)", r"\2\1", name)) for name in names]
    renamed = {"H": "H1", "HT1": "H1", "HT2": "H2", "HT3": "H3", "HG1": "HG"}
    if "CD" in names and "CD" not in own:
        renamed |= {"CD": "CD1"} | {f"HD{k}": f"HD1{k}" for k in "123"}
    renamed |= {name[:-1] + "1": name for name in own if name.endswith("3") and name not in names}
    return [name if name in own else renamed.get(name, name) for name in names]


def _match(residues: Residues, topology: Topology, where: str) -> np.ndarray:
    """The place in the file of each of the topology's atoms, or -1, shape (atoms,). Solvent is passed over."""
    starts = np.cumsum([0] + [len(names) for _, names in residues])
    protein = [
        (letter, names, start)
        for (name, names), start in zip(residues, starts, strict=False)
        if (letter := residue_letter(name))
    ]
    found = "".join(letter for letter, _, _ in protein)
    if found != topology.sequence:
        k = next(k for k, (a, b) in enumerate(zip_longest(found, topology.sequence)) if a != b)
        if k == len(topology.sequence):
            cause = f"goes on after {topology.label(k - 1)}"
        else:
            cause = (
                f"has {found[k]} in place of {topology.label(k)}" if found[k:] else f"ends before {topology.label(k)}"
            )
        count = (
            "" if len(found) == len(topology.sequence) else f" ({len(found)} residues, not {len(topology.sequence)})"
        )
        raise InputError(f"{where}: another sequence than expected: it {cause}{count}")
    places = np.full(topology.n_atoms, -1)
    for own, (_, names, start) in zip(topology.residues, protein, strict=True):
        for place, name in enumerate(_in_pdb_names(names, own), start):
            if name in own:
                places[own[name]] = place
    return places


def _models(structures: Iterable[gemmi.Structure], where: str) -> Iterator[Frame]:
    last_names, count = None, 0
    for structure in structures:
        structure.remove_alternative_conformations()
        flat = gemmi.FlatStructure(structure)
        atom_names, residue_names, positions, end = flat.atom_names, flat.residue_names, flat.pos, 0
        for model in structure:
            atoms = slice(end, end := end + model.count_atom_sites())
            if atoms.start < end:
                names = atom_names[atoms].tobytes() + residue_names[atoms].tobytes()
                residues = (
                    None if names == last_names else [(r.name, [a.name for a in r]) for chain in model for r in chain]
                )
                last_names, count = names, count + 1
                yield f"{where}, model {count}", residues, np.array(positions[atoms])


def _pdb_frames(lines: Iterable[bytes], where: str) -> Iterator[Frame]:
    def structures() -> Iterator[gemmi.Structure]:
        atoms = []
        for line in lines:
            if line.startswith((b"ATOM", b"HETATM")):
                atoms.append(line)
            elif line.startswith((b"END", b"MODEL")) and atoms:  # some programs part frames by END alone
                yield gemmi.read_pdb_string(b"".join(atoms))
                atoms = []
        yield gemmi.read_pdb_string(b"".join(atoms) or b"END")

    return _models(structures(), where)


@contextmanager
def _without_c_output() -> Iterator[None]:
    """MDTraj's DCD reader prints from C to standard output, which would spoil `score --json`."""
    saved = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        ctypes.CDLL(None if os.name == "posix" else "ucrtbase").fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def _trajectory_frames(path: Path) -> Iterator[Frame]:
    import mdtraj

    beside = path.with_suffix(".pdb")
    if not beside.is_file() or not (first := next(_frames(beside), None)):
        raise InputError(f"{path}: needs its topology beside it, as {beside.name}")
    _, residues, template = first
    with _without_c_output():
        file = mdtraj.open(str(path))
    with file:
        count = 0
        while len(piece := file.read(_PIECE)[0]):
            if piece.shape[1] != len(template):
                raise InputError(f"{path}: has {piece.shape[1]} atoms, but {beside.name} has {len(template)}")
            for xyz in piece * TRAJECTORY_UNITS[path.suffix.lower()]:
                count += 1
                yield f"{path}, frame {count}", residues, xyz
                residues = None


def _parquet_frames(path: Path) -> Iterator[Frame]:
    topology, pieces = read_parquet(path)
    plan = make_zmatrix(topology)
    residues: Residues | None = [
        (letter, list(own)) for letter, own in zip(topology.sequence, topology.residues, strict=True)
    ]
    for tokens, piece in pieces:
        for xyz in build(plan, tokens) if piece is None else piece:
            yield str(path), residues, xyz
            residues = None


def _in_counting_order(path: Path) -> str:
    """A key that sorts conformer_2.pdb before conformer_10.pdb."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name) + path.name


def _frames(path: Path) -> Iterator[Frame]:
    name = path.name.lower().removesuffix(".gz")
    if path.is_dir():
        for member in sorted(path.iterdir(), key=_in_counting_order):
            if re.fullmatch(r"[^.].*\.(pdb|cif)(\.gz)?", member.name.lower()):
                yield from _frames(member)
    elif name.endswith((".pdb", ".ent")):
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield from _pdb_frames(file, str(path))
    elif name.endswith(".cif"):
        yield from _models([gemmi.read_structure(str(path))], str(path))
    elif name.endswith(".parquet"):
        yield from _parquet_frames(path)
    elif path.suffix.lower() in TRAJECTORY_UNITS:
        yield from _trajectory_frames(path)
    elif name.endswith((".tar", ".tgz", ".tar.xz", ".tar.bz2")):
        with tarfile.open(path) as archive:
            for entry in archive:
                if re.fullmatch(r"[^.].*\.pdb", Path(entry.name).name.lower()) and (
                    lines := archive.extractfile(entry)
                ):
                    yield from _pdb_frames(lines, f"{path}: {entry.name}")
    else:
        raise InputError(
            f"{path}: an ensemble is a .pdb, .cif, .dcd, .xtc or .parquet file, or a folder or tar of PDB files"
        )


def _conformers(path: Path, topology: Topology, needed: np.ndarray) -> Iterator[np.ndarray]:
    alphas, carbons, nitrogens = (np.array([own[name] for own in topology.residues]) for name in ("CA", "C", "N"))
    needed = np.union1d(needed, alphas).astype(int)
    for where, residues, found in _frames(path):
        if residues is not None:
            places = _match(residues, topology, where)
        xyz = np.where(places[:, None] < 0, np.nan, found[places]).astype(np.float32)
        if len(absent := needed[np.isnan(xyz[needed, 0])]):
            name, label = topology.names[absent[0]], topology.label(topology.residue_of[absent[0]])
            raise InputError(f"{where}: lacks atom {name} of {label}, which is needed")
        steps = np.linalg.norm(np.diff(xyz[alphas], axis=0), axis=1)
        bonds = np.linalg.norm(xyz[nitrogens[1:]] - xyz[carbons[:-1]], axis=1)
        if len(breaks := np.flatnonzero((steps > _LONGEST_CA_STEP) | (bonds > _LONGEST_BOND) | (steps.max() < 2))):
            raise InputError(
                f"{where}: the chain is broken after {topology.label(breaks[0])} ({steps[breaks[0]]:.1f} Å to the "
                "next CA); are residues missing, or is it split across periodic boundaries?"
            )
        yield xyz


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, tarfile.TarError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error


def read_coordinates(path: Path, topology: Topology, needed: np.ndarray) -> Iterator[np.ndarray]:
    """An ensemble in pieces (conformers, atoms, 3) in Å. Atoms that it lacks are NaN, unless they are `needed`."""
    conformers, empty = _conformers(path, topology, needed), True
    with _reading(path):
        while piece := list(islice(conformers, _PIECE)):
            empty = False
            yield np.stack(piece)
    if empty:
        raise InputError(f"{path}: holds no conformer")


def read_first_sequence(path: Path) -> str:
    """The sequence of an ensemble's first conformer."""
    with _reading(path):
        where, residues, _ = next(_frames(path), (None, None, None))
    if where is None:
        raise InputError(f"{path}: holds no conformer")
    return clean_sequence("".join(residue_letter(name) or "" for name, _ in residues or []), where)


def is_topology_of(path: Path, topology: Topology) -> bool:
    """Whether a PDB file starts with exactly the topology's atoms, in its order."""
    residues = next(_frames(path), (None, None))[1] or []
    own = [(letter, list(names)) for letter, names in zip(topology.sequence, topology.residues, strict=True)]
    return [(residue_letter(name), names) for name, names in residues] == own
