"""Ray: the only subpackage that imports it, and only once there is work for it."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from dynamice_dist.workers import Job, Product, Workers


@dataclass(frozen=True)
class RayPool:
    """A `Pool` of actors, which last as long as a call of `each`."""

    address: str | None = None
    samplers: int | None = None  # the most to use

    def each(
        self, work: Callable[[Job, Workers], Product], jobs: Sequence[Job]
    ) -> Generator[tuple[Job, Product | Exception]]:
        from dynamice_dist.cluster.pool import each_on_ray

        return each_on_ray(work, jobs, self.address, self.samplers)
