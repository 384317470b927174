"""The builder's geometry, against MDTraj, ff14SB and crystal structures."""

import gemmi
import mdtraj
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openmm import app, unit

from dynamice_dist import Ensemble, sample
from dynamice_dist.chain.sequence import LETTERS, residue_types
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import ABSENT, CHI1, CHI_COUNTS, SLOTS, allowed_bins

sequences = st.text(LETTERS, min_size=2, max_size=25)
seeds = st.integers(0, 2**31)


def random_ensemble(sequence, seed, count=4, ph=7.0):
    """Any torsions that the builder allows, clashes and all."""
    types = residue_types(sequence)
    scores = np.random.default_rng(seed).random((count, len(types), SLOTS, 180)) * allowed_bins()[types]
    tokens = scores.argmax(-1).astype(np.uint8)
    tokens[:, np.arange(SLOTS) >= CHI1 + CHI_COUNTS[types][:, None]] = ABSENT
    tokens[..., 0] = 0
    return Ensemble(Topology(sequence, ph), tokens)


def volume(ensemble, residue, centre, *names):
    xyz, atoms = ensemble.coordinates, ensemble.topology.residues[residue]
    return np.linalg.det(np.stack([xyz[:, atoms[name]] - xyz[:, atoms[centre]] for name in names], axis=1))


@given(sequences, seeds)
def test_mdtraj_measures_the_torsions_that_were_asked_for(sequence, seed):
    ensemble = random_ensemble(sequence, seed)
    trajectory = ensemble.to_mdtraj()
    measured = np.full_like(ensemble.torsions, np.nan)
    for k, name in enumerate(["omega", "phi", "psi", "chi1", "chi2", "chi3", "chi4", "chi5"]):
        atoms, angles = getattr(mdtraj, f"compute_{name}")(trajectory)
        if len(atoms):
            measured[:, ensemble.topology.residue_of[atoms[:, 2]], k] = np.degrees(angles)
    last = ensemble.topology.residues[-1]
    ending = [[last[name] for name in ("N", "CA", "C", "OXT")]]
    measured[:, -1, 2] = np.degrees(mdtraj.compute_dihedrals(trajectory, ending))[:, 0]
    difference = (measured - ensemble.torsions + 180) % 360 - 180
    assert np.abs(difference[~np.isnan(ensemble.torsions)]).max() < 0.05


@given(sequences, seeds)
def test_chirality(sequence, seed):
    ensemble = random_ensemble(sequence, seed)
    for k, letter in enumerate(sequence):
        if letter != "G":
            assert np.all(volume(ensemble, k, "CA", "N", "C", "CB") > 2)
            assert np.all(volume(ensemble, k, "CA", "N", "C", "HA") < -1)
        if letter in "TI":
            assert np.all(volume(ensemble, k, "CB", "CA", "OG1" if letter == "T" else "CG1", "CG2") > 2)


def test_handedness_and_atom_names_are_those_of_crystal_structures(data):
    ensemble = sample(f"A{LETTERS}A", 1, seed=0)
    centres = {"CA": ["N", "C", "CB"], "CB": ["CA", "HB2", "HB3"], "CG": ["CB", "CD1", "CD2"]}
    branched = {"THR": ["CA", "OG1", "CG2"], "ILE": ["CA", "CG1", "CG2"], "VAL": ["CA", "CG1", "CG2"]}
    agreeing = {}
    for path in sorted((data / "pdb/structures").iterdir())[::3]:
        for residue in gemmi.read_structure(str(path))[0][0]:
            xyz = {atom.name: np.array(atom.pos.tolist()) for atom in residue}
            k = LETTERS.find(gemmi.find_tabulated_residue(residue.name).one_letter_code) + 1
            for centre, names in (
                centres | ({"CB": branched[residue.name]} if residue.name in branched else {})
            ).items():
                if k and {centre, *names} <= xyz.keys() and (centre != "CG" or residue.name == "LEU"):
                    theirs = np.linalg.det([xyz[name] - xyz[centre] for name in names])
                    agreeing.setdefault((residue.name, centre), []).append(
                        theirs * volume(ensemble, k, centre, *names)[0] > 0
                    )
    assert len(agreeing) >= 38
    assert all(np.mean(votes) > 0.5 for votes in agreeing.values())


@pytest.mark.parametrize("sequence", [LETTERS, "PPP" + LETTERS[::-1] + "P", "HG", "GH"])
@pytest.mark.parametrize("ph", [5.0, 7.0])
def test_ff14sb_recognises_the_chain_and_finds_its_bonds_and_angles_near_ideal(sequence, ph):
    trajectory = sample_at(sequence, ph).to_mdtraj()
    system = app.ForceField("amber14/protein.ff14SB.xml").createSystem(trajectory.topology.to_openmm())
    forces = {type(force).__name__: force for force in system.getForces()}
    bonds, angles, charges = (forces[name + "Force"] for name in ("HarmonicBond", "HarmonicAngle", "Nonbonded"))
    rows = [bonds.getBondParameters(k) for k in range(bonds.getNumBonds())]
    ideal = [row[2].value_in_unit(unit.angstrom) for row in rows]
    assert np.abs(10 * mdtraj.compute_distances(trajectory, [row[:2] for row in rows]) - ideal).max() < 0.06
    rows = [angles.getAngleParameters(k) for k in range(angles.getNumAngles())]
    # ff14SB asks for 120° in the five-membered rings of His and Trp, which no flat pentagon can have.
    pentagons = set(trajectory.top.select("resname HIS TRP and sidechain and not name CB"))
    rows = [row for row in rows if row[1] not in pentagons]
    ideal = [row[3].value_in_unit(unit.degree) for row in rows]
    deviation = np.degrees(mdtraj.compute_angles(trajectory, [row[:3] for row in rows])) - ideal
    assert np.abs(deviation).max() < 16
    assert np.sqrt(np.mean(deviation**2)) < 4
    charge = sum(
        charges.getParticleParameters(k)[0].value_in_unit(unit.elementary_charge) for k in range(trajectory.n_atoms)
    )
    positive, negative = (sum(map(sequence.count, letters)) for letters in ("KRH" if ph < 6.5 else "KR", "DE"))
    assert charge == pytest.approx(positive - negative, abs=1e-3)


def sample_at(sequence, ph):
    return Ensemble(Topology(sequence, ph), sample(sequence, 50, seed=0).tokens)


def test_proline_rings_are_closed_and_unstrained_and_take_both_puckers():
    ensemble = sample("PAPP", 20_000, seed=0, refine=False)
    for k in (0, 2, 3):
        ring = [ensemble.topology.residues[k][name] for name in ("N", "CA", "CB", "CG", "CD")] * 2
        angles = np.degrees(mdtraj.compute_angles(ensemble.to_mdtraj(), [ring[k : k + 3] for k in range(5)]))
        lengths = 10 * mdtraj.compute_distances(ensemble.to_mdtraj(), [ring[k : k + 2] for k in range(5)])
        assert 1.45 < lengths.min() < lengths.max() < 1.55
        assert 95 < angles.min() < angles.max() < 116
        assert 0.2 < np.mean(ensemble.torsions[:, k, 3] > 0) < 0.8


def test_cis_proline_occurs_at_about_its_natural_rate():
    ensemble = sample("GSAPSG", 3000, seed=0)
    cis = np.abs(ensemble.torsions[:, 1:, 0]) < 90
    assert 0.015 < cis[:, 2].mean() < 0.15
    assert cis[:, [0, 1, 3]].mean() < 0.01
    alphas = [[atoms["CA"] for atoms in ensemble.topology.residues[2:4]]]
    assert np.median(mdtraj.compute_distances(ensemble.to_mdtraj(), alphas)[cis[:, 2]]) == pytest.approx(0.29, abs=0.01)
