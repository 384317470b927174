"""Sequences, typed out or in FASTA files."""

import os
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dynamice_dist.chain.sequence import clean_sequence, split_caps
from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import read_text


class Record(NamedTuple):
    title: str
    sequence: str
    place: str  # its file and first line, for messages


def parse_records(text: str, where: str) -> list[Record]:
    """The records in `text`, of which the first need not have a header."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and line[0] not in ";#"]
    starts = [0, *(k for k, (_, line) in enumerate(lines) if k and line[0] == ">")]
    strange, records = re.compile(r"[^ACDEFGHIKLMNPQRSTVWY\s*]", re.IGNORECASE), []
    for start, end in pairwise([*starts, len(lines)]):
        first, header = lines[start] if lines else (1, "")
        own = lines[start + header.startswith(">") : end]
        bad_line = next((n for n, line in own if strange.search(split_caps(line)[1])), first * (len(starts) > 1))
        place = f"{where}, line {bad_line}" if bad_line and "\n" in text else where
        title = header[1:].strip() if header.startswith(">") else ""
        records.append(Record(title, clean_sequence("".join(line for _, line in own), place), f"{where}, line {first}"))
    return records


def read_records(source: str, folder: Path = Path(), where: str = "sequence") -> list[Record]:
    """The sequences that `source` spells out, or that the file of this name in `folder` holds."""
    path = folder / os.path.expanduser(source)
    if os.path.isfile(path) or re.fullmatch(r"[^>\n]*[./\\][^>\n]*", source):
        return parse_records(read_text(path), str(path))
    return parse_records(source.strip(), where)


def read_sequence(source: str, folder: Path = Path(), where: str = "sequence") -> str:
    """As `read_records`, where there must be just one."""
    first, *others = read_records(source, folder, where)
    if others:
        raise InputError(f"{others[0].place}: a second record starts here; give one chain at a time")
    return first.sequence


def by_name(records: list[Record]) -> dict[str, str]:
    """The sequences under names that can be part of a file's: each title's first word, or all if two share theirs."""
    firsts = Counter(tuple(record.title.casefold().split()[:1]) for record in records)
    named: dict[str, tuple[str, Record]] = {}
    for record in records:
        words = record.title.split()
        words = words[:1] if firsts[tuple(record.title.casefold().split()[:1])] == 1 else words
        name = re.sub(r"[^\w.+-]+", "_", " ".join(words))[:100].strip("._-")
        if not name and len(records) > 1:
            raise InputError(f"{record.place}: each of several records needs a name, after its >")
        if (twin := named.setdefault(name.casefold(), (name or "sequence", record))[1]) is not record:
            raise InputError(f"{record.place}: the name {name!r} is taken by the record at {twin.place}")
    return {name: record.sequence for name, record in named.values()}
