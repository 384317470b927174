"""Pools of conformers to pre-train on: read from files, or drawn from chosen secondary-structure classes."""

import hashlib
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from dynamice_dist.chain.measuring import measure_tokens
from dynamice_dist.chain.topology import Topology
from dynamice_dist.chain.torsions import CLASS, CLASSES
from dynamice_dist.config import DrawnPool
from dynamice_dist.errors import InputError
from dynamice_dist.formats.idpconfgen import build_pool, read_database
from dynamice_dist.formats.reading import read_coordinates, read_first_sequence
from dynamice_dist.learning.corpus import Corpus
from dynamice_dist.model.policy import Policy
from dynamice_dist.model.weights import FORBIDDEN, Weights
from dynamice_dist.sampling.completion import complete
from dynamice_dist.sampling.randomness import Purpose, derive_seed
from dynamice_dist.sampling.sampler import Chain, Sampler

LEAST_CHAINS = 2  # one to train on, and one to validate


def pool_bytes(pool: Corpus, origin: str) -> bytes:
    """A pool as a run folder keeps it."""
    return safetensors.numpy.save(asdict(pool) | {"types": pool.types.astype(np.uint8)}, {"origin": origin})


def pool_origin(source: Path | DrawnPool, pool: Corpus | None) -> str:
    """What tells one pool from another: the settings that drew it, or a digest of the `pool` that was read."""
    if isinstance(source, DrawnPool):
        digest = hashlib.sha256(source.database.read_bytes()).hexdigest() if source.database else ""
        return source.model_dump_json(exclude={"database"}) + digest
    if source.suffix.lower() == ".safetensors":
        with safetensors.safe_open(source, "numpy") as file:
            return (file.metadata() or {}).get("origin", "")
    assert pool is not None
    return hashlib.sha256(pool_bytes(pool, "")).hexdigest()


def _stored(path: Path) -> Corpus:
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        return Corpus(arrays["types"].astype(np.int64), arrays["tokens"], arrays["ends"])
    except (KeyError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a pool that a run stored; a trained network goes under `model`") from error


def _completed(groups: list[tuple[str, np.ndarray]]) -> Corpus:
    """From pairs of a sequence and tokens (chains, residues, 9). What they lack, the shipped prior draws."""
    prior, stretches = Weights.load(), []
    for seed, (sequence, tokens) in enumerate(groups):
        buildable = Corpus.of([(sequence, own) for own in tokens]).tokens.reshape(tokens.shape)
        stretches += [(sequence, own) for own in complete(prior, sequence, buildable, seed)]
    return Corpus.of(stretches)


def read_pool(path: Path, topology: Topology | None = None) -> Corpus:
    """A pool in any ensemble format, or a torsion database. Conformers must have the `topology`, if one is given."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.suffix.lower() == ".safetensors":
        return _stored(path)
    if path.suffix.lower() == ".json":
        groups = [(sequence, tokens[None]) for sequence, tokens in read_database(path)]
    else:
        topology = topology or Topology(read_first_sequence(path))
        needed = [own[name] for own in topology.residues for name in ("N", "CA", "C")]
        needed += [own["O"] for own in topology.residues[:-1]]
        pieces = [measure_tokens(topology, xyz) for xyz in read_coordinates(path, topology, np.array(needed))]
        groups = [(topology.sequence, np.concatenate(pieces))]
    if sum(len(tokens) for _, tokens in groups) < LEAST_CHAINS:
        raise InputError(f"{path}: a pool needs at least {LEAST_CHAINS} chains")
    return _completed(groups)


def _with_classes(chain: Chain, classes: str, share: float, seed: int) -> Policy:
    """A policy that draws only `classes`. Beside loop, each other class has about `share` of the residues."""
    policy = Policy.zero(len(chain.topology.sequence), chain.prior)
    policy.classes[:] = [0 if name in classes else FORBIDDEN for name in CLASSES]
    ordered = [k for k, name in enumerate(CLASSES) if name in classes and name != "L"]
    rows = range(max(10, 10_000 // len(chain.topology.sequence)))
    for step in range(15 if "L" in classes else 0):
        drawn = Sampler().draw(chain, policy, derive_seed(seed, step), rows).tokens[..., CLASS]
        for k in ordered:
            policy.classes[:, k] += 0.2 * np.log(share / (np.mean(drawn == k) + 1e-3))
    return policy


def draw_pool(settings: DrawnPool, topology: Topology, seed: int) -> Corpus:
    """A pool of one sequence, grown from the shipped prior or built by IDPConformerGenerator."""
    if settings.database:
        with tempfile.TemporaryDirectory() as folder:
            build_pool(topology.sequence, settings.classes, settings.size, settings.database, seed, Path(folder))
            return read_pool(Path(folder), topology)
    chain, seed = Chain.of(topology, Weights.load()), derive_seed(seed, Purpose.POOL)
    policy = _with_classes(chain, settings.classes, settings.share, seed)
    pieces = [Sampler().draw(chain, policy, seed, chunk).tokens for chunk in chain.chunks(settings.size)]
    return Corpus.of([(topology.sequence, tokens) for tokens in np.concatenate(pieces)])
