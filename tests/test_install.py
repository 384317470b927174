"""The package as users install it, away from the checkout."""

import sys

import pytest

from tests.conftest import ROOT, require
from tests.test_fitting import SHORT
from tests.test_ray import call


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_fit(source, configure, environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        call(environment, *pip, "wheel", *offline, ROOT)
        package = next(tmp_path.glob("*.whl"))
    else:
        require((ROOT / ".git").exists(), "a git checkout")
        package = f"git+{ROOT.as_uri()}"
    call(environment, *pip, "install", *offline, "--target", "site", package)

    installed, config = (
        environment | {"PYTHONPATH": str(tmp_path / "site")},
        configure(**SHORT | {"moves": int(source == "wheel")}),
    )
    if source == "wheel":
        call(installed, tmp_path / "site/bin/dynamice", "run", config, "--out", "runs")
    else:
        call(installed, sys.executable, ROOT / "deploy/driver.py", tmp_path / "runs", config)
    assert (tmp_path / "runs/protein/ensemble.parquet").exists()
    # The kernels were compiled in that copy, once: a second signature would be a second file.
    assert len(list((tmp_path / "site").rglob("growth.grow-*.nbc"))) == 1
