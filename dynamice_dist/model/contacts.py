"""The fitted part of the field: a pair potential for each long-range datum, and two terms for the whole chain."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.zmatrix import ZMatrix
from dynamice_dist.model.field import SIZE, Field
from dynamice_dist.model.policy import Policy

DEPTH = 4.0  # kT per unit of strength
RADIUS = 0.7  # of a steep repulsion per unit of strength, as a share of the term's reach
DEEPEST = -0.5  # of a funnel's strength; a deeper one would go on collecting chains long after the moves have ended
WIDEST = 15.0  # Å; a wider funnel would draw the whole chain together, and not its own pair


class Contacts(NamedTuple):
    """Where each term acts. A term has several pairs if its datum names groups of atoms."""

    atoms: np.ndarray  # (pairs, 2)
    term: np.ndarray  # (pairs,)
    share: np.ndarray  # (pairs,) of its term's energy
    reach: np.ndarray  # (terms,) d, in Å
    steep: np.ndarray  # (terms,) whether it repels as r⁻⁶ and attracts as 1/(1 + (r/d)²), or goes as 1/(1 + (r/d)⁶)


NO_CONTACTS = Contacts(np.zeros((0, 2), int), np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0, bool))


def with_contacts(
    prior: Field, contacts: Contacts, topology: Topology, plan: ZMatrix, policy: Policy, searching: bool = False
) -> Field:
    """The prior's field with a policy's terms added. Only while `searching` can funnels pass DEEPEST."""
    strength, steep, share = policy.contacts[contacts.term].astype(float), contacts.steep[contacts.term], contacts.share
    strength = np.where(steep & (not searching), np.maximum(strength, DEEPEST), strength)
    reach = contacts.reach[contacts.term]
    wall, depth = share * (RADIUS * strength) ** 6, share * DEPTH * strength
    # Attraction is a broad funnel: moves would seldom find a well as narrow as the contact itself.
    forms = [wall * (steep & (strength > 0)), depth * ~steep, depth * (steep & (strength < 0))]
    potentials = np.column_stack([*forms, np.where(forms[2], np.minimum(reach, WIDEST), reach) ** -2])
    first = topology.residue_of[contacts.atoms].min(axis=1)
    order = np.argsort(first, kind="stable")
    order = order[strength[order] != 0]
    before = np.searchsorted(first[order], np.arange(len(topology.sequence) + 1))
    beads, constants = prior.beads.copy(), prior.constants.copy()
    beads[0] -= policy.solvation[0]
    constants[SIZE] = policy.size[0]
    pairs = plan.column[contacts.atoms[order]].astype(np.uint32)  # unsigned indices need no check for wrapping
    return Field(beads, constants, pairs, before, potentials[order].T.astype(np.float32))
