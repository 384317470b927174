"""Random numbers. Each conformer has a stream of its own, so results do not depend on how work is split."""

import secrets
from enum import IntEnum

import numpy as np

from dynamice_dist.kernels import inlined


class Purpose(IntEnum):
    """What a seed is used for. `sample` with a run's seed therefore repeats none of the run's own draws."""

    ITERATION = 0
    FINAL = 1
    SAMPLE = 2
    POOL = 3
    LEARNER = 4


def new_seed() -> int:
    return secrets.randbits(31)


def derive_seed(seed: int, *purpose: int) -> int:
    """A seed for one use, such as one iteration, independent of those for other uses."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0])


def streams(seed: int, start: int, count: int) -> np.ndarray:
    """The generator states of conformers `start` to `start + count`, uint64 of shape (count, 1)."""
    return np.random.PCG64(seed).advance(start).random_raw(count).reshape(count, 1)


@inlined
def uniform(stream: np.ndarray) -> np.float32:
    """The next number in [0, 1) of a SplitMix64 `stream` (1,)."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.float32(z >> np.uint64(40)) * np.float32(2**-24)
