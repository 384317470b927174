"""Torsions, and the tokens that stand for them.

A conformer is an array of tokens, uint8 of shape (residues, 9): per residue its secondary-structure class,
then the bins of ω, φ, ψ and χ1 to χ5. ω is the peptide bond before the residue.
"""

import numpy as np

from dynamice_dist.chain.sequence import LETTERS

TORSIONS = ("omega", "phi", "psi", "chi1", "chi2", "chi3", "chi4", "chi5")
CLASSES = "LHE"  # loop, helix, strand
CLASS, OMEGA, PHI, PSI, CHI1 = range(5)
SLOTS = 1 + len(TORSIONS)
BINS = 180
ABSENT = BINS  # the token of a torsion that the residue lacks
BIN_CENTRES = np.arange(BINS) * 2.0 - 179.0  # degrees

# The atoms along each side chain: χk is the torsion of four in a row, counted from N. Proline has χ1 alone,
# since closing the ring settles the rest.
CHI_PATHS = {
    letter: ["N", "CA", "CB", *path.split()]
    for letter, path in {
        "A": "", "C": "SG", "D": "CG OD1", "E": "CG CD OE1", "F": "CG CD1", "G": "", "H": "CG ND1",
        "I": "CG1 CD1", "K": "CG CD CE NZ", "L": "CG CD1", "M": "CG SD CE", "N": "CG OD1", "P": "CG",
        "Q": "CG CD OE1", "R": "CG CD NE CZ NH1", "S": "OG", "T": "OG1", "V": "CG1", "W": "CG CD1",
        "Y": "CG CD1",
    }.items()
}  # fmt: skip
CHI_COUNTS = np.array([len(CHI_PATHS[letter]) - 3 for letter in LETTERS])


def allowed_bins() -> np.ndarray:
    """Which bins each residue type can take, bool (20, SLOTS, BINS): all, unless a ring would not close."""
    allowed = np.ones((len(LETTERS), SLOTS, BINS), dtype=bool)
    proline = allowed[LETTERS.index("P")]
    proline[PHI] = (BIN_CENTRES > -100) & (BIN_CENTRES < -40)
    proline[CHI1] = np.abs(BIN_CENTRES) < 38
    return allowed


def dihedrals(corners: np.ndarray) -> np.ndarray:
    """The torsion in radians of each four atoms in `corners` (..., 4, 3), shape (...)."""
    first, axis, last = np.moveaxis(np.diff(corners, axis=-2), -2, 0)
    normal = np.cross(axis, last)
    sine = np.linalg.norm(axis, axis=-1) * np.vecdot(first, normal)
    return np.arctan2(sine, np.vecdot(np.cross(first, axis), normal))


def to_bins(degrees: np.ndarray) -> np.ndarray:
    """The bin of each angle, as uint8; NaN becomes ABSENT."""
    return np.where(np.isnan(degrees), ABSENT, np.floor((degrees + 180) / 2) % BINS).astype(np.uint8)


def to_classes(codes: np.ndarray) -> np.ndarray:
    """The class of each DSSP letter, as uint8."""
    return np.select([np.isin(codes, list("HGI")), codes == "E"], [1, 2]).astype(np.uint8)


def to_degrees(tokens: np.ndarray, acetylated: bool = False) -> np.ndarray:
    """Torsions (..., residues, 8) in degrees from tokens (..., residues, 9).

    NaN marks the χ that a residue lacks, and ω and φ of the first residue unless it is `acetylated`.
    """
    degrees = np.append(BIN_CENTRES, np.nan).astype(np.float32)[tokens[..., OMEGA:]]
    degrees[..., 0, : 0 if acetylated else 2] = np.nan
    return degrees
