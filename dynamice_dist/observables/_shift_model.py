"""Backbone chemical shifts: a random coil's, plus what a network makes of five residues' torsions.

The network learns from folded proteins. So that their peculiarities cancel, its mean over a coil of the same
sequence is taken off. scripts/train_shifts.py makes the arrays.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.torsions import ABSENT, BIN_CENTRES

SHIPPED_SHIFTS = Path(__file__).with_name("shifts.safetensors")
NUCLEI = ("CA", "CB", "C", "N", "H", "HA")
WIDTH, FEATURES = 5, 24  # residues in a context, and numbers for each one's torsions
END = len(LETTERS)  # the type of a place beyond the chain
_GLYCINE, _PROLINE = LETTERS.index("G"), LETTERS.index("P")
_TWOFOLD = [LETTERS.index(letter) for letter in "DFY"]  # in χ2
_ROWS_AT_ONCE = 2048  # what stays in the cache


def in_windows(values: np.ndarray, beyond: int = 0) -> np.ndarray:
    """For `values` (..., residues, k), those of each residue's context, (..., residues, WIDTH, k)."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(2, 2), (0, 0)], constant_values=beyond)
    return np.lib.stride_tricks.sliding_window_view(padded, WIDTH, axis=-2).swapaxes(-1, -2)


def contexts_of(types: np.ndarray) -> np.ndarray:
    """The types around each of `types` (residues,), shape (residues, WIDTH)."""
    return in_windows(types[:, None], END)[..., 0]


def torsion_features(angles: np.ndarray, types: np.ndarray) -> np.ndarray:
    """(..., residues, FEATURES) float32 from φ, ψ, χ1 and χ2 (..., residues, 4) in radians. NaN is absent."""
    angles = angles.astype(np.float32)
    turns = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    phi, psi, chi1, chi2 = np.moveaxis(
        np.where(np.isnan(turns), np.float32(0), turns).view(np.complex64)[..., 0], -1, 0
    )
    before = np.concatenate([0 * psi[..., :1], psi[..., :-1]], axis=-1)  # with φ, it tilts the peptide plane
    harmonics = [phi, phi * phi, phi * phi * phi, psi, psi * psi, psi * psi * psi]
    mixed = [phi * psi, phi * psi.conj(), phi * before, phi * before.conj()]
    sides = [chi1, np.where(np.isin(types, _TWOFOLD), chi2 * chi2, chi2)]
    return np.stack(harmonics + mixed + sides, axis=-1).view(np.float32)


def coil_terms(contexts: np.ndarray) -> np.ndarray:
    """What the random coil is linear in, (residues, terms): the context, again for glycine, and a proline next."""
    each = contexts[..., None] == np.arange(END + 1)
    flat = each.reshape(len(contexts), -1)
    return np.hstack([flat, flat & each[:, 2, _GLYCINE, None], each[:, 2] & each[:, 3, _PROLINE, None]]).astype(float)


def _coil_windows(table: np.ndarray, contexts: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Features (n, residues, WIDTH, FEATURES) of the `draws` (n, 1 or residues, WIDTH + 1) from a coil `table`."""
    around = np.pad(contexts, [(0, 0), (2, 1)])  # the first of a context needs a ψ before it: any alanine's
    types, following = around[:, 1:-1], around[:, 2:]
    bins = table[types, (following == _PROLINE).astype(int), draws]
    bins[..., 0] = np.where(around[:, :-2] == END, ABSENT, bins[..., 0])
    bins[..., 1] = np.where(following == END, ABSENT, bins[..., 1])
    return torsion_features(np.radians(np.append(BIN_CENTRES, np.nan))[bins], types)[..., 1:, :]


def _silu(x: np.ndarray) -> np.ndarray:
    """x / (1 + exp(−x)), in place."""
    x *= 0.5
    x += x * np.tanh(x)
    return x


class ShiftModel(NamedTuple):
    coil: np.ndarray  # (terms, 6) ppm, on `coil_terms`
    drift: np.ndarray  # (terms, 6) ppm by which the prior's chains differ from the `table`, on the same terms
    ends: np.ndarray  # (2, 6) ppm added at a charged N and C terminus
    errors: np.ndarray  # (6,) ppm, of unfitted ensembles on held-out disordered residues
    table: np.ndarray  # (END + 1, 2, draws, 4) bins of a coil's torsions, by type and whether a proline follows
    embedding: np.ndarray  # (WIDTH, END + 1, hidden)
    first: np.ndarray  # (WIDTH × FEATURES, hidden)
    second: np.ndarray  # (hidden + 1, narrower); the last row is the bias
    last: np.ndarray  # (END, narrower, 6) by the type of the middle residue

    def random_coil(self, contexts: np.ndarray) -> np.ndarray:
        """In ppm, (residues, 6)."""
        return coil_terms(contexts) @ self.coil

    def network(self, contexts: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """In ppm, (conformers, residues, 6), from features (conformers, residues, WIDTH, FEATURES)."""
        by_type, step = self.embedding[np.arange(WIDTH), contexts].sum(axis=1), 1 + _ROWS_AT_ONCE // len(contexts)
        parts, last = [], self.last[contexts[:, 2]]
        for start in range(0, len(windows), step):
            hidden = windows[start : start + step].reshape(-1, WIDTH * FEATURES) @ self.first
            hidden.reshape(-1, *by_type.shape)[:] += by_type
            hidden = _silu(hidden) @ self.second[:-1]
            hidden += self.second[-1]
            parts.append(_silu(hidden).reshape(-1, *last.shape[:2]).swapaxes(0, 1) @ last)
        return np.concatenate(parts, axis=1).swapaxes(0, 1)

    def baseline(self, contexts: np.ndarray) -> np.ndarray:
        """What to add to `network` to get shifts, (residues, 6)."""
        count = self.table.shape[2]
        draws = (np.arange(count)[:, None, None] + count // (WIDTH + 1) * np.arange(WIDTH + 1)) % count
        means = [
            self.network(part, _coil_windows(self.table, part, draws)).mean(axis=0)
            for part in np.array_split(contexts, 1 + len(contexts) // 100)
        ]
        return coil_terms(contexts) @ (self.coil - self.drift) - np.concatenate(means)


@cache
def shipped_model() -> ShiftModel:
    return ShiftModel(**safetensors.numpy.load_file(SHIPPED_SHIFTS))
