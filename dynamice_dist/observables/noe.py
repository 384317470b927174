"""NOE distances."""

from dynamice_dist.chain.topology import Topology
from dynamice_dist.observables._distances import VALUE_COLUMNS, DistanceEntry, Distances, pair_layout


class Noes(Distances):
    type = "noe"
    default_error = 1.0

    def __init__(self, entry: DistanceEntry, topology: Topology, where: str) -> None:
        super().__init__(entry, topology, where)
        self._bind(self._read(pair_layout("max", "min"), VALUE_COLUMNS), topology)
