"""The scorer: conformers in; observables, X-EISD terms and each conformer's cost out."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.conformers import Conformers, radius_of_gyration
from dynamice_dist.observables import Observable
from dynamice_dist.scoring.diversity import Portrait
from dynamice_dist.scoring.target import Target
from dynamice_dist.scoring.xeisd import Agreement, agreement, xeisd_terms

_QUADRATIC_SIGMAS = 3.0  # beyond this a datum's pull stops growing, so that one bad row cannot rule a fit
_CLASS_LASTS = 4  # residues; a helix that starts so far before a datum still reaches it


class Measured(NamedTuple):
    """Conformers without their coordinates."""

    tokens: np.ndarray  # (conformers, residues, 9)
    rg: np.ndarray  # (conformers,) Å
    distances: np.ndarray  # (conformers, pairs) Å between the target's anchors
    moments: list[np.ndarray]  # per observable, (conformers, data, k)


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


def _deviation(observable: Observable, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    excess, errors = observable.excess(observable.predict(mean))
    return excess, (errors / observable.stiffness) ** 2 + observable.model_error**2


def loss_terms(observable: Observable, mean: np.ndarray) -> np.ndarray:
    """Half the squared deviation in σ, turning linear far out (pseudo-Huber), shape (..., data)."""
    excess, variance = _deviation(observable, mean)
    squared = excess**2 / variance
    return _QUADRATIC_SIGMAS**2 * (np.sqrt(1 + squared / _QUADRATIC_SIGMAS**2) - 1)


def loss_slopes(observable: Observable, mean: np.ndarray) -> np.ndarray:
    """The derivatives of `loss_terms` in the mean moments, (..., data, k)."""
    excess, variance = _deviation(observable, mean)
    root = 1 + loss_terms(observable, mean) / _QUADRATIC_SIGMAS**2
    return (excess / variance / root)[..., None] * observable.predict_slopes(mean)


def costs(observable: Observable, moments: np.ndarray) -> np.ndarray:
    """Each datum's loss with a conformer minus that without, for moments (ensembles, size, data, k).

    Summed over an ensemble, cost × ∇ log p is an unbiased gradient of its expected loss. The result has
    shape (ensembles × size, data) and zero mean, since the filter has already shaped the draws.
    """
    size = moments.shape[1]
    total = moments.sum(axis=1, keepdims=True)
    cost = loss_terms(observable, total / size) - loss_terms(observable, (total - moments) / (size - 1))
    return (cost - cost.mean(axis=1, keepdims=True)).reshape(-1, cost.shape[-1])


class Scorer:
    """Back-calculates and scores. It keeps nothing, so any scorer can do any piece of work."""

    def measure(self, target: Target, conformers: Conformers) -> Measured:
        moments = [observable.moments(conformers.xyz) for observable in target.observables]
        distances = np.linalg.norm(np.diff(conformers.xyz[:, target.anchors], axis=2)[:, :, 0], axis=-1)
        return Measured(conformers.tokens, radius_of_gyration(conformers.xyz, target.masses), distances, moments)

    def assess(self, target: Target, *chunks: Measured) -> Batch:
        """Judge the `chunks`, which together make a whole number of ensembles."""
        tokens, rg, distances = (np.concatenate(parts) for parts in zip(*(c[:3] for c in chunks), strict=True))
        steps = np.zeros((2, tokens.shape[1] + 1, len(tokens)))
        values, predicted, agreements, held_out, xeisd, loss = [], [], [], [], 0.0, 0.0
        for k, (observable, fitted) in enumerate(zip(target.observables, target.fitted, strict=True)):
            moments = np.concatenate([chunk.moments[k] for chunk in chunks])
            moments = moments.reshape(-1, target.ensemble_size, *moments.shape[1:])
            mean = moments.mean(axis=1)
            values.append(observable.predict(moments[0]).astype(np.float32))
            predicted.append(observable.predict(mean))
            agreements.append(agreement(observable, mean))
            held_out.append(agreement(observable, mean, target.held_out[k]) if target.held_out[k].any() else None)
            if fitted.any():
                xeisd += float(xeisd_terms(observable, mean)[:, fitted].sum(axis=-1).mean())
                loss += float(loss_terms(observable, mean)[:, fitted].sum(axis=-1).mean())
            if (rows := target.credited[k]).any():
                for (first, last), cost in zip(observable.spans[rows], costs(observable, moments).T[rows], strict=True):
                    steps[[0, 1], [max(0, first - _CLASS_LASTS), first]] += cost
                    steps[:, last + 1] -= cost
        credit = (target.ensemble_size * np.cumsum(steps[[0, 1, 1], :-1], axis=1).swapaxes(1, 2)).astype(np.float32)
        portrait = Portrait.of(tokens, distances, rg)
        return Batch(tokens, rg, values, predicted, agreements, held_out, portrait, xeisd, loss, credit)
