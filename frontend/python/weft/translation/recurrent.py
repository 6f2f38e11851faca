"""PyTorch's recurrent layers as loops, so that their length may be free."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]
Scan = Callable[[Step, Sequence[Tensor], Sequence[Tensor]], list[Tensor]]


def _lstm(given: Tensor, recalled: Tensor, _: Tensor, cell: Tensor) -> list[Tensor]:
    admit, keep, candidate, show = (given + recalled).chunk(4, -1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return [show.sigmoid() * cell.tanh(), cell]


def _gru(given: Tensor, recalled: Tensor, hidden: Tensor) -> list[Tensor]:
    (reset, keep, _), new, old = (given + recalled).chunk(3, -1), given.chunk(3, -1)[2], recalled.chunk(3, -1)[2]
    candidate = (new + reset.sigmoid() * old).tanh()
    return [(hidden - candidate) * keep.sigmoid() + candidate]


CELLS: dict[str, Step] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda given, recalled, _: [(given + recalled).tanh()],
    "rnn_relu": lambda given, recalled, _: [(given + recalled).relu()],
}


def _one_direction(
    scan: Scan, cell: Step, x: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], has_biases: bool
) -> list[Tensor]:
    biases = weights[2:4] if has_biases else (None, None)

    def step(*arguments: Tensor) -> list[Tensor]:
        *before, given = arguments
        after = list(cell(given, F.linear(before[0], weights[1], biases[1]), *before))
        if len(weights) % 2:
            after[0] = F.linear(after[0], weights[-1])
        return [*after, after[0]]

    return scan(step, states, [F.linear(x, weights[0], biases[0])])


def recurrent_layers(
    scan: Scan,
    cell: Step,
    x: Tensor,
    first: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    directions = 1 + bidirectional
    count = len(weights) // (layers * directions)
    x = x.transpose(0, 1) if batch_first else x
    last = []
    for layer in range(layers):
        x = F.dropout(x, dropout, train and layer > 0)
        outputs = []
        for backward in range(directions):
            at = layer * directions + backward
            states = [each[at] for each in ([first] if isinstance(first, Tensor) else first)]
            own = weights[at * count : (at + 1) * count]
            *states, output = _one_direction(scan, cell, x.flip(0) if backward else x, states, own, has_biases)
            outputs.append(output.flip(0) if backward else output)
            last.append(states)
        x = torch.cat(outputs, -1) if bidirectional else outputs[0]
    return x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*last, strict=True))
