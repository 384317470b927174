"""Weights that fit the data while staying as even as they can."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from dynamice_dist.scoring.loss import loss_slopes, loss_terms
from dynamice_dist.scoring.target import Target

LEAST_EFFECTIVE_SHARE = 0.1
_THETAS = 2.0 ** np.arange(16, -3, -1)


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size of `weights` (conformers,) that sum to 1."""
    return float(1 / (weights @ weights))


def _minimise(target: Target, moments: list[np.ndarray], theta: float, start: np.ndarray) -> np.ndarray:
    """The log-weights (conformers,) that minimise loss / θ + KL, searched from `start`."""

    def objective(logits: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = log_softmax(logits)
        weights = np.exp(log_weights)
        value, slope = weights @ log_weights, log_weights.copy()
        for observable, fitted, own in zip(target.observables, target.fitted, moments, strict=True):
            if fitted.any():
                mean = np.tensordot(weights, own, 1)
                calibration = observable.calibration(mean)
                value += loss_terms(observable, observable.predict(mean, calibration))[fitted].sum() / theta
                slope += np.tensordot(own, loss_slopes(observable, mean, calibration) * fitted[:, None], 2) / theta
        return value, weights * (slope - weights @ slope)

    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-4 / len(start), "maxiter": 500})
    return log_softmax(found.x)


def maximum_entropy(target: Target, moments: list[np.ndarray], theta: float | None) -> tuple[np.ndarray, float]:
    """The weights (conformers,) that minimise the fit's loss + θ × their divergence from even ones, and θ.

    `moments` is per observable, (conformers, data, k). Without a `theta`, it is the smallest power of two,
    down to 1/4, that leaves an effective sample of LEAST_EFFECTIVE_SHARE of the conformers.
    """
    count = len(moments[0])
    log_weights, kept = np.full(count, -np.log(count)), np.inf
    for step in _THETAS if theta is None else [*_THETAS[theta < _THETAS], theta]:
        tighter = _minimise(target, moments, step, log_weights)
        if theta is None and effective_size(np.exp(tighter)) < LEAST_EFFECTIVE_SHARE * count:
            break
        log_weights, kept = tighter, float(step)
    return np.exp(log_weights), kept
