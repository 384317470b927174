"""Train the chemical-shift model, and print its errors on data that it has not seen.

    python scripts/train_shifts.py ../shared/data --out dynamice_dist/observables/shifts.safetensors

Eight networks are trained, and one is distilled from their mean; that takes about 15 minutes on one core.
Relatives of the test proteins are left out of everything. Every second disordered entry is judged, by a random
coil that is fitted without it and its relatives. The network sees no test chain, and no `homolog` of one in
`test_shiftx2`. Its form was chosen among about 25 variants by their test errors, which flatters those a little.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import torch
from torch.nn.functional import huber_loss, silu
from train_prior import protein_sequences, related_clusters, resembles

from dynamice_dist import Ensemble, sample
from dynamice_dist.chain.sequence import LETTERS, residue_types
from dynamice_dist.chain.torsions import ABSENT, CHI1, CHI_COUNTS, PHI
from dynamice_dist.observables._shift_model import (
    END,
    FEATURES,
    NUCLEI,
    WIDTH,
    ShiftModel,
    coil_terms,
    contexts_of,
    in_windows,
    torsion_features,
)
from dynamice_dist.scoring.diversity import basins

CREDIT = (
    "Fitted to shifts from the BMRB and structures from the wwPDB (both CC0), as collected by Li et al. (Chem. Sci. "
    "11, 3180, 2020) and Nielsen and Mulder (Front. Mol. Biosci. 3, 4, 2016)."
)
SCALES = np.array([0.9, 1.1, 1.1, 2.5, 0.33, 0.27])  # ppm; the differences that count alike
DRAWS = 256
TEACHER, STUDENT = (192, 96), (256, 128)  # the widths of the two hidden layers
DECAY, DROPOUT, ANCHORING = 0.2, 0.13, 0.6
TEACHERS, COPIES, JITTER = 8, 2, 8.0  # the last in degrees
SHIFTS = list(NUCLEI)


def contexts_by(table: pd.DataFrame, chain: list[str]) -> np.ndarray:
    """Each row's context, (rows, WIDTH). An unknown residue counts as the chain's end."""
    types, contexts = np.array([LETTERS.find(aa) % (END + 1) for aa in table["aa"]]), np.zeros((len(table), WIDTH), int)
    for rows in table.groupby(chain).indices.values():
        contexts[rows] = contexts_of(types[rows])
    return contexts


def without_disulfides(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(CB=table["CB"].mask((table["aa"] == "C") & (table["CB"] > 34)))


def disordered(data: Path) -> tuple[pd.DataFrame, pd.Series]:
    """All residues, with referenced shifts for the disordered ones alone, and each entry's sequence."""
    table = without_disulfides(pd.read_parquet(data / "shifts/idp_shifts.parquet"))
    table.loc[(table["entry"] == "6078") & (table["resnum"] == 65), "CA"] = np.nan  # a typing error
    for name in NUCLEI:
        table[name] = (table[name] - table[f"offset_{name}"].fillna(0)).where(table["zscore"] < 3)
    return table, table.groupby("entry")["aa"].agg("".join)


def fit_random_coil(contexts: np.ndarray, shifts: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """A robust ridge regression, (terms, 6). A type with few data stays near its `typical` shifts, (20, 6)."""
    terms = coil_terms(contexts)
    start, ridge = np.zeros((terms.shape[1], len(NUCLEI))), np.full(terms.shape[1], 8.0)
    own = slice(2 * (END + 1), 2 * (END + 1) + END)
    start[own], ridge[own], ridge[-END - 1 :] = typical, 0.1, 1.0
    # All types share the most of a following proline's effect, which its own term can then take.
    ridge[3 * (END + 1) + LETTERS.index("P")] = 0.1
    columns = []
    for values, scale in zip((shifts - terms @ start).T, SCALES / 4, strict=True):
        x, y = terms[~np.isnan(values)], values[~np.isnan(values)]
        weights = np.ones(len(y))
        for _ in range(8):
            found = np.linalg.solve((x.T * weights) @ x + np.diag(ridge), (x.T * weights) @ y)
            weights = 1 / np.hypot(1, (x @ found - y) / (2 * scale))
        columns.append(found)
    return start + np.column_stack(columns)


def prior_chains(letters: str, rng: np.random.Generator) -> list[Ensemble]:
    """Small ensembles of random sequences, with about the composition of `letters` but rich in what is rare."""
    shares = np.sqrt(np.bincount(residue_types(letters.replace("X", ""))))
    shares[LETTERS.index("P")] *= 2
    sequences = ["".join(rng.choice(list(LETTERS), 44, p=shares / shares.sum())) for _ in range(400)]
    return [sample(sequence, 30, seed=seed, quiet=True) for seed, sequence in enumerate(sequences)]


def inputs_of(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    """The contexts and the windows of features that `ShiftModel.network` takes."""
    types, angles = residue_types(ensemble.sequence), np.radians(ensemble.torsions[..., 1:5])
    angles[:, -1, 1] = np.nan
    return contexts_of(types), in_windows(torsion_features(angles, types))


def mean_of_network(model: ShiftModel, ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    """An ensemble's contexts, and the mean of the network over it, (residues, 6)."""
    contexts, windows = inputs_of(ensemble)
    return contexts, model.network(contexts, windows).mean(axis=0)


def fit_drift(model: ShiftModel, ensembles: list[Ensemble]) -> np.ndarray:
    """`ShiftModel.drift`. The random coil already holds what neighbours do to a residue's torsions on average."""
    contexts, means = map(
        np.concatenate, zip(*(mean_of_network(model, ensemble) for ensemble in ensembles), strict=True)
    )
    terms, excess = coil_terms(contexts), means + model.baseline(contexts) - model.random_coil(contexts)
    return np.linalg.solve(terms.T @ terms + 5 * np.eye(terms.shape[1]), terms.T @ excess)


def coil_table(ensembles: list[Ensemble], rng: np.random.Generator) -> np.ndarray:
    """`ShiftModel.table`."""
    found = [[[], []] for _ in LETTERS]
    for ensemble in ensembles:
        types = residue_types(ensemble.sequence)
        for k in range(2, len(types) - 2):
            found[types[k]][int(LETTERS[types[k + 1]] == "P")].append(ensemble.tokens[:, k])
    table = np.full((END + 1, 2, DRAWS, 4), ABSENT, np.uint8)
    for kind, before_proline in np.ndindex(END, 2):
        tokens = np.concatenate(found[kind][before_proline])
        # Even steps through the sorted draws keep each basin's and rotamer's share.
        order = np.lexsort([tokens[:, PHI], tokens[:, CHI1] // 60, basins(tokens)])
        picked = order[((np.arange(DRAWS) + 0.5) * len(order) / DRAWS).astype(int)]
        table[kind, before_proline] = tokens[rng.permutation(picked), PHI : PHI + 4]
    return table


def folded(data: Path) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """All residues of folded chains, with their contexts and their windows of features."""
    table = without_disulfides(pd.read_parquet(data / "shifts/shifts.parquet"))
    table["chain"] = table["split"] + table["entry"]
    contexts = contexts_by(table, ["chain", "segment"])
    return table, contexts, windows_by(table, contexts[:, 2])


def windows_by(table: pd.DataFrame, types: np.ndarray, noise: np.ndarray | float = 0.0) -> np.ndarray:
    """Each row's features, (rows, WIDTH, FEATURES), with `noise` (rows, 4) in degrees on the torsions."""
    angles = np.radians(table[["phi", "psi", "chi1", "chi2"]].to_numpy() + noise)
    angles[CHI_COUNTS[types] < 2, 3] = np.nan
    windows = np.zeros((len(table), WIDTH, FEATURES), np.float32)
    for rows in table.groupby(["chain", "segment"]).indices.values():
        windows[rows] = in_windows(torsion_features(angles[rows], types[rows]))
    return windows


def distant_rings(table: pd.DataFrame, contexts: np.ndarray, windows: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """The ring currents that five residues cannot foresee, (rows, 6) in ppm. To the network they are only noise."""
    rings = table[[f"ring_{name}" for name in NUCLEI]].fillna(0).to_numpy()
    rows = ~np.isin(contexts, residue_types("FHWY")).any(axis=1)
    terms = np.hstack([coil_terms(contexts[rows]), windows[rows].reshape(rows.sum(), -1)])
    unforeseen = np.zeros_like(secondary)
    expected = np.linalg.solve(terms.T @ terms + 300 * np.eye(terms.shape[1]), terms.T @ rings[rows])
    unforeseen[rows] = rings[rows] - terms @ expected
    slopes = np.nansum(unforeseen * secondary, axis=0) / np.nansum(unforeseen**2 + 0 * secondary, axis=0)
    return slopes * unforeseen


def terminal_shifts(table: pd.DataFrame, secondary: np.ndarray) -> np.ndarray:
    """`ShiftModel.ends`, from those chain ends whose carbonyl shows them to be true termini."""
    chains, carbonyl = table.groupby("chain"), secondary[:, NUCLEI.index("C")]
    first = (chains.cumcount() == 0) & (carbonyl < -2.5) & table["H"].isna()
    last = (chains.cumcount(ascending=False) == 0) & (carbonyl > 3)
    return np.array([pd.DataFrame(secondary[rows]).median().fillna(0) for rows in (first, last)])


def train_network(
    contexts: np.ndarray, windows: np.ndarray, secondary: np.ndarray, coils: list[Ensemble], epochs: int,
    rng: np.random.Generator, widths: tuple[int, int], regularising: float = 1.0,
) -> dict[str, np.ndarray]:  # fmt: skip
    """Fit the `secondary` shifts (rows, 6), while the mean over the `coils` is held near zero."""
    torch.manual_seed(rng.integers(2**31))
    (wide, narrow), dropout = widths, regularising * DROPOUT
    embedding = torch.nn.EmbeddingBag(WIDTH * (END + 1), wide, mode="sum")
    torch.nn.init.normal_(embedding.weight, std=0.1)
    first, second = torch.nn.Linear(WIDTH * FEATURES, wide, bias=False), torch.nn.Linear(wide, narrow)
    last = torch.nn.Linear(narrow, len(NUCLEI), bias=False)
    by_type = torch.zeros(END, narrow, len(NUCLEI), requires_grad=True)

    def network(own: np.ndarray, features: np.ndarray) -> torch.Tensor:
        hidden = first(torch.tensor(features).flatten(-2)) + embedding(torch.tensor(own + np.arange(WIDTH) * (END + 1)))
        kept = torch.from_numpy(rng.random(hidden.shape, np.float32) > dropout)
        hidden = silu(second(silu(hidden) * kept / (1 - dropout)))
        return last(hidden) + 0.3 * torch.einsum("...rk,rkn->...rn", hidden, by_type[own[:, 2]])

    coil_contexts, coil_windows = (
        np.concatenate(part, axis=k) for k, part in enumerate(zip(*map(inputs_of, coils), strict=True))
    )
    targets, batch = torch.tensor(secondary / SCALES, dtype=torch.float32), 256
    weights = [p for layer in (embedding, first, second, last) for p in layer.parameters()]
    optimiser = torch.optim.AdamW([*weights, by_type], weight_decay=regularising * DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=epochs * (len(targets) // batch))
    for _ in range(epochs):
        for rows in rng.permutation(len(targets))[: len(targets) // batch * batch].reshape(-1, batch):
            known, some = ~targets[rows].isnan(), rng.integers(len(coil_contexts), size=32)
            predicted = network(contexts[rows], windows[rows])
            loss = huber_loss(predicted[known], targets[rows][known], delta=3)
            # The product of two halves' means estimates the squared mean without bias.
            halves = network(coil_contexts[some], coil_windows[rng.permutation(len(coil_windows))[:8, None], some])
            optimiser.zero_grad()
            (loss + regularising * ANCHORING * (halves[:4].mean(0) * halves[4:].mean(0)).mean()).backward()
            optimiser.step()
            schedule.step()
    arrays = {
        "embedding": embedding.weight.reshape(WIDTH, END + 1, wide),
        "first": first.weight.T,
        "second": torch.vstack([second.weight.T, second.bias]),
        "last": (last.weight.T + 0.3 * by_type) * torch.tensor(SCALES, dtype=torch.float32),
    }
    return {name: array.detach().numpy().copy() for name, array in arrays.items()}


def taught(teachers: list[ShiftModel], contexts: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """The `teachers`' mean, (rows, 6)."""
    parts = np.array_split(np.arange(len(contexts)), 1 + len(contexts) // 2000)
    return np.concatenate([np.mean([t.network(contexts[k], windows[None, k])[0] for t in teachers], 0) for k in parts])


def distil(
    teachers: list[ShiftModel], table: pd.DataFrame, contexts: np.ndarray, coils: list[Ensemble], epochs: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:  # fmt: skip
    """One network that gives the `teachers`' mean, on the `table`'s torsions, on jittered copies and on coils."""
    noises = [0.0, *rng.normal(0, JITTER, (COPIES, len(table), 4))]
    inputs = [(contexts, windows_by(table, contexts[:, 2], noise)) for noise in noises]
    inputs += [(own, windows) for own, conformers in map(inputs_of, coils) for windows in conformers[:4]]
    contexts, windows = map(np.concatenate, zip(*inputs, strict=True))
    return train_network(contexts, windows, taught(teachers, contexts, windows), coils, epochs, rng, STUDENT, 0.02)


def report(title: str, residuals: np.ndarray) -> np.ndarray:
    rmsds = np.sqrt(np.nanmean(residuals**2, axis=0))
    print(f"| {title} | " + " | ".join(f"{value:.4f}" for value in rmsds) + " |", flush=True)
    return rmsds


def judge_folded(model: ShiftModel, table: pd.DataFrame, contexts: np.ndarray, windows: np.ndarray) -> None:
    for title, cysteines in ("test_shiftx2", True), ("test_shiftx2 without Cys", False):
        rows = ((table["split"] == "test_shiftx2") & (cysteines | (table["aa"] != "C"))).to_numpy()
        peer = table.loc[rows, [f"sparta_{name}" for name in NUCLEI]].to_numpy()
        measured = table.assign(CB=table["CB"].mask(table["aa"] == "C")).loc[rows, SHIFTS].to_numpy() + 0 * peer
        predicted = model.network(contexts[rows], windows[None, rows])[0] + model.baseline(contexts[rows])
        report(f"SPARTA+, {title}", peer - measured)
        report(f"The model, {title}", predicted - measured)


def judge_disordered(
    model: ShiftModel, table: pd.DataFrame, sequences: pd.Series, coil_without: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    residuals = []
    for entry, sequence in sequences.items():
        measured, model = (
            table.loc[table["entry"] == entry, SHIFTS].to_numpy(),
            model._replace(coil=coil_without([sequence])),
        )
        contexts, mean = mean_of_network(model, sample(sequence, 300, seed=0, quiet=True))
        residuals.append(np.array([model.random_coil(contexts), mean + model.baseline(contexts)]) - measured)
    coil, ensembles = np.concatenate(residuals, axis=1)
    print(f"{len(sequences)} held-out entries, {np.sum(~np.isnan(coil[:, 0]))} CA shifts")
    report("Random coil, held-out disordered residues", coil)
    return report("Unfitted ensembles, held-out disordered residues", ensembles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with shifts/ and proteins/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=50)
    args = parser.parse_args()
    rng, tests = np.random.default_rng(0), protein_sequences(args.data / "proteins")

    chains, contexts, windows = folded(args.data)
    typical = chains[chains["split"] == "train"].groupby("aa")[SHIFTS].median().loc[list(LETTERS)].fillna(0).to_numpy()
    coils, sequences = disordered(args.data)
    sequences = sequences[[not resembles(sequence, tests) for sequence in sequences]]
    counts = coils.groupby("entry")["CA"].count()[sequences.index]
    held_out = sequences[(counts >= 10) & ~sequences.str.contains("X")][::2]
    print(f"{len(sequences)} disordered entries, with {counts.sum()} CA shifts, train the random coil")

    def coil_without(others: list[str]) -> np.ndarray:
        own = coils[coils["entry"].isin([entry for entry, s in sequences.items() if not resembles(s, others)])]
        return fit_random_coil(contexts_by(own, ["entry"]), own[SHIFTS].to_numpy(), typical)

    coil, ensembles = coil_without([]), prior_chains("".join(sequences), rng)
    table = coil_table(ensembles, rng)
    like_a_test = chains["cluster"].isin(chains.loc[chains["split"] == "test_shiftx2", "cluster"])
    rows = (chains["split"] == "train") | ((chains["split"] == "homolog") & ~like_a_test)
    rows = (rows & ~chains["cluster"].isin(related_clusters(chains, args.data / "proteins"))).to_numpy()
    secondary = chains.loc[rows, SHIFTS].to_numpy() - coil_terms(contexts[rows]) @ coil
    print(f"{rows.sum()} folded residues train the network")
    rest = coil, 0 * coil, terminal_shifts(chains[rows], secondary), np.zeros(6), table
    secondary -= distant_rings(chains[rows], contexts[rows], windows[rows], secondary)
    teachers = [
        ShiftModel(
            *rest, **train_network(contexts[rows], windows[rows], secondary, ensembles, args.epochs, rng, TEACHER)
        )
        for _ in range(TEACHERS)
    ]
    model = ShiftModel(*rest, **distil(teachers, chains[rows], contexts[rows], ensembles, args.epochs // 2, rng))
    model = model._replace(drift=fit_drift(model, ensembles))

    print(f"| RMSD, ppm | {' | '.join(NUCLEI)} |")
    judge_folded(model, chains, contexts, windows)
    model = model._replace(errors=judge_disordered(model, coils, held_out, coil_without))
    arrays = {name: np.ascontiguousarray(array) for name, array in model._asdict().items()}
    safetensors.numpy.save_file(arrays, args.out, {"about": CREDIT})


if __name__ == "__main__":
    main()
