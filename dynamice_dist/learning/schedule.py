"""When a fit slows down and when it stops. Both follow from its history alone, so a resumed fit agrees."""

from collections.abc import Sequence

import numpy as np

FIRST_RATE = 0.1  # about how far a logit's coefficient moves in one step
WINDOW = 10  # iterations
STALLS_TO_STOP = 3
PATIENCE = 100  # iterations
_LEAST_SHARE, _LEAST_GAIN = 0.05, 0.2  # what a window must gain: a share of the objective, plus so much
_MOST_CAUTION, _SLIGHT = 24, 0.02  # the second in nats per residue


def stalls(objectives: Sequence[float]) -> int:
    """How many whole windows were, on average, hardly better than the best window before them."""
    whole = len(objectives) // WINDOW * WINDOW
    means = np.reshape(objectives[:whole], (-1, WINDOW)).mean(axis=1)
    gains = np.minimum.accumulate(means)[:-1] - means[1:]
    return int(np.sum(gains < _LEAST_SHARE * means[1:] + _LEAST_GAIN))


def rate(objectives: Sequence[float]) -> float:
    """The learning rate after iterations with these objectives: halved at each stall."""
    return FIRST_RATE / 2 ** stalls(objectives)


def caution(divergence: float, length: int) -> float:
    """The factor on `prior_weight` beside a loose model, for a network that has moved by so many nats.

    If data ask for little change, most of what they ask for is the model's error. Real structure takes the
    divergence past `_SLIGHT`, and the factor then falls to 1.
    """
    return 1 + _MOST_CAUTION / (1 + (divergence / length / _SLIGHT) ** 2)


def converged(objectives: Sequence[float]) -> bool:
    return stalls(objectives) >= STALLS_TO_STOP


def best(scores: Sequence[float]) -> int:
    """The iteration with the highest of the `scores` in the window whose mean is highest.

    One iteration's score is noisy enough for a lucky early one to beat all those of a better policy.
    """
    start = max(range(0, len(scores), WINDOW), key=lambda start: np.mean(scores[start : start + WINDOW]))
    return start + int(np.argmax(scores[start : start + WINDOW]))


def contenders(scores: Sequence[float]) -> set[int]:
    """The iterations that are `best` now or can yet become so."""
    start = (len(scores) - 1) // WINDOW * WINDOW
    return {start + int(np.argmax(scores[start:])), best(scores[:start] or scores)}


def out_of_patience(scores: Sequence[float]) -> bool:
    """Whether the paper's method, whose rate is fixed, has long found no better window of X-EISD scores."""
    return len(scores) > 0 and len(scores) % WINDOW == 0 and len(scores) - best(scores) > PATIENCE
