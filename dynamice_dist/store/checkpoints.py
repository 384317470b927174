"""The checkpoint of one iteration: the policy that drew it, and the learner's state after it."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import write_bytes
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.policy import Policy
from dynamice_dist.scoring.diversity import Portrait

_POLICIES = ("current", "upcoming", "mean", "square")


def write_checkpoint(path: Path, drawn: Policy, state: LearnerState) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, value in {"drawn": drawn, **state._asdict()}.items():
        parts = value._asdict().items() if isinstance(value, Policy | Portrait) else [("", value)]
        arrays |= {f"{name}.{part}".rstrip("."): np.ascontiguousarray(array) for part, array in parts}
    write_bytes(path, safetensors.numpy.save(arrays))


def read_checkpoint(path: Path) -> tuple[Policy, LearnerState]:
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise InputError(f"{path}: this checkpoint is damaged ({error})") from error
    if absent := [part for part in Policy._fields if f"drawn.{part}" not in arrays]:
        raise InputError(f"{path}: this checkpoint lacks {', '.join(absent)}; run the fit again in another folder")
    drawn, *policies = (
        Policy(*(arrays[f"{name}.{part}"] for part in Policy._fields)) for name in ("drawn", *_POLICIES)
    )
    prior = Portrait(*(arrays[f"prior.{part}"] for part in Portrait._fields))
    by_name = dict(zip(_POLICIES, policies, strict=True))
    return drawn, LearnerState(
        int(arrays["steps"][0]), peak=arrays["peak"], first_losses=arrays["first_losses"], prior=prior, **by_name
    )
