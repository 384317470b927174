"""The loss that fits and maximum-entropy weights minimise."""

import numpy as np

from dynamice_dist.observables import QUADRATIC_SIGMAS, Calibration, Observable, damping


def sigmas(observable: Observable, predicted: np.ndarray) -> np.ndarray:
    """How far the predictions (..., data) are from what the data allow, in σ of experiment and model together."""
    excess, errors = observable.excess(predicted)
    return excess / np.sqrt(observable.variances(errors))


def loss_terms(observable: Observable, predicted: np.ndarray) -> np.ndarray:
    """Half the squared deviation in σ, turning linear far out (pseudo-Huber), shape (..., data)."""
    return observable.weight * QUADRATIC_SIGMAS**2 * (1 / damping(sigmas(observable, predicted) ** 2) - 1)


def _pulls(observable: Observable, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope of `loss_terms` in the predictions is the product of these: the excess, and a stiffness."""
    excess, errors = observable.excess(predicted)
    variances = observable.variances(errors)
    return excess, observable.weight * damping(excess**2 / variances) / variances


def loss_slopes(observable: Observable, mean: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The derivatives of `loss_terms` in the mean moments, (..., data, k).

    The best calibration's own change has no effect on the loss, to first order.
    """
    slopes = np.multiply(*_pulls(observable, observable.predict(mean, calibration)))
    return slopes[..., None] * observable.predict_slopes(mean, calibration)


def bulk_slopes(observable: Observable, moments: np.ndarray, bulk: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The loss of some `rows` as a function of the field's factors on `bulk` (conformers, terms).

    Returns its Gauss-Newton curvature with its slope as a last row, (terms + 1, terms). They follow from the
    covariance of `bulk` with the `moments` (conformers, data, k).
    """
    mean, steps = moments.mean(axis=0), 0.01 / (bulk.std(axis=0) + 1e-6)
    moved = mean - np.tensordot((steps * (bulk - bulk.mean(axis=0))).T, moments, 1) / len(bulk)
    predicted = observable.predict(mean)
    changes, (excess, stiffness) = (
        (observable.predict(moved) - predicted) / steps[:, None],
        _pulls(observable, predicted),
    )
    # So few terms cannot chase a curve's noise, so its points count in full.
    return (np.vstack([changes, excess]) * stiffness / observable.weight * rows) @ changes.T


def costs(observable: Observable, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each datum's loss with a conformer minus that without, for moments (ensembles, size, data, k).

    Summed over an ensemble, cost × ∇ log p is an unbiased gradient of its expected loss. The costs have
    shape (ensembles × size, data) and zero mean, since the filter has already shaped the draws.

    Also returns each datum's variance among conformers over its σ², (data,). Per nat of divergence, no change
    of the distribution gives the loss more curvature than that.
    """
    size = moments.shape[1]
    total = moments.sum(axis=1, keepdims=True)
    calibration = observable.calibration(total / size)
    whole, without = (observable.predict(mean, calibration) for mean in (total / size, (total - moments) / (size - 1)))
    cost = loss_terms(observable, whole) - loss_terms(observable, without)
    excess, stiffness = _pulls(observable, whole)
    curvature = np.mean(stiffness * (size * (observable.excess(without)[0] - excess)) ** 2, axis=(0, 1))
    return (cost - cost.mean(axis=1, keepdims=True)).reshape(-1, cost.shape[-1]), curvature
