"""The GRNN one token at a time, for kernels. It gives the logits of `network.GRNN`, and a test holds it to that.

Whatever depends on the sequence or on a single token is worked out beforehand, as a table.

A torsion's bins are dealt into three combs of every third bin. Logits made of a few harmonics are so smooth that
each comb holds a third of the probability, so a draw picks a comb at random and computes only that one.
"""

from typing import NamedTuple

import numpy as np

from dynamice_dist.chain.torsions import CHI1, CHI_COUNTS, CLASS, OMEGA, PHI, PSI, SLOTS, allowed_bins
from dynamice_dist.kernels import aligned, frozen, inlined
from dynamice_dist.model.policy import Policy, offset_basis
from dynamice_dist.model.vectors import BLOCK, add, affine, choose, exponentiate, lstm_cell, packed, padded, relu
from dynamice_dist.model.weights import (
    FORBIDDEN,
    Weights,
    embedding_rows,
    input_basis,
    output_basis,
    triplets,
)

KEEP = np.float32(-1)
COMBS = 3


class Tables(NamedTuple):
    """A network folded for one sequence. Matrices are `packed`, and rows are `padded`."""

    slots: np.ndarray  # (residues,) how many tokens each has
    mlp_by_residue: np.ndarray  # (residues, hidden)
    mlp_by_token: np.ndarray  # (1 + feedback, BINS + 1, hidden)
    mlp_out: np.ndarray
    mlp_out_bias: np.ndarray
    lstm_first_input: np.ndarray
    lstm_input: np.ndarray  # per layer; the first is unused
    lstm_memory: np.ndarray  # per layer
    lstm_bias: np.ndarray  # (layers, gates)
    class_head: np.ndarray
    class_bias: np.ndarray  # (residues, BLOCK)
    backbone_head: np.ndarray  # per class, for ω and φ
    context: np.ndarray
    switches: np.ndarray  # (2,) whether the context is the memory, and whether the logits are smooth
    gates_by_residue: np.ndarray  # (residues, gates)
    gates_by_slot: np.ndarray  # (classes, SLOTS, gates)
    gates_by_token: np.ndarray  # (BINS + 1, gates)
    torsion_memory: np.ndarray
    torsion_head: np.ndarray
    torsion_bias: np.ndarray  # (residues, 8, COMBS * BLOCK)


class State(NamedTuple):
    """One chain's activations. They are kept per residue and slot, so that a redraw repeats no work."""

    memory: np.ndarray  # (residues + 1, layers, 2, width) hidden and cell state before each residue
    context: np.ndarray  # (residues, gates)
    torsion: np.ndarray  # (SLOTS, 2, width) hidden and cell state at each slot of the residue in hand
    hidden: np.ndarray
    mixed: np.ndarray
    gates: np.ndarray
    logits: np.ndarray


def _double_tanh(gates: np.ndarray) -> np.ndarray:
    return gates * np.repeat([1, 1, 2, 1], gates.shape[-1] // 4)


def _combed(logits: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """`logits` (..., BINS) with each comb in a block of its own, (..., COMBS * BLOCK)."""
    return padded(logits.reshape(*logits.shape[:-1], -1, COMBS).swapaxes(-1, -2), fill).reshape(*logits.shape[:-1], -1)


def fold(weights: Weights, sequence: str) -> Tables:
    shape = weights.shape
    # As (inputs, outputs), where torch has (outputs, inputs).
    w = {name: array.T if "weight" in name else array for name, array in weights.arrays.items()}
    types = triplets(sequence)
    own = types[:, 1]
    inputs, outputs = input_basis(shape), output_basis(shape)
    triplet = weights.arrays["embedding.weight"][embedding_rows(shape, types)].sum(1)

    of_triplet, of_class, of_torsions = np.split(w["mlp_in.weight"], np.cumsum([shape.embedding, shape.classes]))
    mlp_by_token = np.zeros((1 + shape.feedback, len(inputs), shape.mlp_hidden))
    mlp_by_token[CLASS, : shape.classes] = of_class
    mlp_by_token[OMEGA:] = inputs @ of_torsions.reshape(shape.feedback, -1, shape.mlp_hidden)

    lstm = {name.removeprefix("residue_lstm."): _double_tanh(a) for name, a in w.items() if "residue_lstm" in name}
    layers = range(shape.residue_layers)
    gates = {
        name: _double_tanh(array) for name, array in w.items() if name.startswith("torsion_") and "head" not in name
    }
    context, by_triplet, by_class = np.split(
        gates["torsion_context.weight"], [-shape.embedding - shape.classes, -shape.classes]
    )
    by_token, by_slot = np.split(gates["torsion_input.weight"], [inputs.shape[1]])
    backbone_head = w["backbone_head.weight"].reshape(shape.residue_width, shape.classes, 2, -1) @ outputs
    torsion_bias = np.where(allowed_bins()[:, OMEGA:], w["head_bias"] @ outputs, FORBIDDEN)
    return Tables(
        slots=CHI1 + CHI_COUNTS[own],
        mlp_by_residue=padded(triplet @ of_triplet + w["mlp_in.bias"]),
        mlp_by_token=padded(mlp_by_token),
        mlp_out=packed(w["mlp_out.weight"]),
        mlp_out_bias=padded(w["mlp_out.bias"]),
        lstm_first_input=packed(lstm["weight_ih_l0"]),
        lstm_input=packed(np.stack([lstm[f"weight_ih_l{k}" if k else "weight_hh_l0"] for k in layers])),
        lstm_memory=packed(np.stack([lstm[f"weight_hh_l{k}"] for k in layers])),
        lstm_bias=padded(np.stack([lstm[f"bias_ih_l{k}"] + lstm[f"bias_hh_l{k}"] for k in layers])),
        class_head=packed(w["class_head.weight"]),
        class_bias=padded(np.tile(w["class_head.bias"], (len(sequence), 1)), FORBIDDEN),
        backbone_head=packed(_combed(backbone_head.transpose(1, 2, 0, 3))),
        context=packed(context),
        switches=np.array([shape.torsions_see_memory, shape.harmonics > 0]),
        gates_by_residue=padded(triplet @ by_triplet + gates["torsion_context.bias"]),
        gates_by_slot=padded(by_class[:, None] + np.pad(by_slot, [(PSI, 0), (0, 0)])),
        gates_by_token=padded(inputs @ by_token),
        torsion_memory=packed(gates["torsion_memory.weight"]),
        torsion_head=packed(_combed(w["torsion_head.weight"] @ outputs)),
        torsion_bias=_combed(torsion_bias, FORBIDDEN)[own],
    )


def with_policy(tables: Tables, policy: Policy | None) -> Tables:
    """The tables as kernels take them, with a fit's offsets added to the logits."""
    copy = Tables(*map(aligned, tables))
    if policy is not None:
        copy.class_bias[:, : policy.classes.shape[1]] += policy.classes
        copy.torsion_bias[:, PHI - OMEGA : CHI1 - OMEGA] += policy.torsions @ _combed(offset_basis())
    return frozen(copy)


def new_state(tables: Tables) -> State:
    length = len(tables.slots)
    layers, blocks, width, _ = tables.lstm_memory.shape
    gates = tables.gates_by_residue.shape[1]
    shapes = (
        (length + 1, layers, 2, width),
        (length, gates),
        (SLOTS, 2, tables.torsion_memory.shape[1]),
        tables.mlp_by_residue.shape[1],
        len(tables.mlp_out_bias),
        max(gates, blocks * BLOCK),
        tables.torsion_bias.shape[2],
    )
    return State(*(aligned(np.zeros(shape, np.float32)) for shape in shapes))


@inlined
def enter_residue(net: Tables, state: State, tokens: np.ndarray, residue: int) -> None:
    """Step the residue level, given the `tokens` (residues, 9) before `residue`."""
    for k in range(len(state.hidden)):
        state.hidden[k] = net.mlp_by_residue[residue, k]
    for slot in range(len(net.mlp_by_token) if residue else 0):
        add(state.hidden, net.mlp_by_token[slot, tokens[residue - 1, slot]])
    relu(state.hidden)
    affine(state.mixed, net.mlp_out_bias, state.hidden, net.mlp_out)
    relu(state.mixed)

    below = state.mixed
    for layer in range(len(net.lstm_bias)):
        last, new = state.memory[residue, layer], state.memory[residue + 1, layer]
        affine(state.gates, net.lstm_bias[layer], below, net.lstm_input[layer] if layer else net.lstm_first_input)
        affine(state.gates, state.gates, last[0], net.lstm_memory[layer])
        lstm_cell(state.gates, last[1], new[1], new[0])
        below = new[0]
    seen = below if net.switches[0] else state.mixed
    affine(state.context[residue], net.gates_by_residue[residue], seen, net.context)


@inlined
def _step_torsion_level(net: Tables, state: State, tokens: np.ndarray, residue: int, slot: int) -> None:
    gates, last, new = state.gates, state.torsion[slot - 1], state.torsion[slot]
    context, by_slot = state.context[residue], net.gates_by_slot[tokens[CLASS], slot]
    by_token = net.gates_by_token[tokens[slot - 1]]
    for k in range(len(context)):
        gates[k] = context[k] + by_slot[k] + by_token[k]
    if slot > PSI:
        affine(gates, gates, last[0], net.torsion_memory)
    lstm_cell(gates, last[1], new[1], new[0])


@inlined
def draw_token(net: Tables, state: State, tokens: np.ndarray, residue: int, slot: int, chance: np.float32) -> float:
    """Draw one of a residue's `tokens` (9,) by a `chance` in [0, 1), or keep it if that is KEEP.

    Returns its probability. Call `enter_residue` first, and ask for each slot from ψ on only after the one before.
    """
    memory, draws = state.memory[residue + 1, -1, 0], chance >= 0
    head, bias, count = net.class_head, net.class_bias[residue], 16
    comb, combs, place = 0, 1, int(np.int64(tokens[slot]))
    if slot != CLASS:
        head, bias, count = net.torsion_head, net.torsion_bias[residue, slot - OMEGA], COMBS * BLOCK
        if slot < PSI:
            head = net.backbone_head[tokens[CLASS], slot - OMEGA]
        else:
            _step_torsion_level(net, state, tokens, residue, slot)
            memory = state.torsion[slot, 0]
        if net.switches[1]:
            comb = int(np.float64(chance) * COMBS) if draws else place % COMBS
            chance, combs = np.float32(np.float64(chance) * COMBS - comb), COMBS
            head, bias, count = head[comb : comb + 1], bias[comb * BLOCK :], BLOCK
        place = (place % COMBS - comb) * BLOCK + place // COMBS
    affine(state.logits, bias, memory, head)
    weights = state.logits[:count]
    total = exponentiate(weights)
    if draws:
        place = choose(weights, total * chance)
        tokens[slot] = place if slot == CLASS else place % BLOCK * COMBS + place // BLOCK + comb
    return weights[place] / (total * combs)
