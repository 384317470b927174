"""Maximum-likelihood training of a GRNN on stretches of chain."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from dynamice_dist.chain.torsions import ABSENT, CLASS, OMEGA, SLOTS
from dynamice_dist.learning.corpus import WINDOW, Corpus
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.weights import Shape, Weights

_POOL_RESIDUES = 1_500_000  # how many a network sees by default, over all epochs on a pool
_SCRATCH_RATE, _TUNING_RATE = 2e-3, 3e-3


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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


def _new_network(shape: Shape, training: Corpus) -> GRNN:
    """An untrained network. Heads with a logit per bin start at each residue type's histogram, to save epochs."""
    network = GRNN(shape)
    if not shape.harmonics:
        counts = np.zeros((len(network.head_bias), SLOTS, ABSENT + 1))
        np.add.at(counts, (training.types[:, 1:2], np.arange(SLOTS), training.tokens), 1)
        logits = np.log(gaussian_filter1d(counts[:, OMEGA:, :ABSENT], 1.5, mode="wrap") + 0.01)
        network.head_bias.data.copy_(torch.as_tensor(logits - logits.mean(-1, keepdims=True)))
    return network


def pretrain(
    start: Shape | Weights,
    training: Corpus,
    validation: Corpus,
    *,
    epochs: int,
    rate: float,
    batch: int = 128,
    seed: int = 0,
    report: Callable[[int, float], None] = lambda epoch, nats: None,
    device: torch.device | None = None,
) -> GRNN:
    """Train a new network or given weights, by default on any GPU; return it at its best on `validation`."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = GRNN.from_weights(start) if isinstance(start, Weights) else _new_network(start, training)
    network = network.to(device or best_device())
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


def pool_epochs(pool: Corpus, epochs: int | None) -> int:
    return epochs or int(np.clip(round(_POOL_RESIDUES / len(pool.tokens)), 3, 60))


def train_on_pool(
    start: Shape | Weights, pool: Corpus, epochs: int | None, seed: int,
    report: Callable[[int, float], None] = lambda epoch, nats: None, device: torch.device | None = None,
) -> Weights:  # fmt: skip
    """Train on four fifths of a pool, and keep the epoch that is best on the rest."""
    stretches = pool.stretches()
    order = np.random.default_rng(seed).permutation(len(stretches))
    validation, training = (Corpus.of([stretches[k] for k in part]) for part in np.split(order, [-(-len(order) // 5)]))
    epochs, rate = pool_epochs(pool, epochs), _TUNING_RATE if isinstance(start, Weights) else _SCRATCH_RATE
    network = pretrain(
        start, training, validation, epochs=epochs, rate=rate, batch=100, seed=seed, report=report, device=device
    )
    return network.weights(f"Trained on a pool of {len(stretches)} chains for {epochs} epochs.")
