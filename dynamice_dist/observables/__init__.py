"""The data types. Each public module here defines one, and is found without being listed anywhere."""

import importlib
import pkgutil

from dynamice_dist.observables._base import DATA_TYPES, Observable
from dynamice_dist.observables._calibration import QUADRATIC_SIGMAS, Calibration, damping
from dynamice_dist.observables._entry import Entry
from dynamice_dist.observables._size import expected_rg

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["DATA_TYPES", "QUADRATIC_SIGMAS", "Calibration", "Entry", "Observable", "damping", "expected_rg"]
