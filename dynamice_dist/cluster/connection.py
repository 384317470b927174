"""Which Ray a command uses."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray._private import services

from dynamice_dist.cluster.embedded import embedded_ray, usable_cores
from dynamice_dist.errors import DynamiceError

_OVERBOOKED = 8  # Ray starts a process for each CPU that it is told of


def _started_here() -> str | None:
    """The address that `ray start` left on this machine, as under `ray submit`, if that Ray still runs."""
    address = services.find_bootstrap_address(None)
    return address if address in services.find_gcs_addresses() else None


@contextmanager
def connected(address: str | None = None, cpus: int | None = None) -> Iterator[int | None]:
    """Be on Ray: at `address`, else the caller's, else the one that this job was sent to, else an embedded one.

    Only an embedded one heeds `cpus`. It cannot grow, and its number of CPUs is yielded.
    """
    if ray.is_initialized():
        if address not in (None, "auto", ray.get_runtime_context().gcs_address):
            raise DynamiceError(f"this process is already connected to another Ray than {address}")
        yield None
        return
    address = address or os.environ.get("RAY_ADDRESS") or _started_here()
    if address in (None, "local"):
        cores = usable_cores()
        with embedded_ray(cpus := min(cpus or cores, max(cores, _OVERBOOKED))):
            yield cpus
        return
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise DynamiceError(f"cannot join Ray at {address}: {error}") from error
    try:
        yield None
    finally:
        ray.shutdown()
