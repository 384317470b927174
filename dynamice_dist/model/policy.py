"""What a fit changes in the prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dynamice_dist.model.weights import Weights, fourier_basis

OFFSET_HARMONICS = 4
# The layers that the paper's method tunes.
_TUNED = ("mlp_in.", "mlp_out.", "residue_lstm.", "backbone_head.", "torsion_head.", "head_bias")


class Policy(NamedTuple):
    """All zeros is the prior. The default method fits the first five parts, and the paper's the last."""

    classes: np.ndarray  # (residues, classes) added to the logits
    torsions: np.ndarray  # (residues, 2, 2 * OFFSET_HARMONICS) the same for φ and ψ, in `offset_basis`
    contacts: np.ndarray  # (terms,) the strength of each contact term; positive repels
    size: np.ndarray  # (1,) kT per Å² of Rg²
    solvation: np.ndarray  # (1,) kT taken off every residue's stickiness
    network: np.ndarray  # added to the `tuned_arrays`, end to end; empty for the default method

    @classmethod
    def zero(cls, length: int, prior: Weights, terms: int = 0, tunes_network: bool = False) -> "Policy":
        weights = sum(array.size for array in tuned_arrays(prior).values()) if tunes_network else 0
        shapes = (length, prior.shape.classes), (length, 2, 2 * OFFSET_HARMONICS), terms, 1, 1, weights
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


def offset_basis() -> np.ndarray:
    """From a policy's coefficients to logits, shape (2 * OFFSET_HARMONICS, BINS)."""
    return fourier_basis(OFFSET_HARMONICS)


def tuned_arrays(weights: Weights) -> dict[str, np.ndarray]:
    """The arrays that `Policy.network` changes, in its order."""
    return {name: weights.arrays[name] for name in sorted(weights.arrays) if name.startswith(_TUNED)}


def tuned(prior: Weights, policy: Policy) -> Weights:
    """The `prior` with the policy's changes to its weights."""
    arrays = tuned_arrays(prior)
    parts = np.split(policy.network, np.cumsum([array.size for array in arrays.values()])[:-1])
    changed = {name: a + part.reshape(a.shape) for (name, a), part in zip(arrays.items(), parts, strict=True)}
    return replace(prior, arrays=prior.arrays | changed)
