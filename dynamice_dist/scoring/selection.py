"""X-EISD's subset selection: swap one conformer at a time, for a better score."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.kernels import inlined, kernel
from dynamice_dist.scoring.target import Target

_SWAPS_AT_ONCE = 100_000  # between which Ctrl-C is seen
_SWAPS_PER_CALIBRATION = 500


class _Rows(NamedTuple):
    """The fitted data, end to end, with their `Form`. Moments are filled up with zeros to one length k."""

    moments: np.ndarray  # (conformers, data, k)
    slopes: np.ndarray  # (data, k)
    slope_variances: np.ndarray  # (data, k)
    # (data, 8) intercept, power, decay, ceiling, gain, the measured value less the offset, the variance that no
    # moment changes, and the weight
    scalars: np.ndarray


def _scalars(target: Target, moments: list[np.ndarray], members: np.ndarray) -> np.ndarray:
    """`_Rows.scalars`, with the calibration that suits the `members`."""
    parts = []
    for o, fitted, own in zip(target.observables, target.fitted, moments, strict=True):
        gain, offset = o.calibration(own[members].mean(axis=0))
        columns = *o.form[1:5], gain, o.measured - offset, o.errors**2 + o.nuisance_variances()[1], o.weight
        parts.append(np.column_stack(np.broadcast_arrays(*columns))[fitted])
    return np.concatenate(parts)


def _rows(target: Target, moments: list[np.ndarray]) -> _Rows:
    width = max(own.shape[2] for own in moments)
    parts = []
    for o, fitted, own in zip(target.observables, target.fitted, moments, strict=True):
        missing = 0, width - own.shape[2]
        by_moment = (
            np.tile(np.pad(row, missing), (fitted.sum(), 1)) for row in (o.form.slopes, o.nuisance_variances()[0])
        )
        parts.append((np.pad(own[:, fitted], [(0, 0), (0, 0), missing]), *by_moment))
    padded, slopes, variances = (
        np.ascontiguousarray(np.concatenate(part, axis=-2), float) for part in zip(*parts, strict=True)
    )
    return _Rows(padded, slopes, variances, np.zeros(0))


@inlined
def _score(rows: _Rows, total: np.ndarray, size: int, leaving: int, entering: int) -> float:
    """X-EISD's score, but for a constant, once a swap has changed the members' summed moments `total` (data, k)."""
    score = 0.0
    for datum in range(len(total)):
        intercept, power, decay, ceiling, gain, measured, variance, weight = rows.scalars[datum]
        linear = 0.0
        for k in range(total.shape[1]):
            mean = (total[datum, k] - rows.moments[leaving, datum, k] + rows.moments[entering, datum, k]) / size
            linear += rows.slopes[datum, k] * mean
            variance += rows.slope_variances[datum, k] * mean**2
        value = linear + intercept if power == 1 else (linear + intercept) ** power
        value = min(value * np.exp(-decay * linear) if decay else value, ceiling)
        score -= weight * (gain * value - measured) ** 2 / (2 * variance)
    return score


@kernel
def _swap(
    rows: _Rows, order: np.ndarray, size: int, total: np.ndarray, places: np.ndarray, allowances: np.ndarray
) -> None:
    """Swap the two `places` (swaps, 2) of `order` wherever the score falls by less than that swap's allowance."""
    score = _score(rows, total, size, 0, 0)
    for swap in range(len(places)):
        inside, outside = places[swap, 0], places[swap, 1]
        leaving, entering = order[inside], order[outside]
        proposed = _score(rows, total, size, leaving, entering)
        if proposed > score - allowances[swap]:
            score, order[inside], order[outside] = proposed, entering, leaving
            for datum in range(len(total)):
                for k in range(total.shape[1]):
                    total[datum, k] += rows.moments[entering, datum, k] - rows.moments[leaving, datum, k]


def select(target: Target, moments: list[np.ndarray], size: int, swaps: int, beta: float, seed: int) -> np.ndarray:
    """The indices of `size` distinct conformers after so many proposed `swaps`, in rising order.

    Args:
        moments: Per observable, (conformers, data, k).
        beta: A swap that lowers the score by Δ passes with probability exp(−βΔ). Infinity is greedy.
    """
    rows, rng = _rows(target, moments), np.random.default_rng(seed)
    order = rng.permutation(len(rows.moments))
    calibrated = any(o.free and fitted.any() for o, fitted in zip(target.observables, target.fitted, strict=True))
    step = max(_SWAPS_PER_CALIBRATION, 5 * size) if calibrated else _SWAPS_AT_ONCE
    for done in range(0, swaps, step):
        count, rows = min(step, swaps - done), rows._replace(scalars=_scalars(target, moments, order[:size]))
        places = rng.integers([0, size], [size, len(order)], (count, 2))
        _swap(rows, order, size, rows.moments[order[:size]].sum(axis=0), places, rng.exponential(1 / beta, count))
    return np.sort(order[:size])
