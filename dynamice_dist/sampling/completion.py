"""Drawing the torsions that a pool lacks, such as the side chains of a backbone, given those that it has."""

import numpy as np

from dynamice_dist.chain.torsions import ABSENT
from dynamice_dist.kernels import kernel
from dynamice_dist.model.stepper import KEEP, State, Tables, draw_token, enter_residue, fold, new_state, with_policy
from dynamice_dist.model.weights import Weights
from dynamice_dist.sampling.randomness import streams, uniform


@kernel
def _complete(net: Tables, state: State, stream: np.ndarray, tokens: np.ndarray) -> None:
    for chain in range(len(tokens)):
        for residue in range(tokens.shape[1]):
            enter_residue(net, state, tokens[chain], residue)
            own = tokens[chain, residue]
            for slot in range(net.slots[residue]):
                draw_token(net, state, own, residue, slot, uniform(stream) if own[slot] == ABSENT else KEEP)


def complete(prior: Weights, sequence: str, tokens: np.ndarray, seed: int) -> np.ndarray:
    """`tokens` (conformers, residues, 9), with every ABSENT one that the residue should have drawn from `prior`."""
    net, whole = with_policy(fold(prior, sequence), None), tokens.copy()
    _complete(net, new_state(net), streams(seed, 0, 1)[0], whole)
    return whole
