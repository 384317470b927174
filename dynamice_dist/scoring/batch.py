"""What scorers make of an iteration's conformers, and learners learn from."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.scoring.diversity import Portrait
from dynamice_dist.scoring.xeisd import Agreement


class Batch(NamedTuple):
    """One iteration's conformers, judged as ensembles of the target's size."""

    tokens: np.ndarray  # (conformers, residues, 9)
    rg: np.ndarray  # (conformers,) Å
    values: list[np.ndarray]  # per observable, for the first ensemble alone, (ensemble size, data)
    predicted: list[np.ndarray]  # per observable, (ensembles, data)
    agreements: list[Agreement]
    held_out: list[Agreement | None]  # on the rows that a fold leaves out
    portrait: Portrait
    xeisd: float  # on the fitted data
    loss: float  # on the fitted data, per ensemble
    credit: np.ndarray  # (3, conformers, residues) the part of each class, φ and ψ in the conformer's cost
    curvature: np.ndarray  # (3, residues) about that of the loss, per nat of change in each class, φ and ψ
    bulk_spread: np.ndarray  # (terms, terms) the covariance of what the field's size, solvation and shells multiply
    bulk_slopes: np.ndarray  # (terms + 1, terms) the loss's curvature and slope in those
