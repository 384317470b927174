"""What a run folder keeps of a batch. Scorers make it, so that the driver has only to write it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import CLASS, CLASSES
from dynamice_dist.formats.parquet import to_table, write_tables
from dynamice_dist.scoring.batch import Batch
from dynamice_dist.scoring.diversity import Portrait

FIGURES = ("rmsd", "chi2", "xeisd", "violated")


class Record(NamedTuple):
    parquet: np.ndarray  # the bytes of the first ensemble's file
    figures: dict[str, Any]  # the batch's part of a row of metrics
    portrait: Portrait


def columns(labels: Sequence[str], batch: Batch, rows: slice) -> dict[str, np.ndarray]:
    """Some conformers' own values, for their table."""
    by_label = zip(labels, batch.values, strict=True)
    return {"rg": batch.rg[rows]} | {label: values[rows] for label, values in by_label if label != "rg"}


def record(topology: Topology, labels: Sequence[str], size: int, iteration: int, batch: Batch) -> Record:
    table = to_table(topology, batch.tokens[:size], extra=columns(labels, batch, slice(size)))
    file = pa.BufferOutputStream()
    write_tables(file, [table.add_column(0, "iteration", [np.full(size, iteration)])])
    by_label = zip(labels, batch.agreements, strict=True)
    figures = {
        "iteration": iteration,
        "xeisd": batch.xeisd,
        "loss": batch.loss,
        "rg": float(batch.rg.mean()),
        "helix": float(np.mean(batch.tokens[..., CLASS] == CLASSES.index("H"))),
        **{f"{label}_{figure}": getattr(item, figure) for label, item in by_label for figure in FIGURES},
        **{f"{label}_held_out_rmsd": item.rmsd for label, item in zip(labels, batch.held_out, strict=True) if item},
    }
    return Record(np.frombuffer(file.getvalue(), np.uint8), figures, batch.portrait)
