"""Subset selection and maximum-entropy weights, against enumeration and closed forms."""

import itertools

import mdtraj
import numpy as np
import pandas as pd
import pytest

from dynamice_dist import Ensemble, InputError, reweight, sample, score
from dynamice_dist.protein import Protein
from dynamice_dist.scoring.selection import select
from dynamice_dist.scoring.xeisd import xeisd_terms
from tests.conftest import ROOT
from tests.test_scoring import MIXED, SEQUENCE


@pytest.fixture(scope="module")
def pool():
    return sample(SEQUENCE, 400, seed=0, refine=False)


def test_greedy_finds_the_best_subset_and_metropolis_the_boltzmann_weights(configure, pool):
    protein = Protein(configure(SEQUENCE, MIXED))
    moments = [o.moments(pool.coordinates[:6]) for o in protein.observables]
    subsets = list(itertools.combinations(range(6), 2))
    scores = np.array(
        [
            sum(xeisd_terms(o, m[list(s)].mean(0)).sum() for o, m in zip(protein.observables, moments, strict=True))
            for s in subsets
        ]
    )
    greedy = [subsets.index(tuple(select(protein.target, moments, 2, 200, np.inf, seed))) for seed in range(10)]
    assert scores[greedy].max() == scores.max()
    beta = 1 / scores.std()
    drawn = [subsets.index(tuple(select(protein.target, moments, 2, 60, beta, seed))) for seed in range(2000)]
    expected = np.exp(beta * (scores - scores.max()))
    assert np.bincount(drawn, minlength=15) / 2000 == pytest.approx(expected / expected.sum(), abs=0.025)
    # X-EISD accepts every move once β × score is some hundreds.
    assert scores[subsets.index(tuple(select(protein.target, moments, 2, 200, 1e6, 0)))] == scores[greedy[0]]


@pytest.mark.parametrize("ending", ["pdb", "cif", "dcd", "parquet"])
def test_the_report_is_about_the_file_that_is_written(configure, pool, tmp_path, ending):
    config = configure(SEQUENCE, MIXED, ensemble_size=30)
    pool.save(tmp_path / "pool.parquet")
    result = reweight(config, tmp_path / "pool.parquet", tmp_path / f"out.{ending}", seed=0)
    written = score(config, tmp_path / f"out.{ending}")
    assert written.conformers == len(set(result.chosen)) == 30 and result.effective_size == pytest.approx(30)
    assert [item.rmsd for item in written.data] == pytest.approx([item.rmsd for item in result.after.data], abs=2e-3)
    assert sum(item.xeisd for item in result.after.data) > sum(item.xeisd for item in result.before.data)


def test_maximum_entropy_weights_are_exponential_in_the_observable(configure, pool, tmp_path):
    config = configure(SEQUENCE, [{"type": "fret", "residues": [1, 10], "value": 0.75, "error": 0.05, "r0": 20}])
    result = reweight(config, pool, tmp_path / "w.csv", "maxent", theta=20)
    efficiency = Protein(config).observables[0].moments(pool.coordinates)[:, 0, 0]
    miss, variance = result.weights @ efficiency - 0.75, 0.05**2 + 0.0074**2
    expected = np.exp(-miss / variance / np.sqrt(1 + miss**2 / variance / 9) / 20 * efficiency)
    assert result.weights == pytest.approx(expected / expected.sum(), rel=0.01)
    assert pd.read_csv(tmp_path / "w.csv")["weight"].to_numpy() == pytest.approx(result.weights)
    assert result.effective_size == pytest.approx(expected.sum() ** 2 / (expected**2).sum(), rel=0.01)
    assert efficiency[result.chosen].mean() == pytest.approx(result.weights @ efficiency, abs=0.01)


def test_by_default_a_tenth_stay_effective_and_validation_data_have_no_say(configure, pool):
    hard = {"type": "jc", "text": "2 4.0 0.1\n3 8.5 0.1\n6 4.0 0.1\n7 9.0 0.1"}
    for method in ("maxent", "greedy", "metropolis"):
        plain, watched = (
            reweight(configure(SEQUENCE, data), pool, method=method, n=50, seed=0)
            for data in ([hard], [hard, MIXED[2] | {"use": "validate"}])
        )
        assert np.array_equal(plain.weights, watched.weights) and 40 <= plain.effective_size < 200
        assert plain.after.data[0].rmsd < 0.8 * plain.before.data[0].rmsd


def test_another_programs_pool_keeps_its_atoms_and_gets_no_others(data, configure, tmp_path):
    config = configure(
        str(data / "proteins/drksh3/sequence.fasta"),
        [{"type": "jc", "file": data / "proteins/drksh3/xeisd/drksh3_JC.txt"}],
    )
    result = reweight(config, data / "idpconfgen/drksh3_faspr", tmp_path / "out.pdb", n=4)
    written = mdtraj.load(tmp_path / "out.pdb")
    source = mdtraj.load(data / f"idpconfgen/drksh3_faspr/conformer_{result.chosen[0] + 1}.pdb")
    assert (len(written), written.n_atoms) == (4, 541)
    assert np.sort(written.xyz[0], axis=0) == pytest.approx(np.sort(source.xyz[0], axis=0), abs=1e-4)
    with pytest.raises(InputError, match="lacks some atoms"):
        reweight(config, data / "idpconfgen/drksh3_faspr", tmp_path / "other.xtc", n=4)
    assert (
        len(reweight(ROOT / "configs/drksh3.yaml", data / "proteins/drksh3/pool/drksh3_csss_100.tar.xz", n=20).chosen)
        == 20
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "cannot choose 1,000 of 5 conformers"),
        ({"method": "best"}, "unknown method"),
        ({"theta": 1}, "theta is for"),
        ({"n": 0}, "must be above 0"),
        ({"out": "pool.pdb"}, "is an input"),
        ({"out": "table0.csv"}, "is an input"),
        ({"out": "x.txt"}, "must be a file that ends in"),
    ],
)
def test_bad_arguments_are_refused(configure, pool, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Ensemble(pool.topology, pool.tokens[:5]).save("pool.pdb")
    with pytest.raises(InputError, match=message):
        reweight(configure(SEQUENCE, MIXED), "pool.pdb", **arguments)
