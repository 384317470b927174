"""`dynamice sample`."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from dynamice_dist.chain.conformers import Conformers
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import SLOTS
from dynamice_dist.display import Display
from dynamice_dist.ensemble import Ensemble
from dynamice_dist.errors import InputError
from dynamice_dist.formats.fasta import read_sequence
from dynamice_dist.formats.writing import write_ensemble
from dynamice_dist.model.cohesion import cohesion_field
from dynamice_dist.model.policy import Policy
from dynamice_dist.model.weights import Weights
from dynamice_dist.sampling.randomness import Purpose, derive_seed, new_seed
from dynamice_dist.sampling.sampler import Chain, Sampler
from dynamice_dist.store.run_folder import RunFolder, owned_by_a_run

MAX_CONFORMERS = 1_000_000
MAX_RESIDUES_IN_ALL = 500_000_000  # 4.5 GB of tokens


def _open(source: str, refine: bool, display: Display) -> tuple[Chain, Policy | None]:
    if not os.path.isdir(source):
        topology = Topology(read_sequence(source))
        return Chain.of(topology, Weights.load(), field=cohesion_field(topology) if refine else None), None
    folder = RunFolder(Path(source))
    if not folder.is_run():
        raise InputError(f"{source}: not a run folder; a run is in DIR/<name>, below the folder given as --out")
    policy, chain = folder.best_policy(), folder.protein().chain
    if chain.field is not None and not refine:
        raise InputError(f"{source}: this run has a field, which plain growth would leave out; drop --no-refine")
    if not folder.result():
        display.notes([f"{source}: the fit has not finished, so this draws from its best policy so far"])
    return chain, policy


def _in_order(draw: Callable[[range], Conformers], pieces: Iterable[range], threads: int) -> Iterator[Conformers]:
    """`draw` for each piece on threads, never far ahead of the reader."""
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Conformers]] = deque()
        for piece in pieces:
            waiting.append(pool.submit(draw, piece))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def sample(
    source: str | os.PathLike[str],
    n: int,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    refine: bool = True,
    *,
    quiet: bool = False,
) -> Ensemble:
    """Draw exactly `n` fresh, independent, equally weighted conformers.

    Args:
        source: A run folder, for its fitted policy; a FASTA file or a sequence, for the prior.
        out: A file to write as they come: .pdb, .cif, .parquet, or .dcd or .xtc with a .pdb topology.
        seed: Fixes the result, whatever `workers` is. By default a new one, kept as ``Ensemble.seed``.
        workers: How many threads draw. By default one per core.
        refine: False asks for plain growth, without cohesion or moves. A run that has a field refuses it.
        quiet: Print nothing.
    """
    for name, value, least in (("n", n, 1), ("seed", seed, 0), ("workers", workers, 1)):
        if value is not None and value < least:
            raise InputError(f"{name} is {value}, but must be at least {least}")
    if out is not None and owned_by_a_run(Path(out)):
        raise InputError(f"{out}: this file belongs to a run; choose another name")
    display = Display(quiet)
    chain, policy = _open(os.fspath(source), refine, display)
    topology = chain.topology
    limit = min(MAX_CONFORMERS, MAX_RESIDUES_IN_ALL // len(topology.sequence))
    if n > limit:
        raise InputError(f"n is {n:,}, but the limit for this chain is {limit:,} at a time")

    seed = new_seed() if seed is None else seed
    draw = partial(Sampler().draw, chain, policy, derive_seed(seed, Purpose.SAMPLE))
    tokens = np.empty((n, len(topology.sequence), SLOTS), np.uint8)
    ranges = chain.chunks(n)

    def pieces() -> Iterator[Conformers]:
        with display.counting("Sampling", n) as advance:
            for rows, piece in zip(ranges, _in_order(draw, ranges, workers or os.cpu_count() or 1), strict=True):
                tokens[rows] = piece.tokens
                advance(len(rows))
                yield piece

    if out is None:
        deque(pieces(), maxlen=0)
    else:
        write_ensemble(Path(out), topology, pieces())
        display.say(f"Wrote {n:,} conformers of {len(topology.sequence)} residues to {out} (seed {seed}).")
    return Ensemble(topology, tokens, seed=seed)
