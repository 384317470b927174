"""X-EISD's subset selection: swap one conformer at a time, for a better score."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.kernels import inlined, kernel
from dynamice_dist.scoring.target import Target

_SWAPS_AT_ONCE = 100_000  # between which Ctrl-C is seen


class _Rows(NamedTuple):
    """The fitted data, end to end, with their `Form`. Moments are filled up with zeros to one length k."""

    moments: np.ndarray  # (conformers, data, k)
    slopes: np.ndarray  # (data, k)
    slope_variances: np.ndarray  # (data, k)
    scalars: np.ndarray  # (data, 4) intercept, power, measured value, and the variance that no moment changes


def _rows(target: Target, moments: list[np.ndarray]) -> _Rows:
    width = max(own.shape[2] for own in moments)
    parts = []
    for observable, fitted, own in zip(target.observables, target.fitted, moments, strict=True):
        form, variances, missing = observable.form, observable.nuisance_variances(), (0, width - own.shape[2])
        scalars = np.broadcast_arrays(
            form.intercept, form.power, observable.measured, observable.errors**2 + variances[-1]
        )
        by_moment = (np.tile(np.pad(row, missing), (fitted.sum(), 1)) for row in (form.slopes, variances[:-1]))
        parts.append((np.pad(own[:, fitted], [(0, 0), (0, 0), missing]), *by_moment, np.column_stack(scalars)[fitted]))
    return _Rows(*(np.ascontiguousarray(np.concatenate(part, axis=-2)) for part in zip(*parts, strict=True)))


@inlined
def _score(rows: _Rows, total: np.ndarray, size: int, leaving: int, entering: int) -> float:
    """X-EISD's score, but for a constant, once a swap has changed the members' summed moments `total` (data, k)."""
    score = 0.0
    for datum in range(len(total)):
        value, power, measured, variance = rows.scalars[datum]
        for k in range(total.shape[1]):
            mean = (total[datum, k] - rows.moments[leaving, datum, k] + rows.moments[entering, datum, k]) / size
            value += rows.slopes[datum, k] * mean
            variance += rows.slope_variances[datum, k] * mean**2
        score -= ((value if power == 1 else value**power) - measured) ** 2 / (2 * variance)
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
    for done in range(0, swaps, _SWAPS_AT_ONCE):
        count = min(_SWAPS_AT_ONCE, swaps - done)
        places = rng.integers([0, size], [size, len(order)], (count, 2))
        _swap(rows, order, size, rows.moments[order[:size]].sum(axis=0), places, rng.exponential(1 / beta, count))
    return np.sort(order[:size])
