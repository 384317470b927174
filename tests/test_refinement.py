"""The field and the moves, against plain NumPy and plain rejection sampling."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from dynamice_dist import Ensemble, sample, score
from dynamice_dist.chain.builder import build, work_array
from dynamice_dist.chain.reach import distance_limits
from dynamice_dist.chain.sequence import LETTERS, residue_types
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import ABSENT, CLASS, SLOTS
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.cohesion import Cohesion, cohesion_field, screening
from dynamice_dist.model.field import cohesion_energies
from dynamice_dist.model.weights import Weights
from dynamice_dist.protein import Protein
from dynamice_dist.sampling.completion import complete
from dynamice_dist.sampling.sampler import Chain, Sampler
from dynamice_dist.scoring.diversity import Drift, basins
from dynamice_dist.scoring.scorer import Scorer
from dynamice_dist.store.run_folder import RunFolder
from tests.conftest import ROOT
from tests.test_builder import random_ensemble
from tests.test_clashes import rejects
from tests.test_fitting import fit


def alphas(topology, xyz):
    return xyz[:, [own["CA"] for own in topology.residues]].astype(float)


def plain_cohesion(sequence, beads, ionic_strength=0.15):
    """The formula of docs/method.md, for beads (conformers, residues, 3) at pH 7 and 298 K."""
    stickiness, scale = Cohesion.shipped()
    first, second = np.triu_indices(len(sequence), 2)
    r = np.linalg.norm(beads[:, first] - beads[:, second], axis=-1)
    sticky = stickiness[residue_types(sequence)]
    charge = np.array([{"K": 1, "R": 1, "D": -1, "E": -1, "H": 0.2403}.get(letter, 0.0) for letter in sequence])
    charge[[0, -1]] += [1, -1]
    debye = 3.04 / np.sqrt(ionic_strength)
    cutoff = np.clip(3 * debye, 20, 100)
    screened = np.maximum(np.exp(-r / debye) / r - np.exp(-cutoff / debye) / cutoff, 0)
    wells = np.maximum(1 - (r / 12) ** 2, 0) ** 2 * (second - first >= 5)
    return screened @ (7.15 * scale * charge[first] * charge[second]) - wells @ (sticky[first] + sticky[second])


@given(st.text(LETTERS, min_size=2, max_size=70), st.sampled_from([0.005, 0.15, 1.0]))
def test_cohesion_is_the_documented_sum_over_pairs(sequence, ionic_strength):
    ensemble = sample(sequence, 3, seed=0, refine=False, quiet=True)
    field, beads = (
        cohesion_field(ensemble.topology, 298, ionic_strength),
        alphas(ensemble.topology, ensemble.coordinates),
    )
    padded = np.pad(beads, [(0, 0), (0, field.beads.shape[1] - len(sequence)), (0, 0)], "edge")
    found = cohesion_energies(field, np.ascontiguousarray(padded.swapaxes(1, 2), np.float32))
    assert found == pytest.approx(plain_cohesion(sequence, beads, ionic_strength), rel=3e-3, abs=0.01)


def test_water_has_its_textbook_lengths():
    bjerrum, kappa = screening(298.15, 0.1)
    assert (bjerrum, 1 / kappa) == pytest.approx((7.14, 9.6), abs=0.03)


def unfiltered(sequence, count, class_offsets):
    """Plain draws of the network, without any filter."""
    prior = Weights.load()
    prior.arrays["class_head.bias"] += np.float32(class_offsets)
    return complete(prior, sequence, np.full((count, len(sequence), SLOTS), ABSENT, np.uint8), 0)


def test_moves_sample_what_rejection_sampling_does(configure):
    """Every kind of term is on, and helix is common enough for the network's memory to matter."""
    sequence, class_offsets = "SAEAGKAS", [0, 0.8, 0]
    data = [
        {"type": "pre", "text": "1 CB 5 H 10 1\n3 CB 8 H 8 1"},
        {"type": "fret", "residues": [2, 7], "value": 0.5, "r0": 12},
    ]
    protein = Protein(configure(sequence, data))
    chain, topology, policy = protein.chain, protein.topology, LearnerState.start(protein.problem).current
    policy.classes[:], policy.contacts[:], policy.size[:] = class_offsets, [1.0, -1.5, 0.25], -0.01
    policy.solvation[:] = 0.3  # and the funnel is deeper than it counts for, so that the first moves search

    def describe(tokens):
        xyz = build(chain.plan, tokens)
        beads, basin, helix = alphas(topology, xyz), basins(tokens), tokens[..., CLASS] == 1
        r = np.linalg.norm(np.diff(xyz[:, chain.contacts.atoms], axis=2)[:, :, 0], axis=-1)
        size, alpha = beads.var(axis=1).sum(axis=1), basin == 0
        energy = (7 / r[:, 0]) ** 6 - 2 / (1 + (r[:, 1] / 8) ** 2) + 1 / (1 + (r[:, 2] / 12) ** 6) - 0.01 * size
        far = np.linalg.norm(beads[:, [0, 0, 0, 1, 1, 2]] - beads[:, [5, 6, 7, 6, 7, 7]], axis=-1)
        energy += 0.6 * (np.maximum(1 - (far / 12) ** 2, 0) ** 2).sum(axis=1)
        pairs = [(alpha[:, lag:] == alpha[:, :-lag]).mean(axis=1) for lag in (1, 2, 3, 4)]
        local = [(basin == k).mean(axis=1) for k in range(4)]
        return energy + plain_cohesion(sequence, beads), np.column_stack([r, size, helix.mean(axis=1), *local, *pairs])

    drawn, work = unfiltered(sequence, 300_000, class_offsets), work_array(chain.plan)
    energy, features = describe(drawn[[not rejects(chain.plan, chain.limits, tokens, work) for tokens in drawn]])
    kept = features[np.random.default_rng(0).random(len(energy)) < np.exp(energy.min() - energy)]
    assert len(kept) > 2000

    def sigmas(moves):
        found = describe(Sampler().draw(replace(chain, moves=moves), policy, 0, range(2500)).tokens)[1]
        return np.abs(found.mean(0) - kept.mean(0)) / np.sqrt(found.var(0) / len(found) + kept.var(0) / len(kept))

    grown = sigmas(0).max()
    assert grown > 20  # so that the test can tell
    assert sigmas(18).max() < 3.5
    assert sigmas(chain.moves).max() < grown / 4


def test_a_long_chains_moves_keep_track_of_its_blocks():
    """Sticky residues far apart in sequence: a lost pair of blocks would show as a clash or as a wrong energy."""
    sequence = "FGSKE" * 14
    topology = Topology(sequence)
    chain = Chain.of(topology, Weights.load(), field=cohesion_field(topology), moves=25)
    with_field = Sampler().draw(chain, None, 0, range(300))
    bare = cohesion_field(topology, cohesion=Cohesion(np.zeros(20), 0))
    without = Sampler().draw(replace(chain, field=bare), None, 1, range(300))
    np.testing.assert_allclose(with_field.xyz, build(chain.plan, with_field.tokens), atol=0.02)
    # Between two such ensembles, the log of the ratio of their densities in the energy has a slope of -1.
    energies = [plain_cohesion(sequence, alphas(topology, side.xyz)) for side in (with_field, without)]
    signs, both = np.repeat([1, -1], 300), np.concatenate(energies)
    slope = minimize(lambda x: np.logaddexp(0, -signs * (x[0] * both + x[1])).sum(), [0, 0]).x[0]
    assert slope == pytest.approx(-1, abs=0.25)


def test_salt_and_stickiness_set_the_size(configure, tmp_path):
    def rg(sequence, salt):
        config = configure(sequence, conditions={"ionic_strength": salt}, ensemble_size=300, seed=0)
        return fit(config, tmp_path / f"{sequence[:3]}{salt}").rg_after

    assert rg("GSEE" * 10, 0.005) > 1.1 * rg("GSEE" * 10, 1.0)
    sticky = Topology("GSFY" * 10)
    bare = Chain.of(sticky, Weights.load(), field=cohesion_field(sticky, cohesion=Cohesion(np.zeros(20), 1)))
    assert Ensemble(sticky, *Sampler().draw(bare, None, 0, range(300))).rg.mean() > 1.1 * rg(sticky.sequence, 0.15)


def test_the_field_fits_long_range_data_and_sample_uses_it(configure, tmp_path):
    sequence, text = "GSDTNSEAQGKAQLKQGSDTRS", "2 CB 12 H 17 1\n10 CA 21 H 9 1"
    config = configure(sequence, [{"type": "pre", "text": text}], seed=0, ensemble_size=100, max_iterations=40)
    result = fit(config, tmp_path / "out")
    fresh = sample(result.folder, 1000, seed=1)
    rmsd = np.mean([score(config, Ensemble(fresh.topology, part)).data[0].rmsd for part in np.split(fresh.tokens, 10)])
    assert result.before[0].rmsd > 3 and rmsd < 1.2
    assert result.divergence < 1e-3  # the network had no part in it
    assert result.drift.distance_shift > 0.2 and result.drift.distance_diversity > 0.6


def test_distances_that_are_all_too_short_in_the_prior_lengthen_those_not_measured(configure, tmp_path):
    sequence = "GSFAKLSE" * 5
    prior = sample(sequence, 600, seed=0)

    def table(label, factor):
        beads = alphas(prior.topology, prior.coordinates)
        others = [k for k in range(40) if abs(k - label) > 5]
        r = np.linalg.norm(beads[:, others] - beads[:, [label]], axis=-1).reshape(6, 100, -1)
        means = factor * ((r**-6).mean(axis=1) ** (-1 / 6)).mean(axis=0)
        return "\n".join(f"{label + 1} CA {k + 1} CA {d:.1f} 1" for k, d in zip(others, means, strict=True))

    data = [{"type": "pre", "text": table(2, 1.3)}, {"type": "pre", "text": table(30, 1.3), "use": "validate"}]
    result = fit(configure(sequence, data, seed=0, ensemble_size=100, max_iterations=15), tmp_path / "out")
    assert RunFolder(result.folder).best_policy().solvation > 0.05
    rows = RunFolder(result.folder).history()
    assert np.mean([row["pre_2_rmsd"] for row in rows[-5:]]) < 0.75 * rows[0]["pre_2_rmsd"]


def test_drift_is_none_from_the_prior_and_large_for_a_helix(configure):
    protein = Protein(configure("AAKAAEAAKAAEAA", ensemble_size=400))
    helical = LearnerState.start(protein.problem).current
    helical.classes[:, 1] = 20

    def portrait(policy, seed):
        measured = Scorer().measure(protein.target, Sampler().draw(protein.chain, policy, seed, range(400)))
        return Scorer().assess(protein.target, measured).portrait

    same, far = (Drift.between(portrait(None, 0), portrait(policy, 1)) for policy in (None, helical))
    assert same.torsion_shift < 0.07 and same.distance_shift < 0.15
    assert (same.torsion_diversity, same.distance_diversity) == pytest.approx((1, 1), abs=0.07)
    assert far.torsion_shift > 0.35 and far.torsion_diversity < 0.5 and far.distance_diversity < 0.5


@given(st.text(LETTERS, min_size=2, max_size=8), st.integers(0, 2**31))
def test_no_conformer_exceeds_the_limit_on_a_distance(sequence, seed):
    grown, rng = sample(sequence, 200, seed=seed, refine=False, quiet=True), np.random.default_rng(seed)
    pairs = np.array([rng.choice(grown.topology.n_atoms, 2, replace=False) for _ in range(60)])
    least, most = distance_limits(grown.topology, pairs)
    found = np.linalg.norm(np.diff(grown.coordinates[:, pairs], axis=2)[:, :, 0], axis=-1)
    assert np.all(found <= most) and np.all(found >= least)


def test_the_limits_are_tight_and_name_a_dozen_of_the_synuclein_pres(data):
    ensemble = random_ensemble("AAAA", 0, 5000)
    pairs = np.array([[ensemble.topology.residues[0]["CB"], own["H"]] for own in ensemble.topology.residues[1:]])
    found = np.linalg.norm(np.diff(ensemble.coordinates[:, pairs], axis=2)[:, :, 0], axis=-1).max(axis=0)
    assert np.all(distance_limits(ensemble.topology, pairs)[1] < 1.12 * found)
    assert len(Protein(ROOT / "configs/asyn.yaml").left_out) == 12
