"""Ensembles out, in the format that a file's ending names."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from dynamice_dist.chain.conformers import Conformers
from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import InputError
from dynamice_dist.formats.atom_records import write_cif, write_pdb
from dynamice_dist.formats.files import atomically
from dynamice_dist.formats.frames import TRAJECTORY_UNITS
from dynamice_dist.formats.parquet import to_table, write_tables
from dynamice_dist.formats.reading import is_topology_of

ENDINGS = (".pdb", ".cif", ".dcd", ".xtc", ".parquet")


def _tables(topology: Topology, pieces: Iterable[Conformers]) -> Iterator[pa.Table]:
    first = 1
    for piece in pieces:
        yield to_table(topology, piece.tokens, piece.xyz, first=first)
        first += len(piece.tokens)


def _write_trajectory(path: Path, partial: Path, topology: Topology, pieces: Iterator[np.ndarray]) -> None:
    from mdtraj.formats import DCDTrajectoryFile, XTCTrajectoryFile

    # A .pdb of the same stem may be an ensemble of the user's. Only this trajectory's own can be replaced.
    beside, remark = (
        path.with_suffix(".pdb"),
        f"REMARK   1 TOPOLOGY FOR THE {path.suffix[1:].upper()} FILE OF THE SAME NAME\n",
    )
    keep = beside.exists() and is_topology_of(beside, topology)
    if beside.exists() and not keep:
        with beside.open(errors="replace") as existing:
            shared = sum(
                path.with_suffix(ending).exists() for ending in TRAJECTORY_UNITS if ending != path.suffix.lower()
            )
            if existing.readline() != remark or shared:
                raise InputError(
                    f"{beside}: holds another molecule, and the topology would replace it; choose another name"
                )

    first = next(pieces)
    is_xtc = path.suffix.lower() == ".xtc"
    with (XTCTrajectoryFile if is_xtc else DCDTrajectoryFile)(str(partial), "w") as file:
        done = 0
        for xyz in chain([first], pieces):
            frames = np.arange(done, done + len(xyz), dtype=np.int32)
            clock = {"time": frames.astype(np.float32), "step": frames} if is_xtc else {}
            file.write(xyz / np.float32(TRAJECTORY_UNITS[path.suffix.lower()]), **clock)
            done += len(xyz)
    if not keep:
        with atomically(beside) as partial_topology:
            write_pdb(partial_topology, topology, [first[:1]], remark)


def check_ending(path: Path) -> str:
    """The ending of a file that an ensemble can be written to."""
    if path.suffix.lower() not in ENDINGS or path.is_dir():
        raise InputError(f"{path}: the output must be a file that ends in {', '.join(ENDINGS)}")
    return path.suffix.lower()


def write_ensemble(path: Path, topology: Topology, pieces: Iterable[Conformers]) -> None:
    """Write the `pieces` as they come. `path` appears only once it is whole."""
    ending = check_ending(path)
    coordinates = (piece.xyz for piece in pieces)
    with atomically(path) as partial:
        if ending == ".parquet":
            write_tables(partial, _tables(topology, pieces))
        elif ending in TRAJECTORY_UNITS:
            _write_trajectory(path, partial, topology, coordinates)
        else:
            (write_pdb if ending == ".pdb" else write_cif)(partial, topology, coordinates)
