"""A protein's config: its keys, their defaults, and reading it."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeFloat, SerializeAsAny, ValidationError
from pydantic_core import PydanticCustomError

from dynamice_dist.chain.clashes import DEFAULT_THRESHOLD
from dynamice_dist.chain.torsions import CLASSES
from dynamice_dist.errors import InputError
from dynamice_dist.formats.fasta import read_sequence
from dynamice_dist.formats.yaml_text import Keys, read_yaml
from dynamice_dist.observables import DATA_TYPES, Entry
from dynamice_dist.sampling.sampler import MOVES
from dynamice_dist.scoring.xeisd import Agreement

_Model = TypeVar("_Model", bound=BaseModel)
_STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Conditions(BaseModel):
    model_config = _STRICT

    ph: Annotated[float, Field(ge=0, le=14)] = 7.0
    temperature: Annotated[float, Field(ge=200, le=400)] = 298.0  # K
    ionic_strength: Annotated[float, Field(ge=0, le=10)] = 0.15  # mol/l


def _class_letters(value: Any) -> str:
    """LE from LE, "loop+extended" or [loop, strand]."""
    text = "".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    for word, letter in {"loop": "L", "helix": "H", "strand": "E", "extended": "E"}.items():
        text = text.lower().replace(word, letter)
    letters = set(re.sub(r"[\s,+]", "", text).upper())
    if not letters or letters - set(CLASSES):
        raise PydanticCustomError("classes", "the classes are L (loop), H (helix) and E (strand)")
    return "".join(letter for letter in CLASSES if letter in letters)


class DrawnPool(BaseModel):
    model_config = _STRICT

    classes: Annotated[str, BeforeValidator(_class_letters)]
    size: Annotated[int, Field(ge=2, le=100_000)] = 5000
    share: Annotated[float, Field(gt=0, le=0.45)] = 0.2  # of each class beside loop
    database: Path | None = None


def type_labels(items: Iterable[Entry | Agreement]) -> list[str]:
    """A name for each item of data: its type, numbered from the second of a type on."""
    seen: Counter[str] = Counter()
    labels = []
    for item in items:
        seen[item.type] += 1
        labels.append(item.type if seen[item.type] == 1 else f"{item.type}_{seen[item.type]}")
    return labels


class Config(BaseModel):
    """docs/config.md describes each key."""

    model_config = _STRICT

    name: str
    sequence: str
    seed: Annotated[int, Field(ge=0)] | None = None
    ensemble_size: Annotated[int, Field(ge=2, le=10_000)] = 1000
    conditions: Conditions = Conditions()
    clash_threshold: Annotated[float, Field(gt=0, le=1e9)] = DEFAULT_THRESHOLD  # kJ/mol
    method: Literal["default", "paper"] = "default"
    model: Path | None = None
    pool: Path | DrawnPool | None = None
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    moves: Annotated[float, Field(ge=0, le=1000)] = MOVES  # per residue
    type_weights: dict[str, NonNegativeFloat] | None = None
    cross_validation: Annotated[int, Field(ge=2, le=20)] | None = None
    fold: Annotated[int, Field(ge=1)] | None = None
    prior_weight: Annotated[float, Field(ge=0, le=1e6)] = 0.25
    max_iterations: Annotated[int, Field(ge=1, le=10_000)] = 300
    data: tuple[SerializeAsAny[Entry], ...] = ()

    @property
    def has_field(self) -> bool:
        return self.method == "default" and self.moves > 0

    @property
    def labels(self) -> list[str]:
        return type_labels(self.data)


class ConfigFile:
    """A config read from a file, with its paths resolved, and where in the file each key stands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        document, self._lines = read_yaml(path)
        if not isinstance(document, dict):
            raise InputError(f"{path}: a config is a YAML mapping with at least the key `sequence`")
        items = document.get("data") or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise InputError(
                f"{self.where('data')}: data must be a list, with items such as `- {{type: jc, file: j.csv}}`"
            )
        entries = [self._entry(item, ("data", k)) for k, item in enumerate(items)]
        parts = {"name": document.get("name") or path.stem, "data": entries, "pool": self._pool(document.get("pool"))}
        config = self._validate(Config, document | parts, ())
        if not re.fullmatch(r"\w[\w .+()-]{0,99}(?<![ .])", config.name):
            raise InputError(
                f"{self.where('name')}: the name {config.name!r} cannot be a folder's; use letters, digits, - and _"
            )
        sequence = read_sequence(self._expand(config.sequence, ("sequence",)), path.parent, self.where("sequence"))
        self.config = config.model_copy(update={"sequence": sequence, "model": self._resolve(config.model, ("model",))})
        self._check_combinations()
        if config.method == "paper" and not (config.pool or config.model):
            self.config = self.config.model_copy(update={"pool": DrawnPool(classes="LE")})

    def _check_combinations(self) -> None:
        config = self.config
        if config.type_weights is not None and config.method != "paper":
            raise InputError(f"{self.where('type_weights')}: type_weights are for `method: paper`")
        if unknown := set(config.type_weights or ()) - set(DATA_TYPES):
            raise InputError(f"{self.where('type_weights')}: unknown data type {min(unknown)!r}")
        if config.epochs and not (config.pool or (config.method == "paper" and not config.model)):
            raise InputError(f"{self.where('epochs')}: epochs are for pre-training on a `pool`")
        if config.fold and config.fold > (config.cross_validation or 0):
            raise InputError(f"{self.where('fold')}: fold {config.fold} needs a `cross_validation` of at least that")

    def _pool(self, value: Any) -> Path | DrawnPool | None:
        if isinstance(value, dict):
            drawn = self._validate(DrawnPool, value, ("pool",))
            return drawn.model_copy(update={"database": self._resolve(drawn.database, ("pool", "database"))})
        return None if value is None else self._resolve(Path(str(value)), ("pool",), or_folder=True)

    def where(self, *keys: str | int) -> str:
        """The file and line of a key, or of the nearest part around it that the file has."""
        while keys and keys not in self._lines:
            keys = keys[:-1]
        return f"{self.path}, line {self._lines[keys]}" if keys else str(self.path)

    def _expand(self, text: str, keys: Keys) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise InputError(f"{self.where(*keys)}: the environment variable {match[1]} is not set")
            return os.environ[match[1]]

        return re.sub(r"\$\{(\w+)\}", value, text)

    def _resolve(self, path: Path | None, keys: Keys, or_folder: bool = False) -> Path | None:
        if path is None:
            return None
        resolved = self.path.parent / os.path.expanduser(self._expand(str(path), keys))
        if not (resolved.is_file() or (or_folder and resolved.is_dir())):
            raise InputError(f"{self.where(*keys)}: no such file: {resolved}")
        return resolved

    def _entry(self, item: dict[str, Any], keys: Keys) -> Entry:
        kind = str(item.get("type", "")).lower()
        if kind not in DATA_TYPES:
            cause = f"unknown data type {kind!r}" if kind else "the data need a `type`"
            raise InputError(f"{self.where(*keys, 'type')}: {cause}; the types are {', '.join(sorted(DATA_TYPES))}")
        entry = self._validate(DATA_TYPES[kind].settings, item | {"type": kind}, keys)
        return entry.model_copy(update={"file": self._resolve(entry.file, (*keys, "file"))})

    def _validate(self, model: type[_Model], values: dict[str, Any], keys: Keys) -> _Model:
        try:
            return model.model_validate(
                {k: v for k, v in values.items() if v is not None or k not in model.model_fields}
            )
        except ValidationError as failure:
            # A mistyped key also makes the right one missing; the typing error is the cause.
            error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
            inner = error["loc"][0] == "conditions" and len(error["loc"]) > 1
            key = str(error["loc"][inner])
            if error["type"] == "extra_forbidden":
                known = list((Conditions if inner else model).model_fields)
                close = difflib.get_close_matches(key.lower(), known, n=1)
                cause = f"unknown key {key!r}; " + (
                    f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
                )
            elif error["type"] == "missing" and len(error["loc"]) == 1:
                cause = f"the key {key!r} is missing"
            else:
                cause = f"{key} is {error['input']!r:.60}: {error['msg'][0].lower()}{error['msg'][1:]}"
            raise InputError(f"{self.where(*keys, *error['loc'])}: {cause}") from None
