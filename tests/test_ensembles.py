"""`sample`, and ensembles in and out of files."""

import gzip

import mdtraj
import numpy as np
import pandas as pd
import pytest
from Bio.PDB import MMCIFParser

from dynamice_dist import Ensemble, InputError, sample, score
from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.topology import Topology
from dynamice_dist.formats.atom_records import write_pdb
from dynamice_dist.formats.reading import read_coordinates
from tests.test_scoring import MIXED, SEQUENCE


@pytest.mark.parametrize("sequence", ["AG", "PP", "PPPAK", "G" * 60, "P" * 30, "W" * 30, "mkag"])
def test_awkward_sequences_give_exactly_n_distinct_conformers(sequence):
    ensemble = sample(sequence, 33, seed=0)
    assert len(np.unique(ensemble.coordinates, axis=0)) == 33 and np.isfinite(ensemble.coordinates).all()


def test_the_longest_chain_can_be_built_and_written(tmp_path):
    ensemble = sample(LETTERS * 250, 1, tmp_path / "long.pdb", seed=0)
    (found,) = read_coordinates(tmp_path / "long.pdb", ensemble.topology, np.arange(ensemble.topology.n_atoms))
    np.testing.assert_allclose(found - found[0, 0], ensemble.coordinates - ensemble.coordinates[0, 0], atol=0.05)


def test_a_seed_fixes_the_conformers_whatever_the_workers_and_the_count():
    one, many = sample(SEQUENCE, 300, seed=5, workers=1), sample(SEQUENCE, 700, seed=5, workers=3)
    assert np.array_equal(one.tokens, many.tokens[:300]) and len(np.unique(many.tokens, axis=0)) == 700
    fresh = sample(SEQUENCE, 5)
    assert not np.array_equal(fresh.tokens, sample(SEQUENCE, 5).tokens)
    assert np.array_equal(fresh.tokens, sample(SEQUENCE, 5, seed=fresh.seed).tokens)


@pytest.mark.parametrize("ending", ["pdb", "cif", "dcd", "xtc", "parquet"])
def test_each_format_holds_the_ensemble(tmp_path, configure, ending):
    path, count = tmp_path / "out" / f"e.{ending}", 5 if ending == "cif" else 260
    ensemble = sample(SEQUENCE, count, path, seed=0)
    if ending == "parquet":
        table = pd.read_parquet(path)
        xyz = np.stack([np.stack(table[axis]) for axis in "xyz"], axis=-1)
        assert table["conformer"].tolist() == list(range(1, count + 1))
        np.testing.assert_array_equal(Ensemble.load(path).torsions, ensemble.torsions)
        np.testing.assert_array_equal(np.stack(ensemble.to_arrow()["psi"].to_numpy()), np.stack(table["psi"]))
    else:
        trajectory = mdtraj.load(str(path), **({"top": path.with_suffix(".pdb")} if ending in ("dcd", "xtc") else {}))
        xyz = 10 * trajectory.xyz
        assert trajectory.topology.to_fasta() == [SEQUENCE]
    if ending == "cif":
        assert len(MMCIFParser(QUIET=True).get_structure("e", path)) == count
    np.testing.assert_allclose(xyz, ensemble.coordinates, atol=0.006 if ending == "xtc" else 0.001)

    config = configure(SEQUENCE, MIXED)
    found, expected = score(config, path), score(config, ensemble)
    assert found.conformers == count
    assert [item.rmsd for item in found.data] == pytest.approx([item.rmsd for item in expected.data], abs=0.01)
    assert not [file for file in path.parent.iterdir() if file.name.startswith(".")]


def test_pdb_columns_hold_far_coordinates(tmp_path):
    topology = Topology("AG")
    xyz = np.linspace(-1500, 1500, 3 * topology.n_atoms).reshape(1, -1, 3)
    write_pdb(tmp_path / "far.pdb", topology, [xyz])
    np.testing.assert_allclose(10 * mdtraj.load(tmp_path / "far.pdb").xyz, xyz + 501, atol=0.002)


def test_a_trajectorys_topology_never_replaces_an_ensemble(tmp_path):
    sample("AGK", 3, tmp_path / "e.pdb")
    before = (tmp_path / "e.pdb").read_bytes()
    sample("AGK", 3, tmp_path / "e.dcd")
    with pytest.raises(InputError, match="holds another molecule"):
        sample("AGKW", 3, tmp_path / "e.dcd")
    assert (tmp_path / "e.pdb").read_bytes() == before
    sample("AGK", 3, tmp_path / "own.xtc")
    sample("AGKW", 3, tmp_path / "own.xtc")
    assert mdtraj.load(tmp_path / "own.xtc", top=tmp_path / "own.pdb").n_residues == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("ENDMDL", "END").replace("MODEL ", "REMARK"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" HB1 ALA", "1HB  ALA").replace(" H   ", " HN  ").replace(" HB3 LEU", " HB1 LEU"),
        lambda text: text.replace("ENDMDL", "HETATM  999  O   HOH B   1       0.000   0.000   0.000\nENDMDL"),
    ],
)
def test_pdb_files_of_other_programs(tmp_path, configure, change):
    config = configure(SEQUENCE, MIXED)
    sample(SEQUENCE, 4, tmp_path / "e.pdb", seed=0)
    (tmp_path / "other.pdb.gz").write_bytes(gzip.compress(change((tmp_path / "e.pdb").read_text()).encode()))
    assert score(config, tmp_path / "other.pdb.gz") == score(config, tmp_path / "e.pdb")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("LYS", "ARG"), "R in place of Lys 2"),
        (lambda text: text.replace(" H   LYS", " X   LYS"), "model 1: lacks atom H of Lys 2"),
        (lambda text: text[: text.rindex("ATOM    100")], "model 2: another sequence"),
        (
            lambda text: "".join(
                line[:30] + " 500.000" + line[38:] if "ILE" in line else line for line in text.splitlines(True)
            ),
            "broken after Glu 9",
        ),
        (lambda text: "", "holds no conformer"),
    ],
)
def test_bad_ensembles(tmp_path, configure, change, message):
    sample(SEQUENCE, 2, tmp_path / "e.pdb", seed=0)
    (tmp_path / "e.pdb").write_text(change((tmp_path / "e.pdb").read_text()))
    with pytest.raises(InputError, match=message):
        score(configure(SEQUENCE, MIXED), tmp_path / "e.pdb")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "at least 1"),
        ({"n": 10**9}, "limit"),
        ({"n": 1, "seed": -1}, "at least 0"),
        ({"n": 1, "out": "e.xyz"}, "ends in"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        sample("AG", **arguments)
