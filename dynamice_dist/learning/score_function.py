"""The default step: a score-function gradient for the network's offsets, and a nudge for the field."""

import numpy as np
import torch

from dynamice_dist.chain.torsions import CLASS, PHI, PSI
from dynamice_dist.learning.state import LearnerState, Problem
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.policy import Policy, offset_basis
from dynamice_dist.model.weights import triplets
from dynamice_dist.scoring.scorer import Batch

_FITTED = [CLASS, PHI, PSI]  # as in a Policy; peptide bonds and rotamers stay the prior's
_MOMENTUM, _VARIANCE_DECAY = 0.7, 0.95  # Adam's; short memories, since a fit takes about 100 steps
_PACE = 3.0, 1.0  # of classes and torsions. A helix is rare at first, and offsets on φ would stand in for it.
_LEAST_SCALE = 0.01  # keeps Adam from magnifying the faint noise at residues without data
_RESIDUES_AT_ONCE = {"cpu": 4096, "cuda": 2**19}  # on a CPU, what stays in its cache


def _tilt(logits: torch.Tensor, offsets: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """What `offsets` (residues, choices) do to the prior's `logits` (chains, residues, choices).

    Returns the change in the log-probability of `tokens` (chains, residues), and the Kullback-Leibler
    divergence from the prior, both of that shape. The offsets touch the large array in one matrix product
    alone, which keeps the backward pass cheap.
    """
    offsets = offsets - offsets.detach().amax(-1, keepdim=True)
    factors = offsets.exp()
    norm, mean = (torch.stack([factors, factors * offsets], 1) @ logits.softmax(-1).permute(1, 2, 0)).permute(1, 2, 0)
    drawn = offsets[torch.arange(len(offsets), device=tokens.device), tokens]  # `gather` would add up in any order
    return drawn - norm.log(), mean / norm - norm.log()


def gradient(problem: Problem, policy: Policy, batch: Batch, device: torch.device) -> tuple[list[np.ndarray], float]:
    """The gradient of loss + prior_weight × KL in the `classes` and `torsions` that drew `batch`, and that KL."""
    network = GRNN.from_weights(problem.prior).to(device)
    types = triplets(problem.sequence)
    basis = torch.tensor(offset_basis(), device=device)
    classes, torsions = (torch.tensor(array, device=device, requires_grad=True) for array in policy[:2])
    step = max(8, _RESIDUES_AT_ONCE[device.type] // len(types))
    divergence = 0.0
    for start in range(0, len(batch.tokens), step):
        tokens = torch.tensor(batch.tokens[start : start + step], device=device).long()
        credit = torch.tensor(batch.credit[:, start : start + step], device=device)
        with torch.no_grad():
            logits = network(types, tokens, _FITTED)
        offsets = [classes, *(torsions @ basis).unbind(1)]
        tilts = [_tilt(*parts) for parts in zip(logits, offsets, tokens[..., _FITTED].unbind(-1), strict=True)]
        log_ratios, kls = (torch.stack(parts) for parts in zip(*tilts, strict=True))
        kl = kls.sum(0)
        ((credit * log_ratios).sum() + problem.prior_weight * kl.sum()).div(len(batch.tokens)).backward()
        divergence += kl.sum().item() / len(batch.tokens)
    assert classes.grad is not None and torsions.grad is not None
    return [classes.grad.cpu().numpy(), torsions.grad.cpu().numpy()], divergence


def step(
    problem: Problem, state: LearnerState, batch: Batch, rate: float, device: torch.device
) -> tuple[LearnerState, dict[str, float]]:
    """One Adam step from a `batch` that `state.current` drew."""
    slopes, divergence = gradient(problem, state.current, batch, device)
    steps = state.steps + 1
    newest, means, squares = list(state.upcoming), list(state.mean), list(state.square)
    for k, slope in enumerate(slopes):
        means[k] = _MOMENTUM * means[k] + (1 - _MOMENTUM) * slope
        squares[k] = _VARIANCE_DECAY * squares[k] + (1 - _VARIANCE_DECAY) * slope**2
        scale = np.sqrt(squares[k] / (1 - _VARIANCE_DECAY**steps)) + _LEAST_SCALE
        newest[k] = newest[k] - _PACE[k] * rate * means[k] / (1 - _MOMENTUM**steps) / scale
    policy = Policy(*newest)
    if problem.long_range:
        policy = problem.long_range.step(problem.target, policy, batch, state.prior, rate, problem.prior_weight)
    figures = {"objective": batch.loss + problem.prior_weight * divergence, "divergence": divergence, "rate": rate}
    return state._replace(upcoming=policy, mean=Policy(*means), square=Policy(*squares)), figures
