"""Fit the prior's cohesion to the measured radii of gyration of disordered chains.

    python scripts/fit_cohesion.py ../shared/data --out dynamice_dist/model/cohesion.json

The energy is linear in the parameters, so a simulation also gives the slope of each chain's ln Rg in them, as a
covariance. Each round takes a Gauss-Newton step on those slopes. Relatives of the test proteins are in no fit.
Last, fresh conformers of each chain are drawn with the parameters that were fitted without its family.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from Bio import SeqIO
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.SeqUtils.ProtParamData import kd
from scipy.optimize import least_squares
from scipy.sparse.csgraph import connected_components

from dynamice_dist.chain.conformers import radius_of_gyration
from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.topology import Topology
from dynamice_dist.model.cohesion import Cohesion, cohesion_field
from dynamice_dist.model.field import cohesion_energies
from dynamice_dist.model.weights import Weights
from dynamice_dist.sampling.sampler import Chain, Sampler

ROUNDS, CONFORMERS = 2, 150  # per chain and round
RELATED = 0.35  # a local alignment's score, over that of the shorter chain with itself
SCATTER = 0.08  # in ln Rg: the chains were measured in unknown and different conditions
HYDROPATHY = np.array([kd[letter] for letter in LETTERS]) / 4.5  # Kyte and Doolittle's
AROMATIC = np.array([letter in "FWY" for letter in LETTERS])
# The parameters are 20 stickinesses in kT and a scale on the charges. Each column is a way for them to vary,
# as large as is expected beforehand: all alike, by hydropathy, for aromatics, one by one, and the charges.
CENTRE = np.append(np.full(20, 0.2), 1.0)
WAYS = np.zeros((21, 24))
WAYS[:20, :23], WAYS[20, 23] = np.column_stack([np.ones(20), 0.2 * HYDROPATHY, 0.2 * AROMATIC, 0.06 * np.eye(20)]), 1
START = np.append(0.2 + 0.1 * HYDROPATHY + 0.15 * AROMATIC, 1.0)  # where the first slopes are taken
CREDIT = "Fitted by scripts/fit_cohesion.py to the radii of gyration collected in github.com/Junjie-Zhu/IDPFold2."


def chain_of(sequence: str, parameters: np.ndarray) -> Chain:
    topology = Topology(sequence)
    return Chain.of(
        topology, Weights.load(), field=cohesion_field(topology, cohesion=Cohesion(parameters[:-1], parameters[-1]))
    )


def simulate(sequence: str, parameters: np.ndarray, seed: int) -> np.ndarray:
    """The chain's ln Rg as a linear function of the `parameters` (21,): its slopes, then its intercept."""
    chain = chain_of(sequence, parameters)
    xyz = Sampler().draw(chain, None, seed, range(CONFORMERS)).xyz
    rg = radius_of_gyration(xyz, chain.topology.masses)
    fields = [cohesion_field(chain.topology, cohesion=Cohesion(np.full(20, 1.0 - k), k)) for k in (0, 1)]
    alphas = np.resize([atoms["CA"] for atoms in chain.topology.residues], fields[0].beads.shape[1])
    beads = np.ascontiguousarray(xyz[:, alphas].transpose(0, 2, 1))
    sticky, charged = (-np.cov(cohesion_energies(field, beads), rg)[0, 1] / rg.mean() for field in fields)
    # Each type's own covariance would be noisy, and is close to its share of the whole.
    slopes = np.append([sticky * sequence.count(letter) / len(sequence) for letter in LETTERS], charged)
    return np.append(slopes, np.log(rg.mean()) - slopes @ parameters)


def fresh_rg(sequence: str, parameters: np.ndarray) -> float:
    chain = chain_of(sequence, parameters)
    return radius_of_gyration(Sampler().draw(chain, None, 0, range(250)).xyz, chain.topology.masses).mean()


def families(sequences: list[str]) -> np.ndarray:
    blosum = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(mode="local", substitution_matrix=blosum, open_gap_score=-12, extend_gap_score=-1)
    scores = np.array([[aligner.score(a, b) for b in sequences] for a in sequences])
    return connected_components(scores > RELATED * np.minimum.outer(scores.diagonal(), scores.diagonal()))[1]


def solve(lines: np.ndarray, log_rg: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The likeliest parameters, given `lines` (chains, 22) from `simulate`. Outliers count linearly."""

    def residuals(x: np.ndarray) -> np.ndarray:
        misses = (lines @ np.append(CENTRE + WAYS @ x, 1) - log_rg) / SCATTER
        return np.append(misses * np.sqrt(2 * weights / (1 + np.sqrt(1 + misses**2))), x)

    return CENTRE + WAYS @ least_squares(residuals, np.zeros(WAYS.shape[1])).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with proteins/rg.csv and proteins/*/sequence.fasta")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    table = pd.read_csv(args.data / "proteins/rg.csv")
    sequences, log_rg = list(table["sequence"]), np.log(10 * table["exp_rg"].to_numpy())
    tests = [str(SeqIO.read(path, "fasta").seq) for path in sorted(args.data.glob("proteins/*/sequence.fasta"))]
    family, test_families = np.split(families(sequences + tests), [len(sequences)])
    weights = ~np.isin(family, test_families) / np.sqrt(np.bincount(family)[family])
    print(len(set(family)), "families; in no fit:", *table["test_case"][weights == 0])

    parameters, rounds = START, []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for seed in range(1, ROUNDS + 1):
            rounds.append(list(pool.map(partial(simulate, parameters=parameters, seed=seed), sequences)))
            lines = np.mean(rounds, axis=0)
            parameters = solve(lines, log_rg, weights)
        stickiness = dict(zip(LETTERS, parameters[:-1].round(3).tolist(), strict=True))
        stored = {"about": CREDIT, "charge_scale": round(parameters[-1], 3), "stickiness": stickiness}
        args.out.write_text(json.dumps(stored, indent=1) + "\n")
        print(stored, flush=True)
        unseen = [solve(lines, log_rg, weights * (family != own)) for own in family]
        errors = np.array(list(pool.map(fresh_rg, sequences, unseen))) / np.exp(log_rg) - 1

    log_length = np.log(table["length"].to_numpy())
    power_law = np.exp(np.polyval(np.polyfit(log_length, log_rg, 1), log_length) - log_rg) - 1
    print(table[["test_case", "length"]].assign(error=errors.round(3)).to_string())
    print(f"mean relative error, cross-validated by family: {np.abs(errors).mean():.2%} (bias {errors.mean():+.2%})")
    print(f"the same with each family counted once: {pd.Series(np.abs(errors)).groupby(family).mean().mean():.2%}")
    print(f"a power law in length, fitted to all: {np.abs(power_law).mean():.2%}")


if __name__ == "__main__":
    main()
