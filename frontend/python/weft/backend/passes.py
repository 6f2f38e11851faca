"""Runs a segment's plan on PyTorch's tensors, and gives autograd its backward pass."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from weft.backend.devices import run_on

# The shape, the strides and the dtype.
Layout = tuple[Sequence[int], Sequence[int], torch.dtype]

_MOST_BACKWARD_PLANS = 8
_CPU = torch.device("cpu")
_address: Callable[[Tensor], int] = operator.methodcaller("data_ptr")


def layout_of(tensor: Tensor) -> Layout:
    return tensor.shape, tensor.stride(), tensor.dtype


def _allocate(layout: Layout, device: torch.device) -> Tensor:
    return torch.empty_strided(layout[0], layout[1], dtype=layout[2], device=device)


def _without_gaps(layout: Layout) -> Layout:
    shape, strides, dtype = layout
    return shape, torch.empty_like(torch.empty_strided(shape, strides, device="meta")).stride(), dtype


def _laid_out(tensor: Tensor, layout: Layout) -> Tensor:
    """A hook on saved tensors may give them back with other strides."""
    if layout_of(tensor) == layout:
        return tensor
    if tensor.shape != layout[0]:
        raise RuntimeError(f"a tensor that the backward pass needs had the shape {layout[0]}, and has {tensor.shape}")
    result = _allocate(layout, tensor.device)
    once = tuple(slice(None) if stride else slice(1) for stride in layout[1])
    result[once] = tensor[once]
    return result


class Passes:
    def __init__(
        self,
        plan: Any,
        device: torch.device,
        inputs: Sequence[Layout],
        outputs: Sequence[Layout],
        written: Sequence[int],
        parameters: Sequence[int],
    ) -> None:
        """The last outputs are the written inputs."""
        self.plan, self.device, self.inputs, self.parameters = plan, device, inputs, parameters
        self.tracked, self.kept = plan.tracked_outputs, plan.kept_inputs
        self._is_random = plan.is_random
        self._count = len(outputs) - len(written)
        targets = dict(enumerate(written, self._count))
        # A write that has a gradient goes through PyTorch's copy_, which records it.
        self._recorded_writes = {output: source for output, source in targets.items() if output in self.tracked}
        self._in_place = {output: source for output, source in targets.items() if output not in self.tracked}
        self._outputs = outputs
        self.gradients = [_without_gaps(inputs[position]) for position in parameters]
        leaving = [strides for _, strides, _ in self.gradients]
        self.backward_for = functools.lru_cache(_MOST_BACKWARD_PLANS)(lambda arriving: plan.backward(arriving, leaving))

    def run(self, tensors: list[Tensor]) -> Sequence[Tensor] | None:
        """Gives None, and does nothing, if a write would reach another input."""
        addresses = list(map(_address, tensors))
        if len(self._outputs) > self._count and self.plan.writes_to_shared_memory(addresses):
            return None
        random_start = self._draw() if self._is_random else 0
        if self.tracked:
            results = _Forward.apply((self, addresses, random_start), *tensors)
        else:
            results = self.forward(addresses, 0, random_start)
        if self._in_place:
            torch.autograd.graph.increment_version([tensors[source] for source in self._in_place.values()])
        for output, source in self._recorded_writes.items():
            tensors[source].copy_(results[output])
        return results

    @staticmethod
    def _draw() -> int:
        """From PyTorch's generator, so that torch.manual_seed and checkpointing repeat Weft's numbers."""
        return int(torch.randint(2**62, (), device=_CPU))

    def forward(self, addresses: list[int], saved: int, random_start: int) -> list[Any]:
        in_place, device = self._in_place, self.device
        results = [None if i in in_place else _allocate(layout, device) for i, layout in enumerate(self._outputs)]
        targets = [addresses[in_place[output]] if x is None else x.data_ptr() for output, x in enumerate(results)]
        run_on(device, self.plan, addresses, targets, saved, random_start)
        return results


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Passes, list[int], int], *tensors: Tensor) -> tuple[Any, ...]:
        ctx.passes, addresses, ctx.random_start = passes, _, _ = call
        # As an output of floats it has a history, which leads to the inputs.
        saved = torch.empty(passes.plan.saved_bytes // 4, dtype=torch.float32, device=passes.device)
        results = passes.forward(addresses, saved.data_ptr(), ctx.random_start)
        ctx.save_for_backward(saved, *(tensors[position] for position in passes.kept))
        ctx.mark_non_differentiable(*(x for i, x in enumerate(results) if x is not None and i not in passes.tracked))
        ctx.set_materialize_grads(False)
        return *results, saved

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        passes = ctx.passes
        saved, *kept = ctx.saved_tensors
        with torch.no_grad():
            kept = [_laid_out(x, passes.inputs[position]) for x, position in zip(kept, passes.kept, strict=True)]
            arriving = [_plain(given[output]) for output in passes.tracked]
        plan = passes.backward_for(tuple(None if x is None else x.stride() for x in arriving))
        leaving = {passes.parameters[i]: _allocate(passes.gradients[i], passes.device) for i in plan.reached}
        buffers = (kept, [x for x in arriving if x is not None], leaving.values())
        run_on(passes.device, plan, *([*map(_address, each)] for each in buffers), saved.data_ptr(), ctx.random_start)
        if torch.is_grad_enabled():
            sources = [saved, *(x for x in given if x is not None)]
            leaving = {position: _Final.apply([x], *sources) for position, x in leaving.items()}
        return None, *map(leaving.get, range(len(passes.inputs)))


class _Final(torch.autograd.Function):
    """Makes a second derivative an error, where a gradient without a history would silently count as a constant."""

    @staticmethod
    def forward(_: Any, gradient: list[Tensor], *sources: Tensor) -> Tensor:
        return gradient[0]

    @staticmethod
    def backward(*_: Any) -> None:
        raise RuntimeError("the weft back end gives no second derivatives; leave this part of the model uncompiled")


def _plain(gradient: Tensor | None) -> Tensor | None:
    if gradient is None or gradient._is_zerotensor():
        return None
    return gradient.to_dense().resolve_conj().resolve_neg()
