"""Samplers, scorers and the learner as Ray actors."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray

from dynamice_dist.errors import DynamiceError
from dynamice_dist.workers import Role, new_worker

MAX_SAMPLERS = 32  # more would wait for the learner
START_SECONDS = 180


class _Actor:
    def __init__(self, role: Role) -> None:
        self._worker = new_worker(role)

    def ready(self) -> bool:
        return True

    def call(self, method: str, *args: Any) -> Any:
        return getattr(self._worker, method)(*args)


# Ray lists actors by their class's name.
_ACTORS: dict[str, Any] = {
    role: ray.remote(type(role.title(), (_Actor,), {})) for role in ("sampler", "scorer", "learner")
}


def plan_actors(cpus: float) -> tuple[dict[Role, int], float]:
    """How many actors of each role to start on so many free CPUs, and the CPUs that each requests.

    Samplers could use every core, so on a small machine the others share with them. The request is a power
    of two, which leaves no node with an unusable remainder.
    """
    samplers = max(1, min(int(cpus), MAX_SAMPLERS))
    counts: dict[Role, int] = {"learner": 1, "sampler": samplers, "scorer": 1 + samplers // 16}
    return counts, min(1.0, 2.0 ** math.floor(math.log2(cpus / sum(counts.values()))))


class RayWorkers:
    """Hands calls to the actors of each role in turn."""

    def __init__(self, actors: dict[Role, list[Any]]) -> None:
        self._turns = {role: itertools.cycle(pool) for role, pool in actors.items()}

    def share(self, value: Any) -> ray.ObjectRef:
        return ray.put(value)

    def submit(self, role: Role, method: str, *args: Any) -> ray.ObjectRef:
        return next(self._turns[role]).call.remote(method, *args)

    def fetch(self, handle: ray.ObjectRef) -> Any:
        try:
            return ray.get(handle)
        except ray.exceptions.RayTaskError as error:
            cause = error.cause
            while isinstance(cause, ray.exceptions.RayTaskError):  # passed on from an argument
                cause = cause.cause
            if isinstance(cause, DynamiceError):
                raise cause from None
            raise
        except ray.exceptions.RayError as error:
            raise DynamiceError(f"Ray lost a worker; the same command resumes the fit. {error}") from error


@contextmanager
def ray_workers() -> Iterator[RayWorkers]:
    """Start the actors on the connected Ray, and end them afterwards."""
    free = ray.available_resources()
    counts, cpus = plan_actors(free.get("CPU") or ray.cluster_resources().get("CPU") or 1)
    actors: dict[Role, list[Any]] = {role: [] for role in counts}
    try:
        for role, count in counts.items():
            gpus = min(free.get("GPU", 0), 0.25) if role == "learner" else 0
            # No actor keeps anything, so a restarted one can redo any call. A finite number of retries could
            # run out before Ray notices a lost node.
            options = _ACTORS[role].options(num_cpus=cpus, num_gpus=gpus, max_restarts=3, max_task_retries=-1)
            actors[role] += [options.remote(role) for _ in range(count)]
        try:
            ray.get([actor.ready.remote() for pool in actors.values() for actor in pool], timeout=START_SECONDS)
        except ray.exceptions.GetTimeoutError:
            raise DynamiceError(
                f"Ray found no room for {sum(counts.values())} actors of {cpus:g} CPU in {START_SECONDS} s"
            ) from None
        except ray.exceptions.RayActorError as error:
            raise DynamiceError(f"an actor did not start; is dynamice_dist installed on every node? {error}") from error
        yield RayWorkers(actors)
    finally:
        for actor in itertools.chain(*actors.values()):
            ray.kill(actor)
