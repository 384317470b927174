"""Chains grown residue by residue, with redraws and stepping back."""

import numpy as np

from dynamice_dist.chain.builder import copy_out, place
from dynamice_dist.chain.clashes import ClashFilter, clashes
from dynamice_dist.chain.torsions import CHI1
from dynamice_dist.chain.zmatrix import ZMatrix
from dynamice_dist.kernels import inlined, kernel
from dynamice_dist.model.stepper import State, Tables, draw_token, enter_residue
from dynamice_dist.sampling.randomness import uniform

SIDE_CHAIN_TRIES = 3  # per backbone
RESIDUE_TRIES = 4  # before stepping back
MAX_SETBACKS = 2000  # without getting any further, before giving up


@inlined
def _grow_residue(
    net: Tables, state: State, plan: ZMatrix, limits: ClashFilter,
    residue: int, tokens: np.ndarray, work: np.ndarray, radii: np.ndarray, stream: np.ndarray,
) -> bool:  # fmt: skip
    """Draw and place one residue, backbone then side chain; false if every try clashed."""
    side, tries, side_tries = 0, 0, 0
    while tries < RESIDUE_TRIES:
        for slot in range(CHI1 * side, net.slots[residue] if side else CHI1):
            draw_token(net, state, tokens, residue, slot, uniform(stream))
        stage = 2 * residue + side
        if place(plan, tokens, stage, work) and not clashes(plan, limits, stage, work, radii, np.float32(1)):
            if side:
                return True
            side, side_tries = 1, 0
        else:
            side_tries += 1
            if not side or side_tries == SIDE_CHAIN_TRIES:
                side, tries = 0, tries + 1
    return False


@kernel
def grow(
    net: Tables, state: State, plan: ZMatrix, limits: ClashFilter,
    streams: np.ndarray, work: np.ndarray, tokens: np.ndarray, xyz: np.ndarray,
) -> int:  # fmt: skip
    """Fill `tokens` (chains, residues, 9) and `xyz` (chains, atoms, 3).

    Returns -1, or the index of a residue that a chain could not get past.
    """
    length = len(net.slots)
    radii = np.zeros(length, np.float32)
    failures = np.zeros(length, np.int64)  # at each residue since it was last passed
    for chain in range(len(tokens)):
        residue = furthest = setbacks = 0
        while residue < length:
            enter_residue(net, state, tokens[chain], residue)
            if _grow_residue(net, state, plan, limits, residue, tokens[chain, residue], work, radii, streams[chain]):
                failures[residue] = 0
                residue += 1
                if residue > furthest:
                    furthest, setbacks = residue, 0
            else:
                setbacks += 1
                if setbacks > MAX_SETBACKS:
                    return furthest
                failures[residue] += 1
                residue = max(0, residue - failures[residue])
        copy_out(plan, work, xyz[chain])
    return -1
