"""Learning the field: each term is nudged by the residuals of its datum and of those like it.

Data on nearly the same pair of residues rise and fall together, so the covariance that the exact gradient
holds is close to a smooth kernel in the two residue numbers. Using that kernel in place of a sampled
covariance takes out most of the noise, and keeps a term from chasing its own row's error.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from dynamice_dist.learning import bulk
from dynamice_dist.model.contacts import NO_CONTACTS, RADIUS, Contacts
from dynamice_dist.model.policy import Policy
from dynamice_dist.scoring.batch import Batch
from dynamice_dist.scoring.diversity import Drift, Portrait
from dynamice_dist.scoring.target import Target

_LEAST_APART = 3  # residues
_GAIN, _SIZE_GAIN = 3.0, 15.0  # on the learning rate; more would oscillate, since sampling lags by a step
_DECAY = 1.2  # a term decays by this × prior_weight × its datum's relative error, squared
_FEW = 2.0
_STRONGEST = -3.0, 1.25
_SOLVATION, _SOLVATION_GAIN = (-0.05, 0.5), 1.5  # kT; a chain much stickier than the prior collapses only slowly
_SERIES_ERROR = 0.5
_WIDEST_WALL = 8.5  # Å beside size data; a wider one shapes the chain, which those data know better
SWELLING = 1.08  # how far distances alone may take Rg above the prior's: by about the prior's own error
_LARGEST_RESIDUAL = 0.4  # relative; one wild row then counts as no more than a poor one
LEAST_DIVERSITY = 0.4  # of distances; below it the field is weakened


def _likeness(spans: np.ndarray, blur: float) -> sparse.csr_array:
    """How alike the data on each two of the residue pairs `spans` (terms, 2) are, (terms, terms)."""
    widths = 0.5 + blur * np.minimum(spans[:, 1] - spans[:, 0], 40)
    found = KDTree(spans).query_ball_point(spans, 2.5 * widths)
    rows, columns = np.repeat(np.arange(len(spans)), [len(row) for row in found]), np.concatenate(found)
    squared = ((spans[rows] - spans[columns]) ** 2).sum(axis=1)
    return sparse.csr_array((np.exp(-squared / (2 * widths[rows] ** 2)), (rows, columns)))


@dataclass(frozen=True)
class LongRange:
    """The field terms of one protein, one for each fitted datum between residues far enough apart."""

    contacts: Contacts  # these terms, and then the shells of `bulk`
    rows: np.ndarray  # (terms,) in all data, end to end
    closeness: np.ndarray  # (terms,) as in `Potentials`, times the stiffness
    errors: np.ndarray  # (terms,) relative
    smoothing: sparse.csr_array  # (terms, terms); rows sum to 1
    guards_size: bool

    @classmethod
    def of(cls, target: Target) -> "LongRange":
        terms: list[tuple] = []
        pairs, start = [], 0
        for observable, fitted in zip(target.observables, target.fitted, strict=True):
            if own := observable.potentials():
                used = np.flatnonzero(fitted & (np.ptp(observable.spans, axis=1) >= _LEAST_APART))
                by_row = (
                    own.reach,
                    own.closeness * observable.stiffness,
                    observable.errors * np.abs(own.closeness),
                    observable.spans,
                )
                terms += [(own.blur, own.steep, start + k, *(array[k] for array in by_row)) for k in used]
                share = 1 / np.bincount(own.datum)[own.datum]
                pairs.append(np.column_stack([own.atoms, start + own.datum, share])[np.isin(own.datum, used)])
            start += len(fitted)
        if not terms:
            return cls(
                bulk.with_shells(NO_CONTACTS, target),
                np.zeros(0, int),
                np.zeros(0),
                np.zeros(0),
                sparse.csr_array((0, 0)),
                False,
            )
        terms.sort(key=lambda term: term[0])  # only terms of one blur, that is of one kind, are alike
        blur, steep, rows, reach, closeness, errors, spans = map(np.array, zip(*terms, strict=True))
        likeness = sparse.block_diag([_likeness(spans[blur == kind], kind) for kind in np.unique(blur)], "csr")
        crowd = likeness.sum(axis=1)
        smoothing = sparse.diags_array(1 / crowd) @ likeness
        table = np.concatenate(pairs)
        term = np.argsort(rows)[np.searchsorted(np.sort(rows), table[:, 2])]
        reach = np.where(steep, np.exp(smoothing @ np.log(reach)), reach)
        share = np.sqrt(np.minimum(crowd, _FEW)) / crowd  # many like terms together act as a few
        # A series of distances shares the errors of its label and calibration, which its length does not reduce.
        errors = np.maximum(errors, _SERIES_ERROR * np.sqrt(1 - 1 / crowd) * steep)
        contacts = Contacts(table[:, :2].astype(int), term, table[:, 3] * share[term], reach, steep)
        sized = any(o.tells_size and fitted.any() for o, fitted in zip(target.observables, target.fitted, strict=True))
        return cls(bulk.with_shells(contacts, target), rows, closeness, errors, smoothing, not sized)

    def step(
        self, target: Target, policy: Policy, batch: Batch, prior: Portrait, rate: float, prior_weight: float
    ) -> Policy:
        """The `policy` with its field moved towards the data."""
        if len(self.rows):
            policy = self._by_distances(target, policy, batch, prior, rate, prior_weight)
        if target.fits_size:
            policy = bulk.step(policy, batch, prior.rg[0], rate, prior_weight)
        if Drift.between(prior, batch.portrait).distance_diversity < LEAST_DIVERSITY:
            policy = policy._replace(contacts=0.8 * policy.contacts, size=0.8 * policy.size)
        changes = {
            "contacts": policy.contacts.clip(*_STRONGEST),
            "size": policy.size,
            "solvation": policy.solvation,
        }
        return policy._replace(**{name: array.astype(np.float32) for name, array in changes.items()})

    def _by_distances(
        self, target: Target, policy: Policy, batch: Batch, prior: Portrait, rate: float, prior_weight: float
    ) -> Policy:
        excess = [o.excess(predicted)[0] for o, predicted in zip(target.observables, batch.predicted, strict=True)]
        too_near = np.concatenate(excess, axis=1)[:, self.rows] * self.closeness
        raw = too_near.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL).mean(axis=0)
        residual, step = self.smoothing @ raw, _GAIN * rate
        # What all distances have in common says how good the solvent is, and that holds for unmeasured pairs too.
        solvation = (policy.solvation + _SOLVATION_GAIN * rate * raw.mean()).clip(*_SOLVATION)
        decay = _DECAY * prior_weight * self.errors**2
        # Dividing keeps the decay stable however large the errors or the weight are.
        strengths, shells = np.split(policy.contacts, [len(self.rows)])
        strengths = (strengths + step * residual) / (1 + step * decay)
        if target.fits_size:
            widest = np.where(self.contacts.steep, _WIDEST_WALL / RADIUS / self.contacts.reach, np.inf)
            return policy._replace(contacts=np.concatenate([np.minimum(strengths, widest[: len(strengths)]), shells]))
        # An r⁻⁶ average is blind to how far the far conformers are, so it is no evidence for a swollen chain.
        swelling = np.log(batch.portrait.rg / (SWELLING * prior.rg)) * self.guards_size
        size = np.maximum(policy.size + _SIZE_GAIN * rate * swelling / prior.rg**2, 0)
        return policy._replace(contacts=strengths, size=size, solvation=solvation)
