"""The paper's step: gradients reach the network through Gumbel-softmax draws and the coordinates."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dynamice_dist.chain.builder import build
from dynamice_dist.chain.torques import torsion_gradient
from dynamice_dist.chain.torsions import BIN_CENTRES, OMEGA, PHI, PSI
from dynamice_dist.chain.zmatrix import ZMatrix
from dynamice_dist.learning.flat_bottom import flat_bottom
from dynamice_dist.learning.state import LearnerState, Problem
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.policy import tuned, tuned_arrays
from dynamice_dist.model.weights import Weights, triplets
from dynamice_dist.scoring.batch import Batch

BATCH = 50
COOLING = 0.98  # the temperature is this to the power of the iteration
_COLDEST = 1e-3
_DRAWS = 24
_HEAD_RATE, _BODY_RATE, _CLIP = 5e-4, 1e-4, 2.0
_MOMENTUM, _VARIANCE_DECAY = 0.9, 0.999


class Coordinates(torch.autograd.Function):
    """The builder, as a function of small `turns` (conformers, residues, 2) of φ and ψ in radians, all zero."""

    @staticmethod
    def forward(ctx: Any, turns: Tensor, plan: ZMatrix, tokens: np.ndarray) -> Tensor:
        ctx.plan, ctx.xyz = plan, build(plan, tokens)
        return turns.new_tensor(ctx.xyz)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        slopes = torsion_gradient(ctx.plan, ctx.xyz, gradient.cpu().numpy())
        return gradient.new_tensor(slopes[..., PHI - OMEGA : PSI - OMEGA + 1]), None, None


def gumbel_noise(logits: Tensor, tokens: Tensor, rng: np.random.Generator) -> Tensor:
    """Gumbel noise for `logits` (..., BINS), given that it made `tokens` (...) the largest.

    The samplers have drawn and filtered the tokens already. With this noise they are Gumbel draws all the same.
    """
    # In a race of exponential clocks, the others run on from the time at which the winner's rang.
    later, first = (
        logits.new_tensor(rng.standard_exponential(shape, np.float32)) for shape in (logits.shape, (*tokens.shape, 1))
    )
    return -(later.scatter(-1, tokens[..., None], 0) + logits.detach().softmax(-1) * first + 1e-37).log()


def soft_turns(logits: Tensor, noise: Tensor, tokens: Tensor, temperature: float) -> Tensor:
    """How far in radians the relaxed draws lie from the bins `tokens` (...), to first order on the circle."""
    centres = logits.new_tensor(np.radians(BIN_CENTRES))
    return (((logits + noise) / temperature).softmax(-1) * (centres - centres[tokens, None]).sin()).sum(-1)


def mean_turns(logits: Tensor, tokens: Tensor, temperature: float, rng: np.random.Generator) -> Tensor:
    """Zeros (...) whose gradient is that of `soft_turns`, averaged over several draws of the noise.

    The mean is that of one draw's gradient, but one draw's is nearly all noise once the temperature is low.
    """
    leaf = logits.detach().requires_grad_()
    for _ in range(_DRAWS):
        soft_turns(leaf, gumbel_noise(leaf, tokens, rng), tokens, temperature).sum().backward()
    assert leaf.grad is not None
    return ((logits - leaf.detach()) * leaf.grad).sum(-1) / _DRAWS


def _rates(prior: Weights) -> np.ndarray:
    """The learning rate of each entry of `Policy.network`."""
    arrays = tuned_arrays(prior).items()
    return np.concatenate([np.full(a.size, _HEAD_RATE if "head" in n else _BODY_RATE, np.float32) for n, a in arrays])


def step(
    problem: Problem, state: LearnerState, batch: Batch, seed: int, device: torch.device
) -> tuple[LearnerState, dict[str, float]]:
    """One AMSGrad step on the first conformers of a `batch` that `state.current` drew."""
    assert problem.type_weights is not None
    rng, drawn, target = np.random.default_rng(seed), batch.tokens[:BATCH], problem.target
    temperature = max(COOLING**state.steps, _COLDEST)
    types, tokens = triplets(problem.sequence), torch.tensor(drawn, device=device).long()
    network = GRNN.from_weights(tuned(problem.prior, state.current)).to(device)
    with torch.backends.cudnn.flags(enabled=False):  # cuDNN has no backward pass for an LSTM without its dropout
        logits = torch.stack(network(types, tokens, (PHI, PSI)), 2)
    turns = mean_turns(logits, tokens[..., PHI : PSI + 1], temperature, rng)
    xyz = Coordinates.apply(turns, problem.plan, drawn)  # straight through: the drawn bins are built

    built = xyz.detach().cpu().numpy()
    parts = [
        flat_bottom(o, rows, built, rng)
        for o, rows in zip(target.observables, target.fitted, strict=True)
        if rows.any()
    ]
    kinds = np.array([o.type for o, rows in zip(target.observables, target.fitted, strict=True) if rows.any()])
    losses = np.array([loss for loss, _ in parts])
    by_type = np.array([losses[kinds == kind].sum() for kind in kinds])
    first_losses = np.where(state.first_losses > 0, state.first_losses, by_type) if state.steps else by_type
    weights = np.array([problem.type_weights[kind] for kind in kinds]) * 5 / np.maximum(first_losses, 1e-12)
    pull = sum((weight * slope for weight, (_, slope) in zip(weights, parts, strict=True)), np.zeros(built.shape))
    parameters = [network.get_parameter(name) for name in tuned_arrays(problem.prior)]
    slopes = torch.autograd.grad(xyz, parameters, xyz.new_tensor(pull), materialize_grads=True)

    gradient = torch.cat([slope.flatten() for slope in slopes]).cpu().numpy()
    gradient *= _CLIP / max(float(np.sqrt(np.square(gradient).sum())), _CLIP)
    steps = state.steps + 1
    mean = _MOMENTUM * state.mean.network + (1 - _MOMENTUM) * gradient
    square = _VARIANCE_DECAY * state.square.network + (1 - _VARIANCE_DECAY) * gradient**2
    peak = np.maximum(state.peak, square)
    change = (
        _rates(problem.prior) * mean / (1 - _MOMENTUM**steps) / (np.sqrt(peak / (1 - _VARIANCE_DECAY**steps)) + 1e-8)
    )

    with torch.no_grad():
        before = torch.stack(GRNN.from_weights(problem.prior).to(device)(types, tokens, (PHI, PSI)), 2).log_softmax(-1)
        divergence = (logits.softmax(-1) * (logits.log_softmax(-1) - before)).sum().item() / len(drawn)
    newer = state._replace(
        upcoming=state.upcoming._replace(network=state.upcoming.network - change),
        mean=state.mean._replace(network=mean),
        square=state.square._replace(network=square),
        peak=peak,
        first_losses=first_losses,
    )
    return newer, {"objective": float(weights @ losses), "divergence": divergence, "rate": _HEAD_RATE}
