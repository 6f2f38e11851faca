"""An FX graph that is being built, and its nodes for the fake tensors and symbols of a trace."""

import operator
from typing import Any

import sympy
import torch
from torch import Tensor, fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from weft.translation.numbers import SYMBOLIC, expr_of


def map_leaves(function: Any, value: Any) -> Any:
    """Unlike a pytree's, the leaves include the parts of slices and sizes."""
    return fx.node.map_aggregate(tuple(value) if isinstance(value, torch.Size) else value, function)


class Scope:
    def __init__(self) -> None:
        self.graph = fx.Graph()
        self._tensors: dict[int, tuple[Tensor, fx.Node]] = {}
        self._symbols: dict[sympy.Basic, fx.Node] = {}
        self._optional: list[fx.Node] = []

    def has(self, tensor: Tensor) -> bool:
        return id(tensor) in self._tensors

    def knows(self, expr: sympy.Basic) -> bool:
        return expr in self._symbols or all(symbol in self._symbols for symbol in expr.free_symbols)

    def optional(self, node: fx.Node) -> fx.Node:
        """It is dropped if nothing comes to read it."""
        self._optional.append(node)
        return node

    def bind(self, node: fx.Node, value: Any) -> None:
        """The node computes what `value` stands for."""
        if isinstance(value, list | tuple):
            for position, item in enumerate(value):
                self.bind(self.optional(self.graph.call_function(operator.getitem, (node, position))), item)
        elif isinstance(value, SYMBOLIC):
            self._symbols.setdefault(expr_of(value), node)
        elif isinstance(value, Tensor) and not self.has(value):
            self._tensors[id(value)] = value, node
            if value.layout == torch.strided and not value.is_nested:
                for method, numbers in (("size", value.shape), ("stride", value.stride())):
                    for axis, number in enumerate(numbers):
                        if isinstance(number, SYMBOLIC) and not self.knows(expr_of(number)):
                            self.bind(self.optional(self.graph.call_method(method, (node, axis))), number)

    def refer(self, value: Any) -> Any:
        """The argument that stands for a value."""
        return map_leaves(self._refer_to_leaf, value)

    def tensor(self, tensor: Tensor) -> fx.Node:
        return self._tensors[id(tensor)][1]

    def symbol(self, symbol: sympy.Basic) -> fx.Node:
        return self._symbols[symbol]

    def number(self, expr: sympy.Basic) -> Any:
        if expr in self._symbols:
            return self._symbols[expr]
        symbols = {symbol: self.symbol(symbol) for symbol in expr.free_symbols}
        tracer = fx.proxy.GraphAppendingTracer(self.graph)
        proxies = {symbol: fx.Proxy(node, tracer) for symbol, node in symbols.items()}
        result = sympy_interp(PythonReferenceAnalysis, proxies, expr)
        return result.node if isinstance(result, fx.Proxy) else result

    def _refer_to_leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return self.tensor(leaf)
        if isinstance(leaf, fx.GraphModule):
            return self.graph.call_function(lambda: leaf)
        return self.number(expr_of(leaf)) if isinstance(leaf, SYMBOLIC) else leaf

    def finish(self, result: Any) -> fx.Graph:
        self.graph.output(result)
        for node in reversed(self._optional):
            if not node.users:
                self.graph.erase_node(node)
        return self.graph


class OpenScope(Scope):
    """What it does not have becomes a placeholder."""

    def __init__(self) -> None:
        super().__init__()
        self.needs: list[Any] = []

    def _placeholder(self, need: Any) -> fx.Node:
        self.needs.append(need)
        return self.graph.placeholder(f"argument{len(self.needs)}")

    def tensor(self, tensor: Tensor) -> fx.Node:
        if not self.has(tensor):
            self._tensors[id(tensor)] = tensor, self._placeholder(tensor)
        return super().tensor(tensor)

    def symbol(self, symbol: sympy.Basic) -> fx.Node:
        if symbol not in self._symbols:
            self._symbols[symbol] = self._placeholder(symbol)
        return super().symbol(symbol)
