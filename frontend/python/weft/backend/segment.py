"""A run of ops that Weft has, with a plan for each of the latest sizes that it was called with."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy
import torch
from torch import Tensor, fx

from weft import _native
from weft._graph import Graph, Value, dtype_name
from weft.backend.fallbacks import Fallback, Reporter
from weft.backend.passes import Layout, Passes, layout_of

# A plan holds its code and its constants, but no memory of a run.
MOST_PLANS = 64


class Output(NamedTuple):
    dtype: torch.dtype
    shape: Sequence[sympy.Basic]
    strides: Sequence[sympy.Basic]


@dataclass(eq=False)
class Segment:
    # Its outputs are those below, and then the last values of the written inputs.
    graph: Graph
    device: torch.device
    inputs: Sequence[Value]
    # The symbols that a call gives numbers for, with their names in the graph, if it reads them.
    numbers: dict[sympy.Basic, Value | None]
    outputs: Sequence[Output]
    written: Sequence[int]
    twin: fx.Graph
    place: str
    reporter: Reporter
    # The inputs that later nodes write to.
    unsteady: set[int] = field(default_factory=set)

    def function(self) -> Callable[..., Sequence[Tensor]]:
        passes_for = functools.lru_cache(MOST_PLANS)(self._plan)
        has_floats = not all(symbol.is_integer for symbol in self.numbers)

        def weft_segment(tensors: list[Tensor], numbers: tuple[Any, ...], twin_inputs: list[Any]) -> Sequence[Tensor]:
            parameters: tuple[int, ...] = ()
            if torch.is_grad_enabled():
                parameters = tuple([position for position, x in enumerate(tensors) if x.requires_grad])
            leaves = tuple(i for i in self.written if i in parameters and _is_leaf(tensors[i])) if parameters else ()
            # 0.0 equals -0.0.
            signs = str(numbers) if has_floats else ""
            passes = passes_for(tuple(map(layout_of, tensors)), numbers, parameters, leaves, signs)
            results = passes.run(tensors) if passes else None
            if results is None:
                results = fx.Interpreter(torch.nn.Module(), graph=self.twin).run(*twin_inputs)
            return results

        return weft_segment

    def _plan(
        self,
        layouts: Sequence[Layout],
        numbers: Sequence[Any],
        parameters: Sequence[int],
        leaves: Sequence[int],
        _: str,
    ) -> Passes | None:
        values = {symbol: sympy.S(number) for symbol, number in zip(self.numbers, numbers, strict=True)}

        def evaluated(exprs: Sequence[sympy.Basic]) -> tuple[int, ...]:
            return tuple(int(expr.xreplace(values)) for expr in exprs)

        outputs: list[Layout] = [(evaluated(x.shape), evaluated(x.strides), x.dtype) for x in self.outputs]
        outputs += [layouts[position] for position in self.written]
        graph = self._graph_for(layouts, numbers, leaves)
        try:
            plan = _native._TwoPassPlan(
                graph.text(),
                inputs=list(graph.inputs),
                input_strides=[strides for _, strides, _ in layouts],
                outputs=list(graph.outputs),
                dtypes=[dtype_name(dtype) for _, _, dtype in outputs],
                shapes=[shape for shape, _, _ in outputs],
                strides=[strides for _, strides, _ in outputs],
                in_place=[(source, target) for target, source in enumerate(self.written, len(self.outputs))],
                parameters=parameters,
                unsteady=sorted(self.unsteady.union(self.written)),
                device=str(self.device),
            )
        except _native.OutOfMemoryError:
            raise
        except _native.Error as error:
            self.reporter.report([Fallback("a run of ops", self.place, str(error))])
            return None
        return Passes(plan, self.device, layouts, outputs, self.written, parameters)

    def _graph_for(self, layouts: Sequence[Layout], numbers: Sequence[Any], leaves: Sequence[int]) -> Graph:
        graph = copy.copy(self.graph)
        graph.inputs = {
            value.text[1:]: {"dtype": dtype_name(dtype), "shape": list(shape)}
            for value, (shape, _, dtype) in zip(self.inputs, layouts, strict=True)
        }
        graph.nodes = []
        for name, number in zip(self.numbers.values(), numbers, strict=True):
            if name:
                graph.assign(name, "py.value", number)
        graph.nodes += self.graph.nodes
        # A parameter can only have been written to through detach(), which leaves no history.
        graph.outputs = graph.outputs | {f"written{i}": graph.call("detach", self.inputs[i]) for i in leaves}
        return graph


def _is_leaf(tensor: Tensor) -> bool:
    return (tensor if tensor._base is None else tensor._base).is_leaf
