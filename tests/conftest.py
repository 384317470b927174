import contextlib
import os
import uuid
from pathlib import Path

import psutil
import pytest
import yaml
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


def require(present, what):
    """Skip for want of something, except in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared/data"
    require((folder / "reference").is_dir(), "../shared")
    return folder


@pytest.fixture
def configure(tmp_path):
    """Write a config, and each item's `text` as its file."""

    def write(sequence="MKAGPLSTEI", data=(), config="protein.yaml", **keys):
        items = [dict(item) for item in data]
        for k, item in enumerate(items):
            if "text" in item:
                item.setdefault("file", f"table{k}.csv")
                text = item.pop("text")
                (tmp_path / item["file"]).write_bytes(text if isinstance(text, bytes) else text.encode())
            if "file" in item:
                item["file"] = str(item["file"])
        (tmp_path / config).write_text(yaml.safe_dump({"sequence": sequence, **keys, "data": items}))
        return tmp_path / config

    return write


@pytest.fixture
def environment(tmp_path_factory):
    """Loopback settings for any Ray, and a mark by which the test finds, and at last ends, its own processes."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    values = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")} | {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_worker_niceness": "0",  # or the tests that run beside would starve its workers
        "SPT_NOENV": "1",  # Ray's process titles would overwrite the mark
        "TEST_MARK": uuid.uuid4().hex,
    }
    yield values
    for process in marked(values):
        with contextlib.suppress(psutil.Error):
            process.kill()


def marked(environment):
    processes = psutil.process_iter(["environ"])
    return [p for p in processes if (p.info["environ"] or {}).get("TEST_MARK") == environment["TEST_MARK"]]
