"""Cuts Dynamo's graph into runs of nodes that Weft takes, and leaves the others to PyTorch as they are.

So whatever Weft lacks or does not know, from a custom op to a change of grad mode, means what it means in eager mode.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, fx
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils.checkpoint import checkpoint

from weft.backend import devices, nodes
from weft.backend.fallbacks import Fallback, Reporter, place_of
from weft.backend.scope import Scope
from weft.backend.segment import Segment
from weft.backend.segment_builder import SegmentBuilder
from weft.translation.aliases import storage_of
from weft.translation.limits import NeedsValues
from weft.translation.numbers import expr_of, numbers_in
from weft.translation.translator import Failure, tensors_in

_AUTOCAST = (torch.amp._enter_autocast, torch.amp._exit_autocast)
# The positions of the arguments that are graphs for Weft, in the ops that stay in PyTorch around them.
_BODIES = {"autograd_function_apply": (0, 1), "tag_activation_checkpoint": (0,)}


class _Unknown:
    """Stands for a value that is neither a tensor nor a number."""


def partition(module: fx.GraphModule, reporter: Reporter) -> fx.GraphModule:
    examples = [tensor for node in module.graph.nodes for tensor in tensors_in(nodes.example_of(node))]
    if nodes.is_under_transform(module.graph):
        first = next(node for node in module.graph.nodes if node.op == "call_function")
        reporter.report([Fallback("all ops", place_of(first), "in a graph with vmap, torch.func or forward mode")])
        return module
    fake_mode = _mode_of(examples)
    partitioner = _Partitioner(module, fake_mode, reporter)
    with _keeping_autocast(), torch.enable_grad(), fake_mode.shape_env.ignore_fresh_unbacked_symbols():
        return partitioner.run()


def _mode_of(examples: list[Tensor]) -> FakeTensorMode:
    modes = (tensor.fake_mode for tensor in examples if hasattr(tensor, "fake_mode"))
    return next(modes, None) or FakeTensorMode(shape_env=ShapeEnv())


@contextlib.contextmanager
def _keeping_autocast() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for kind in devices.TYPES:
            stack.enter_context(torch.autocast(kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)))
        yield


def _checkpointed(body: fx.GraphModule, *args: Any, **_: Any) -> Any:
    """Dynamo's own op would only mark the body for AOTAutograd, and keep all its values."""
    return checkpoint(body, *args, use_reentrant=False)


class _Partitioner:
    def __init__(self, module: fx.GraphModule, fake_mode: FakeTensorMode, reporter: Reporter) -> None:
        self._module, self._fake_mode, self._reporter = module, fake_mode, reporter
        self._outer = Scope()
        self._attributes: dict[str, Any] = {}
        # The fake value of each node, and the copies of those that PyTorch runs.
        self._values: dict[fx.Node, Any] = {}
        self._copies: dict[fx.Node, fx.Node] = {}
        self._positions = {node: position for position, node in enumerate(module.graph.nodes)}
        self._may_narrow = not any("as_strided" in nodes.name_of(node) for node in module.graph.nodes)
        self._builder = self._new_builder()
        # Each segment, and the storages of its inputs.
        self._segments: list[tuple[Segment, list[int]]] = []
        self._fallbacks: list[Fallback] = []

    def run(self) -> fx.GraphModule:
        for node in self._module.graph.nodes:
            if node.op == "placeholder":
                self._copy(node, nodes.example_of(node))
            elif node.op == "get_attr":
                self._copy_attribute(node)
            elif node.op != "output":
                self._take_call(node)
        self._close_segment(node)
        self._reporter.report(self._fallbacks)
        graph = self._outer.finish(fx.node.map_arg(node.args[0], self._refer))
        return fx.GraphModule(self._attributes, graph)

    def _new_builder(self) -> SegmentBuilder:
        return SegmentBuilder(self._module, self._fake_mode, self._outer, self._values)

    # Nodes that PyTorch runs

    def _refer(self, node: fx.Node) -> Any:
        return self._copies[node] if node in self._copies else self._outer.refer(self._values[node])

    def _copy(self, node: fx.Node, value: Any) -> fx.Node:
        copy = self._copies[node] = self._outer.graph.node_copy(node, self._refer)
        self._values[node] = _Unknown() if value is None else value
        self._outer.bind(copy, value)
        return copy

    def _copy_attribute(self, node: fx.Node) -> None:
        attribute = self._attributes[node.target] = functools.reduce(getattr, node.target.split("."), self._module)
        is_graph = isinstance(attribute, fx.GraphModule)
        self._outer.optional(self._copy(node, attribute if is_graph else nodes.example_of(node)))

    def _leave_to_pytorch(self, node: fx.Node, failure: Fallback | None, result: Any = None) -> None:
        operands = tensors_in([self._values[each] for each in node.all_input_nodes])
        # These read nothing that the open segment makes, so they may run before it.
        is_early = nodes.is_assertion(node) or nodes.name_of(node) == "item"
        if not (is_early and all(self._outer.has(x) and not self._builder.writes_to(x) for x in operands)):
            self._close_segment(node)
        if nodes.changes_shape_in_place(node):
            result = self._reshape_in_place(node)
        elif node.target in _AUTOCAST:
            self._values[node] = node.target(*fx.node.map_arg(node.args, self._values.__getitem__))
            self._copies[node] = self._outer.graph.node_copy(node, self._refer)
            return
        if node.op == "call_module":
            self._attributes[node.target] = self._module.get_submodule(node.target)
        copy = self._copy(node, nodes.example_of(node) if result is None else result)
        if nodes.name_of(node) in _BODIES:
            self._compile_bodies(node, copy)
        elif failure:
            self._fallbacks.append(failure)

    def _reshape_in_place(self, node: fx.Node) -> Any:
        """Dynamo's own example has its last shape already."""
        if self._values[node.args[0]] is nodes.example_of(node):
            return None
        with self._fake_mode, torch.no_grad():
            return self._builder.execute(node)

    def _compile_bodies(self, node: fx.Node, copy: fx.Node) -> None:
        name = nodes.name_of(node)
        # A backward pass runs outside the autocast that it was traced under.
        for position in _BODIES[name][: 1 if any(map(torch.is_autocast_enabled, devices.TYPES)) else None]:
            target = node.args[position].target
            self._attributes[target] = partition(self._module.get_submodule(target), self._reporter)
        if name == "tag_activation_checkpoint":
            copy.target = _checkpointed

    # Nodes that Weft may run

    def _take_call(self, node: fx.Node) -> None:
        arguments = [self._values[each] for each in node.all_input_nodes]
        operands, example = tensors_in(arguments), nodes.example_of(node)
        tensors = [*operands, *tensors_in(example)]
        is_scan = node.target is torch.ops.higher_order.scan
        if arguments and nodes.picks_a_part(node, arguments[0]):
            self._values[node] = self._builder.execute(node)
        elif nodes.changes_shape_in_place(node) or self._depends_on_values(example):
            self._leave_to_pytorch(node, None)
        elif not (is_scan or nodes.only_dispatches_ops(node)) or any(isinstance(x, _Unknown) for x in arguments):
            self._leave_to_pytorch(node, None if nodes.is_bookkeeping(node) else self._fallback(node, ""))
        elif not tensors:
            # PyTorch would simplify the terms of an assertion until it held.
            self._outer.optional(self._copy(node, self._builder.execute(node)))
        elif obstacle := next(filter(None, map(self._obstacle_in, tensors)), ""):
            self._leave_to_pytorch(node, self._fallback(node, obstacle) if tensors_in(example) else None)
        elif any(tensor.device != tensors[0].device for tensor in tensors):
            is_work = tensors_in(example) and not nodes.may_be_transfer(node)
            self._leave_to_pytorch(node, self._fallback(node, "on several devices") if is_work else None)
        else:
            self._translate(node, tensors[0].device)

    def _depends_on_values(self, example: Any) -> bool:
        return not all(self._outer.knows(expr_of(number)) for number in numbers_in(example))

    def _obstacle_in(self, tensor: Tensor) -> str:
        if self._outer.has(tensor) and (tensor.is_conj() or tensor.is_neg()):
            return "on a conjugate view from outside"
        return nodes.obstacle_in(tensor)

    def _translate(self, node: fx.Node, device: torch.device) -> None:
        if self._builder.device not in (None, device):
            self._close_segment(node)
        self._builder.device = device
        result, failure = self._builder.add(node)
        self._note_writes()
        if failure is None:
            self._values[node] = result
        elif isinstance(failure.reason, NeedsValues):
            self._leave_to_pytorch(node, None)
        else:
            # Dynamo's example would not share the storage of the tensors that were made here.
            is_usable = tensors_in(result) and not self._depends_on_values(result)
            self._leave_to_pytorch(node, self._failure(node, failure), result if is_usable else None)

    def _fallback(self, node: fx.Node, reason: str) -> Fallback:
        return Fallback(nodes.name_of(node), place_of(node), reason)

    def _failure(self, node: fx.Node, failure: Failure) -> Fallback:
        return Fallback(failure.op or nodes.name_of(node), place_of(node), str(failure.reason))

    def _note_writes(self) -> None:
        """An earlier segment's backward pass cannot read the inputs that are written to later."""
        if written := self._builder.take_new_writes():
            for segment, storages in self._segments:
                segment.unsteady |= {position for position, storage in enumerate(storages) if storage in written}

    def _close_segment(self, before: fx.Node) -> None:
        builder, self._builder = self._builder, self._new_builder()
        position = self._positions[before]
        pending = [node for node in self._values if node not in self._copies]
        live = [node for node in pending if any(self._positions[user] >= position for user in node.users)]
        needed = tensors_in([self._values[node] for node in live])
        if made := builder.finish(needed, self._may_narrow, self._reporter):
            segment, inputs = made
            self._segments.append((segment, [storage_of(tensor) for tensor in inputs]))
        for node in set(pending) - set(live):
            del self._values[node]
