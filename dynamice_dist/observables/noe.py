"""NOE distances."""

from dynamice_dist.chain.topology import Topology
from dynamice_dist.observables._base import Entry
from dynamice_dist.observables._distances import PAIR_LAYOUT, VALUE_COLUMNS, Distances


class Noes(Distances):
    type = "noe"
    default_error = 1.0

    def __init__(self, entry: Entry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        self._bind(self._read(PAIR_LAYOUT, VALUE_COLUMNS), topology)
