"""The paper's method: each link of its gradient against finite differences, and a whole fit."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from dynamice_dist import InputError, sample
from dynamice_dist.chain.builder import build
from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.torques import torsion_gradient
from dynamice_dist.chain.torsions import ABSENT, BINS, OMEGA, PHI
from dynamice_dist.chain.zmatrix import make_zmatrix
from dynamice_dist.learning import schedule
from dynamice_dist.learning.flat_bottom import flat_bottom
from dynamice_dist.learning.gumbel import Coordinates, gumbel_noise, mean_turns, soft_turns
from dynamice_dist.learning.learner import Learner
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.weights import SHIPPED_PRIOR, Weights
from dynamice_dist.protein import Protein
from dynamice_dist.sampling.sampler import Sampler
from dynamice_dist.scoring.scorer import Scorer
from tests.test_fitting import contents, fit
from tests.test_learner import needs_gpu
from tests.test_scoring import MIXED, SEQUENCE

FAR_OFF = [
    {"type": "jc", "text": "3 8.9 0.1\n4 3.0 0.1\n6 9.0 0.1"},
    {"type": "noe", "text": "3 HB* 6 HD# 15 0.1\n2 H 9 H 4 0.1"},
    {"type": "fret", "residues": [1, 10], "value": 0.1, "r0": 20},
]


def nudged(tokens, residue, slot, step):
    changed = tokens.copy()
    changed[:, residue, slot] = (tokens[:, residue, slot].astype(int) + step) % BINS
    return changed


def test_the_builders_gradient_matches_finite_differences_in_every_torsion():
    ensemble = sample(LETTERS.replace("P", ""), 1, seed=0)
    plan, rng = make_zmatrix(ensemble.topology), np.random.default_rng(0)
    pairs, weights = rng.integers(ensemble.topology.n_atoms, size=(2, 400)), rng.normal(size=400)

    def energy(xyz):
        return ((xyz[0, pairs[0]] - xyz[0, pairs[1]]) ** 2).sum(-1) @ torch.tensor(weights)

    xyz = torch.tensor(ensemble.coordinates, dtype=torch.float64, requires_grad=True)
    found = torsion_gradient(plan, ensemble.coordinates, torch.autograd.grad(energy(xyz), xyz)[0].numpy())[0]
    for residue, torsion in np.argwhere(ensemble.tokens[0, :, OMEGA:] != ABSENT):
        up, down = (build(plan, nudged(ensemble.tokens, residue, OMEGA + torsion, step)) for step in (1, -1))
        expected = (energy(torch.tensor(up).double()) - energy(torch.tensor(down).double())) / np.radians(4)
        assert found[residue, torsion] == pytest.approx(expected.item(), rel=2e-3, abs=3)


@pytest.mark.parametrize("item", range(3))
def test_the_losss_gradient_matches_finite_differences_through_the_coordinates(configure, item):
    protein, tokens = Protein(configure(SEQUENCE, FAR_OFF)), sample(SEQUENCE, 6, seed=0).tokens
    observable, plan = protein.observables[item], protein.chain.plan

    def loss(xyz):
        return flat_bottom(observable, protein.target.fitted[item] | True, xyz, np.random.default_rng(1))

    turns = torch.zeros(6, 10, 2, dtype=torch.float64, requires_grad=True)
    xyz = Coordinates.apply(turns, plan, tokens)
    xyz.backward(torch.tensor(loss(xyz.detach().numpy())[1]))
    found = turns.grad.sum(0).numpy()
    expected = np.array(
        [
            [
                np.subtract(*(loss(build(plan, nudged(tokens, k, PHI + angle, s)))[0] for s in (1, -1)))
                for angle in (0, 1)
            ]
            for k in range(10)
        ]
    ) / np.radians(4)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(found, expected, atol=0.02 * np.abs(expected).max())


def test_the_loss_is_flat_within_the_error_and_the_karplus_curve_is_sampled(configure):
    protein, xyz = Protein(configure(SEQUENCE, MIXED)), sample(SEQUENCE, 30, seed=0).coordinates
    couplings, noes = protein.observables[:2]
    predicted = noes.predict(noes.moments(xyz).mean(0))
    noes.measured = predicted + np.array([0.4, 1.5])  # the errors are 0.5 and 1
    assert flat_bottom(noes, np.ones(2, bool), xyz, np.random.default_rng(0))[0] == pytest.approx(1.5**2)
    factors, offsets = couplings.draw_model(np.random.default_rng(0), 20_000)
    assert (factors * [6.51, -1.76]).var(axis=(0, 1)) == pytest.approx([0.14, 0.03], rel=0.03)
    assert factors.mean() == pytest.approx(1, abs=0.01) and np.abs(offsets).max() < 0.01


def test_noise_given_the_draws_is_gumbel_and_the_relaxation_is_differentiable():
    torch.manual_seed(0)
    logits = torch.randn(BINS, dtype=torch.float64).expand(3000, -1)
    tokens = torch.multinomial(logits.softmax(-1), 1)[:, 0]
    noise = gumbel_noise(logits, tokens, np.random.default_rng(0))
    assert torch.equal((logits + noise).argmax(-1), tokens)
    assert stats.kstest(noise[:, logits[0].argmax()], "gumbel_r").pvalue > 0.001
    assert soft_turns(logits, noise, tokens, 1e-6).abs().max() < 1e-3
    leaf = logits[:2].clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: soft_turns(x, noise[:2], tokens[:2], 0.7), leaf)


def test_averaged_noise_keeps_the_gradient_and_cuts_its_variance():
    torch.manual_seed(0)
    logits = torch.randn(BINS).repeat(2000, 1).requires_grad_()
    tokens, rng = torch.full((2000,), 7), np.random.default_rng(0)
    (one,) = torch.autograd.grad(soft_turns(logits, gumbel_noise(logits, tokens, rng), tokens, 0.3).sum(), logits)
    turns = mean_turns(logits, tokens, 0.3, rng)
    (many,) = torch.autograd.grad(turns.sum(), logits)
    assert not turns.any() and many.var(0).sum() < one.var(0).sum() / 15
    assert (many.mean(0) - one.mean(0)).square().sum() < 1.5 * one.var(0).sum() / 2000


def test_one_lucky_score_neither_wins_nor_ends_the_fit():
    scores = [*np.linspace(0, 8, 80)]
    scores[12] = 20
    assert schedule.best(scores) == 79 and not schedule.out_of_patience(scores)
    assert schedule.out_of_patience(scores + [0] * 100)
    scores = np.random.default_rng(0).normal(size=60).tolist()
    for now in range(1, 60):
        later = {schedule.best(scores[:end]) for end in range(now, 61)}
        assert {k for k in later if k < now} <= schedule.contenders(scores[:now])


def test_a_fit_lowers_the_loss_keeps_few_checkpoints_and_resumes_exactly(configure, tmp_path, monkeypatch):
    keys = {"method": "paper", "model": str(SHIPPED_PRIOR), "seed": 0, "ensemble_size": 100, "max_iterations": 40}
    config = configure(SEQUENCE, FAR_OFF[:1], **keys)
    result = fit(config, tmp_path / "whole")
    metrics = pd.read_parquet(result.folder / "metrics.parquet")
    assert metrics["objective"][0] == pytest.approx(5) and result.best_iteration >= 30
    assert result.after[0].rmsd < 0.8 * result.before[0].rmsd and result.divergence > 0
    kept = {int(path.stem) for path in (result.folder / "checkpoints").iterdir()}
    assert kept >= {result.best_iteration, 39} and len(kept) <= 3
    assert len(sample(result.folder, 3, refine=False)) == 3

    step = Learner.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Learner, "step", lambda self, p, state, *more: step(self, p, state, *more) if state.steps < 9 else 1 / 0
        )
        fit(config, tmp_path / "broken")
    assert contents(fit(config, tmp_path / "broken").folder) == contents(result.folder)


def test_by_default_it_trains_the_papers_network_on_a_loop_and_extended_pool(configure, tmp_path):
    assert Protein(configure(method="paper")).config.pool.classes == "LE"
    keys = {"method": "paper", "pool": {"classes": "loop+extended", "size": 40}, "epochs": 1, "max_iterations": 2}
    config = configure(SEQUENCE, FAR_OFF, ensemble_size=10, type_weights={"fret": 0}, **keys)
    result = fit(config, tmp_path)
    assert Weights.load(result.folder / "pretrained.safetensors").shape.residue_width == 200
    assert pd.read_parquet(result.folder / "metrics.parquet")["objective"][0] == pytest.approx(5 * (1 + 2))
    assert fit(config, tmp_path) == result
    with pytest.raises(InputError, match="another pool"):
        fit(
            configure(
                SEQUENCE, FAR_OFF, ensemble_size=10, type_weights={"fret": 0}, **keys | {"pool": {"classes": "LH"}}
            ),
            tmp_path,
        )


@needs_gpu
def test_a_gpu_takes_the_cpus_step(configure):
    protein = Protein(configure(SEQUENCE, FAR_OFF, method="paper", model=str(SHIPPED_PRIOR), ensemble_size=50))
    state, measured = (
        LearnerState.start(protein.problem),
        Scorer().measure(protein.target, Sampler().draw(protein.chain, None, 0, range(50))),
    )
    batch = Scorer().assess(protein.target, measured)
    devices = "cuda", "cuda", "cpu"
    first, again, on_cpu = (Learner(d).step(protein.problem, state, batch, 0, 0)[0].mean.network for d in devices)
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first, on_cpu, atol=1e-4)
