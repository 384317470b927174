"""The checkpoint of one iteration: the policy that drew it, and the learner's state after it."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import write_bytes
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.weights import Policy

_POLICIES = ("drawn", "current", "upcoming", "mean", "square")


def write_checkpoint(path: Path, drawn: Policy, state: LearnerState) -> None:
    arrays = {
        f"{name}.{part}": np.ascontiguousarray(array)
        for name, policy in zip(_POLICIES, (drawn, *state[1:]), strict=True)
        for part, array in policy._asdict().items()
    }
    write_bytes(path, safetensors.numpy.save(arrays | {"steps": np.array([state.steps])}))


def read_checkpoint(path: Path) -> tuple[Policy, LearnerState]:
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise InputError(f"{path}: this checkpoint is damaged ({error})") from error
    drawn, *policies = (Policy(*(arrays[f"{name}.{part}"] for part in Policy._fields)) for name in _POLICIES)
    return drawn, LearnerState(int(arrays["steps"][0]), *policies)
