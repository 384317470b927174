"""One protein's run folder. docs/run-folder.md describes the format.

Every file is written under another name and then renamed. An iteration's checkpoint comes last, so the
iteration is whole exactly when that exists.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from dynamice_dist.config import Config, ConfigFile
from dynamice_dist.ensemble import Ensemble
from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import PARTIAL, atomically, write_bytes
from dynamice_dist.formats.parquet import write_tables
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.weights import Policy
from dynamice_dist.sampling.randomness import new_seed
from dynamice_dist.scoring.xeisd import Agreement
from dynamice_dist.store.checkpoints import read_checkpoint, write_checkpoint
from dynamice_dist.store.inputs import CONFIG, difference, write_inputs

RUN_FORMAT = 1
_LOCK = ".lock"

Metrics = dict[str, Any]  # one row of metrics.parquet


@dataclass(frozen=True)
class Result:
    """A finished fit. `before` is the prior's agreement with each item of data, and `after` the final ensemble's."""

    folder: Path
    name: str
    seed: int
    iterations: int
    best_iteration: int
    converged: bool
    before: list[Agreement]
    after: list[Agreement]
    rg_before: float  # Å
    rg_after: float

    @property
    def ensemble(self) -> Ensemble:
        return Ensemble.load(RunFolder(self.folder).ensemble_path)


@dataclass(frozen=True)
class Status:
    """How far a run has come. `best` is the metrics row of its best iteration so far."""

    folder: Path
    state: Literal["finished", "running", "stopped"]
    iterations: int
    best: Metrics | None


def best_iteration(history: list[Metrics]) -> int:
    """The iteration whose fresh draws have the best X-EISD score on the fitted data."""
    return max(history, key=lambda row: row["xeisd"])["iteration"]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_path = path / CONFIG
        self.ensemble_path = path / "ensemble.parquet"
        self._marker, self._metrics, self._result = (path / "run.json", path / "metrics.parquet", path / "result.json")

    def is_run(self) -> bool:
        """Whether this is a run folder. One in a format of a later release is an error."""
        try:
            version = json.loads(self._marker.read_bytes())["dynamice_run_format"]
        except (OSError, ValueError, KeyError, TypeError):
            return False
        if version != RUN_FORMAT:
            raise InputError(f"{self.path}: run format {version} needs a newer dynamice_dist")
        return True

    def _is_live(self) -> bool:
        """Whether some process is running this fit now."""
        if not (self.path / _LOCK).exists():
            return False
        try:
            with filelock.FileLock(self.path / _LOCK, timeout=0):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # a folder that is not ours to write
            return False

    def status(self) -> Status:
        history = self.history()
        state: Any = "finished" if self.result() else "running" if self._is_live() else "stopped"
        return Status(self.path, state, len(history), history[best_iteration(history)] if history else None)

    def check(self, config: Config) -> None:
        """Refuse a folder that `config` could not start or resume in. This changes nothing."""
        advice = "choose another --out or name"
        if not self.is_run():
            if self.path.is_file() or any(
                p.name != _LOCK and not p.name.startswith(PARTIAL) for p in self.path.glob("*")
            ):
                raise InputError(f"{self.path}: exists and is not a run folder; {advice}")
        elif not self.config_path.exists():
            if self._metrics.exists():
                raise InputError(f"{self.path}: holds a run whose {CONFIG} is gone; {advice}")
        elif other := difference(ConfigFile(self.config_path).config, config):
            raise InputError(f"{self.path}: holds a run with {other}; {advice}")

    @contextmanager
    def claim(self, config: Config, prior: Path) -> Iterator[None]:
        """Hold the folder for one fit, and make it if it is new. The lock ends with the process, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(timeout=1)  # outlasts a glance by `status`
        except filelock.Timeout:
            raise InputError(f"{self.path}: a live run is using this folder") from None
        with lock:
            self.check(config)
            for leftover in self.path.rglob(f"{PARTIAL}*"):
                leftover.unlink()
            if not self.config_path.exists():
                write_bytes(self._marker, json.dumps({"dynamice_run_format": RUN_FORMAT}).encode())
                seed = new_seed() if config.seed is None else config.seed
                write_inputs(self.path, config.model_copy(update={"seed": seed}), prior)
            yield

    def _checkpoint(self, iteration: int) -> Path:
        return self.path / "checkpoints" / f"{iteration:05d}.safetensors"

    def commit(self, history: list[Metrics], ensemble: pa.Table, drawn: Policy, state: LearnerState) -> None:
        """Store the iteration that ends `history`: its ensemble, the policy that drew it, and the state after it."""
        iteration = len(history) - 1
        with atomically(self.path / "iterations" / f"{iteration:05d}.parquet") as partial:
            write_tables(partial, [ensemble])
        with atomically(self._metrics) as partial:
            pq.write_table(pa.Table.from_pylist(history), partial)
        write_checkpoint(self._checkpoint(iteration), drawn, state)

    def history(self) -> list[Metrics]:
        """The metrics of the whole iterations."""
        if not self._metrics.exists():
            return []
        # Through one handle, since a live run replaces the file.
        with self._metrics.open("rb") as file:
            rows = pq.ParquetFile(file).read(use_threads=False).to_pylist()
        while rows and not self._checkpoint(len(rows) - 1).exists():
            rows.pop()
        return rows

    def state_after(self, iteration: int) -> LearnerState:
        return read_checkpoint(self._checkpoint(iteration))[1]

    def best_policy(self) -> Policy:
        if not (history := self.history()):
            raise InputError(f"{self.path}: the run has not finished an iteration yet")
        return read_checkpoint(self._checkpoint(best_iteration(history)))[0]

    def write_result(self, result: Result) -> None:
        fields = {key: value for key, value in asdict(result).items() if key != "folder"}
        write_bytes(self._result, json.dumps(fields, indent=1).encode())

    def result(self) -> Result | None:
        """The result, if the run has finished."""
        if not (self._result.exists() and self.ensemble_path.exists()):
            return None
        fields = json.loads(self._result.read_bytes())
        agreements = {when: [Agreement(**item) for item in fields[when]] for when in ("before", "after")}
        return Result(self.path, **(fields | agreements))


def owned_by_a_run(path: Path) -> bool:
    """Whether writing an ensemble to `path` would replace or pose as one of a run folder's own files."""
    path = Path(os.path.realpath(path))
    if path.parent.name == "iterations":
        return RunFolder(path.parent.parent).is_run()
    return path.name in ("ensemble.parquet", "metrics.parquet") and RunFolder(path.parent).is_run()
