"""`sample`, and ensembles in and out of files."""

import gzip
import shutil

import mdtraj
import numpy as np
import pandas as pd
import pytest
from Bio.PDB import MMCIFParser
from hypothesis import given
from hypothesis import strategies as st
from openmm import app

from dynamice_dist import Ensemble, InputError, sample, score
from dynamice_dist.chain.measuring import measure_tokens
from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import to_degrees
from dynamice_dist.formats.atom_records import write_pdb
from dynamice_dist.formats.reading import read_coordinates
from dynamice_dist.model.cohesion import charges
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


@pytest.mark.parametrize("sequence", ["Ac-MDVKPH-NH2", "ace-PG", "WP-nh2"])
def test_capped_ends_are_built_stored_and_read(tmp_path, sequence):
    ensemble = sample(sequence, 40, seed=0)
    topology, everything = ensemble.topology, np.arange(ensemble.topology.n_atoms)
    for ending in ("pdb", "cif", "parquet", "dcd"):
        ensemble.save(tmp_path / f"e.{ending}")
        (found,) = read_coordinates(tmp_path / f"e.{ending}", topology, np.zeros(0))
        np.testing.assert_allclose(found, ensemble.coordinates, atol=0.001)
    loaded = Ensemble.load(tmp_path / "e.parquet")
    np.testing.assert_allclose(Ensemble(loaded.topology, loaded.tokens).coordinates, ensemble.coordinates, atol=1e-4)
    np.testing.assert_array_equal(
        to_degrees(measure_tokens(topology, ensemble.coordinates), True)[..., :3], ensemble.torsions[..., :3]
    )

    # OpenMM finds a template only for a residue with the right atoms and bonds.
    pdb = app.PDBFile(str(tmp_path / "e.pdb"))
    system = app.ForceField("amber14/protein.ff14SB.xml").createSystem(pdb.topology)
    bonds, nonbonded = (next(f for f in system.getForces() if kind in f.getName()) for kind in ("HarmonicBond", "Nonb"))
    assert bonds.getNumBonds() == len(topology.bonds())
    for k in range(bonds.getNumBonds()):
        a, b, length, _ = bonds.getBondParameters(k)
        assert np.linalg.norm(found[0, a] - found[0, b]) == pytest.approx(10 * length._value, abs=0.07)
    charge = sum(nonbonded.getParticleParameters(int(k))[0]._value for k in everything)
    assert charges(topology).sum() == pytest.approx(charge, abs=0.3)


@given(st.text(LETTERS, min_size=2, max_size=12), st.booleans())
def test_absent_hydrogens_are_placed_where_the_builder_has_them(tmp_path_factory, sequence, amidated):
    ensemble, path = (
        sample(sequence + "-NH2" * amidated, 3, seed=0, refine=False),
        tmp_path_factory.mktemp("h") / "e.pdb",
    )
    topology, bare = ensemble.topology, ensemble.coordinates.copy()
    bare[:, [name[0] == "H" or name in ("OXT", "NT") for name in topology.names]] = np.nan
    write_pdb(path, topology, [bare])
    (found,) = read_coordinates(path, topology, np.arange(topology.n_atoms))
    in_ring = np.array(list(sequence))[topology.residue_of] == "P"  # its angles give way as it closes
    assert np.all(np.linalg.norm(found - ensemble.coordinates, axis=-1) < np.where(in_ring, 0.3, 0.03))


def test_tars_and_folders_hold_any_mix_of_structure_files(tmp_path, configure):
    ensemble, config, folder = sample(SEQUENCE, 6, seed=0), configure(SEQUENCE, MIXED), tmp_path / "parts"
    for k, ending in enumerate(["pdb", "cif", "cif"]):
        Ensemble(ensemble.topology, ensemble.tokens[2 * k : 2 * k + 2]).save(folder / f"{k}.{ending}")
    (folder / "2.cif.gz").write_bytes(gzip.compress((folder / "2.cif").read_bytes()))
    (folder / "2.cif").unlink()
    for source in folder, shutil.make_archive(str(tmp_path / "parts"), "gztar", folder):
        found = score(config, source)
        assert found.conformers == 6 and found.rg == pytest.approx(ensemble.rg.mean(), abs=1e-3)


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
        (lambda text: text.replace(" CB  ALA", " X   ALA").replace(" HB", " XB"), "model 1: lacks atom HB1 of Ala 3"),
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
