"""Make the demo's synthetic data from a known ensemble: the prior, with a helix favoured in the middle.

    python scripts/make_demo.py

MDTraj does the back-calculation, so the data owe nothing to the package's own observables.
"""

from pathlib import Path

import mdtraj
import numpy as np

from dynamice_dist import Ensemble
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import CLASSES
from dynamice_dist.model.cohesion import cohesion_field
from dynamice_dist.model.policy import Policy
from dynamice_dist.model.weights import Weights
from dynamice_dist.sampling.sampler import Chain, Sampler

OUT = Path(__file__).parents[1] / "configs/demo"
SEQUENCE = "GSDTNSEAQLKAQLKQGSDTRSGK"
HELIX = range(7, 16)  # residues
NOTE = "# SYNTHETIC: computed by scripts/make_demo.py from a known ensemble, with noise. Not measurements.\n"


def known_ensemble(size: int = 10_000) -> mdtraj.Trajectory:
    topology, prior = Topology(SEQUENCE), Weights.load()
    policy = Policy.zero(len(SEQUENCE), prior)
    policy.classes[np.array(HELIX) - 1, CLASSES.index("H")] = 3.0
    chain = Chain.of(topology, prior, field=cohesion_field(topology))
    return Ensemble(topology, *Sampler().draw(chain, policy, 0, range(size))).to_mdtraj()


def write(name: str, heading: str, rows: list[str]) -> None:
    (OUT / name).write_text(NOTE + "\n".join([heading, *rows]) + "\n")


def main() -> None:
    known, rng = known_ensemble(), np.random.default_rng(0)
    index = {(atom.residue.resSeq, atom.name): atom.index for atom in known.topology.atoms}
    residues = [k for k, letter in enumerate(SEQUENCE, 1) if letter != "G"]

    def distance(first: tuple[int, str], second: tuple[int, str], error: float) -> str:
        lengths = 10 * mdtraj.compute_distances(known, [[index[first], index[second]]]).astype(float)
        return f"{np.mean(lengths**-6) ** (-1 / 6) + rng.normal(0, error):.2f},{error}"

    alpha = np.cos(mdtraj.compute_phi(known)[1] - np.pi / 3)
    couplings = np.mean(6.51 * alpha**2 - 1.76 * alpha + 1.60, axis=0) + rng.normal(0, 0.2, alpha.shape[1])
    write("couplings.csv", "residue,value,error", [f"{k},{couplings[k - 2]:.2f},0.2" for k in residues])
    pairs = [((k, "HA"), (k + step, "H")) for step in (1, 3) for k in residues if k + step <= len(SEQUENCE)]
    noes = [f"{a[0]},{a[1]},{b[0]},{b[1]},{distance(a, b, 0.1)}" for a, b in pairs]
    write("noes.csv", "res1,atom1,res2,atom2,distance,error", noes)
    dyes = [(1, 24), (3, 21), (5, 18), (6, 17), (2, 16), (7, 22)]
    lengths = 10 * mdtraj.compute_distances(known, [[index[a, "CA"], index[b, "CA"]] for a, b in dyes])
    efficiencies = np.mean(1 / (1 + (lengths / 22) ** 6), axis=0) + rng.normal(0, 0.01, len(dyes))
    rows = [f"{a},{b},22,{value:.3f},0.01" for (a, b), value in zip(dyes, efficiencies, strict=True)]
    write("fret.csv", "res1,res2,r0,efficiency,error", rows)
    print("helix by DSSP, per residue:", (mdtraj.compute_dssp(known) == "H").mean(axis=0).round(2))


if __name__ == "__main__":
    main()
