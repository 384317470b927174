"""Many proteins on one pool of Ray actors. Each active protein has a thread in the driver."""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import ray
from ray.exceptions import RayError

from dynamice_dist.cluster.calls import Call, Halted, Lost, cause_of
from dynamice_dist.cluster.connection import connected
from dynamice_dist.cluster.dispatch import TICK, Dispatcher
from dynamice_dist.cluster.fleet import active_proteins
from dynamice_dist.workers import Job, Product, Role, Workers

_SPARE_DRAWS = 64  # beyond one per sampler; they even out the load, and each costs the driver time
_LOSSES = 100  # each takes a node


class RayWorkers:
    """One protein's view of the pool."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._longest: dict[str, float] = {}

    @property
    def width(self) -> int:
        samplers = max(1, self._dispatcher.fleet.samplers)
        draws = samplers + min(2 * samplers, _SPARE_DRAWS)
        return math.ceil(draws / min(self._dispatcher.proteins, active_proteins(samplers)))

    def share(self, value: Any) -> ray.ObjectRef:
        return ray.put(value)

    def submit(self, role: Role, method: str, *args: Any) -> Call:
        call = Call(role, method, args, self._longest)
        self._dispatcher.submit(call)
        return call

    def fetch(self, handle: Call) -> Any:
        either: list[Future] = [handle.outcome, self._dispatcher.halted]
        wait(either, return_when=FIRST_COMPLETED)
        if self._dispatcher.halted.done():
            raise Halted("the pool has stopped")
        try:
            return ray.get(handle.outcome.result())
        except RayError as error:
            raise cause_of(error) from None


def _to_the_end(work: Callable[[Job, Workers], Product], job: Job, workers: Workers) -> Product | Exception:
    for _ in range(_LOSSES):
        try:
            return work(job, workers)
        except Exception as error:
            outcome = error
        if not isinstance(outcome, Lost):
            break
    return outcome


def each_on_ray(
    work: Callable[[Job, Workers], Product], jobs: Sequence[Job], address: str | None, samplers: int | None
) -> Generator[tuple[Job, Product | Exception]]:
    queue, active = deque(jobs), dict[Future, Job]()
    with connected(address, samplers) as fixed_size, ThreadPoolExecutor(len(jobs)) as threads:
        dispatcher = Dispatcher(len(jobs), fixed_size or samplers or math.inf)
        try:
            while queue or active:
                dispatcher.proteins = len(queue) + len(active)
                while queue and len(active) < active_proteins(dispatcher.fleet.samplers):
                    job = queue.popleft()
                    active[threads.submit(_to_the_end, work, job, RayWorkers(dispatcher))] = job
                ended = wait(active, TICK, FIRST_COMPLETED).done
                if dispatcher.halted.done():
                    raise dispatcher.halted.result()
                for future in ended:
                    yield active.pop(future), future.result()
        finally:
            dispatcher.stop()
