"""Amino-acid sequences."""

import re

import numpy as np

from dynamice_dist.errors import InputError

LETTERS = "ACDEFGHIKLMNPQRSTVWY"
_NAMES = "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR"
RESIDUE_NAMES = dict(zip(LETTERS, _NAMES.split(), strict=True))
MAX_RESIDUES = 5000

_LETTER_OF = {name: letter for letter, name in RESIDUE_NAMES.items()} | {letter: letter for letter in LETTERS}
# Force fields name protonation states.
_LETTER_OF |= dict.fromkeys(["HID", "HIE", "HIP", "HSD", "HSE", "HSP"], "H")
_LETTER_OF |= {"CYX": "C", "CYM": "C", "ASH": "D", "GLH": "E", "LYN": "K"}


def residue_letter(name: str) -> str | None:
    """The one-letter code for a one- or three-letter name in any case, or None if it is no amino acid."""
    return _LETTER_OF.get(name.upper())


def split_caps(text: str) -> tuple[bool, str, bool]:
    """Whether a sequence starts with Ac-, what lies between its caps, and whether it ends in -NH2."""
    inner, acetyl = re.subn(r"^\s*(ac|ace|acetyl)-", "", text, flags=re.IGNORECASE)
    inner, amide = re.subn(r"-(nh2|conh2|amide)\s*$", "", inner, flags=re.IGNORECASE)
    return bool(acetyl), inner, bool(amide)


def with_caps(acetyl: bool, letters: str, amide: bool) -> str:
    return "Ac-" * acetyl + letters + "-NH2" * amide


def clean_sequence(text: str, where: str = "sequence") -> str:
    """The sequence in `text`, in upper case, with its caps and no white space. `where` starts any error message."""
    acetyl, letters, amide = split_caps("".join(text.split()).removesuffix("*"))
    if len(letters) > MAX_RESIDUES:
        raise InputError(f"{where}: the chain has {len(letters):,} residues; the limit is {MAX_RESIDUES:,}")
    if re.fullmatch(f"(-?({'|'.join(_NAMES.title().split())}))+", letters):
        raise InputError(f"{where}: these are three-letter residue names; write one letter per residue")
    if unknown := re.search(f"[^{LETTERS}{LETTERS.lower()}]", letters):
        raise InputError(
            f"{where}: unknown residue {unknown[0]!r} at position {unknown.start() + 1}; "
            "only one chain of the 20 standard amino acids, with at most Ac- before it and -NH2 after, can be built"
        )
    if len(letters) < 2:
        raise InputError(f"{where}: a chain needs at least 2 residues")
    return with_caps(acetyl, letters.upper(), amide)


def residue_types(sequence: str) -> np.ndarray:
    """Each residue's index in LETTERS, shape (residues,)."""
    return np.array([LETTERS.index(letter) for letter in sequence], dtype=np.int64)
