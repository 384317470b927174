"""The result of reweighting an ensemble."""

from dataclasses import dataclass

import numpy as np

from dynamice_dist.scoring.maximum_entropy import effective_size
from dynamice_dist.scoring.xeisd import Score


@dataclass(frozen=True)
class Reweighted:
    weights: np.ndarray  # (conformers,) in the ensemble's order; they sum to 1
    chosen: np.ndarray  # indices from 0: the subset, or for `maxent` a draw by weight, with repeats
    before: Score
    after: Score  # with the weights
    seed: int
    theta: float | None  # for `maxent`

    @property
    def effective_size(self) -> float:
        return effective_size(self.weights)

    @property
    def divergence(self) -> float:
        """Of the weights from even ones, in nats."""
        used = self.weights[self.weights > 0]
        return float(used @ np.log(used * len(self.weights)))
