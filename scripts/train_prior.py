"""Train a prior on the torsions of crystal structures.

    python scripts/train_prior.py ../shared/data --out dynamice_dist/model/prior.safetensors

Families related to a test protein are left out. Of the others, a tenth choose the best epoch, and another
tenth are used for nothing but the printed likelihoods.
"""

import argparse
import dataclasses
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from Bio import SeqIO
from Bio.Align import PairwiseAligner, substitution_matrices

from dynamice_dist.chain.sequence import residue_types
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import ABSENT, CHI1, CHI_COUNTS, CLASS, CLASSES, SLOTS, TORSIONS, to_bins, to_classes
from dynamice_dist.learning.corpus import Corpus
from dynamice_dist.learning.pretraining import evaluate, pretrain
from dynamice_dist.model.weights import PRESETS, Weights
from dynamice_dist.sampling.sampler import Chain, Sampler

RELATED_SCORE = 50  # BLOSUM62 local alignment; low enough that chance hits are dropped as well
# Helices and sheets in crystals are held by the fold, which a disordered chain lacks. A few of each stay, so
# that a fit has something to raise.
CLASS_SHARES = {"H": 0.03, "E": 0.05}
_ALIGNER = PairwiseAligner(
    mode="local", substitution_matrix=substitution_matrices.load("BLOSUM62"), open_gap_score=-12, extend_gap_score=-1
)
CREDIT = "Fitted to torsions of crystal structures from the Protein Data Bank (wwPDB, CC0)."


def protein_sequences(proteins: Path) -> list[str]:
    return [str(SeqIO.read(path, "fasta").seq) for path in sorted(proteins.glob("*/sequence.fasta"))]


def resembles(sequence: str, others: list[str]) -> bool:
    return any(_ALIGNER.score(sequence, other) >= RELATED_SCORE for other in others)


def related_clusters(table: pd.DataFrame, proteins: Path) -> set[int]:
    """The clusters with a chain that resembles any of the test proteins."""
    tests = protein_sequences(proteins)
    chains = table.groupby("chain").agg(sequence=("aa", "".join), cluster=("cluster", "first"))
    return {cluster for sequence, cluster in chains.to_numpy() if resembles(sequence, tests)}


def stretches(table: pd.DataFrame) -> list[tuple[str, np.ndarray]]:
    """Each unbroken segment's sequence and tokens, without the two end residues, which lack φ or ψ."""
    tokens = np.zeros((len(table), SLOTS), np.uint8)
    tokens[:, CLASS] = to_classes(table["dssp"].to_numpy())
    tokens[:, 1:] = to_bins(table[list(TORSIONS)].to_numpy())
    letters = table["aa"].to_numpy()
    tokens[np.arange(SLOTS) >= CHI1 + CHI_COUNTS[residue_types("".join(letters))][:, None]] = ABSENT
    segments = [rows[1:-1] for rows in table.groupby(["chain", "segment"]).indices.values() if len(rows) > 4]
    return [("".join(letters[rows]), tokens[rows]) for rows in segments]


def independent_baseline(training: Corpus, test: Corpus) -> np.ndarray:
    """Nats per residue and slot when each token is drawn from its residue type's histogram, shape (9,)."""
    counts = np.full((20, SLOTS, ABSENT + 1), 0.1)
    counts[:, :, ABSENT] = counts[:, CLASS, len(CLASSES) :] = 1e-9
    np.add.at(counts, (training.types[:, 1:2], np.arange(SLOTS), training.tokens), 1)
    surprise = -np.log(counts / counts[..., :ABSENT].sum(-1, keepdims=True))
    surprise[..., ABSENT] = 0
    return surprise[test.types[:, 1:2], np.arange(SLOTS), test.tokens].mean(0)


def calibrate_classes(weights: Weights, sequences: list[str]) -> None:
    """Shift the class head's bias, in place, until grown chains have CLASS_SHARES on average."""
    for seed in range(30):
        chains = [Chain.of(Topology(sequence), weights) for sequence in sequences]
        drawn = [Sampler().draw(chain, None, seed, range(40)).tokens[..., CLASS].ravel() for chain in chains]
        shares = np.bincount(np.concatenate(drawn), minlength=len(CLASSES)) / sum(map(len, drawn))
        for name, target in CLASS_SHARES.items():
            k = CLASSES.index(name)
            weights.arrays["class_head.bias"][k] += 0.2 * np.log(target / (shares[k] + 1e-3))
    print("class shares:", dict(zip(CLASSES, shares.round(3).tolist(), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with pdb/pdb_torsions.parquet and proteins/*/sequence.fasta")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument("--shape", type=json.loads, default={}, help='sizes to change, as {"residue_width": 64}')
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--rate", type=float, default=6e-3, help="peak learning rate; 2e-3 suits the paper preset")
    args = parser.parse_args()

    table = pd.read_parquet(args.data / "pdb/pdb_torsions.parquet")
    related = related_clusters(table, args.data / "proteins")
    clusters = np.random.default_rng(0).permutation(sorted(set(table["cluster"]) - related))
    tenth = len(clusters) // 10
    parts = [stretches(table[table["cluster"].isin(part)]) for part in np.split(clusters, [tenth, 2 * tenth])]
    test, validation, training = map(Corpus.of, parts)
    print(f"{len(related)} related clusters left out; residues for training, validation and test:", end=" ")
    print(len(training.tokens), len(validation.tokens), len(test.tokens))

    shape = dataclasses.replace(PRESETS[args.preset], **args.shape)
    start = time.perf_counter()
    network = pretrain(
        shape, training, validation, epochs=args.epochs, rate=args.rate,
        report=lambda epoch, nats: print(f"epoch {epoch}: {nats:.3f} nats per residue", flush=True),
    )  # fmt: skip
    print(f"{sum(p.numel() for p in network.parameters()):,} parameters, {time.perf_counter() - start:.0f} s")
    nats = pd.DataFrame(
        [evaluate(network, validation), evaluate(network, test), independent_baseline(training, test)],
        index=["validation", "test", "test, histograms"],
        columns=["class", *TORSIONS],
    )
    print(nats.assign(total=nats.sum(axis=1)).round(3).to_string())

    weights = network.weights(f"{CREDIT} Preset {args.preset}, {args.epochs} epochs.")
    if shape.classes > 1:
        calibrate_classes(weights, [sequence[:100] for sequence, _ in parts[1][::4]])
    args.out.write_bytes(weights.to_bytes())


if __name__ == "__main__":
    main()
