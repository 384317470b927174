"""A config with everything that it names read and checked."""

from functools import cached_property
from pathlib import Path

import numpy as np

from dynamice_dist.chain.topology import Topology
from dynamice_dist.config import ConfigFile
from dynamice_dist.errors import InputError
from dynamice_dist.learning.corpus import Corpus
from dynamice_dist.learning.long_range import LongRange
from dynamice_dist.learning.state import Problem
from dynamice_dist.model.cohesion import cohesion_field
from dynamice_dist.model.weights import PRESETS, SHIPPED_PRIOR, Shape, Weights
from dynamice_dist.observables import DATA_TYPES, Observable
from dynamice_dist.pools import read_pool
from dynamice_dist.sampling.sampler import Chain
from dynamice_dist.scoring.target import Target, fold_numbers


class Protein:
    """One protein, with what each kind of worker needs to know of it: `chain`, `target` and `problem`."""

    def __init__(self, config_path: Path, pretrained: Path | None = None) -> None:
        """`pretrained` is the network that training on the config's pool gave, if that has been done."""
        self.file = ConfigFile(config_path)
        self.config = config = self.file.config
        self.topology = Topology(config.sequence, config.conditions.ph)
        self.observables = [
            DATA_TYPES[entry.type](entry, self.topology, self.file.where("data", k))
            for k, entry in enumerate(config.data)
        ]
        for o in self.observables:
            if config.method == "paper" and o.entry.use == "fit" and type(o).gradients is Observable.gradients:
                raise InputError(f"{o.where}: the paper's method cannot fit type {o.type}; set `use: validate`")
        self._prior_path = pretrained or config.model or SHIPPED_PRIOR
        if folds := config.cross_validation:
            groups = max((numbers.max() for numbers in fold_numbers(self.observables, folds)), default=0)
            if groups < folds:
                raise InputError(
                    f"{self.file.where('cross_validation')}: {folds} folds need as many spin labels, or rows of "
                    f"other fitted data, and there are {groups}"
                )

    @cached_property
    def start(self) -> Weights | Shape:
        """The network before any pre-training. The paper's method starts from scratch, unless a model is given."""
        if self.config.method == "paper" and not self.config.model:
            return PRESETS["paper"]
        return Weights.load(self.config.model or SHIPPED_PRIOR)

    @cached_property
    def pool(self) -> Corpus:
        """The pool that the config names as a file or folder."""
        assert isinstance(self.config.pool, Path)
        return read_pool(self.config.pool, self.topology)

    @cached_property
    def target(self) -> Target:
        config = self.config
        size, folds = config.ensemble_size, config.cross_validation or 1
        return Target.of(self.observables, self.topology, size, config.has_field, config.fold, folds)

    @cached_property
    def _long_range(self) -> LongRange | None:
        return LongRange.of(self.target) if self.config.has_field else None

    @cached_property
    def problem(self) -> Problem:
        config, chain = self.config, self.chain
        weights = {o.type: o.paper_weight for o in self.observables} | (config.type_weights or {})
        return Problem(
            self.topology.sequence, chain.plan, chain.prior, self.target, config.prior_weight, self._long_range,
            weights if config.method == "paper" else None,
        )  # fmt: skip

    @cached_property
    def chain(self) -> Chain:
        config, prior = self.config, Weights.load(self._prior_path)
        if not self._long_range:
            return Chain.of(self.topology, prior, config.clash_threshold)
        field = cohesion_field(self.topology, config.conditions.temperature, config.conditions.ionic_strength)
        return Chain.of(self.topology, prior, config.clash_threshold, field, self._long_range.contacts, config.moves)

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the data were read."""
        return [f"{o.entry.file or o.where}: {note}" for o in self.observables for note in o.notes]

    @property
    def left_out(self) -> list[str]:
        """A line for each row that is to be fitted, but that no chain can meet."""
        return [
            f"{o.places[k]}: no chain can reach {o.amount(o.measured[k])}; left out of the fit, and kept in the RMSD"
            for o, rows in zip(self.observables, self.target.unreachable, strict=True)
            for k in np.flatnonzero(rows & (o.entry.use == "fit"))
        ]
