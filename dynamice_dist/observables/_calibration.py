"""Scales, backgrounds and referencing offsets: what an experiment leaves free, fitted to an ensemble's average."""

from typing import NamedTuple

import numpy as np

QUADRATIC_SIGMAS = 3.0  # beyond this a datum's pull stops growing, so that one bad row cannot rule a fit
_ROUNDS = 6


class Calibration(NamedTuple):
    """A prediction is gain × the model's value + offset. Each is a number, or (..., data)."""

    gain: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0


class Freedoms(NamedTuple):
    """Which rows each free parameter acts on, bool (data, parameters)."""

    scales: np.ndarray
    offsets: np.ndarray


def damping(squared_sigmas: np.ndarray) -> np.ndarray:
    """The pull of the pseudo-Huber loss over that of the squared one."""
    return 1 / np.sqrt(1 + squared_sigmas / QUADRATIC_SIGMAS**2)


def calibrate(
    values: np.ndarray, measured: np.ndarray, precisions: np.ndarray, free: Freedoms, robust: bool = True
) -> Calibration:
    """The best calibration of `values` (..., data), by the fit's loss if `robust`, and else by least squares."""
    scaled = free.scales.any(axis=1)
    offsets = np.broadcast_to(free.offsets, (*values.shape, free.offsets.shape[1]))
    design, wanted = np.concatenate([values[..., None] * free.scales, offsets], -1), measured - values * ~scaled
    weights = np.broadcast_to(precisions, values.shape)
    for _ in range(_ROUNDS if robust else 1):
        roots = np.sqrt(weights)[..., None]
        found = np.linalg.pinv(design * roots) @ (wanted[..., None] * roots)
        weights = precisions * damping(((design @ found)[..., 0] - wanted) ** 2 * precisions)
    gains, shifts = np.split(found[..., 0], [free.scales.shape[1]], axis=-1)
    return Calibration(gains @ free.scales.T + ~scaled, shifts @ free.offsets.T)
