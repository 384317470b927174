"""A network's shape and weights, apart from torch, so that samplers start fast and stay small."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from dynamice_dist.chain.sequence import residue_types
from dynamice_dist.chain.torsions import BIN_CENTRES, BINS
from dynamice_dist.errors import InputError

SHIPPED_PRIOR = Path(__file__).with_name("prior.safetensors")
MODEL_FORMAT = "1"
FORBIDDEN = -1e4  # the logit of a token that is never drawn


@dataclass(frozen=True)
class Shape:
    """The sizes of a GRNN. Widths are multiples of 8."""

    embedding: int  # of the residue triplet
    whole_triplets: bool  # one embedding per triplet, or the sum of one per position
    feedback: int  # how many of the last residue's torsions are input: 3 is the backbone
    mlp_hidden: int
    mlp_out: int
    residue_width: int
    residue_layers: int
    torsion_width: int
    torsions_see_memory: bool  # the torsion level reads the residue LSTM rather than the MLP
    classes: int  # 3 draws secondary-structure class; 1 does not
    harmonics: int  # angles go in and out through this many harmonics; 0 is bin by bin
    dropout: float


PRESETS = {
    "paper": Shape(64, True, 8, 752, 128, 200, 2, 200, False, 1, 0, 0.1),
    "default": Shape(32, False, 3, 64, 32, 32, 1, 32, True, 3, 20, 0.0),
}


def fourier_basis(harmonics: int) -> np.ndarray:
    """cos kθ and sin kθ for k = 1 to `harmonics` at the bin centres, shape (2 * harmonics, BINS)."""
    angles = np.outer(np.arange(1, harmonics + 1), np.radians(BIN_CENTRES))
    return np.concatenate([np.cos(angles), np.sin(angles)]).astype(np.float32)


def output_basis(shape: Shape) -> np.ndarray:
    """From a head's outputs to logits, shape (outputs, BINS)."""
    return fourier_basis(shape.harmonics) if shape.harmonics else np.eye(BINS, dtype=np.float32)


def input_basis(shape: Shape) -> np.ndarray:
    """Each torsion token as the network reads it, shape (BINS + 1, features). ABSENT is all zeros."""
    if shape.harmonics:
        features = fourier_basis(shape.harmonics // 2).T
    else:
        degrees_apart = (np.subtract.outer(BIN_CENTRES, BIN_CENTRES) + 180) % 360 - 180
        features = np.exp(-0.5 * degrees_apart**2) * (np.abs(degrees_apart) < 10)  # a Gaussian of 1°
    return np.vstack([features, np.zeros(features.shape[1])]).astype(np.float32)


def triplets(sequence: str) -> np.ndarray:
    """The types of the previous, the current and the next residue, (residues, 3). Alanine pads the ends."""
    return np.lib.stride_tricks.sliding_window_view(residue_types(f"A{sequence}A"), 3).copy()


def embedding_rows(shape: Shape, types: np.ndarray) -> np.ndarray:
    """The rows of the embedding to sum for each triplet of `types` (..., 3); shape (..., 1) or (..., 3)."""
    if shape.whole_triplets:
        return (types @ np.array([400, 20, 1]))[..., None]
    return types + np.array([0, 20, 40])


@dataclass(frozen=True)
class Weights:
    """A trained network: `arrays` is its torch state dict, and `about` says how it was made."""

    shape: Shape
    arrays: dict[str, np.ndarray]
    about: str = ""

    def to_bytes(self) -> bytes:
        header = {"format": MODEL_FORMAT, "shape": asdict(self.shape), "about": self.about}
        return safetensors.numpy.save(self.arrays, {"dynamice_model": json.dumps(header)})

    @classmethod
    def load(cls, path: Path = SHIPPED_PRIOR) -> "Weights":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})["dynamice_model"])
                arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            raise InputError(f"{path}: cannot be read as a dynamice model ({error})") from error
        if header["format"] != MODEL_FORMAT:
            raise InputError(f"{path}: model format {header['format']} needs a newer dynamice_dist")
        return cls(Shape(**header["shape"]), arrays, header["about"])
