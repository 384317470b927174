"""The fit of one protein: draw, score, learn and store, until it converges."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dynamice_dist.chain.conformers import chunks
from dynamice_dist.chain.torsions import CLASS, CLASSES
from dynamice_dist.ensemble import Ensemble
from dynamice_dist.formats.files import atomically
from dynamice_dist.formats.parquet import to_table, write_tables
from dynamice_dist.learning import schedule
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.weights import Policy
from dynamice_dist.protein import Protein
from dynamice_dist.sampling.randomness import Purpose, derive_seed
from dynamice_dist.scoring.scorer import Batch
from dynamice_dist.scoring.xeisd import Agreement
from dynamice_dist.store.run_folder import Metrics, Result, RunFolder, best_iteration
from dynamice_dist.workers import Workers

LEAST_BATCH = 1000  # conformers per iteration; rounded up to whole ensembles
_FIGURES = ("rmsd", "chi2", "xeisd")


class Fit:
    """The fit in a claimed run folder. It reads the folder's own copies of the config, data and prior."""

    def __init__(self, folder: RunFolder, workers: Workers) -> None:
        self.folder, self.workers = folder, workers
        self.protein = protein = Protein(folder.config_path)
        self.config = protein.config
        self.seed = self.config.seed or 0
        self.history = folder.history()
        self._chain, self._target, self._problem = map(workers.share, (protein.chain, protein.target, protein.problem))

    def run(self, report: Callable[[Metrics], None] = lambda metrics: None) -> Result:
        """Go on from the last whole iteration to the end, calling `report` after each."""
        history, workers, size = self.history, self.workers, self.config.ensemble_size
        count = math.ceil(LEAST_BATCH / size) * size
        state = self.folder.state_after(len(history) - 1) if history else LearnerState.start(self.protein.problem)
        pending = None
        while not self._converged() and len(history) < self.config.max_iterations:
            iteration, rate = len(history), schedule.rate(self._objectives())
            if pending is None:
                pending = self._draw(state.current, count, Purpose.ITERATION, iteration)
            step = workers.submit("learner", "step", self._problem, state, pending, rate)
            # The next batch is drawn while the learner works, always by the policy from one step earlier.
            current, pending = pending, self._draw(state.upcoming, count, Purpose.ITERATION, iteration + 1)
            batch, (after, divergence) = workers.fetch(current), workers.fetch(step)
            history.append(self._metrics(batch, divergence, rate))
            ensemble = to_table(self.protein.topology, batch.tokens[:size], extra=self._columns(batch, slice(size)))
            self.folder.commit(
                history, ensemble.add_column(0, "iteration", [np.full(size, iteration)]), state.current, after
            )
            state = after
            report(history[-1])
        return self._finish()

    def _objectives(self) -> list[float]:
        return [row["objective"] for row in self.history]

    def _converged(self) -> bool:
        if not any(entry.use == "fit" for entry in self.config.data):
            return bool(self.history)  # the prior is the answer
        return schedule.converged(self._objectives())

    def _draw(self, policy: Policy, count: int, *purpose: int) -> Any:
        """A handle on a scored batch. Its coordinates go from sampler to scorer without coming here."""
        submit, seed = self.workers.submit, derive_seed(self.seed, *purpose)
        shared = self.workers.share(policy)
        measured = [
            submit("scorer", "measure", self._target, submit("sampler", "draw", self._chain, shared, seed, chunk))
            for chunk in chunks(count, self.protein.topology.n_atoms)
        ]
        return submit("scorer", "assess", self._target, *measured)

    def _metrics(self, batch: Batch, divergence: float, rate: float) -> Metrics:
        by_label = zip(self.config.labels, batch.agreements, strict=True)
        return {
            "iteration": len(self.history),
            "xeisd": math.fsum(item.xeisd for item in batch.agreements if item.use == "fit"),
            "objective": batch.loss + self.config.prior_weight * divergence,
            "loss": batch.loss,
            "divergence": divergence,
            "rate": rate,
            "rg": float(batch.rg.mean()),
            "helix": float(np.mean(batch.tokens[..., CLASS] == CLASSES.index("H"))),
            **{f"{label}_{figure}": getattr(item, figure) for label, item in by_label for figure in _FIGURES},
        }

    def _columns(self, batch: Batch, rows: slice) -> dict[str, np.ndarray]:
        columns = zip(["rg", *self.config.labels], [batch.rg, *batch.values], strict=True)
        return {label: values[rows] for label, values in columns}

    def _tables(self, batch: Batch) -> Iterator[pa.Table]:
        start = 0
        for tokens, xyz in Ensemble(self.protein.topology, batch.tokens).pieces():
            yield to_table(
                self.protein.topology, tokens, xyz, self._columns(batch, slice(start, start + len(xyz))), start + 1
            )
            start += len(xyz)

    def _finish(self) -> Result:
        """Deliver fresh draws of the best policy: those that won it its place would flatter it."""
        batch = self.workers.fetch(self._draw(self.folder.best_policy(), self.config.ensemble_size, Purpose.FINAL))
        with atomically(self.folder.ensemble_path) as partial:
            write_tables(partial, self._tables(batch))
        first = self.history[0]
        after: list[Agreement] = [
            replace(item, file=entry.file and entry.file.relative_to(self.folder.path).as_posix())
            for item, entry in zip(batch.agreements, self.config.data, strict=True)
        ]
        before = [
            replace(item, **{figure: first[f"{label}_{figure}"] for figure in _FIGURES})
            for label, item in zip(self.config.labels, after, strict=True)
        ]
        result = Result(
            self.folder.path, self.config.name, self.seed, len(self.history), best_iteration(self.history),
            self._converged(), before, after, first["rg"], float(batch.rg.mean()),
        )  # fmt: skip
        self.folder.write_result(result)
        return result
