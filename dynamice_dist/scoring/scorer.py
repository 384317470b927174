"""The scorer: conformers in; observables, X-EISD terms and each conformer's cost out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.conformers import Conformers, radius_of_gyration
from dynamice_dist.observables import Observable
from dynamice_dist.scoring.xeisd import Agreement, agreement

_QUADRATIC_SIGMAS = 3.0  # beyond this a datum's pull stops growing, so that one bad row cannot rule a fit


@dataclass(frozen=True)
class Target:
    """All that a scorer needs to know of one protein."""

    observables: Sequence[Observable]
    masses: np.ndarray  # (atoms,)
    ensemble_size: int


class Measured(NamedTuple):
    """Conformers without their coordinates."""

    tokens: np.ndarray  # (conformers, residues, 9)
    rg: np.ndarray  # (conformers,) Å
    moments: list[np.ndarray]  # per observable, (conformers, data, k)


class Batch(NamedTuple):
    """One iteration's conformers, judged as ensembles of the target's size."""

    tokens: np.ndarray  # (conformers, residues, 9)
    rg: np.ndarray  # (conformers,) Å
    values: list[np.ndarray]  # per observable, for the first ensemble alone, (ensemble size, data)
    agreements: list[Agreement]
    loss: float  # on the fitted data, per ensemble
    credit: np.ndarray  # (conformers, residues) each residue's part in the conformer's cost


def _loss(observable: Observable, mean: np.ndarray) -> np.ndarray:
    """Half the squared deviation in σ, turning linear far out (pseudo-Huber), shape (..., data)."""
    excess, errors = observable.excess(observable.predict(mean))
    squared = excess**2 / (errors**2 + observable.model_error**2)
    return _QUADRATIC_SIGMAS**2 * (np.sqrt(1 + squared / _QUADRATIC_SIGMAS**2) - 1)


def costs(observable: Observable, moments: np.ndarray) -> np.ndarray:
    """Each datum's loss with a conformer minus that without, for moments (ensembles, size, data, k).

    Summed over an ensemble, cost × ∇ log p is an unbiased gradient of its expected loss. The result has
    shape (ensembles × size, data) and zero mean, since the filter has already shaped the draws.
    """
    size = moments.shape[1]
    total = moments.sum(axis=1, keepdims=True)
    cost = _loss(observable, total / size) - _loss(observable, (total - moments) / (size - 1))
    return (cost - cost.mean(axis=1, keepdims=True)).reshape(-1, cost.shape[-1])


class Scorer:
    """Back-calculates and scores. It keeps nothing, so any scorer can do any piece of work."""

    def measure(self, target: Target, conformers: Conformers) -> Measured:
        moments = [observable.moments(conformers.xyz) for observable in target.observables]
        return Measured(conformers.tokens, radius_of_gyration(conformers.xyz, target.masses), moments)

    def assess(self, target: Target, *chunks: Measured) -> Batch:
        """Judge the `chunks`, which together make a whole number of ensembles."""
        tokens = np.concatenate([chunk.tokens for chunk in chunks])
        steps = np.zeros((tokens.shape[1] + 1, len(tokens)))
        values, agreements, loss = [], [], 0.0
        for k, observable in enumerate(target.observables):
            moments = np.concatenate([chunk.moments[k] for chunk in chunks])
            moments = moments.reshape(-1, target.ensemble_size, *moments.shape[1:])
            mean = moments.mean(axis=1)
            values.append(observable.predict(moments[0]).astype(np.float32))
            agreements.append(agreement(observable, mean))
            if observable.entry.use == "fit":
                loss += float(_loss(observable, mean).sum(axis=-1).mean())
                for (first, last), cost in zip(observable.spans, costs(observable, moments).T, strict=True):
                    steps[first] += cost
                    steps[last + 1] -= cost
        credit = target.ensemble_size * np.cumsum(steps[:-1], axis=0).T
        rg = np.concatenate([chunk.rg for chunk in chunks])
        return Batch(tokens, rg, values, agreements, loss, credit.astype(np.float32))
