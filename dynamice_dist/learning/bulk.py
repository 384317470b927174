"""Learning the field's terms for the whole chain, from SAXS and radii, by damped Newton steps."""

import numpy as np
from scipy.optimize import lsq_linear

from dynamice_dist.learning.schedule import FIRST_RATE
from dynamice_dist.model.contacts import DEPTH, Contacts
from dynamice_dist.model.policy import Policy
from dynamice_dist.scoring.batch import Batch
from dynamice_dist.scoring.target import Target

_FIRST_SHARE = 0.5  # of a whole step; more would oscillate, since sampling lags by one
_FALL = 1.5  # the share falls as this power of the rate, since a curve can tell a tenth of an Å in Rg
_LONGEST = 1.5  # of a whole step, in standard deviations of the energy that it adds
_DAMPING = 0.3  # per nat; a direction that the data hardly see is mostly sampling noise
_SIZES, _SOLVATIONS, _SHELLS = (-3.0, 30.0), (-0.2, 0.5), (-1.25, 1.25)  # kT; the first for the prior's Rg²


def with_shells(contacts: Contacts, target: Target) -> Contacts:
    """The `contacts` followed by a term for each of the target's radii, which acts on all its anchors alike."""
    count, pairs = len(target.radii), len(target.anchors)
    terms, shares = len(contacts.reach) + np.repeat(np.arange(count), pairs), np.full(count * pairs, 1 / DEPTH)
    shells = Contacts(np.tile(target.anchors, (count, 1)), terms, shares, target.radii, np.zeros(count, bool))
    return Contacts(*map(np.concatenate, zip(contacts, shells, strict=True)))


def step(policy: Policy, batch: Batch, prior_rg: float, rate: float, prior_weight: float) -> Policy:
    """The `policy` with its size, solvation and shells moved towards the data."""
    shells = len(batch.bulk_spread) - 2
    pairs, own = np.split(policy.contacts, [len(policy.contacts) - shells])
    now = np.concatenate([policy.size, policy.solvation, own])
    low, high = np.array([np.divide(_SIZES, prior_rg**2), _SOLVATIONS, *[_SHELLS] * shells]).T
    spread = batch.bulk_spread + np.diag(1e-3 * np.diag(batch.bulk_spread) + 1e-6)  # the terms overlap
    curvature = batch.bulk_slopes[:-1] + (prior_weight + _DAMPING) * spread
    slope = batch.bulk_slopes[-1] + prior_weight * spread @ now
    # Clipping a free step would not do: the terms offset each other, so the others must allow for one at its limit.
    root = np.linalg.cholesky(curvature)
    change = lsq_linear(root.T, np.linalg.solve(root, slope), (now - high, now - low), method="bvls").x
    change *= _FIRST_SHARE * (rate / FIRST_RATE) ** _FALL / max(1, np.sqrt(change @ spread @ change) / _LONGEST)
    size, solvation, own = np.split((now - change).clip(low, high), [1, 2])
    return policy._replace(size=size, solvation=solvation, contacts=np.concatenate([pairs, own]))
