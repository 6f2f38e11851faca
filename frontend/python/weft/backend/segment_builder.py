"""Translates a run of Dynamo's nodes, and puts one call in their place.

Only tensors with memory of their own leave a segment. PyTorch makes the views of them again, so they alias as in eager
mode, and autograd knows them for views.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor, fx
from torch._subclasses.fake_tensor import FakeTensorMode

from weft._graph import Value
from weft.backend import nodes
from weft.backend.fallbacks import Reporter, place_of
from weft.backend.scope import OpenScope, Scope
from weft.backend.segment import Output, Segment
from weft.translation import calls
from weft.translation.aliases import is_dense, storage_of
from weft.translation.limits import NeedsValues, Untranslatable
from weft.translation.numbers import SYMBOLIC, expr_of, numbers_in
from weft.translation.translator import Failure, Translator, tensors_in

_ARITHMETIC = {name + ending for name in ("add", "sub", "mul", "div") for ending in ("", "_")}


def call_node(node: fx.Node, args: Any, kwargs: Any) -> Any:
    if node.op == "call_method":
        return getattr(args[0], node.target)(*args[1:], **kwargs)
    return node.target(*args, **kwargs)


class _SegmentTranslator(Translator):
    def __init__(self, fake_mode: FakeTensorMode, outer: Scope) -> None:
        super().__init__(fake_mode)
        self._outer = outer
        # Tensors, and numbers with the dtypes in which they come as tensors.
        self.tensor_inputs: list[tuple[Tensor, Value]] = []
        self.number_inputs: dict[tuple[sympy.Basic, torch.dtype], Value] = {}

    def import_tensor(self, tensor: Tensor) -> Value:
        if not self._outer.has(tensor):
            raise Untranslatable("with a tensor that is not in the graph")
        self.tensor_inputs.append((tensor, self.graph.declare("input", tensor.dtype, [])))
        return self.tensor_inputs[-1][1]

    def import_number(self, number: Any) -> Any:
        for symbol in expr_of(number).free_symbols - self.numbers.symbols.keys():
            if not self._outer.knows(symbol):
                raise NeedsValues
            self.numbers.symbols[symbol] = self.graph.new_value()
        return super().import_number(number)

    def operands_of(self, call: calls.Call, result: Any) -> list[Any]:
        """A number that changes, such as a rate, comes as a tensor where it can, and then needs no new plan."""
        dtypes = {tensor.dtype for tensor in tensors_in([call.args, result])}
        if call.op not in _ARITHMETIC or dtypes not in ({torch.float32}, {torch.float64}, {torch.int64}):
            return super().operands_of(call, result)
        return [self._as_tensor(x, result.dtype) if isinstance(x, SYMBOLIC) else self.operand(x) for x in call.args]

    def _as_tensor(self, number: Any, dtype: torch.dtype) -> Value:
        key = expr_of(number), dtype
        if not self._outer.knows(key[0]):
            raise NeedsValues
        if key not in self.number_inputs:
            self.number_inputs[key] = self.graph.declare("number", dtype, [])
        return self.number_inputs[key]


class SegmentBuilder:
    def __init__(
        self, module: fx.GraphModule, fake_mode: FakeTensorMode, outer: Scope, values: Mapping[fx.Node, Any]
    ) -> None:
        self._module, self._outer, self._values = module, outer, values
        self._translator = _SegmentTranslator(fake_mode, outer)
        # Each node that was translated, with its arguments and its result.
        self._calls: list[tuple[fx.Node, Any, Any]] = []
        # By a tensor's id: the position of the call that made it.
        self._makers: dict[int, int] = {}
        self._written: set[int] = set()
        self._known_writes: set[int] = set()
        # That of all its tensors, once it has any.
        self.device: torch.device | None = None

    def execute(self, node: fx.Node) -> Any:
        return call_node(node, *fx.node.map_arg((node.args, node.kwargs), self._values.__getitem__))

    def writes_to(self, tensor: Tensor) -> bool:
        return storage_of(tensor) in self._written

    def take_new_writes(self) -> set[int]:
        """Those of a node that failed count too, since PyTorch will do them."""
        new = self._translator.aliases.written - self._known_writes
        self._known_writes |= new
        return new

    def add(self, node: fx.Node) -> tuple[Any, Failure | None]:
        """After a failure, the segment takes no more nodes."""
        translator = self._translator
        length = len(translator.graph.nodes)
        arguments = fx.node.map_arg((node.args, node.kwargs), self._values.__getitem__)
        examples = [nodes.example_of(each) for each in (node, *node.all_input_nodes)]
        translator.needs_gradients = any(tensor.requires_grad for tensor in tensors_in(examples))
        result = None
        try:
            with translator.translating(), torch._C._AutoDispatchBelowADInplaceOrView():
                result = self._trace(node, *arguments)
        except Untranslatable as reason:
            translator.failures.append(Failure("", reason))
        except (RuntimeError, NotImplementedError) as error:
            translator.failures.append(Failure("", Untranslatable(str(error).partition("\n")[0])))
        fresh = [tensor for tensor in tensors_in(result) if not self._outer.has(tensor)]
        if not translator.failures and not all(map(translator.knows, fresh)):
            translator.failures.append(Failure("", Untranslatable()))
        if translator.failures:
            del translator.graph.nodes[length:]
            return result, translator.failures[0]
        if fresh or len(translator.graph.nodes) > length:
            for tensor in fresh:
                self._makers.setdefault(id(tensor), len(self._calls))
            self._calls.append((node, arguments, result))
        self._written = set(translator.aliases.written)
        return result, None

    def _trace(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        if node.target is not torch.ops.higher_order.scan:
            return call_node(node, args, kwargs)
        body, first, sequences, others = itertools.chain(args, kwargs.values())
        return tuple(self._translator.scan(lambda *given: self._trace_body(body, [*given, *others]), first, sequences))

    def _trace_body(self, body: fx.GraphModule, arguments: Sequence[Any]) -> Any:
        values = dict(zip(body.graph.find_nodes(op="placeholder"), arguments, strict=True))
        for node in body.graph.nodes:
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "output":
                return args[0]
            if node.op == "get_attr":
                values[node] = getattr(body, node.target)
            elif node.target is torch.ops.higher_order.scan or nodes.only_dispatches_ops(node):
                values[node] = self._trace(node, args, kwargs)
            elif node.op != "placeholder":
                raise Untranslatable(f"with {nodes.name_of(node)} in its body")

    # Closing

    def _source_of(self, tensor: Tensor) -> Tensor | None:
        """The argument of which it is a view."""
        _, arguments, _ = self._calls[self._makers[id(tensor)]]
        return next((x for x in tensors_in(arguments) if storage_of(x) == storage_of(tensor)), None)

    def _is_own(self, tensor: Tensor) -> bool:
        return id(tensor) in self._makers and not self._outer.has(tensor)

    def _outputs_for(self, needed: Sequence[Tensor], may_narrow: bool) -> list[Tensor]:
        """The owners of their memory. A dense view that is all that is left of its owner takes that place."""
        views: defaultdict[int, dict[int, Tensor]] = defaultdict(dict)
        owners = {}
        for tensor in filter(self._is_own, needed):
            owner = tensor
            while self._is_own(owner) and (source := self._source_of(owner)) is not None:
                owner = source
            if self._is_own(owner):
                owners[id(owner)], views[id(owner)][id(tensor)] = owner, tensor
        outputs = []
        for key, owner in owners.items():
            view, *others = views[key].values()
            is_plain = is_dense(view) and not (view.is_conj() or view.is_neg())
            outputs.append(view if may_narrow and is_plain and not others else owner)
        return outputs

    def _replay(self, scope: Scope, position: int) -> None:
        node, arguments, result = self._calls[position]
        args, kwargs = fx.node.map_aggregate(arguments, lambda leaf: self._refer(scope, leaf))
        scope.bind(scope.graph.create_node(node.op, node.target, tuple(args), dict(kwargs)), result)

    def _refer(self, scope: Scope, leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and id(leaf) in self._makers and not scope.has(leaf):
            source = self._source_of(leaf)
            if source is None:
                # A view reads nothing but the shape and the dtype of any other argument.
                shape = [scope.refer(size) for size in leaf.shape]
                return scope.graph.call_function(_like, (shape, leaf.dtype, leaf.device))
            self._replay(scope, self._makers[id(leaf)])
        return scope.refer(leaf)

    def finish(
        self, needed: Sequence[Tensor], may_narrow: bool, reporter: Reporter
    ) -> tuple[Segment, list[Tensor]] | None:
        """Makes the needed tensors in the outer graph. Returns the segment and its inputs, if it does any work."""
        outputs = self._outputs_for(needed, may_narrow)
        made = self._make_segment(outputs, reporter) if outputs or self._written else None
        for tensor in needed:
            self._refer(self._outer, tensor)
        return made

    def _make_segment(self, outputs: Sequence[Tensor], reporter: Reporter) -> tuple[Segment, list[Tensor]]:
        translator, graph = self._translator, self._translator.graph
        translator.aliases.settle()
        # The same nodes for PyTorch, for the inputs that no plan can take.
        twin = OpenScope()
        for position in range(len(self._calls)):
            self._replay(twin, position)
        inputs = [(tensor, value) for tensor, value in translator.tensor_inputs if twin.has(tensor)]
        written = [position for position, (tensor, _) in enumerate(inputs) if self.writes_to(tensor)]
        strides = [
            x.stride() if is_dense(x) else torch._prims_common.make_contiguous_strides_for(x.shape) for x in outputs
        ]
        sizes = {symbol for x in numbers_in([outputs, strides]) for symbol in expr_of(x).free_symbols}
        graph.outputs = {f"output{position}": translator.value_of(x) for position, x in enumerate(outputs)}
        graph.outputs |= {f"written{position}": inputs[position][1] for position in written}
        read = graph.prune()
        named = {symbol: value for symbol, value in translator.numbers.symbols.items() if value.text[1:] in read}
        symbols = sorted(sizes | named.keys(), key=str)

        tensors = [self._outer.tensor(tensor) for tensor, _ in inputs]
        for expr, dtype in translator.number_inputs:
            tensors.append(self._outer.graph.call_function(_as_tensor, (self._outer.number(expr), dtype, self.device)))
        numbers = [self._outer.symbol(symbol) for symbol in symbols]
        segment = Segment(
            graph=graph,
            device=self.device,
            inputs=[*(value for _, value in inputs), *translator.number_inputs.values()],
            numbers={symbol: named.get(symbol) for symbol in symbols},
            outputs=[
                Output(x.dtype, [*map(expr_of, x.shape)], [*map(expr_of, each)])
                for x, each in zip(outputs, strides, strict=True)
            ],
            written=written,
            twin=twin.finish([twin.tensor(x) for x in outputs]),
            place=place_of(self._calls[0][0]),
            reporter=reporter,
        )
        needs = [self._outer.refer(x) if isinstance(x, Tensor) else self._outer.symbol(x) for x in twin.needs]
        call = self._outer.graph.call_function(segment.function(), (tensors, tuple(numbers), needs))
        self._outer.bind(call, list(outputs))
        return segment, [tensor for tensor, _ in inputs]


def _as_tensor(number: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.scalar_tensor(number, dtype=dtype, device=device)


def _like(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty((), dtype=dtype, device=device).expand(shape)
