"""How well an ensemble agrees with one set of data."""

from dataclasses import dataclass

import numpy as np

from dynamice_dist.observables import Calibration, Observable


@dataclass(frozen=True)
class Agreement:
    type: str
    file: str | None  # None for a value that stands in the config
    use: str  # "fit" or "validate"
    n: int  # how many data
    rmsd: float  # between measured and back-calculated, with nothing refitted but free scales and offsets
    chi2: float  # per datum, by the experimental errors; an upper limit counts only where it is broken
    xeisd: float  # log density; higher is better
    violated: float  # the share of data outside their bounds, or more than their error off


@dataclass(frozen=True)
class Score:
    """An ensemble against all of a config's data, in its order."""

    conformers: int
    data: list[Agreement]
    rg: float  # Å, the mean over conformers


def xeisd_terms(observable: Observable, mean: np.ndarray, calibration: Calibration | None = None) -> np.ndarray:
    """Each datum's X-EISD score in ensembles with mean moments (..., data, k), shape (..., data).

    This is the log density at the best value of the model's nuisance parameters. They enter linearly, so it
    has a closed form, which cannot underflow.
    """
    (of_slopes, of_offset), errors = observable.nuisance_variances(), observable.errors
    added = mean**2 @ of_slopes + of_offset
    log_widths = (np.log(2 * np.pi * of_slopes[of_slopes > 0]).sum() + np.log(2 * np.pi * of_offset)) / 2
    squared = observable.weight * (observable.predict(mean, calibration) - observable.measured) ** 2
    return -squared / (2 * (errors**2 + added)) - np.log(np.sqrt(2 * np.pi) * errors) - log_widths


def agreement(observable: Observable, mean: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Agreement:
    """The figures of some `rows` for mean moments (ensembles, data, k), each averaged over the ensembles."""
    entry, (residuals, sigmas, violated) = observable.entry, observable.compare(mean, rows)
    return Agreement(
        type=entry.type,
        file=str(entry.file) if entry.file else None,
        use=entry.use,
        n=residuals.shape[1],
        rmsd=float(np.sqrt(np.mean(residuals**2, axis=-1)).mean()),
        chi2=float(np.mean(sigmas**2)),
        xeisd=float(xeisd_terms(observable, mean)[:, rows].sum(axis=-1).mean()),
        violated=float(violated.mean()),
    )
