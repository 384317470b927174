"""A fit and its cross-validation folds, side by side on the same workers."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from itertools import zip_longest

from dynamice_dist.fitting import Fit
from dynamice_dist.store.run_folder import HeldOut, Metrics, Result, best_iteration


def _fold(whole: Fit, number: int, stack: ExitStack) -> Fit:
    """The fit without one fold's rows, in a run folder of its own. It shares the whole fit's pre-training."""
    protein, folder = copy.copy(whole.protein), whole.folder.fold(number)
    protein.config = whole.config.model_copy(update={"fold": number, "pool": None, "epochs": None, "model": None})
    protein.start = whole.protein.chain.prior
    stack.enter_context(folder.hold())
    folder.prepare(protein)
    return Fit(folder, folder.protein(), whole.workers)


def _held_out(labels: list[str], folds: list[Fit]) -> list[HeldOut]:
    """Each fold's first and best iterations on the rows that it left out. They had no part in choosing the best."""
    items = []
    for k, label in enumerate(labels):
        counts = [int(fold.protein.target.held_out[k].sum()) for fold in folds]
        column = f"{label}_held_out_rmsd"
        before = [fold.history[0].get(column, 0.0) for fold in folds]
        after = [fold.history[best_iteration(fold.history)].get(column, 0.0) for fold in folds]
        items += [HeldOut(label, counts, before, after)] if any(counts) else []
    return items


def fit_with_folds(whole: Fit, report: Callable[[Metrics], None]) -> Result:
    """Finish a fit, and its folds if it asks for any. `report` gets its iterations."""
    count = 0 if whole.config.fold else whole.config.cross_validation or 0
    with ExitStack() as stack:
        folds = [_fold(whole, number, stack) for number in range(1, count + 1)]
        reported = len(whole.history)
        # Each hands out its next batch before any waits, so that all have work at the actors at once.
        for _ in zip_longest(*(fit.iterate() for fit in (whole, *folds))):
            if len(whole.history) > reported:
                report(whole.history[-1])
                reported += 1
        for fold in folds:
            if not fold.folder.result():
                fold.finish([])
    return whole.finish(_held_out(whole.config.labels, folds))
