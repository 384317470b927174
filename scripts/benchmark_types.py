"""Time each back-calculator on α-synuclein, and compare it with other programs.

    OMP_NUM_THREADS=1 python scripts/benchmark_types.py ../shared/data

pyausaxs and DEERpredict are run too, where they are installed.
"""

import argparse
import contextlib
import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from benchmark import cpu_seconds

from dynamice_dist import Ensemble, sample
from dynamice_dist.chain.topology import Topology
from dynamice_dist.formats.fasta import read_sequence
from dynamice_dist.formats.reading import read_coordinates, read_first_sequence
from dynamice_dist.observables import Calibration, Observable
from dynamice_dist.observables._debye import Scatterers, intensities
from dynamice_dist.protein import Protein


def bind(sequence: str, kind: str, **keys: object) -> Observable:
    item = {"type": kind} | {key: str(value) for key, value in keys.items()}
    Path("one.yaml").write_text(yaml.safe_dump({"sequence": sequence, "data": [item]}))
    return Protein(Path("one.yaml")).observables[0]


def value(observable: Observable, xyz: np.ndarray) -> np.ndarray:
    return observable.predict(observable.moments(xyz).mean(axis=0), Calibration())


def structure(path: Path) -> tuple[Topology, np.ndarray]:
    topology = Topology(read_first_sequence(path))
    return topology, next(read_coordinates(path, topology, np.arange(topology.n_atoms)))


def speed(folder: Path, ensemble: Ensemble) -> None:
    pieces = np.array_split(ensemble.coordinates, len(ensemble) // 12)  # as a sampler hands them over
    for kind, keys in {
        "saxs": {"file": folder / "kull/aSyn.dat"},
        "cs": {"file": folder / "borthakur/CS.exp.dat"},
        "rdc": {"file": folder / "ferrie/asyn_PALES.in"},
        "rh": {"value": 28},
        "rg": {"value": 37},
        "pre_ratio": {"file": folder / "ferrie/Exp_asyn_PRE_42.csv", "label": 42},
        "jc": {"file": folder / "ferrie/Bax_1JHaCa.csv", "coupling": "1JHACA"},
    }.items():
        observable = bind(ensemble.sequence, kind, **keys)
        observable.moments(pieces[0])
        seconds = cpu_seconds(lambda observable=observable: [observable.moments(xyz) for xyz in pieces])
        print(f"{kind}: {1000 * seconds / len(ensemble):.3f} ms per conformer")


def references(folder: Path) -> None:
    radii, saxs, rh = pd.read_csv(folder / "rh_hullrad.csv", index_col="conformer")["rh"], [], []
    for name, curves in pd.read_csv(folder / "saxs_foxs.csv").query("q <= 0.3").groupby("conformer"):
        topology, xyz = structure(folder / f"conformers/{name}.pdb.gz")
        for c2 in 0, 2:
            saxs.append(intensities(Scatterers.of(topology), xyz, curves["q"].to_numpy(), c2)[0] / curves[f"I_c2_{c2}"])
        rh.append(value(bind(topology.sequence, "rh", value=20), xyz) / radii[name])
    for title, ratios in ("saxs against FoXS", saxs), ("rh against HullRad", rh):
        errors = np.abs(np.concatenate(ratios) - 1)
        print(f"{title}: {np.sqrt(np.mean(errors**2)):.2%} RMS, {errors.max():.2%} at most")
    topology, xyz = structure(folder / "1igd_pales_input.pdb.gz")
    pales = pd.read_csv(folder / "rdc_pales_1igd.csv")[1:]
    pales[["resnum", "d_pales"]].to_csv("rdc.csv", index=False, header=False)
    found = value(bind(topology.sequence, "rdc", file="rdc.csv", offset=-6, window="chain"), xyz)
    print(f"rdc against PALES: r = {np.corrcoef(found, pales['d_pales'])[0, 1]:.4f}")


def ausaxs(ensemble: Ensemble, count: int = 20) -> None:
    import pyausaxs

    seconds = 0.0
    for k in range(count):
        Ensemble(ensemble.topology, ensemble.tokens[k : k + 1]).save("one.pdb")
        molecule = pyausaxs.create_molecule("one.pdb")
        seconds += cpu_seconds(molecule.hydrate) + cpu_seconds(molecule.debye)
    print(f"pyausaxs, with hydration and without reading: {1000 * seconds / count:.1f} ms per conformer")


def deerpredict(ensemble: Ensemble, count: int = 100) -> None:
    """Its own r⁻⁶, put through the same formula, over the conformers on which it finds room for the label."""
    import MDAnalysis
    from DEERPREdict.PRE import PREpredict

    Ensemble(ensemble.topology, ensemble.tokens[:count]).save("some.dcd")
    differences, seconds = [], 0.0
    for label in 24, 62, 103:
        peer, found = PREpredict(MDAnalysis.Universe("some.pdb", "some.dcd"), label, atom_selection="H"), []
        peer.output_prefix = "peer"
        seconds += cpu_seconds(lambda peer=peer, found=found: found.append(peer.trajectoryAnalysis()["r6"]))
        kept = ~np.isnan(found[0]).any(axis=1)
        Path("ratios.dat").write_text("".join(f"{k} 0.5\n" for k in peer.resnums[peer.measured_resnums]))
        cloud, alpha = (
            bind(ensemble.sequence, "pre_ratio", file="ratios.dat", label=label, **keys)
            for keys in ({}, {"label_atom": "CA"})
        )
        theirs = cloud.predict(found[0][kept].mean(axis=0)[:, None].astype(float))
        differences.append([value(own, ensemble.coordinates[:count][kept]) - theirs for own in (cloud, alpha)])
    cloud, alpha = np.sqrt(np.mean(np.concatenate(differences, axis=1) ** 2, axis=1))
    print(f"pre_ratio against DEERpredict: RMSD {cloud:.3f}, or {alpha:.3f} with the label at CA")
    print(f"DEERpredict: {1000 * seconds / (3 * count):.0f} ms per conformer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds proteins/ and reference/")
    data = parser.parse_args().data.resolve()
    ensemble = sample(read_sequence(str(data / "proteins/asyn/sequence.fasta")), 600, seed=0)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        speed(data / "proteins/asyn", ensemble)
        references(data / "reference")
        for module, compare in ("pyausaxs", ausaxs), ("DEERPREdict", deerpredict):
            if importlib.util.find_spec(module):
                compare(ensemble)


if __name__ == "__main__":
    main()
