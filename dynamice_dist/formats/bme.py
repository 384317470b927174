"""BME's files: a line such as `# DATA=NOE BOUND=UPPER`, and then rows of a label, a value and its error."""

import re
from pathlib import Path

from dynamice_dist.errors import InputError
from dynamice_dist.formats.rows import Row

_KINDS = {"NOE": "distances", "JCOUPLINGS": "couplings", "CS": "shifts", "RDC": "rdcs"}
# What a label's parts are, by their count: 12, A12_CA, 12.ALA.CA, A12_H_G15_HA2, 12.ALA.N-12.ALA.H
_LABELS = {
    1: "residue",
    2: "residue atom",
    3: "residue residue_name atom",
    4: "res1 atom1 res2 atom2",
    6: "res1 res1_name atom1 res2 res2_name atom2",
}


def parse_bme(text: str, path: Path, kind: str) -> list[Row]:
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    settings = dict(re.findall(r"(\w+)=(\w+)", lines[min(lines)].upper()))
    if _KINDS.get(settings.get("DATA", "")) != kind:
        raise InputError(f"{path}: DATA={settings.get('DATA', '')} does not suit the config's type")
    bound = settings.get("BOUND")
    if kind == "distances" and settings.get("POWER", "6") != "6":
        raise InputError(f"{path}: POWER={settings['POWER']}, but distances are averaged with the power 6")
    if bound and (kind != "distances" or bound not in ("UPPER", "LOWER")):
        raise InputError(f"{path}: BOUND is UPPER or LOWER, and only for distances")
    numbers = [{"UPPER": "max", "LOWER": "min", None: "value"}[bound], "error"]
    rows = []
    for n, line in lines.items():
        if cells := line.partition("#")[0].split():
            parts = re.split("[-_.:]", cells[0])
            if len(parts) not in _LABELS or len(cells) not in (2, 3):
                raise InputError(
                    f"{path}, line {n}: a row is a label such as A12_H_G15_HA2 or A12, a value and an error"
                )
            names = _LABELS[len(parts)].split()
            if kind == "couplings" and names[-1] == "atom":
                names[-1] = "coupling"
            rows.append(Row(f"{path}, line {n}", dict(zip(names + numbers, parts + cells[1:], strict=False))))
    return rows
