"""PDB and mmCIF text. The lines of one model are made once, and a kernel fills in the numbers of each."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.errors import DynamiceError
from dynamice_dist.kernels import kernel

_CIF_FIELDS = (
    "group_PDB id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id label_entity_id label_seq_id "
    "pdbx_PDB_ins_code Cartn_x Cartn_y Cartn_z occupancy B_iso_or_equiv auth_seq_id auth_asym_id pdbx_PDB_model_num"
)


@kernel
def _fill(lines: np.ndarray, start: int, width: int, decimals: int, values: np.ndarray) -> None:
    """Print `values` (lines, fields) into the bytes `lines`, side by side from column `start`."""
    for line in range(len(lines)):
        for field in range(values.shape[1]):
            digits = int(abs(values[line, field]) * 10**decimals + 0.5)
            sign = ord("-") if values[line, field] < 0 and digits else ord(" ")
            for k in range(width):
                if decimals and k == decimals:
                    character = ord(".")
                elif digits or k <= decimals + (decimals > 0):
                    character, digits = ord("0") + digits % 10, digits // 10
                else:
                    character, sign = sign, ord(" ")
                lines[line, start + (field + 1) * width - 1 - k] = character


def _atoms(topology: Topology) -> Iterable[tuple[str, str, int]]:
    for number, residue, names in topology.file_residues():
        yield from ((name, residue, number) for name in names)


def _as_bytes(lines: list[str]) -> np.ndarray:
    return np.frombuffer(bytearray("".join(lines), "ascii"), np.uint8).reshape(len(lines), -1)


def _present(lines: np.ndarray, xyz: np.ndarray) -> memoryview:
    """The lines of the atoms that are not NaN, as they can be in another program's ensemble."""
    absent = np.isnan(xyz[:, 0])
    return (lines[~absent] if absent.any() else lines).data


def write_pdb(path: Path, topology: Topology, pieces: Iterable[np.ndarray], remark: str = "") -> None:
    """One MODEL for each conformer in `pieces`, each (conformers, atoms, 3) in Å."""
    lines = _as_bytes([
        f"ATOM  {serial % 100_000:5d} {name if len(name) == 4 else ' ' + name:4} {residue} A{number:4d}    "
        f"{'':24}  1.00  0.00          {name[0]:>2}  \n"
        for serial, (name, residue, number) in enumerate(_atoms(topology), 1)
    ])  # fmt: skip
    last = "{1} A{0:4d}".format(*topology.file_residues()[-1])
    ending = f"TER   {(len(lines) + 1) % 100_000:5d}      {last}\nENDMDL\n"
    with path.open("wb") as file:
        file.write(remark.encode())
        for model, xyz in enumerate((xyz for piece in pieces for xyz in piece), 1):
            shown = np.nan_to_num(xyz.astype(np.float64))
            if shown.min() < -999:  # the columns hold -999.999 to 9999.999
                shown -= shown.min() + 999
            if shown.max() > 9999:
                raise DynamiceError(f"conformer {model} is too long for a PDB file's columns; write .cif")
            _fill(lines, 30, 8, 3, shown)
            file.writelines([f"MODEL {model:8d}\n".encode(), _present(lines, xyz), ending.encode()])
        file.write(b"END\n")


def write_cif(path: Path, topology: Topology, pieces: Iterable[np.ndarray]) -> None:
    """As `write_pdb`, in mmCIF."""
    lines = _as_bytes([
        f"ATOM {'':10} {name[0]} {name:4} . {residue} A 1 {number:4d} ?{'':30} 1 0 {number:4d} A {'':7}\n"
        for name, residue, number in _atoms(topology)
    ])  # fmt: skip
    serials = np.arange(1.0, len(lines) + 1)[:, None].copy()
    with path.open("wb") as file:
        file.write(("data_ensemble\nloop_\n" + "".join(f"_atom_site.{f}\n" for f in _CIF_FIELDS.split())).encode())
        for model, xyz in enumerate(xyz for piece in pieces for xyz in piece):
            _fill(lines, 5, 10, 0, serials + model * len(lines))
            _fill(lines, 39, 10, 3, np.nan_to_num(xyz.astype(np.float64)))
            _fill(lines, lines.shape[1] - 8, 7, 0, np.full_like(serials, model + 1))
            file.write(_present(lines, xyz))
        file.write(b"#\n")
