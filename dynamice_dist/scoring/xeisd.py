"""How well an ensemble agrees with one set of data."""

from dataclasses import dataclass

import numpy as np

from dynamice_dist.observables import Observable


@dataclass(frozen=True)
class Agreement:
    type: str
    file: str | None  # None for a value that stands in the config
    use: str  # "fit" or "validate"
    n: int  # how many data
    rmsd: float  # between measured and back-calculated, with nothing refitted
    chi2: float  # per datum, by the experimental errors; an upper limit counts only where it is broken
    xeisd: float  # log density; higher is better
    violated: float  # the share of data outside their bounds, or more than their error off


@dataclass(frozen=True)
class Score:
    """An ensemble against all of a config's data, in its order."""

    conformers: int
    data: list[Agreement]
    rg: float  # Å, the mean over conformers


def xeisd_terms(observable: Observable, mean: np.ndarray) -> np.ndarray:
    """Each datum's X-EISD score in ensembles with mean moments (..., data, k), shape (..., data).

    This is the log density at the best value of the model's nuisance parameters. They enter linearly, so it
    has a closed form, which cannot underflow.
    """
    variances = observable.nuisance_variances()
    added = mean**2 @ variances[:-1] + variances[-1]
    log_widths = np.log(2 * np.pi * variances[variances > 0]).sum() / 2
    squared = (observable.predict(mean) - observable.measured) ** 2
    errors = observable.errors
    return -squared / (2 * (errors**2 + added)) - np.log(np.sqrt(2 * np.pi) * errors) - log_widths


def agreement(observable: Observable, mean: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Agreement:
    """The figures of some `rows` for mean moments (ensembles, data, k), each averaged over the ensembles."""
    entry, predicted = observable.entry, observable.predict(mean)
    (excess, errors), (low, high) = observable.excess(predicted), observable.bounds()
    return Agreement(
        type=entry.type,
        file=str(entry.file) if entry.file else None,
        use=entry.use,
        n=len(observable.measured[rows]),
        rmsd=float(np.sqrt(np.mean((predicted - observable.measured)[:, rows] ** 2, axis=-1)).mean()),
        chi2=float(np.mean((excess / errors)[:, rows] ** 2)),
        xeisd=float(xeisd_terms(observable, mean)[:, rows].sum(axis=-1).mean()),
        violated=float(np.mean(((predicted < low) | (predicted > high))[:, rows])),
    )
