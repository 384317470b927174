"""What a network is trained on."""

from dataclasses import dataclass

import numpy as np

from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.torsions import ABSENT, SLOTS, allowed_bins
from dynamice_dist.model.weights import triplets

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
        return cls(types, np.where(allowed, tokens, ABSENT).astype(np.uint8), np.cumsum([len(s) for s, _ in stretches]))

    def windows(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Cut at random so that each residue is used once: indices (windows, WINDOW), and which are real."""
        cuts = np.unique([0, *self.ends, *range(rng.integers(WINDOW), self.ends[-1], WINDOW)])
        order = rng.permutation(len(cuts) - 1)
        indices = cuts[order, None] + np.arange(WINDOW)
        real = indices < cuts[order + 1, None]
        return indices * real, real

    def stretches(self) -> list[tuple[str, np.ndarray]]:
        """The pairs of a sequence and its tokens (residues, 9)."""
        letters = "".join(np.array(list(LETTERS))[self.types[:, 1]])
        return [(letters[a:b], self.tokens[a:b]) for a, b in zip([0, *self.ends], self.ends, strict=False)]
