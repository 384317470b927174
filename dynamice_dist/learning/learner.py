"""The learner: a batch in, a better policy out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dynamice_dist.learning import gumbel, score_function
from dynamice_dist.learning.corpus import Corpus
from dynamice_dist.learning.pretraining import best_device, train_on_pool
from dynamice_dist.learning.state import LearnerState, Problem
from dynamice_dist.model.weights import Shape, Weights
from dynamice_dist.scoring.batch import Batch


@contextmanager
def _reproducibly() -> Iterator[None]:
    """One thread, since the order of torch's sums follows their number; and the caller's generator untouched."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)


class Learner:
    """Takes gradient steps, on a GPU if it sees one. The caller holds the state between them."""

    def __init__(self, device: str | None = None) -> None:
        self.device = torch.device(device) if device else best_device()

    @_reproducibly()
    def pretrain(self, start: Weights | Shape, pool: Corpus, epochs: int | None, seed: int) -> Weights:
        """A network trained on a `pool`, from given weights or from scratch."""
        return train_on_pool(start, pool, epochs, seed, device=self.device)

    @_reproducibly()
    def step(
        self, problem: Problem, state: LearnerState, batch: Batch, rate: float, seed: int, caution: float = 1.0
    ) -> tuple[LearnerState, dict[str, float]]:
        """One step from a `batch` that `state.current` drew. Also returns that policy's figures for the metrics."""
        if not state.steps:
            state = state._replace(prior=batch.portrait)
        if problem.type_weights is None:
            newer, figures = score_function.step(problem, state, batch, rate, caution, self.device)
        else:
            newer, figures = gumbel.step(problem, state, batch, seed, self.device)
        return newer._replace(steps=state.steps + 1, current=state.upcoming), figures
