"""Runs the graph beside PyTorch, on the examples and at a second size."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

import weft
from weft import _native
from weft.export.errors import ExportError
from weft.export.rehearsal import Rehearsal
from weft.export.rounding import Judge
from weft.export.sizes import FreeSizes, Sizes, other_sizes, sizes_text
from weft.export.structures import Tensors
from weft.export.tracing import Trace
from weft.export.translator import DRAWS
from weft.translation.calls import op_name
from weft.translation.decompositions import decomposition_of


class _GivenDraws(TorchDispatchMode):
    """Weft has its own sequence of random numbers, so PyTorch is handed those that the graph drew."""

    def __init__(self, draws: Sequence[Tensor]) -> None:
        super().__init__()
        self._draws: Iterator[Tensor] = iter(draws)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        if is_random and op_name(op) not in DRAWS and (decomposition := decomposition_of(op, False)):
            with self:
                return decomposition(*args, **(kwargs or {}))
        result = op(*args, **(kwargs or {}))
        return result.copy_(next(self._draws)) if op_name(op) in DRAWS else result


def to_weft(tensors: Tensors) -> dict[str, weft.Tensor]:
    return {name: weft.from_dlpack(x.detach().cpu()).contiguous() for name, x in tensors.items()}


class Checker:
    def __init__(self, trace: Trace, rehearsal: Rehearsal, free: FreeSizes) -> None:
        """Takes the graph before it is pruned of draws that nothing reads."""
        self._trace, self._rehearsal, self._free = trace, rehearsal, free
        graph = copy.copy(trace.graph)
        self._draws = {f"draw {position}": value for position, value in enumerate(trace.draws)}
        graph.outputs, graph.inputs = graph.outputs | self._draws, dict(graph.inputs)
        graph.prune()
        self._text, self._weights = graph.text(), to_weft(trace.weights)

    def check_all(self, examples: list[Tensors]) -> list[Sizes]:
        """Returns the free sizes of each run."""
        sizes = [*map(self._free.sizes_of, examples)]
        if self._free.axes and all(each == sizes[0] for each in sizes):
            examples = [*examples, self._second_example(examples[0])]
        for inputs in examples:
            try:
                self._check(inputs)
            except (ExportError, weft.Error) as error:
                raise ExportError(f"the check at {sizes_text(self._free.sizes_of(inputs))} failed: {error}") from None
        return [*map(self._free.sizes_of, examples)]

    def _check(self, inputs: Tensors) -> None:
        lazy = _native.GraphFile.parse(self._text).build(self._weights | to_weft(inputs), "cpu")
        weft.eval(lazy)
        results = {name: torch.from_dlpack(x) for name, x in lazy.items()}
        draws = [results.pop(name) for name in self._draws]
        judge = Judge(lambda *modes: self._rehearsal.run(inputs, self._trace.written, *modes, _GivenDraws(draws)))
        if results.keys() != judge.expected.keys():
            raise ExportError(f"the graph gives {sorted(results)}, but PyTorch {sorted(judge.expected)}")
        for name in judge.expected:
            if fault := judge.fault(name, results[name]):
                raise ExportError(f"'{name}' is not PyTorch's: {fault}")

    def _second_example(self, example: Tensors) -> Tensors:
        sizes = self._free.sizes_of(example)
        allowed = (other for other in other_sizes(sizes) if other != sizes and self._trace.conditions.hold_at(other))
        reason = "the code's conditions on the sizes allow none that is near"
        for other in itertools.islice(allowed, 8):
            inputs = self._free.resized(example, other)
            try:
                self._rehearsal.run(inputs, ())
                return inputs
            except (RuntimeError, IndexError, ValueError, AssertionError) as error:
                reason = f"PyTorch refuses {sizes_text(other)}: {error}"
        raise ExportError(f"there is no second size at which to check the graph ({reason}); give one in `also_check`")
