"""The GRNN in torch: the probabilities of given conformers, for training. `stepper` draws from it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, one_hot

from dynamice_dist.chain.sequence import LETTERS
from dynamice_dist.chain.torsions import ABSENT, CLASS, OMEGA, PSI, SLOTS, allowed_bins
from dynamice_dist.model.weights import FORBIDDEN, Shape, Weights, embedding_rows, input_basis, output_basis


class GRNN(nn.Module):
    """Two levels of recurrence: one along the residues, and one along the torsions within each.

    The residue level reads the triplet and the last residue's tokens, and gives the class, then ω and φ for
    that class. The torsion level reads the last torsion, and gives ψ, χ1, χ2 and so on.
    """

    inputs: Tensor
    outputs: Tensor
    forbidden: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        forbidden = np.where(allowed_bins(), 0, FORBIDDEN).astype(np.float32)
        for name, array in {
            "inputs": input_basis(shape),
            "outputs": output_basis(shape),
            "forbidden": forbidden,
        }.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)
        features, outputs = self.inputs.shape[1], len(self.outputs)

        self.embedding = nn.Embedding(20**3 if shape.whole_triplets else 20 * 3, shape.embedding)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.mlp_in = nn.Linear(shape.embedding + shape.classes + shape.feedback * features, shape.mlp_hidden)
        self.mlp_out = nn.Linear(shape.mlp_hidden, shape.mlp_out)
        self.residue_lstm = nn.LSTM(
            shape.mlp_out, shape.residue_width, shape.residue_layers, batch_first=True, dropout=shape.dropout
        )
        self.class_head = nn.Linear(shape.residue_width, shape.classes)
        self.backbone_head = nn.Linear(shape.residue_width, shape.classes * 2 * outputs, bias=False)

        context = shape.residue_width if shape.torsions_see_memory else shape.mlp_out
        self.torsion_context = nn.Linear(context + shape.embedding + shape.classes, 4 * shape.torsion_width)
        self.torsion_input = nn.Linear(features + SLOTS - PSI, 4 * shape.torsion_width, bias=False)
        self.torsion_memory = nn.Linear(shape.torsion_width, 4 * shape.torsion_width, bias=False)
        self.torsion_head = nn.Linear(shape.torsion_width, outputs, bias=False)
        self.head_bias = nn.Parameter(torch.zeros(len(LETTERS), SLOTS - OMEGA, outputs))

    @classmethod
    def from_weights(cls, weights: Weights) -> "GRNN":
        network = cls(weights.shape)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.arrays.items()})
        return network.eval()

    def weights(self, about: str = "") -> Weights:
        return Weights(self.shape, {name: t.cpu().numpy().copy() for name, t in self.state_dict().items()}, about)

    def _first_layer(self, triplet: Tensor, classes: Tensor, tokens: Tensor) -> Tensor:
        """`mlp_in` on the triplet and the last residue's tokens. A torsion's part in it is a row of a table."""
        shape, count = self.shape, len(self.inputs)
        by_triplet, by_class, by_torsions = self.mlp_in.weight.T.tensor_split(
            [shape.embedding, shape.embedding + shape.classes]
        )
        table = (self.inputs @ by_torsions.reshape(shape.feedback, self.inputs.shape[1], -1)).flatten(0, 1)
        rows = tokens[:, :-1, OMEGA : OMEGA + shape.feedback] + count * torch.arange(shape.feedback).to(tokens)
        last = embedding_bag(rows.flatten(0, 1), table, mode="sum").unflatten(0, rows.shape[:2])
        last = nn.functional.pad(last + classes[:, :-1] @ by_class, (0, 0, 1, 0))
        return triplet @ by_triplet + self.mlp_in.bias + last

    def forward(self, types: np.ndarray, tokens: Tensor, slots: Sequence[int] = range(SLOTS)) -> list[Tensor]:
        """The logits of each token, given those before it.

        Args:
            types: Residue triplets, (chains or 1, residues, 3).
            tokens: int64 (chains, residues, 9).
            slots: Which of a residue's tokens to give logits for.

        Returns:
            Per slot, (chains, residues, classes) for the class and (chains, residues, BINS) for a torsion.
        """
        shape, device = self.shape, tokens.device
        chains, length = tokens.shape[:2]
        own = torch.as_tensor(types[..., 1], device=device)
        triplet = self.embedding(torch.as_tensor(embedding_rows(shape, types), device=device)).sum(-2)
        triplet = triplet.expand(chains, -1, -1)
        classes = one_hot(tokens[..., CLASS], shape.classes).to(triplet.dtype)

        mixed = self.mlp_out(self._first_layer(triplet, classes, tokens).relu()).relu()
        memory = self.residue_lstm(mixed)[0]
        by_class = self.backbone_head(memory).view(chains, length, shape.classes, 2, -1)
        heads = list((by_class * classes[..., None, None]).sum(2).unbind(2))

        context = memory if shape.torsions_see_memory else mixed
        context = self.torsion_context(torch.cat([context, triplet, classes], -1))
        by_token, by_slot = self.torsion_input.weight.T.split([self.inputs.shape[1], SLOTS - PSI])
        by_token = self.inputs @ by_token
        hidden = cell = context.new_zeros(chains, length, shape.torsion_width)
        for slot in range(PSI, max(slots) + 1):
            gates = context + by_slot[slot - PSI] + embedding(tokens[..., slot - 1], by_token)
            enter, keep, new, show = (gates + self.torsion_memory(hidden) if slot > PSI else gates).chunk(4, -1)
            cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
            hidden = show.sigmoid() * cell.tanh()
            heads.append(self.torsion_head(hidden))

        logits = []
        for slot in slots:
            if slot == CLASS:
                logits.append(self.class_head(memory))
            else:
                head = heads[slot - OMEGA] + embedding(own, self.head_bias[:, slot - OMEGA])
                logits.append((head @ self.outputs).add_(self.forbidden[own, slot]))
        return logits

    def log_probabilities(self, types: np.ndarray, tokens: Tensor) -> Tensor:
        """Each token's log-probability, (chains, residues, 9); 0 where it is ABSENT. Arguments as `forward`."""
        columns = [
            -nn.functional.cross_entropy(logits.flatten(0, 1), token.flatten(), ignore_index=ABSENT, reduction="none")
            for logits, token in zip(self(types, tokens), tokens.unbind(-1), strict=True)
        ]
        return torch.stack(columns, -1).view(tokens.shape)
