"""When a fit slows down and when it stops. Both follow from its history alone, so a resumed fit agrees."""

from collections.abc import Sequence

import numpy as np

FIRST_RATE = 0.1  # about how far a logit's coefficient moves in one step
WINDOW = 10  # iterations
STALLS_TO_STOP = 3
PATIENCE = 50  # iterations
_LEAST_SHARE, _LEAST_GAIN = 0.05, 0.2  # what a window must gain: a share of the objective, plus so much


def stalls(objectives: Sequence[float]) -> int:
    """How many whole windows were, on average, hardly better than the best window before them."""
    whole = len(objectives) // WINDOW * WINDOW
    means = np.reshape(objectives[:whole], (-1, WINDOW)).mean(axis=1)
    gains = np.minimum.accumulate(means)[:-1] - means[1:]
    return int(np.sum(gains < _LEAST_SHARE * means[1:] + _LEAST_GAIN))


def rate(objectives: Sequence[float]) -> float:
    """The learning rate after iterations with these objectives: halved at each stall."""
    return FIRST_RATE / 2 ** stalls(objectives)


def converged(objectives: Sequence[float]) -> bool:
    return stalls(objectives) >= STALLS_TO_STOP


def out_of_patience(scores: Sequence[float]) -> bool:
    """Whether the paper's method, whose rate is fixed, has long found no better X-EISD score."""
    return len(scores) > 0 and len(scores) - 1 - int(np.argmax(scores)) >= PATIENCE
