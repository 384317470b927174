"""Observables and scores, against X-EISD's own results, SPyCi-PDB's and MDTraj."""

import json

import mdtraj
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dynamice_dist import Ensemble, sample, score
from dynamice_dist.protein import Protein
from dynamice_dist.scoring.loss import costs
from dynamice_dist.scoring.xeisd import agreement
from tests.conftest import ROOT

DRK = "MEAIAKHDFSATADDELSFRKTQILKILNMEDDSNWYRAELDGKEGLIPSNYIEMKNHD"
SEQUENCE = "MKAGPLSTEI"
MIXED = [
    {"type": "jc", "text": "3 6.1\n4 5.9\n6 7.0"},
    {"type": "noe", "text": "res1,atom1,res2,atom2,value,error\n3,HB*,6,HD#,4,0.5\n2,H,9,H,7,1"},
    {"type": "pre", "label": 4, "text": "8 12.5 2\n10 15 2"},
    {"type": "fret", "residues": [1, 10], "value": 0.5, "r0": 20, "linker_residues": 7},
]


@pytest.mark.parametrize("name", ["jc", "noe", "pre", "fret", "underflow"])
def test_scores_match_xeisd(data, configure, name):
    reference = json.loads((data / "reference/xeisd_reference.json").read_text())
    case = (reference["cases"] | reference["edge_cases"])[name]
    columns = case["experiment"]
    if name == "underflow":
        columns |= {"res1": [2, 2], "atom1": ["CA", "CA"], "res2": [9, 10], "atom2": ["H", "H"]}
    text = "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])
    item = {"type": case["type"], "text": text} | ({"r0": 44} if name == "fret" else {})
    values = np.array(case["back_calc"])[..., None]
    moments = {"jc": np.dstack([values**2, values]), "fret": values}.get(name, values**-6.0)

    found = agreement(Protein(configure(DRK, [item])).observables[0], moments.mean(axis=0)[None])
    returned = case["returned"]["xeisd_2024"]
    assert found.xeisd == pytest.approx(returned["score"], rel=1e-9)
    plain = case["not_returned_by_xeisd"]["plain_karplus_rmsd"] if name == "jc" else returned["rmsd"]
    assert found.rmsd == pytest.approx(plain, rel=1e-9)


def test_the_published_pool_has_its_known_figures(data):
    found = score(ROOT / "configs/drksh3.yaml", data / "proteins/drksh3/pool/drksh3_csss_100.tar.xz")
    assert (found.conformers, [item.n for item in found.data]) == (100, [47, 92, 67, 1])
    assert [item.rmsd for item in found.data] == pytest.approx([1.236, 6.17, 9.56, 0.240], rel=1e-3)
    assert found.rg == pytest.approx(21.9, abs=0.05)


def test_the_other_real_files_read_as_they_are(data, configure):
    asyn, drk = data / "proteins/asyn", data / "proteins/drksh3"
    files = {"pre": "xeisd/asyn_pres.txt", "fret": "xeisd/asyn_efret.txt", "jc": "ferrie/Bax_3JHNHa.csv"}
    protein = Protein(
        configure(str(asyn / "sequence.fasta"), [{"type": t, "file": asyn / f} for t, f in files.items()])
    )
    assert [len(observable.measured) for observable in protein.observables] == [762, 40, 105]
    assert any("12 of 40 errors are missing or zero, and take the default of 0.02" in note for note in protein.notes)

    old, new = ({"type": "noe", "file": drk / name} for name in ("xeisd_2020/8AAC_noes.txt", "xeisd/drksh3_noes.txt"))
    bounds, widths, pres = Protein(
        configure(DRK, [old, new, {"type": "pre", "file": drk / "xeisd/drksh3_pres.txt"}])
    ).observables
    assert bounds.is_limit.all() and np.array_equal(bounds.measured[:80], widths.measured[:80])
    assert pres.is_limit.sum() == 8

    abeta = data / "proteins/abeta40"
    protein = Protein(
        configure(str(abeta / "sequence.fasta"), [{"type": "jc", "file": abeta / "borthakur/JHNHA.exp.dat"}])
    )
    assert len(protein.observables[0].measured) == 36


def test_back_calculation_agrees_with_mdtraj(configure):
    ensemble = sample(SEQUENCE, 40, seed=0)
    trajectory = ensemble.to_mdtraj()

    def distances(first, second):
        pairs = [(a, b) for a in trajectory.top.select(first) for b in trajectory.top.select(second)]
        return 10 * mdtraj.compute_distances(trajectory, pairs).astype(float)

    def karplus(phi):
        return np.mean(6.51 * np.cos(phi) ** 2 - 1.76 * np.cos(phi) + 1.6)

    phi = mdtraj.compute_phi(trajectory)[1]
    glycine = (karplus(phi[:, 2] - np.pi / 3) + karplus(phi[:, 2] + np.pi / 3)) / 2
    groups = distances("resSeq 3 and name HB1 HB2 HB3", "resSeq 6 and name HD11 HD12 HD13 HD21 HD22 HD23")
    assert groups.shape[1] == 18
    noes = [groups, distances("resSeq 2 and name H", "resSeq 9 and name H")]
    pres = [distances("resSeq 4 and name CA", f"resSeq {k} and name H") for k in (8, 10)]
    dyes = distances("resSeq 1 and name CA", "resSeq 10 and name CA") * np.sqrt(16 / 9)
    expected = [
        [karplus(phi[:, 1] - np.pi / 3), glycine, karplus(phi[:, 4] - np.pi / 3)],
        *([np.mean(r**-6) ** (-1 / 6) for r in group] for group in (noes, pres)),
        [np.mean(1 / (1 + (dyes / 20) ** 6))],
    ]
    config = configure(SEQUENCE, MIXED)
    found = score(config, ensemble)
    for observable, values, item in zip(Protein(config).observables, expected, found.data, strict=True):
        assert observable.predict(observable.moments(ensemble.coordinates).mean(0)) == pytest.approx(values, rel=1e-4)
        assert item.chi2 == pytest.approx(np.mean(((values - observable.measured) / observable.errors) ** 2), rel=1e-3)
    masses = np.array([atom.element.mass for atom in trajectory.top.atoms])
    centred = ensemble.coordinates - 10 * mdtraj.compute_center_of_mass(trajectory)[:, None]
    assert found.rg == pytest.approx(np.sqrt((centred**2).sum(-1) @ masses / masses.sum()).mean(), rel=1e-4)


def test_scores_ignore_orientation_and_order(configure):
    config, ensemble = configure(SEQUENCE, MIXED), sample(SEQUENCE, 10, seed=1)
    expected = [item.xeisd for item in score(config, ensemble).data]

    @given(st.integers(0, 2**31))
    def check(seed):
        rng = np.random.default_rng(seed)
        moved = rng.permutation(ensemble.coordinates) @ Rotation.random(rng=rng).as_matrix() + rng.normal(0, 20, 3)
        found = score(config, Ensemble(ensemble.topology, ensemble.tokens, moved.astype(np.float32)), quiet=True)
        assert [item.xeisd for item in found.data] == pytest.approx(expected, rel=1e-3)

    check()


def test_an_upper_limit_counts_only_where_it_is_broken(configure):
    text = "res1,atom1,res2,atom2,dist_value,lower,upper\n2,CA,9,H,12,12,2.5"
    limit = Protein(configure(data=[{"type": "pre", "text": text}])).observables[0]
    chi2 = [agreement(limit, np.array([[[r**-6.0]]])).chi2 for r in (5, 14.4, 19.5)]
    assert chi2 == pytest.approx([0, 0, 4])
    assert not costs(limit, np.array([6.0, 9.0, 13.0]).reshape(1, 3, 1, 1) ** -6)[0].any()


def test_one_zero_error_takes_the_default_and_leaves_the_rest_alone(configure):
    ensemble = sample(SEQUENCE, 10, seed=0)
    zero, spelt_out = (
        score(configure(data=[{"type": "jc", "text": f"2,6,0.3\n3,7,{error}"}]), ensemble).data[0] for error in (0, 0.5)
    )
    assert zero == spelt_out
