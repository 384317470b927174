"""The gradient estimator, the learner and the schedule."""

import itertools

import numpy as np
import pytest
import torch

from dynamice_dist import sample
from dynamice_dist.chain.torsions import CLASS, PHI, PSI
from dynamice_dist.learning import schedule, score_function
from dynamice_dist.learning.learner import Learner
from dynamice_dist.learning.state import LearnerState
from dynamice_dist.model.network import GRNN
from dynamice_dist.model.policy import offset_basis
from dynamice_dist.model.weights import triplets
from dynamice_dist.protein import Protein
from dynamice_dist.sampling.sampler import Sampler
from dynamice_dist.scoring.loss import costs, loss_terms
from dynamice_dist.scoring.scorer import Measured, Scorer
from dynamice_dist.store.run_folder import RunFolder, best_iteration
from tests.test_fitting import fit

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
AMIDES = 2, 3, 4, 6, 7, 8, 9, 10
DATA = [{"type": "jc", "text": "3 5.1\n6 8.0"}, {"type": "pre", "label": 2, "text": "8 9 1"}]


@pytest.fixture
def step(configure):
    protein, rng = Protein(configure(data=DATA, ensemble_size=50)), np.random.default_rng(0)
    classes, torsions = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in ((10, 3), (10, 2, 8)))
    policy = LearnerState.start(protein.problem).current._replace(classes=classes, torsions=torsions)
    measured = Scorer().measure(protein.target, Sampler().draw(protein.chain, policy, 0, range(500)))
    return protein.problem, policy, Scorer().assess(protein.target, measured)


def test_costs_give_the_gradient_of_the_expected_loss(configure):
    """Ensembles of 8 from a coin between two conformers can be enumerated, so the true gradient is known."""
    pre = Protein(configure(data=DATA)).observables[1]
    draws = np.array(list(itertools.product([0, 1], repeat=8)))
    moments = (np.where(draws, 8.0, 14.0) ** -6)[..., None, None]

    def chances(logit):
        return np.where(draws, 1 / (1 + np.exp(-logit)), 1 / (1 + np.exp(logit))).prod(axis=1)

    losses = loss_terms(pre, pre.predict(moments.mean(axis=1)))[:, 0]
    true = (chances(-0.499) - chances(-0.501)) @ losses / 0.002
    estimate = chances(-0.5) @ (costs(pre, moments)[0].reshape(draws.shape) * (draws - 1 / (1 + np.exp(0.5)))).sum(
        axis=1
    )
    assert estimate == pytest.approx(true, rel=0.25)  # centring the costs shrinks it by about 1 / size


def test_a_datum_is_credited_only_to_the_residues_that_it_spans(step):
    by_class, spread, _ = step[2].credit.std(axis=1)
    assert np.all(by_class[:8] > 0.01) and np.all(by_class[8:] < 1e-6)  # a class lasts for some residues
    assert np.all(spread[1:8] > 0.01) and np.all(spread[[0, 8, 9]] < 1e-6)


def test_the_gradient_matches_plain_autograd(step):
    problem, policy, batch = step
    tokens = torch.tensor(batch.tokens).long()
    logits = GRNN.from_weights(problem.prior)(triplets(problem.sequence), tokens)
    classes, torsions = (torch.tensor(array, requires_grad=True) for array in policy[:2])
    surrogate = divergence = 0
    for slot, credit, offsets in zip(
        (CLASS, PHI, PSI), batch.credit, (classes, *(torsions @ torch.tensor(offset_basis())).unbind(1)), strict=True
    ):
        log_p = (logits[slot] + offsets).log_softmax(-1)
        surrogate += (torch.tensor(credit) * log_p.gather(2, tokens[..., slot, None])[..., 0]).sum() / 500
        divergence += (log_p.exp() * (log_p - logits[slot].log_softmax(-1))).sum() / 500
    (surrogate + problem.prior_weight * divergence).backward()

    gradient, found = score_function.gradient(problem, policy, batch, torch.device("cpu"))
    assert found == pytest.approx(divergence.item(), rel=1e-3)
    np.testing.assert_allclose(gradient[0], classes.grad, atol=2e-3)
    np.testing.assert_allclose(gradient[1], torsions.grad, atol=2e-3)


def test_data_that_the_prior_already_meets_leave_it_alone(configure, tmp_path):
    """A step that is scaled by the gradient's own noise would wander off by several nats."""
    couplings = Protein(configure(data=[{"type": "jc", "text": "\n".join(f"{k} 7" for k in AMIDES)}])).observables[0]
    own = couplings.predict(couplings.moments(sample("MKAGPLSTEI", 3000, seed=0).coordinates).mean(axis=0))
    config = configure(
        data=[{"type": "jc", "text": "\n".join(map("{} {}".format, AMIDES, own))}], seed=0, max_iterations=10
    )
    assert max(row["divergence"] for row in RunFolder(fit(config, tmp_path / "out").folder).history()) < 0.05


@needs_gpu
def test_a_gpu_is_used_and_gives_the_cpus_gradient_every_time(step):
    learner = Learner()
    first, again, on_cpu = (
        score_function.gradient(*step, each.device)[0] for each in (learner, learner, Learner("cpu"))
    )
    assert learner.device.type == "cuda"
    for a, b, c in zip(first, again, on_cpu, strict=True):
        np.testing.assert_array_equal(a, b)
        np.testing.assert_allclose(a, c, atol=5e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_fit_begun_on_any_device_is_finished_on_a_cpu(configure, tmp_path, monkeypatch, device, method):
    config = configure(
        data=DATA,
        method=method,
        pool={"classes": "L", "size": 20},
        epochs=1,
        seed=0,
        ensemble_size=50,
        max_iterations=2,
    )
    monkeypatch.setattr("dynamice_dist.learning.learner.best_device", lambda: torch.device(device))
    folder = RunFolder(fit(config, tmp_path / "out").folder)
    expected = folder.history()[1]["divergence"], folder.state_after(1).current
    for name in "result.json", "checkpoints/00001.safetensors":
        (folder.path / name).unlink()
    monkeypatch.setattr("dynamice_dist.learning.learner.best_device", lambda: torch.device("cpu"))
    assert fit(config, tmp_path / "out").iterations == 2
    assert folder.history()[1]["divergence"] == pytest.approx(expected[0], abs=1e-4)
    for found, wanted in zip(folder.state_after(1).current, expected[1], strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_thinning_is_fair_to_every_conformer_and_steadies_the_mean_size(step):
    rg = step[2].rg
    chunks = [Measured(rows, rg[rows], rows, rows, [rows]) for rows in np.array_split(np.arange(500), 3)]
    kept = [Scorer().thin(5, seed, *chunks) for seed in range(400)]
    assert all(np.array_equal(each.rg, rg[each.moments[0]]) and np.all(np.diff(each.tokens) > 0) for each in kept)
    assert np.abs(np.bincount(np.concatenate([each.tokens for each in kept])) - 80).max() < 35  # 4.4 σ
    assert np.std([each.rg.mean() for each in kept]) < 0.1 * rg.std() / np.sqrt(100)


def test_caution_holds_a_slight_fit_and_leaves_real_structure_alone():
    assert schedule.caution(0, 100) > schedule.caution(2, 100) > 10 and 1 < schedule.caution(30, 100) < 1.2


def test_an_iteration_from_before_the_fit_settled_is_not_kept():
    history = [{"rate": 0.1 if k < 20 else 0.05, "xeisd": -abs(k - 12)} for k in range(40)]
    assert (best_iteration(history[:20]), best_iteration(history)) == (12, 20)


def test_the_schedule_runs_on_while_the_objective_falls_and_stops_when_it_is_flat():
    falling = list(1000 * 0.97 ** np.arange(100))
    assert schedule.rate(falling) == schedule.FIRST_RATE and not schedule.converged(falling)
    assert schedule.rate(falling + falling[-1:] * 20) == schedule.FIRST_RATE / 2
    assert schedule.converged(falling + falling[-1:] * 40)
