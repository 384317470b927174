"""What passes between the driver and the learner. It is plain arrays, so the driver needs no torch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynamice_dist.model.weights import Policy, Weights, offset_basis


@dataclass(frozen=True)
class Problem:
    """All that a learner needs to know of one protein."""

    sequence: str
    prior: Weights
    prior_weight: float  # loss per nat of divergence from the prior


class LearnerState(NamedTuple):
    """Sampling runs one iteration ahead of learning, so two policies are always in hand."""

    steps: int
    current: Policy  # draws batch `steps`
    upcoming: Policy  # draws batch `steps + 1`
    mean: Policy  # Adam's moments
    square: Policy

    @classmethod
    def start(cls, problem: Problem) -> "LearnerState":
        length = len(problem.sequence)
        zero = Policy(
            np.zeros((length, problem.prior.shape.classes), np.float32),
            np.zeros((length, 2, len(offset_basis())), np.float32),
        )
        return cls(0, zero, zero, zero, zero)
