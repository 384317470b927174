import os
from pathlib import Path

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
    require(folder.is_dir(), "../shared")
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
