"""IDPConformerGenerator: its torsion database, and calling its builder."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.torsions import ABSENT, CHI1, CLASS, OMEGA, SLOTS, to_bins, to_classes
from dynamice_dist.errors import DynamiceError, InputError

MAX_DATABASE_BYTES = 2_000_000_000


def _segment(entry: dict, where: str) -> tuple[str, np.ndarray, np.ndarray]:
    """The sequence, DSSP letters and ω, φ and ψ (residues, 3) of a segment without its two end residues."""
    try:
        sequence, codes = entry["fasta"].upper(), np.array(list(entry["dssp"].upper()))
        omega, phi, psi = (np.array(entry[key], float) for key in ("omega", "phi", "psi"))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{where}: a segment needs `fasta`, `dssp` and lists `omega`, `phi` and `psi`") from None
    if {omega.shape, phi.shape, psi.shape} != {(len(sequence) - 1,)} or len(codes) != len(sequence):
        raise InputError(f"{where}: {len(sequence)} residues need as many DSSP letters, and one less of each torsion")
    if not (sequence + entry["dssp"]).isascii() or np.any(np.abs([omega, phi, psi]) > 360):
        raise InputError(f"{where}: holds a letter or an angle that no torsion database has")
    return sequence[1:-1], codes[1:-1], np.column_stack([omega[:-1], phi[:-1], psi[1:]])


def read_database(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each stretch of standard residues, with its tokens (residues, 9). There are no side chains."""
    if path.stat().st_size > MAX_DATABASE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_DATABASE_BYTES // 10**9} GB")
    try:
        entries = json.loads(path.read_bytes()).items()
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path}: not an IDPConformerGenerator torsion database ({error})") from error
    for key, entry in entries:
        sequence, codes, angles = _segment(entry, f"{path}: {key}")
        tokens = np.full((len(sequence), SLOTS), ABSENT, np.uint8)
        tokens[:, CLASS] = to_classes(codes)
        # The file does not name its unit, but a trans peptide bond does.
        tokens[:, OMEGA:CHI1] = to_bins(angles if np.any(np.abs(angles) > 2 * np.pi) else np.degrees(angles))
        for match in re.finditer(f"[{LETTERS}]{{2,}}", sequence):
            yield match[0], tokens[match.start() : match.end()]


def build_pool(sequence: str, classes: str, size: int, database: Path, seed: int, folder: Path) -> None:
    """Have `idpconfgen build` write `size` conformers, from fragments of the given `classes`, into `folder`."""
    if not (program := shutil.which("idpconfgen")):
        raise InputError(f"{database}: a pool from a `database` needs the program idpconfgen on the PATH")
    flags = {"--dloop-off": "L" not in classes, "--dhelix": "H" in classes, "--dstrand": "E" in classes}
    command = [program, "build", "-db", str(database.resolve()), "-seq", sequence, "-nc", str(size), "-of", str(folder)]
    # Only the backbone's torsions are used, so bond angles are fixed and side chains are left off.
    command += ["-rs", str(seed), "--bgeo-strategy", "fixed", "-dsd", "-n"]
    command += [flag for flag, wanted in flags.items() if wanted]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode or not any(folder.glob("*.pdb")):
        raise DynamiceError("idpconfgen build failed: " + " ".join((done.stdout + done.stderr).splitlines()[-3:]))
