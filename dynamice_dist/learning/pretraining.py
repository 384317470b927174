"""Maximum-likelihood training of a GRNN on stretches of chain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from dynamice_dist.chain.torsions import ABSENT, CLASS, SLOTS, allowed_bins
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.weights import Shape, triplets

WINDOW = 32  # residues per example. The network learns to start anywhere, as a chain does.


@dataclass(frozen=True)
class Corpus:
    """Unbroken stretches of chain, end to end."""

    types: np.ndarray  # (residues, 3)
    tokens: np.ndarray  # (residues, 9)
    ends: np.ndarray  # (stretches,) one past the last residue of each

    @classmethod
    def of(cls, stretches: list[tuple[str, np.ndarray]]) -> "Corpus":
        """From pairs of a sequence and its tokens (residues, 9). Bins that cannot be built become ABSENT."""
        types = np.concatenate([triplets(sequence) for sequence, _ in stretches])
        tokens = np.concatenate([tokens for _, tokens in stretches])
        allowed = allowed_bins()[types[:, 1:2], np.arange(SLOTS), np.minimum(tokens, ABSENT - 1)]
        return cls(types, np.where(allowed, tokens, ABSENT), np.cumsum([len(s) for s, _ in stretches]))

    def windows(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Cut at random so that each residue is used once: indices (windows, WINDOW), and which are real."""
        cuts = np.unique([0, *self.ends, *range(rng.integers(WINDOW), self.ends[-1], WINDOW)])
        order = rng.permutation(len(cuts) - 1)
        indices = cuts[order, None] + np.arange(WINDOW)
        real = indices < cuts[order + 1, None]
        return indices * real, real


def _surprise(network: GRNN, corpus: Corpus, indices: np.ndarray, real: np.ndarray) -> torch.Tensor:
    """The negative log-likelihood of some windows in nats, summed per slot, shape (9,)."""
    device = network.head_bias.device
    tokens = torch.as_tensor(corpus.tokens[indices], device=device).long()
    if network.shape.classes == 1:
        tokens[..., CLASS] = 0
    log_p = network.log_probabilities(corpus.types[indices], tokens)
    return -(log_p * torch.as_tensor(real, device=device)[..., None]).sum((0, 1))


@torch.no_grad()
def evaluate(network: GRNN, corpus: Corpus) -> np.ndarray:
    """The negative log-likelihood in nats per residue, for each slot, shape (9,)."""
    network.eval()
    indices, real = corpus.windows(np.random.default_rng(0))
    parts = [_surprise(network, corpus, indices[k : k + 256], real[k : k + 256]) for k in range(0, len(real), 256)]
    return torch.stack(parts).sum(0).cpu().numpy() / real.sum()


def pretrain(
    shape: Shape,
    training: Corpus,
    validation: Corpus,
    *,
    epochs: int,
    rate: float,
    batch: int = 128,
    seed: int = 0,
    report: Callable[[int, float], None] = lambda epoch, nats: None,
) -> GRNN:
    """Train a new network, on a GPU if there is one, and return it at its best epoch on `validation`."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = GRNN(shape).to("cuda" if torch.cuda.is_available() else "cpu")
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02)
    best, best_weights = np.inf, network.weights()
    for epoch in range(epochs):
        network.train()
        indices, real = training.windows(rng)
        for k in range(0, len(real), batch):
            done = (epoch + k / len(real)) / epochs
            optimiser.param_groups[0]["lr"] = rate * min(0.1 + 30 * done, (1 + np.cos(np.pi * done)) / 2)
            optimiser.zero_grad()
            loss = _surprise(network, training, indices[k : k + batch], real[k : k + batch]).sum()
            (loss / (batch * WINDOW)).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        nats = float(evaluate(network, validation).sum())
        report(epoch + 1, nats)
        if nats < best:
            best, best_weights = nats, network.weights()
    return GRNN.from_weights(best_weights)
