"""Which rows a fit uses: all that are to be fitted, but for those that no chain can meet or a fold holds out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.observables import Observable, expected_rg
from dynamice_dist.scoring.diversity import anchor_pairs

_FIELD_ALONE = 8  # residues apart
_SHELLS = np.array([0.35, 0.65, 1.2, 2.0])  # of the expected Rg


def unreachable(observable: Observable, topology: Topology) -> np.ndarray:
    """The rows whose whole range lies beyond what any conformer gives, bool (data,)."""
    (least, most), (low, high) = observable.attainable(topology), observable.bounds()
    return (low > most) | (high < least)


def fold_numbers(observables: Sequence[Observable], folds: int) -> list[np.ndarray]:
    """Per observable, the fold of each row, from 1; 0 for data that are not fitted.

    The groups of each type, such as spin labels, are dealt out in turn, whatever files they are in.
    """
    keys = [[(o.type, *group) for group in o.groups()] if o.entry.use == "fit" else [] for o in observables]
    dealt = {key: 1 + k % folds for k, key in enumerate(sorted({key for own in keys for key in own}))}
    return [
        np.array([dealt[key] for key in own] or [0] * len(o.measured)) for o, own in zip(observables, keys, strict=True)
    ]


@dataclass(frozen=True)
class Target:
    """All that a scorer needs to know of one protein. The masks are bool (data,), one per observable."""

    observables: Sequence[Observable]
    unreachable: list[np.ndarray]
    held_out: list[np.ndarray]
    fitted: list[np.ndarray]
    credited: list[np.ndarray]  # those that the network is to fit
    sizing: list[np.ndarray]  # those that the field's terms for the whole chain are to fit
    masses: np.ndarray  # (atoms,)
    alphas: np.ndarray  # (residues,) the CA atoms
    anchors: np.ndarray  # (pairs, 2)
    radii: np.ndarray  # (shells,) Å within which the field can favour the anchors, to shape a curve
    ensemble_size: int

    @property
    def has_data(self) -> bool:
        return any(rows.any() for rows in self.fitted)

    @property
    def fits_size(self) -> bool:
        return any(rows.any() for rows in self.sizing)

    @property
    def is_loose(self) -> bool:
        return any(o.is_loose and rows.any() for o, rows in zip(self.observables, self.fitted, strict=True))

    @classmethod
    def of(
        cls, observables: Sequence[Observable], topology: Topology, size: int,
        has_field: bool = False, fold: int | None = None, folds: int = 1,
    ) -> "Target":  # fmt: skip
        beyond = [unreachable(observable, topology) for observable in observables]
        held_out = [numbers == fold for numbers in fold_numbers(observables, folds)]
        fitted = [(o.entry.use == "fit") & ~b & ~h for o, b, h in zip(observables, beyond, held_out, strict=True)]
        # Long-range costs would drown local data in noise, and the field fits them better.
        credited, sizing = [], []
        for o, rows in zip(observables, fitted, strict=True):
            has_terms = has_field and o.potentials() is not None
            sizing.append(rows & (has_field and o.tells_size and not has_terms))
            credited.append(rows & (np.ptp(o.spans, axis=1) < _FIELD_ALONE) if has_terms else rows & ~sizing[-1])
        alphas = np.array([own["CA"] for own in topology.residues])
        radii = _SHELLS * expected_rg(topology) if sum(rows.sum() for rows in sizing) > len(_SHELLS) else np.zeros(0)
        blinded = [o.without(rows) if rows.any() else o for o, rows in zip(observables, held_out, strict=True)]
        return cls(
            blinded,
            beyond,
            held_out,
            fitted,
            credited,
            sizing,
            topology.masses,
            alphas,
            anchor_pairs(topology),
            radii,
            size,
        )
