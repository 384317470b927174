"""A run folder's copy of what it was given, and telling whether a config is still that."""

import re
import shutil
from pathlib import Path

import yaml

from dynamice_dist.config import Config
from dynamice_dist.formats.files import write_bytes

CONFIG = "config.yaml"
PRIOR = "prior.safetensors"


def write_inputs(folder: Path, config: Config, prior: Path) -> None:
    """Copy the data and the prior, and last the config, with every default spelt out and paths to the copies."""
    shutil.rmtree(folder / "data", ignore_errors=True)  # from a start that was cut short
    document = config.model_dump(mode="json", exclude_none=True)
    document["model"] = PRIOR
    for item, entry, label in zip(document["data"], config.data, config.labels, strict=True):
        if entry.file:
            item["file"] = f"data/{label}-" + re.sub(r"[^\w.-]", "_", entry.file.name)[-100:]
            write_bytes(folder / item["file"], entry.file.read_bytes())
    write_bytes(folder / PRIOR, prior.read_bytes())
    write_bytes(folder / CONFIG, yaml.safe_dump(document, sort_keys=False, allow_unicode=True).encode())


def difference(stored: Config, config: Config) -> str | None:
    """What a stored run has that `config` does not, or None. A seed or model left out matches any."""
    if stored.sequence != config.sequence:
        return "another sequence"
    if len(stored.data) != len(config.data):
        return f"other data ({len(stored.data)} items, not {len(config.data)})"
    for k, pair in enumerate(zip(stored.data, config.data, strict=True), 1):
        old, new = (entry.model_dump() | {"file": entry.file and entry.file.read_bytes()} for entry in pair)
        if changed := next((key for key in old if old[key] != new.get(key)), None):
            return f"other data (the {changed} of item {k}, {pair[1].type}, differs)"
    if config.model and stored.model and config.model.read_bytes() != stored.model.read_bytes():
        return "another model"
    for key in Config.model_fields:
        before, now = getattr(stored, key), getattr(config, key)
        if key not in ("name", "data", "model") and now is not None and before != now:
            return f"other settings ({key} is {before}, not {now})"
    return None
