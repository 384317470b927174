"""Sequences, typed out or in FASTA files."""

import os
import re
from pathlib import Path

from dynamice_dist.chain.sequence import clean_sequence, split_caps
from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import read_text


def parse_fasta(text: str, where: str) -> str:
    """The one sequence in `text`, which need not have a header."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and line[0] not in ";#"]
    headers = [number for k, (number, line) in enumerate(lines) if k and line[0] == ">"]
    if headers:
        raise InputError(f"{where}, line {headers[0]}: a second record starts here; give one chain at a time")
    lines = [(number, line) for number, line in lines if line[0] != ">"]
    strange = re.compile(r"[^ACDEFGHIKLMNPQRSTVWY\s*]", re.IGNORECASE)
    bad_line = next((n for n, line in lines if strange.search(split_caps(line)[1])), 0)
    place = f"{where}, line {bad_line}" if bad_line and "\n" in text else where
    return clean_sequence("".join(line for _, line in lines), place)


def read_sequence(source: str, folder: Path = Path(), where: str = "sequence") -> str:
    """The sequence that `source` spells out, or that the file of this name in `folder` holds."""
    path = folder / os.path.expanduser(source)
    if os.path.isfile(path) or re.fullmatch(r"[^>\n]*[./\\][^>\n]*", source):
        return parse_fasta(read_text(path), str(path))
    return parse_fasta(source.strip(), where)
