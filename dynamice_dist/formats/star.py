"""Measurements in NMR-STAR 3 and NEF files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from dynamice_dist.chain.sequence import residue_letter
from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Row

_LOOPS = {
    "shifts": ("_atom_chem_shift", "_nef_chemical_shift"),
    "couplings": ("_coupling_constant",),
    "distances": ("_gen_dist_constraint", "_nef_distance_restraint"),
    "rdcs": ("_rdc", "_rdc_constraint", "_nef_rdc_restraint"),
}
_SITE_TAGS = {
    ("residue", "res#"): "sequence_code seq_id comp_index_id",
    ("residue_name", "res#_name"): "residue_name comp_id",
    ("atom", "atom#"): "atom_name atom_id",
    ("chain", "chain#"): "chain_code entity_assembly_id",
}
_TAGS = {
    "value": "val value target_value target_val distance_val rdc_val",
    "error": "val_err value_uncertainty target_value_uncertainty target_val_uncertainty rdc_val_err",
    "min": "lower_limit distance_lower_bound_val",
    "max": "upper_limit distance_upper_bound_val",
    "coupling": "code",
    "weight": "weight",
    "id": "restraint_id id",
    "combination": "restraint_combination_id combination_id",
}
_COLUMNS = {tag: column for column, tags in _TAGS.items() for tag in tags.split()} | {
    tag + f"_{k}" * bool(k): of_pair.replace("#", k) if k else alone
    for (alone, of_pair), tags in _SITE_TAGS.items()
    for tag in tags.split()
    for k in ("", "1", "2")
}


def _rows(loop: Any, where: str, kind: str) -> list[Row]:
    columns = [_COLUMNS.get(tag.lower()) for tag in loop.tags]
    rows = [
        Row(f"{where} row {n}", {c: cell for c, cell in zip(columns, cells, strict=True) if c and cell not in ".?"})
        for n, cells in enumerate(loop.data, 1)
    ]
    if kind != "distances":
        return rows
    restraints: dict[str, list[Row]] = {}
    for row in rows:
        if "combination" in row.cells:
            raise row.error("restraints that must hold together (a combination id) cannot be fitted")
        restraints.setdefault(row.cells.get("id", row.where), []).append(row)
    return [replace(first, alternatives=tuple(more), is_restraint=True) for first, *more in restraints.values()]


def _is_assigned(row: Row) -> bool:
    """Whether a row names only numbered, standard residues. NEF writes @12 for one that is not yet assigned."""
    cells = [item for part in row.parts for item in part.cells.items() if item[0].startswith("res")]
    return all(residue_letter(cell) if c.endswith("_name") else re.fullmatch(r"-?\d+", cell) for c, cell in cells)


def parse_star(text: str, path: Path, kind: str, frame: str | None, notes: list[str]) -> list[Row]:
    """The rows of one `kind`, from the save frame whose name is or ends in `frame`, if that is given."""
    import pynmrstar  # slow to import

    if kind not in _LOOPS:
        raise InputError(f"{path}: only shifts, couplings, distances and RDCs are read from NMR-STAR and NEF files")
    if re.search(r"^\s*_Saveframe_category\s", text, re.MULTILINE):
        raise InputError(f"{path}: this is NMR-STAR 2; the BMRB has every entry as NMR-STAR 3 too")
    try:
        entry = pynmrstar.Entry.from_string(text if re.search(r"^\s*data_", text, re.MULTILINE) else "data_x\n" + text)
    except ValueError as error:
        raise InputError(f"{path}: not valid NMR-STAR or NEF: {' '.join(str(error).split())}") from error
    found = {
        own.name: (own, loop)
        for own in entry
        for loop in own
        if str(loop.category).lower() in _LOOPS[kind] and loop.data
    }
    if not found:
        raise InputError(f"{path}: holds no {kind}")

    if frame:
        chosen = [frame] if frame in found else [name for name in found if name.endswith(f"_{frame}")]
    else:
        origins = {
            name: own.get_tag("restraint_origin") + own.get_tag("Constraint_type") for name, (own, _) in found.items()
        }
        chosen = [name for name in found if not re.search("hbond|hydrogen|disul", str(origins[name]), re.IGNORECASE)]
        notes += [
            f"{name} restrains bonds and is left out; `frame:` would choose it" for name in found if name not in chosen
        ]
    if not chosen or (len(chosen) > 1 and (frame or kind != "distances")):
        raise InputError(f"{path}: its {kind} are in {', '.join(found)}; `frame:` must be one of them")
    rows = [row for name in chosen for row in _rows(found[name][1], f"{path}, {name}", kind)]
    assigned = list(filter(_is_assigned, rows))
    if len(assigned) < len(rows):
        notes.append(f"{len(rows) - len(assigned)} rows of unassigned or non-standard residues are left out")
    return assigned
