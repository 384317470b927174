"""A run folder's copy of what it was given, and telling whether a config is still that."""

import re
import shutil
from pathlib import Path

import yaml

from dynamice_dist.config import Config
from dynamice_dist.formats.files import write_bytes
from dynamice_dist.model.weights import Weights
from dynamice_dist.pools import draw_pool, pool_bytes, pool_origin
from dynamice_dist.protein import Protein

CONFIG = "config.yaml"
PRIOR = "prior.safetensors"
POOL = "data/pool.safetensors"


def write_inputs(folder: Path, protein: Protein, seed: int) -> None:
    """Copy the data, pool and prior, and last the config, with every default spelt out and paths to the copies."""
    shutil.rmtree(folder / "data", ignore_errors=True)  # from a start that was cut short
    config = protein.config.model_copy(update={"seed": seed})
    document = config.model_dump(mode="json", exclude_none=True)
    if isinstance(protein.start, Weights):
        document["model"] = PRIOR
        write_bytes(folder / PRIOR, protein.start.to_bytes())
    if config.pool:
        pool = protein.pool if isinstance(config.pool, Path) else draw_pool(config.pool, protein.topology, seed)
        document["pool"] = POOL
        write_bytes(folder / POOL, pool_bytes(pool, pool_origin(config.pool, pool)))
    for item, entry, label in zip(document["data"], config.data, config.labels, strict=True):
        if entry.file:
            item["file"] = f"data/{label}-" + re.sub(r"[^\w.-]", "_", entry.file.name)[-100:]
            write_bytes(folder / item["file"], entry.file.read_bytes())
    write_bytes(folder / CONFIG, yaml.safe_dump(document, sort_keys=False, allow_unicode=True).encode())


def difference(stored: Config, protein: Protein) -> str | None:
    """What a stored run has that `protein` does not, or None. A seed or model left out matches any."""
    config = protein.config
    if stored.sequence != config.sequence:
        return "another sequence"
    if len(stored.data) != len(config.data):
        return f"other data ({len(stored.data)} items, not {len(config.data)})"
    for k, pair in enumerate(zip(stored.data, config.data, strict=True), 1):
        old, new = (entry.model_dump() | {"file": entry.file and entry.file.read_bytes()} for entry in pair)
        if changed := next((key for key in old if old[key] != new.get(key)), None):
            return f"other data (the {changed} of item {k}, {pair[1].type}, differs)"
    if config.model and not (stored.model and Weights.load(config.model).to_bytes() == stored.model.read_bytes()):
        return "another model"
    for key in Config.model_fields:
        before, now = getattr(stored, key), getattr(config, key)
        if key not in ("name", "data", "model", "pool") and before != now and (key, now) != ("seed", None):
            return f"other settings ({key} is {before}, not {now})"
    given = config.pool and pool_origin(config.pool, protein.pool if isinstance(config.pool, Path) else None)
    if (stored.pool and pool_origin(stored.pool, None)) != given:
        return "another pool"
    return None
