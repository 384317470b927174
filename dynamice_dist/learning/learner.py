"""The learner: a batch and its costs in, a better policy out."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from dynamice_dist.chain.torsions import CLASS, PHI, PSI
from dynamice_dist.learning.state import LearnerState, Problem
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.weights import Policy, offset_basis, triplets
from dynamice_dist.scoring.scorer import Batch

_FITTED = [CLASS, PHI, PSI]  # as in a Policy; peptide bonds and rotamers stay the prior's
_MOMENTUM, _VARIANCE_DECAY = 0.7, 0.95  # Adam's; short memories, since a fit takes about 100 steps
_LEAST_SCALE = 0.01  # keeps Adam from magnifying the faint noise at residues without data
_RESIDUES_AT_ONCE = {"cpu": 4096, "cuda": 2**19}  # on a CPU, what stays in its cache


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


def _tilt(logits: torch.Tensor, offsets: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """What `offsets` (residues, choices) do to the prior's `logits` (chains, residues, choices).

    Returns the change in the log-probability of `tokens` (chains, residues), and the Kullback-Leibler
    divergence from the prior, both of that shape. The offsets touch the large array in one matrix product
    alone, which keeps the backward pass cheap.
    """
    offsets = offsets - offsets.detach().amax(-1, keepdim=True)
    factors = offsets.exp()
    norm, mean = (torch.stack([factors, factors * offsets], 1) @ logits.softmax(-1).permute(1, 2, 0)).permute(1, 2, 0)
    return offsets.gather(1, tokens.T).T - norm.log(), mean / norm - norm.log()


class Learner:
    """Takes score-function gradient steps, on a GPU if it sees one. The caller holds the state between them."""

    def __init__(self, device: str | None = None) -> None:
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))

    @_reproducibly()
    def gradient(self, problem: Problem, policy: Policy, batch: Batch) -> tuple[Policy, float]:
        """The gradient of loss + prior_weight × KL at the `policy` that drew `batch`, and that KL in nats."""
        network = GRNN.from_weights(problem.prior).to(self.device)
        types = triplets(problem.sequence)
        basis = torch.tensor(offset_basis(), device=self.device)
        classes, torsions = (torch.tensor(array, device=self.device, requires_grad=True) for array in policy)
        step = max(8, _RESIDUES_AT_ONCE[self.device.type] // len(types))
        divergence = 0.0
        for start in range(0, len(batch.tokens), step):
            tokens = torch.tensor(batch.tokens[start : start + step], device=self.device).long()
            credit = torch.tensor(batch.credit[start : start + step], device=self.device)
            with torch.no_grad():
                logits = network(types, tokens, _FITTED)
            offsets = [classes, *(torsions @ basis).unbind(1)]
            tilts = [_tilt(*parts) for parts in zip(logits, offsets, tokens[..., _FITTED].unbind(-1), strict=True)]
            log_ratio, kl = (torch.stack(parts).sum(0) for parts in zip(*tilts, strict=True))
            ((credit * log_ratio + problem.prior_weight * kl).sum() / len(batch.tokens)).backward()
            divergence += kl.sum().item() / len(batch.tokens)
        assert classes.grad is not None and torsions.grad is not None
        return Policy(classes.grad.cpu().numpy(), torsions.grad.cpu().numpy()), divergence

    def step(self, problem: Problem, state: LearnerState, batch: Batch, rate: float) -> tuple[LearnerState, float]:
        """One Adam step from a `batch` that `state.current` drew. Also returns that policy's KL in nats."""
        gradient, divergence = self.gradient(problem, state.current, batch)
        steps = state.steps + 1
        updates = []
        for value, slope, mean, square in zip(state.upcoming, gradient, state.mean, state.square, strict=True):
            mean = _MOMENTUM * mean + (1 - _MOMENTUM) * slope
            square = _VARIANCE_DECAY * square + (1 - _VARIANCE_DECAY) * slope**2
            scale = np.sqrt(square / (1 - _VARIANCE_DECAY**steps)) + _LEAST_SCALE
            updates.append((value - rate * mean / (1 - _MOMENTUM**steps) / scale, mean, square))
        newest, means, squares = (Policy(*parts) for parts in zip(*updates, strict=True))
        return LearnerState(steps, state.upcoming, newest, means, squares), divergence
