"""A private Ray on this machine: on loopback, silent to the outside, and gone afterwards."""

import logging
import os
import signal
import site
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import ray
from ray._private import ray_constants
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader


def _environment(home: Path) -> dict[str, str]:
    """What Ray's processes get on top of the caller's environment."""
    # Without this file in its home, Ray's head asks cloud metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        # Packages and compiled kernels under the real home must still be found.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }
    # This process keeps the first token that it loads. If it has one, the new processes need that one.
    tokens = AuthenticationTokenLoader.instance()
    if tokens.has_token():
        environment["RAY_AUTH_TOKEN"] = tokens.get_raw_token()
    return environment


@contextmanager
def embedded_ray() -> Iterator[None]:
    """Run Ray for the length of the block. The caller's environment and home stay as they are."""
    cpus = get_num_cpus(override_docker_cpu_warning=True)
    if hasattr(os, "sched_getaffinity"):  # Ray ignores taskset and Slurm's binding
        cpus = min(cpus, len(os.sched_getaffinity(0)))
    on_sigterm = signal.getsignal(signal.SIGTERM)
    # Ray's sockets live here, and their paths must be short.
    short = None if len(tempfile.gettempdir()) < 16 or os.name != "posix" else "/tmp"
    with tempfile.TemporaryDirectory(prefix="dynamice", dir=short, ignore_cleanup_errors=True) as home:
        environment = _environment(Path(home))
        try:
            # Ray has read two of its settings into constants on import.
            with (
                mock.patch.dict(os.environ, environment),
                mock.patch.multiple(
                    ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False
                ),
            ):
                os.environ.pop("RAY_ADDRESS", None)
                ray.init(
                    address="local", num_cpus=max(1, cpus), include_dashboard=False, log_to_driver=False,
                    logging_level=logging.ERROR, _temp_dir=home,
                )  # fmt: skip
            yield
        finally:
            ray.shutdown()
            if (
                "RAY_AUTH_TOKEN" not in environment
            ):  # it goes with the home, and a later ray.init must not use it
                AuthenticationTokenLoader.instance().reset_cache()
            if threading.current_thread() is threading.main_thread() and on_sigterm is not None:
                signal.signal(signal.SIGTERM, on_sigterm)
