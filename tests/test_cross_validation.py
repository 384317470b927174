"""Folds, bounds, and what a fit reports of them."""

import numpy as np
import pandas as pd
import pytest

from dynamice_dist import InputError, sample
from dynamice_dist.protein import Protein
from dynamice_dist.scoring.target import fold_numbers
from dynamice_dist.scoring.xeisd import agreement
from dynamice_dist.store.run_folder import RunFolder
from tests.conftest import ROOT
from tests.test_fitting import contents, fit

FOLDED = {"seed": 0, "ensemble_size": 100, "max_iterations": 3, "cross_validation": 2}


def labelled(value):
    return [
        {"type": "pre", "label": 2, "text": "7 14 1\n8 15 1\n9 16 1"},
        {"type": "pre", "label": 10, "text": f"3 {value} 1\n4 12 1"},
    ]


def test_pres_are_held_out_by_label_whichever_end_it_is_on(data):
    for name, item, folds, expected in (
        ("asyn", 1, 4, [{20, 85}, {24, 87}, {42, 103}, {62, 120}]),
        ("drksh3", 2, 2, [{2}, {59}]),
    ):
        observable = Protein(ROOT / f"configs/{name}.yaml").observables[item]
        observable.entry = observable.entry.model_copy(update={"use": "fit"})
        (numbers,), labels = fold_numbers([observable], folds), np.ravel(observable.groups()) + 1
        assert [set(labels[numbers == k + 1]) for k in range(folds)] == expected


def test_a_fold_never_sees_its_rows_and_the_whole_fit_is_unchanged(configure, tmp_path):
    first, second = (fit(configure(data=labelled(value), **FOLDED), tmp_path / str(value)) for value in (9, 17))
    checkpoints = [[contents(r.folder / f"folds/{k}/checkpoints") for r in (first, second)] for k in (1, 2)]
    assert checkpoints[0][0] != checkpoints[0][1] and checkpoints[1][0] == checkpoints[1][1]
    alone = fit(configure(data=labelled(9), **FOLDED | {"cross_validation": None}), tmp_path / "alone")
    assert np.array_equal(alone.ensemble.tokens, first.ensemble.tokens)

    assert [(item.label, item.n) for item in first.held_out] == [("pre", [3, 0]), ("pre_2", [0, 2])]
    metrics = pd.read_parquet(first.folder / "folds/2/metrics.parquet")
    assert first.held_out[1].after[1] == metrics["pre_2_rmsd"][metrics["xeisd"].idxmax()]
    assert RunFolder(first.folder).result() == first and len(sample(first.folder / "folds/1", 2)) == 2


def test_too_few_labels_are_refused(configure):
    with pytest.raises(InputError, match="3 folds need as many spin labels"):
        Protein(configure(data=labelled(9), cross_validation=3))


def test_bounds_cost_nothing_inside_and_the_share_outside_is_reported(configure):
    text = "res1,atom1,res2,atom2,min,max\n" + "\n".join(f"2,CA,{k},H,4,8" for k in (6, 7, 8, 9))
    (noes,) = Protein(configure(data=[{"type": "noe", "text": text}])).observables
    found = agreement(noes, np.array([3.0, 4.1, 7.9, 12.0]).reshape(1, 4, 1) ** -6)
    assert (found.violated, found.chi2) == pytest.approx((0.5, (0.5**2 + 2**2) / 4))
