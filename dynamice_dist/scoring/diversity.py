"""How far an ensemble has moved from the prior's, and how varied it still is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import BIN_CENTRES, PHI, PSI

BASINS = ("alpha", "beta", "ppii", "left")
_ANCHORS = 20
_FLOOR = 0.1  # Å added to a spread, since that of neighbouring CA atoms can be none


def basins(tokens: np.ndarray) -> np.ndarray:
    """The index in BASINS of each residue of `tokens` (..., 9)."""
    phi, psi = BIN_CENTRES[tokens[..., PHI]], BIN_CENTRES[tokens[..., PSI]]
    return np.select([phi > 0, (psi > -120) & (psi < 50), phi < -100], [3, 0, 1], 2)


def anchor_pairs(topology: Topology) -> np.ndarray:
    """All pairs of up to 20 evenly spaced CA atoms, shape (pairs, 2)."""
    residues = np.unique(np.linspace(0, len(topology.sequence) - 1, _ANCHORS).round().astype(int))
    atoms = np.array([topology.residues[k]["CA"] for k in residues])
    return atoms[np.column_stack(np.triu_indices(len(atoms), 1))]


class Portrait(NamedTuple):
    """An ensemble in brief."""

    basins: np.ndarray  # (residues, 4) the share of each of the BASINS
    distances: np.ndarray  # (2, pairs) Å: mean and standard deviation for the `anchor_pairs`
    rg: np.ndarray  # (1,) Å

    @classmethod
    def of(cls, tokens: np.ndarray, distances: np.ndarray, rg: np.ndarray) -> "Portrait":
        """From arrays with one row per conformer."""
        shares = (basins(tokens)[..., None] == np.arange(len(BASINS))).mean(axis=0)
        return cls(shares, np.stack([distances.mean(axis=0), distances.std(axis=0)]), rg.mean(keepdims=True))


@dataclass(frozen=True)
class Drift:
    """An ensemble against the prior's. Sampling noise alone gives shifts of about 0.04 and 0.08."""

    torsion_shift: float  # the share of conformers in another basin, as a mean over residues
    distance_shift: float  # the RMS change of mean distances, in the prior's standard deviations
    torsion_diversity: float  # the effective number of basins per residue, over the prior's
    distance_diversity: float  # the spread of distances, over the prior's

    @classmethod
    def between(cls, prior: Portrait, fitted: Portrait) -> "Drift":
        entropies = [-(p.basins * np.log(p.basins + 1e-12)).sum(axis=1).mean() for p in (prior, fitted)]
        (before, spread), (after, new_spread) = prior.distances, fitted.distances
        return cls(
            float(np.abs(fitted.basins - prior.basins).sum(axis=1).mean() / 2),
            float(np.sqrt(np.mean(((after - before) / (spread + _FLOOR)) ** 2))),
            float(np.exp(entropies[1] - entropies[0])),
            float(np.exp(np.log((new_spread + _FLOOR) / (spread + _FLOOR)).mean())),
        )
