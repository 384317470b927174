"""The filter, against OpenMM's ff14SB energies."""

import numba
import numpy as np
import openmm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openmm import app

from dynamice_dist import Ensemble, sample
from dynamice_dist.chain.builder import place, work_array
from dynamice_dist.chain.clashes import SLACK, clashes, make_filter
from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.zmatrix import make_zmatrix
from dynamice_dist.model.cohesion import Cohesion, cohesion_field
from dynamice_dist.model.weights import Weights
from dynamice_dist.sampling.sampler import Chain, Sampler
from tests.test_builder import random_ensemble

FORCE_FIELD = app.ForceField("amber14/protein.ff14SB.xml")
BONDI = {"H": 1.2, "C": 1.7, "N": 1.55, "O": 1.52, "S": 1.8}


class Reference:
    """Every pair's Lennard-Jones energy, from the parameters and exceptions that OpenMM assigns."""

    def __init__(self, topology):
        system = FORCE_FIELD.createSystem(topology.to_mdtraj().to_openmm())
        self.system = system
        self.force = force = next(f for f in system.getForces() if isinstance(f, openmm.NonbondedForce))
        sigma, epsilon = np.array(
            [[p._value for p in force.getParticleParameters(k)[1:]] for k in range(topology.n_atoms)]
        ).T
        self.sigma, self.epsilon = 5 * np.add.outer(sigma, sigma), np.sqrt(np.outer(epsilon, epsilon))
        radii = np.array([BONDI[name[0]] for name in topology.names])
        self.floor = 0.6 * np.add.outer(radii, radii)
        for k in range(force.getNumExceptions()):
            a, b, charge, sigma, epsilon = force.getExceptionParameters(k)
            for pair in (a, b), (b, a):
                self.sigma[pair], self.epsilon[pair] = 10 * sigma._value, epsilon._value
                self.floor[pair] *= charge._value != 0
        self.pairs = np.triu_indices(topology.n_atoms, 1)

    def distances(self, xyz):
        return np.linalg.norm(xyz[self.pairs[0]] - xyz[self.pairs[1]], axis=-1).astype(float)

    def energies(self, distances):
        ratio = (self.sigma[self.pairs] / distances) ** 6
        return 4 * self.epsilon[self.pairs] * (ratio**2 - ratio)

    def clashing(self, distances, threshold):
        return self.energies(distances).max() > threshold or np.any(distances < self.floor[self.pairs])

    def total_by_openmm(self, xyz):
        for k in range(self.force.getNumParticles()):
            self.force.setParticleParameters(k, 0, *self.force.getParticleParameters(k)[1:])
        for k in range(self.force.getNumExceptions()):
            a, b, _, sigma, epsilon = self.force.getExceptionParameters(k)
            self.force.setExceptionParameters(k, a, b, 0, sigma, epsilon)
        self.force.setForceGroup(1)
        context = openmm.Context(
            self.system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference")
        )
        context.setPositions(xyz.astype(float) / 10)
        return context.getState(getEnergy=True, groups={1}).getPotentialEnergy()._value


@numba.njit
def rejects(plan, limits, tokens, work):
    radii = np.zeros(len(tokens), np.float32)
    for stage in range(2 * len(tokens)):
        if not place(plan, tokens[stage // 2], stage, work) or clashes(plan, limits, stage, work, radii, np.float32(1)):
            return True
    return False


@pytest.mark.parametrize(
    ("threshold", "ph", "stickiness"), [(250, 7, None), (60, 5, None), (5000, 7, 0), (250, 7, 0.6)]
)
def test_chains_stay_under_the_threshold_and_come_close_to_it(threshold, ph, stickiness):
    topology = Topology("PPP" + LETTERS * 2, ph)
    field = None if stickiness is None else cohesion_field(topology, cohesion=Cohesion(np.full(20, stickiness), 1))
    xyz = Sampler().draw(Chain.of(topology, Weights.load(), threshold, field), None, 0, range(150)).xyz
    reference = Reference(topology)
    assert reference.energies(reference.distances(xyz[0])).sum() == pytest.approx(
        reference.total_by_openmm(xyz[0]), rel=1e-4
    )
    as_in_a_pdb_file = [reference.distances(conformer.round(3)) for conformer in xyz]
    assert not any(reference.clashing(distances, threshold) for distances in as_in_a_pdb_file)
    assert max(reference.energies(distances).max() for distances in as_in_a_pdb_file) > 0.7 * min(threshold, 1000)


@given(st.text(LETTERS.replace("P", ""), min_size=20, max_size=45), st.integers(0, 2**31))
def test_the_filter_rejects_exactly_the_chains_that_all_pairs_would(sequence, seed):
    topology, rng = Topology(sequence), np.random.default_rng(seed)
    # Halves of clash-free chains, spliced, clash mostly far apart in sequence, where the shortcuts are.
    tokens = sample(sequence, 12, seed=seed, refine=False, quiet=True).tokens
    cut = rng.integers(5, len(sequence) - 5)
    tokens[:, cut:] = np.roll(tokens[:, cut:], 1, axis=0)
    plan, reference = make_zmatrix(topology), Reference(topology)
    limits = make_filter(topology, plan)
    for conformer, xyz in zip(tokens, Ensemble(topology, tokens).coordinates, strict=True):
        expected = {
            reference.clashing(reference.distances(xyz) / np.sqrt(SLACK) - margin, 250) for margin in (0.001, 0.003)
        }
        assert rejects(plan, limits, conformer, work_array(plan)) in expected


def test_the_reaches_that_the_shortcuts_assume_hold():
    ensemble = random_ensemble("RKWYPGP", 0, 3000)
    topology, xyz = ensemble.topology, ensemble.coordinates
    alphas = xyz[:, [atoms["CA"] for atoms in topology.residues]]
    assert np.linalg.norm(np.diff(alphas, axis=1), axis=-1).max() < 3.9
    reach = make_filter(topology, make_zmatrix(topology)).reach[1]
    assert np.linalg.norm(xyz - alphas[:, topology.residue_of], axis=-1).max() < reach
