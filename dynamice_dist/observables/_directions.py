"""Evenly spread directions."""

import numpy as np


def hemisphere(count: int) -> np.ndarray:
    """Unit vectors (count, 3), float32, on a Fibonacci spiral over the half of the sphere where z > 0."""
    z, turn = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z]).astype(np.float32)
