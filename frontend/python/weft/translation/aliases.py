"""Makes each write reach the tensors that it reaches in PyTorch, and no others.

Whether a reshape is a view depends on strides, which Weft works out by itself. Only a write can tell the difference, so
only the tensors that are written to are given PyTorch's layout.
"""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from weft._graph import Graph, Node, Value
from weft.translation.limits import Untranslatable
from weft.translation.numbers import hint_of


def storage_of(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def axis_order(tensor: Tensor) -> list[int]:
    """From the largest stride to the smallest. Axes of size 1 keep their places."""
    axes = [axis for axis, size in enumerate(tensor.shape) if hint_of(size) != 1]
    strides = [hint_of(stride) for stride in tensor.stride()]
    ordered = iter(axes if None in strides else sorted(axes, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in axes else axis for axis in range(tensor.dim())]


def is_dense(tensor: Tensor) -> bool:
    """Whether its elements fill their span, each once, at the example's sizes."""
    expected = 1
    for axis in reversed(axis_order(tensor)):
        size, stride = hint_of(tensor.size(axis)), hint_of(tensor.stride(axis))
        if size is None or (size != 1 and stride != expected):
            return False
        expected *= size
    return True


class _Made(NamedTuple):
    value: Value
    order: Sequence[int]
    # Where nodes go that must follow its making.
    sequel: list[Node]


class Aliases:
    def __init__(self, graph: Graph) -> None:
        self.written: set[int] = set()
        self._graph = graph
        self._input_sequel: list[Node] = []
        self._owners: dict[int, list[_Made]] = {}
        self._reshaped: set[int] = set()
        self._copies: list[tuple[set[int], _Made]] = []
        self._false_views: set[int] = set()

    def note_input(self, tensor: Tensor, value: Value) -> None:
        self._owners.setdefault(storage_of(tensor), []).append(_Made(value, axis_order(tensor), self._input_sequel))

    def note_result(self, tensor: Tensor, value: Value) -> None:
        """For a result of the latest node."""
        if storage_of(tensor) not in self._owners:
            self._owners[storage_of(tensor)] = [_Made(value, axis_order(tensor), self._graph.nodes[-1].sequel)]

    def note_reshape(self, source: Tensor, result: Tensor, value: Value) -> None:
        """For the latest node, which is a view or a copy as the strides allow."""
        if storage_of(source) == storage_of(result):
            self._reshaped.add(storage_of(source))
        else:
            storages = {storage_of(source), storage_of(result)}
            self._copies.append((storages, _Made(value, (), self._graph.nodes[-1].sequel)))

    def note_false_view(self, tensor: Tensor) -> None:
        """PyTorch has a view where Weft has a copy."""
        self._false_views.add(storage_of(tensor))

    def note_write(self, tensor: Tensor) -> None:
        if storage_of(tensor) in self._false_views:
            raise Untranslatable("on a tensor that has a conjugate view")
        self.written.add(storage_of(tensor))

    def settle(self) -> None:
        """Call it once, after the last op."""
        graph = self._graph
        for storages, (value, _, sequel) in self._copies:
            if storages & self.written:
                with graph.adding_to(sequel):
                    graph.assign(value, "clone", value)
        for storage in sorted(self._reshaped & self.written):
            for value, order, sequel in self._owners[storage]:
                with graph.adding_to(sequel):
                    if order == sorted(order):
                        graph.assign(value, "contiguous", value)
                    else:
                        laid_out = graph.call("contiguous", graph.call("permute", value, order))
                        graph.assign(value, "permute", laid_out, [order.index(axis) for axis in sorted(order)])
        graph.nodes[:0] = self._input_sequel
