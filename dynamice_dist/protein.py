"""A config with everything that it names read and checked."""

from functools import cached_property
from pathlib import Path

from dynamice_dist.chain.topology import Topology
from dynamice_dist.config import ConfigFile
from dynamice_dist.learning.state import Problem
from dynamice_dist.model.weights import SHIPPED_PRIOR, Weights
from dynamice_dist.observables import DATA_TYPES
from dynamice_dist.sampling.sampler import Chain
from dynamice_dist.scoring.scorer import Target


class Protein:
    """One protein, with what each kind of worker needs to know of it: `chain`, `target` and `problem`."""

    def __init__(self, config_path: Path) -> None:
        self.file = ConfigFile(config_path)
        self.config = config = self.file.config
        self.topology = Topology(config.sequence, config.conditions.ph)
        self.observables = [
            DATA_TYPES[entry.type](entry, self.topology, self.file.where("data", k))
            for k, entry in enumerate(config.data)
        ]
        self.target = Target(self.observables, self.topology.masses, config.ensemble_size)
        self.prior_path = config.model or SHIPPED_PRIOR

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.config.sequence, Weights.load(self.prior_path), self.config.prior_weight)

    @cached_property
    def chain(self) -> Chain:
        return Chain.of(self.topology, self.problem.prior, self.config.clash_threshold)

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the data were read."""
        return [f"{o.entry.file or o.where}: {note}" for o in self.observables for note in o.notes]
