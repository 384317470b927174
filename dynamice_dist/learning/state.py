"""What passes between the driver and the learner. It is plain arrays, so the driver needs no torch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.zmatrix import ZMatrix
from dynamice_dist.learning.long_range import LongRange
from dynamice_dist.model.policy import Policy
from dynamice_dist.model.weights import Weights
from dynamice_dist.scoring.diversity import Portrait
from dynamice_dist.scoring.target import Target


@dataclass(frozen=True)
class Problem:
    """All that a learner needs to know of one protein."""

    sequence: str
    plan: ZMatrix
    prior: Weights
    target: Target
    prior_weight: float  # loss per nat of divergence from the prior
    long_range: LongRange | None = None  # the default method's field, if it has one
    type_weights: dict[str, float] | None = None  # given for the paper's method, and only for that


class LearnerState(NamedTuple):
    """Sampling runs one iteration ahead of learning, so two policies are always in hand."""

    steps: int
    current: Policy  # draws batch `steps`
    upcoming: Policy  # draws batch `steps + 1`
    mean: Policy  # AMSGrad's moments, in the paper's method
    square: Policy
    peak: np.ndarray  # AMSGrad's largest `square.network` so far
    first_losses: np.ndarray  # (observables,) in the paper's method
    prior: Portrait  # of batch 0

    @classmethod
    def start(cls, problem: Problem) -> "LearnerState":
        terms = len(problem.long_range.contacts.reach) if problem.long_range else 0
        zero = Policy.zero(len(problem.sequence), problem.prior, terms, problem.type_weights is not None)
        return cls(0, zero, zero, zero, zero, zero.network, np.zeros(0), Portrait(*np.zeros((3, 0))))
