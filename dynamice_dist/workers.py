"""Who does the work. The fit sees only this interface, so it runs the same on Ray and in one process."""

import importlib
from typing import Any, Literal, Protocol

Role = Literal["sampler", "scorer", "learner"]
_CLASSES = {
    "sampler": ("sampling.sampler", "Sampler"),
    "scorer": ("scoring.scorer", "Scorer"),
    "learner": ("learning.learner", "Learner"),
}


def new_worker(role: Role) -> Any:
    """A Sampler, Scorer or Learner. It is imported only now, so that no process but a learner's loads torch."""
    module, name = _CLASSES[role]
    return getattr(importlib.import_module(f"dynamice_dist.{module}"), name)()


class Workers(Protocol):
    """`share` and `submit` return handles, which can stand for their values as arguments of `submit`."""

    def share(self, value: Any) -> Any:
        """A handle on a value that many calls will use."""

    def submit(self, role: Role, method: str, *args: Any) -> Any:
        """Have any worker of this role call one of its methods."""

    def fetch(self, handle: Any) -> Any:
        """The value behind a handle, once it is ready."""


class LocalWorkers:
    """Does each call at once, in this process."""

    def __init__(self) -> None:
        self._workers: dict[Role, Any] = {}

    def share(self, value: Any) -> Any:
        return value

    def submit(self, role: Role, method: str, *args: Any) -> Any:
        if role not in self._workers:
            self._workers[role] = new_worker(role)
        return getattr(self._workers[role], method)(*args)

    def fetch(self, handle: Any) -> Any:
        return handle
