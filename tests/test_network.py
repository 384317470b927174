"""The GRNN in torch, its twin in the kernels, and the shipped prior."""

import mdtraj
import numba
import numpy as np
import pytest
import torch
from scipy import stats

from dynamice_dist import InputError, sample
from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import ABSENT, BIN_CENTRES, CLASS, OMEGA, PHI, PSI, SLOTS, to_bins
from dynamice_dist.learning.corpus import Corpus
from dynamice_dist.learning.pretraining import evaluate, pretrain
from dynamice_dist.model import vectors
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.policy import Policy, offset_basis
from dynamice_dist.model.stepper import COMBS, KEEP, draw_token, enter_residue, fold, new_state, with_policy
from dynamice_dist.model.weights import PRESETS, Weights, triplets
from dynamice_dist.sampling.randomness import streams, uniform
from dynamice_dist.sampling.sampler import Chain, Sampler


@numba.njit
def kernel_log_probabilities(net, state, tokens):
    result = np.zeros(tokens.shape)
    for residue in range(len(tokens)):
        enter_residue(net, state, tokens, residue)
        for slot in range(net.slots[residue]):
            result[residue, slot] = np.log(draw_token(net, state, tokens[residue], residue, slot, KEEP))
    return result


@pytest.mark.parametrize("preset", PRESETS)
def test_the_kernel_and_torch_give_the_same_probabilities(preset, tmp_path):
    torch.manual_seed(0)
    network, rng = GRNN(PRESETS[preset]).eval(), np.random.default_rng(0)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += torch.randn_like(parameter) * (0.15 if preset == "default" else 0.05)
    (tmp_path / "model").write_bytes(network.weights().to_bytes())
    weights = Weights.load(tmp_path / "model")
    tokens = sample(LETTERS, 1, seed=0).tokens
    tokens[..., CLASS] = rng.integers(weights.shape.classes, size=20)
    policy = Policy.zero(20, weights)._replace(
        classes=rng.normal(size=(20, weights.shape.classes)), torsions=rng.normal(size=(20, 2, 8)) / 3
    )

    with torch.no_grad():
        logits = [slot[0].numpy() for slot in network(triplets(LETTERS), torch.tensor(tokens).long())]
    logits[CLASS] += policy.classes
    logits[PHI] += policy.torsions[:, 0] @ offset_basis()
    logits[PSI] += policy.torsions[:, 1] @ offset_basis()
    net = with_policy(fold(weights, LETTERS), policy)
    found = kernel_log_probabilities(net, new_state(net), tokens[0])
    for residue, slot in np.argwhere(tokens[0] != ABSENT):
        token, combs = int(tokens[0, residue, slot]), COMBS if slot and weights.shape.harmonics else 1
        expected = torch.tensor(logits[slot][residue][token % combs :: combs]).log_softmax(0)[token // combs]
        assert found[residue, slot] == pytest.approx(expected.item() - np.log(combs), abs=2e-3)


def test_each_comb_holds_a_third_of_the_priors_probability():
    tokens = torch.tensor(sample(LETTERS * 2, 20, seed=0).tokens).long()
    with torch.no_grad():
        logits = GRNN.from_weights(Weights.load())(triplets(LETTERS * 2), tokens)
    shares = torch.stack(logits[OMEGA:], 2).softmax(-1).unflatten(-1, (-1, COMBS)).sum(-2)
    moved = (shares - 1 / COMBS).abs().sum(-1) / 2
    assert moved[tokens[..., OMEGA:] != ABSENT].mean() < 0.004
    assert moved[..., PHI - OMEGA : PSI - OMEGA + 1].max() < 0.01


@pytest.mark.parametrize("preset", PRESETS)
def test_grown_torsions_follow_the_network_bin_by_bin(preset):
    torch.manual_seed(0)
    network = GRNN.from_weights(Weights.load()) if preset == "default" else GRNN(PRESETS[preset]).eval()
    with torch.no_grad():
        network.head_bias += torch.randn_like(network.head_bias) * (preset == "paper")
    # No atom depends on the first residue's ω, so the filter leaves that alone.
    tokens = Sampler().draw(Chain.of(Topology("AG"), network.weights(), 1e9), None, 0, range(8000)).tokens
    with torch.no_grad():
        expected = network(triplets("AG"), torch.tensor(tokens).long(), [OMEGA])[0][:, 0].softmax(-1).sum(0).numpy()
    counts, common = np.bincount(tokens[:, 0, OMEGA], minlength=ABSENT), expected > 5
    assert stats.chisquare(counts[common], expected[common], sum_check=False).pvalue > 0.001


def test_the_paper_preset_has_the_papers_size_and_grows_chains():
    network = GRNN(PRESETS["paper"])
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(
        2.83e6 + 80_000, rel=0.01
    )  # docs/method.md names the two additions
    tokens, xyz = Sampler().draw(Chain.of(Topology("AGPK"), network.weights()), None, 0, range(3))
    assert np.isfinite(xyz).all() and not tokens[..., CLASS].any()


def test_draws_follow_their_weights_and_never_take_a_forbidden_bin():
    @numba.njit
    def counts(logits, stream):
        found, total = np.zeros(len(logits)), vectors.exponentiate(logits)
        for _ in range(100_000):
            found[vectors.choose(logits, total * uniform(stream))] += 1
        return found, vectors.choose(logits, np.float32(0)), vectors.choose(logits, 2 * total)

    logits = np.random.default_rng(0).normal(size=192).astype(np.float32)
    logits[:20] = logits[170:] = -1e4
    expected = np.exp(logits[20:170].astype(float))
    found, lowest, highest = counts(logits, streams(0, 0, 1)[0])
    assert (lowest, highest) == (20, 169)
    assert stats.chisquare(found[20:170], 100_000 * expected / expected.sum()).pvalue > 0.001


def test_bins_are_centred_on_the_angles_that_they_hold():
    angles = np.linspace(-180, 180, 3601)
    assert np.abs((BIN_CENTRES[to_bins(angles)] - angles + 180) % 360 - 180).max() <= 1 + 1e-9


@pytest.mark.parametrize("protein", ["drksh3", "asyn", "abeta40", "paaa2", "p15paf", "histatin5", "rs_peptide"])
def test_unfitted_chains_have_little_helix_but_some(data, protein):
    ensemble = sample(data / "proteins" / protein / "sequence.fasta", 300, seed=0)
    assert 0.002 < np.mean(mdtraj.compute_dssp(ensemble.to_mdtraj()) == "H") < 0.10
    assert np.mean(ensemble.tokens[..., CLASS] == 1) < 0.10


def test_the_prior_knows_the_ramachandran_plot():
    torsions = sample("SAGVPNS", 3000, seed=0).torsions
    positive = (torsions[..., PHI - OMEGA] > 0).mean(axis=0)
    assert positive[3] < 0.03 and positive[4] == 0 and 0.4 < positive[2] < 0.85  # Val, Pro, Gly
    assert np.median(torsions[:, 4, 1]) == pytest.approx(-65, abs=6)


def test_pretraining_learns_a_pool():
    pools = [Corpus.of([("AGKVLS", tokens) for tokens in sample("AGKVLS", 300, seed=seed).tokens]) for seed in (0, 1)]
    untrained = evaluate(GRNN(PRESETS["default"]), pools[1])
    trained = evaluate(pretrain(PRESETS["default"], *pools, epochs=12, rate=0.02, batch=32), pools[1])
    assert untrained.shape == (SLOTS,) and trained.sum() < untrained.sum() - 5


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "model").write_text("not a model")
    with pytest.raises(InputError, match="cannot be read as a dynamice model"):
        Weights.load(tmp_path / "model")
