"""The prior's part of the field: sticky residues and screened charges."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.pivots import SPAN
from dynamice_dist.chain.sequence import LETTERS, residue_types
from dynamice_dist.chain.topology import HISTIDINE_PKA, Topology
from dynamice_dist.model.field import Field, cohesion_energies

SHIPPED_COHESION = Path(__file__).with_name("cohesion.json")
_DEBYE_LENGTHS = 3  # beyond which charges are ignored
_RANGE = 20.0, 100.0  # Å; the least covers any two residues that could clash


class Cohesion(NamedTuple):
    stickiness: np.ndarray  # (20,) kT; a pair's well is as deep as the sum of its two
    charge_scale: float  # on the Debye-Hückel energy

    @classmethod
    def shipped(cls) -> "Cohesion":
        stored = json.loads(SHIPPED_COHESION.read_bytes())
        return cls(np.array([stored["stickiness"][letter] for letter in LETTERS]), stored["charge_scale"])


def charges(topology: Topology) -> np.ndarray:
    """Each residue's mean charge in e, the termini included, shape (residues,)."""
    by_letter = {"K": 1, "R": 1, "D": -1, "E": -1, "H": 1 / (1 + 10 ** (topology.ph - HISTIDINE_PKA))}
    values = np.array([by_letter.get(letter, 0.0) for letter in topology.sequence], float)
    values[[0, -1]] += [1 - topology.acetylated, topology.amidated - 1]
    return values


def screening(temperature: float, ionic_strength: float) -> tuple[float, float]:
    """Water's Bjerrum length in Å, and the inverse Debye length in 1/Å, at a temperature in K and in mol/l."""
    permittivity = 78.4 * np.exp(-0.0046 * (temperature - 298.15))
    bjerrum = 167_101 / (permittivity * temperature)
    return bjerrum, np.sqrt(8 * np.pi * bjerrum * ionic_strength * 6.02214e-4)


def cohesion_field(
    topology: Topology, temperature: float = 298.0, ionic_strength: float = 0.15, cohesion: Cohesion | None = None
) -> Field:
    """The field of a chain without data."""
    stickiness, charge_scale = cohesion or Cohesion.shipped()
    bjerrum, kappa = screening(temperature, ionic_strength)
    cutoff = np.clip(_DEBYE_LENGTHS / (kappa + 1e-9), *_RANGE)
    length = len(topology.sequence)
    beads = np.zeros((3, length + -length % SPAN), np.float32)
    beads[2] = -1
    beads[:, :length] = (
        stickiness[residue_types(topology.sequence)],
        charges(topology) * np.sqrt(bjerrum * charge_scale),
        np.arange(length),
    )
    constants = np.array([kappa, cutoff, np.exp(-kappa * cutoff) / cutoff, 0], np.float32)
    return Field(beads, constants, np.zeros((0, 2), np.uint32), np.zeros(length + 1, int), np.zeros((4, 0), np.float32))


@lru_cache
def _unit_field(length: int) -> Field:
    return cohesion_field(Topology("G" * length), cohesion=Cohesion(np.full(len(LETTERS), -1.0), 0.0))


def count_contacts(alphas: np.ndarray) -> np.ndarray:
    """The energy in kT that a unit less of every stickiness adds, for CA atoms (conformers, residues, 3) in Å."""
    length = alphas.shape[1]
    field = _unit_field(length)
    filled = alphas[:, np.minimum(np.arange(field.beads.shape[1]), length - 1)]
    return cohesion_energies(field, np.ascontiguousarray(filled.swapaxes(1, 2), np.float32))
