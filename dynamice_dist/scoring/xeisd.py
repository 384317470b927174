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


@dataclass(frozen=True)
class Score:
    """An ensemble against all of a config's data, in its order."""

    conformers: int
    data: list[Agreement]
    rg: float  # Å, the mean over conformers


def xeisd_score(observable: Observable, mean: np.ndarray) -> np.ndarray:
    """The X-EISD score of ensembles with mean moments (..., data, k), shape (...).

    This is the log density at the best value of the model's nuisance parameters. They enter linearly, so it
    has a closed form, which cannot underflow.
    """
    added, log_widths = observable.xeisd_variances(mean)
    squared = (observable.predict(mean) - observable.measured) ** 2
    errors = observable.errors
    return np.sum(-squared / (2 * (errors**2 + added)) - np.log(np.sqrt(2 * np.pi) * errors) - log_widths, axis=-1)


def agreement(observable: Observable, mean: np.ndarray) -> Agreement:
    """The figures for mean moments (ensembles, data, k), each averaged over the ensembles."""
    entry, predicted = observable.entry, observable.predict(mean)
    excess, errors = observable.excess(predicted)
    return Agreement(
        type=entry.type,
        file=str(entry.file) if entry.file else None,
        use=entry.use,
        n=len(observable.measured),
        rmsd=float(np.sqrt(np.mean((predicted - observable.measured) ** 2, axis=-1)).mean()),
        chi2=float(np.mean((excess / errors) ** 2)),
        xeisd=float(xeisd_score(observable, mean).mean()),
    )
