"""The sampler: a policy in, clash-free conformers out."""

from dataclasses import dataclass

import numpy as np

from dynamice_dist.chain.builder import work_array
from dynamice_dist.chain.clashes import DEFAULT_THRESHOLD, ClashFilter, make_filter
from dynamice_dist.chain.conformers import Conformers
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import ABSENT, SLOTS
from dynamice_dist.chain.zmatrix import ZMatrix, make_zmatrix
from dynamice_dist.errors import DynamiceError
from dynamice_dist.kernels import frozen
from dynamice_dist.model.stepper import Tables, fold, new_state, with_policy
from dynamice_dist.model.weights import Policy, Weights
from dynamice_dist.sampling.growth import grow
from dynamice_dist.sampling.randomness import streams


@dataclass(frozen=True)
class Chain:
    """All that a sampler needs to know of one protein."""

    plan: ZMatrix
    limits: ClashFilter
    prior: Tables

    @classmethod
    def of(cls, topology: Topology, prior: Weights, threshold: float = DEFAULT_THRESHOLD) -> "Chain":
        """`threshold` is the most Lennard-Jones energy that one pair of atoms may have, in kJ/mol."""
        plan = make_zmatrix(topology)
        return cls(plan, make_filter(topology, plan, threshold), fold(prior, topology.sequence))


class Sampler:
    """Draws, builds and filters conformers. It keeps nothing, so any sampler can do any piece of work."""

    def draw(self, chain: Chain, policy: Policy | None, seed: int, chunk: range) -> Conformers:
        """The conformers numbered `chunk` of the endless series that `seed` fixes. No policy is the prior."""
        net = with_policy(chain.prior, policy)
        tokens = np.full((len(chunk), len(net.slots), SLOTS), ABSENT, np.uint8)
        xyz = np.empty((len(chunk), len(chain.plan.column), 3), np.float32)
        stuck = grow(
            net, new_state(net), frozen(chain.plan), frozen(chain.limits),
            streams(seed, chunk.start, len(chunk)), work_array(chain.plan), tokens, xyz,
        )  # fmt: skip
        if stuck >= 0:
            raise DynamiceError(
                f"no chain gets past residue {stuck + 1} without a clash; raise clash_threshold, "
                "or check for restraints that force atoms into each other"
            )
        return Conformers(tokens, xyz)
