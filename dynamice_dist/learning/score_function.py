"""The default step: a score-function gradient for the network's offsets, and a nudge for the field."""

from dataclasses import replace

import numpy as np
import torch

from dynamice_dist.chain.torsions import CLASS, PHI, PSI
from dynamice_dist.learning.state import LearnerState, Problem
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.policy import Policy, offset_basis
from dynamice_dist.model.weights import triplets
from dynamice_dist.scoring.batch import Batch

_FITTED = [CLASS, PHI, PSI]  # as in a Policy; peptide bonds and rotamers stay the prior's
_GAIN = 6.0  # on the learning rate; more would oscillate, since sampling lags by a step
_LONGEST = 3.0  # the same for the largest change of any coefficient
_RIDGE = 0.01  # on the covariance, so that torsions that are hardly ever drawn do not move freely
_LEAST_CURVATURE = 2.0
_PACES = 10.0, 1.0, 1.0  # a class is mostly that of the residue before, so its gradient is small for its effect
_RESIDUES_AT_ONCE = {"cpu": 4096, "cuda": 2**17}  # what stays in the cache; what fits a quarter of a small GPU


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


def _natural(features: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The steepest direction per nat, for a `slope` (residues, k) in factors on `features` (chains, residues, k)."""
    centred = (features - features.mean(axis=0)).transpose(1, 2, 0)
    covariance = centred @ centred.swapaxes(1, 2) / len(features) + _RIDGE * np.eye(slope.shape[1])
    return np.linalg.solve(covariance, slope[..., None])[..., 0]


def step(
    problem: Problem, state: LearnerState, batch: Batch, rate: float, caution: float, device: torch.device
) -> tuple[LearnerState, dict[str, float]]:
    """One natural-gradient step from a `batch` that `state.current` drew.

    Such a step changes little that the data do not ask for, which spares the data that are not fitted.
    """
    held = replace(problem, prior_weight=caution * problem.prior_weight)
    (by_class, by_torsion), divergence = gradient(held, state.current, batch, device)
    bases = np.eye(by_class.shape[1]), offset_basis().T, offset_basis().T
    changes = []
    for slot, pace, basis, slope, curvature in zip(
        _FITTED, _PACES, bases, (by_class, *by_torsion.swapaxes(0, 1)), batch.curvature, strict=True
    ):
        direction = _natural(basis[batch.tokens[..., slot]], slope)
        change = pace * _GAIN * direction / (curvature[:, None] + 2 * held.prior_weight + _LEAST_CURVATURE)
        changes.append(
            (rate * change / np.maximum(1, np.abs(change).max(axis=1, keepdims=True) / _LONGEST)).astype(np.float32)
        )
    policy = state.upcoming
    policy = policy._replace(
        classes=policy.classes - changes[0], torsions=policy.torsions - np.stack(changes[1:], axis=1)
    )
    if problem.long_range:
        policy = problem.long_range.step(problem.target, policy, batch, state.prior, rate, problem.prior_weight)
    figures = {"objective": batch.loss + problem.prior_weight * divergence, "divergence": divergence, "rate": rate}
    return state._replace(upcoming=policy), figures
