"""The paper's loss, and its gradient in the coordinates."""

import numpy as np

from dynamice_dist.observables import Observable


def flat_bottom(
    observable: Observable, fitted: np.ndarray, xyz: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """(average − measured)², summed over the `fitted` rows that lie outside their range.

    Returns it for the ensemble `xyz` (conformers, atoms, 3), and its gradient, of that shape.
    """
    factors, offsets = observable.draw_model(rng, len(xyz))
    mean = (observable.moments(xyz) * factors).mean(axis=0)
    predicted, (low, high) = observable.predict(mean) + offsets, observable.bounds()
    residual = (predicted - observable.measured) * (fitted & ((predicted < low) | (predicted > high)))
    slopes = observable.predict_slopes(mean)
    weights = np.broadcast_to(2 * residual[:, None] * slopes * factors / len(xyz), (len(xyz), *mean.shape))
    gradient = np.zeros(xyz.shape)
    np.add.at(gradient.swapaxes(0, 1), observable.atoms, np.moveaxis(observable.gradients(xyz, weights), 0, -2))
    return float(residual @ residual), gradient
