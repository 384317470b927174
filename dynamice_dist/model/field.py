"""The field: the energy, in kT, of what shows only in space. It has cohesion, contacts and overall size."""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.builder import between, dot
from dynamice_dist.chain.pivots import SPAN, Body
from dynamice_dist.kernels import called, inlined, kernel
from dynamice_dist.model.vectors import exp

WELL = 12.0  # Å between CA atoms, at which stickiness has faded out
STICKY_APART, CHARGES_APART = 5, 2  # in sequence; nearer pairs are the network's business
KAPPA, CUTOFF, SHIFT, SIZE = range(4)
_ZERO, _ONE = np.float32(0), np.float32(1)


class Field(NamedTuple):
    """Rows of `beads` are filled up to whole blocks."""

    beads: np.ndarray  # (3, residues) stickiness in kT; charge × √(Bjerrum length in Å); index, or -1 for filling
    constants: np.ndarray  # (4,) κ in 1/Å; the range of cohesion; exp(-κr)/r there; kT per Å² of Rg²
    pairs: np.ndarray  # (pairs, 2) columns of the work array, in the order of their first residues
    before: np.ndarray  # (residues + 1,) how many pairs start before each residue
    potentials: np.ndarray  # (4, pairs) a, b, c and 1/d² of a/x⁶ + b/(1 + x⁶) + c/(1 + x²), with x = r/d


class Energies(NamedTuple):
    """A moving chain's terms in kT. Index 0 of a leading axis of two is the trial, and 1 the accepted state."""

    cohesion: np.ndarray  # (blocks, blocks) as accepted
    tiles: np.ndarray  # (blocks²,) the trial's, for `Body.tiles`
    contacts: np.ndarray  # (2, pairs)
    size: np.ndarray  # (2,)


def new_energies(field: Field) -> Energies:
    blocks = field.beads.shape[1] // SPAN
    return Energies(*(np.zeros(shape, np.float32) for shape in ((blocks, blocks), blocks**2, (2, len(field.pairs)), 2)))


@inlined
def tile_energy(field: Field, beads: np.ndarray, a: int, b: int) -> np.float32:
    """The cohesion between blocks a ≤ b of `beads` (3, residues)."""
    first, kappa, shift = b * SPAN, field.constants[KAPPA], field.constants[SHIFT]
    xs, ys, zs = beads[0, first:], beads[1, first:], beads[2, first:]
    stickies, charges, indices = field.beads[0, first:], field.beads[1, first:], field.beads[2, first:]
    energy = _ZERO
    for i in range(a * SPAN, (a + 1) * SPAN):
        x, y, z, sticky, charge = beads[0, i], beads[1, i], beads[2, i], field.beads[0, i], field.beads[1, i]
        for k in range(SPAN):
            r2 = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2 + np.float32(1e-6)
            r, apart = np.sqrt(r2), indices[k] - np.float32(i)
            well, screened = _ONE - r2 * np.float32(WELL**-2), exp(-kappa * r) / r - shift
            well = well if (well > 0) & (apart >= STICKY_APART) else _ZERO
            screened = screened if (screened > 0) & (apart >= CHARGES_APART) else _ZERO
            energy += charge * charges[k] * screened - (sticky + stickies[k]) * well * well
    return energy


@inlined
def _contact_change(field: Field, work: np.ndarray, energies: np.ndarray, end: int) -> np.float32:
    count, trial, kept = field.before[end], energies[0], energies[1]
    for k in range(count):
        line = between(work, field.pairs[k, 0], field.pairs[k, 1])
        trial[k] = dot(line, line)
    wall, step, funnel, scale = field.potentials[0], field.potentials[1], field.potentials[2], field.potentials[3]
    change = _ZERO
    for k in range(count):
        x = trial[k] * scale[k]
        trial[k] = wall[k] / (x * x * x) + step[k] / (_ONE + x * x * x) + funnel[k] / (_ONE + x)
        change += trial[k] - kept[k]
    return change


@inlined
def _size_energy(field: Field, beads: np.ndarray, length: int) -> np.float32:
    """The term in the squared radius of gyration of the first `length` beads."""
    variance = _ZERO
    for axis in range(3 if field.constants[SIZE] else 0):
        row, total, squares = beads[axis], _ZERO, _ZERO
        for k in range(length):
            total += row[k]
            squares += row[k] * row[k]
        variance += (squares - total * total / np.float32(length)) / np.float32(length)
    return field.constants[SIZE] * variance


@called
def energy_change(field: Field, body: Body, energies: Energies, first: int, end: int, tiles: int) -> float:
    """The trial's energy minus the accepted one, after a move at residues `first` to `end` with so many `tiles`."""
    energies.size[0] = _size_energy(field, body.beads[0], len(field.before) - 1)
    change = energies.size[0] - energies.size[1] + _contact_change(field, body.work[0], energies.contacts, end)
    for tile in range(tiles):
        energies.tiles[tile] = tile_energy(field, body.beads[0], body.tiles[tile, 0], body.tiles[tile, 1])
        change += energies.tiles[tile]
    for a in range((end - 1) // SPAN + 1):
        row = energies.cohesion[a, first // SPAN :]
        for b in range(len(row)):
            change -= row[b]
    return change


@called
def accept_energies(field: Field, body: Body, energies: Energies, first: int, end: int, tiles: int) -> None:
    """Keep what `energy_change` found."""
    energies.size[1] = energies.size[0]
    trial, kept = energies.contacts[0], energies.contacts[1]
    for k in range(field.before[end]):
        kept[k] = trial[k]
    for a in range((end - 1) // SPAN + 1):
        row = energies.cohesion[a, first // SPAN :]
        for b in range(len(row)):
            row[b] = 0
    for tile in range(tiles):
        energies.cohesion[body.tiles[tile, 0], body.tiles[tile, 1]] = energies.tiles[tile]


@kernel
def cohesion_energies(field: Field, beads: np.ndarray) -> np.ndarray:
    """The whole cohesion in kT of each conformer in `beads` (conformers, 3, residues filled up to blocks)."""
    energies = np.zeros(len(beads))
    for n in range(len(beads)):
        for b in range(beads.shape[2] // SPAN):
            for a in range(b + 1):
                energies[n] += tile_energy(field, beads[n], a, b)
    return energies
