"""Adds each ATen op that runs on fake tensors to a graph file."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from weft._graph import Graph, Value, dtype_name, encode
from weft.translation import calls
from weft.translation.aliases import Aliases, storage_of
from weft.translation.decompositions import Decomposition, decomposition_of
from weft.translation.limits import DTYPES, NeedsValues, Untranslatable
from weft.translation.numbers import SYMBOLIC, Numbers, expr_of, hint_of, unknown_symbols
from weft.translation.recurrent import CELLS, Step, recurrent_layers

_END = 2**63 - 1
_QUESTIONS = set(
    """prim.device prim.layout size sym_size stride sym_stride numel sym_numel dim storage_offset sym_storage_offset
    is_contiguous sym_is_contiguous is_strides_like_format is_non_overlapping_and_dense result_type is_same_size
    is_floating_point is_complex is_conj is_neg is_signed promote_types can_cast _has_compatible_shallow_copy_type
    _assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size cudnn_is_acceptable""".split()
)
_VIEWS_OR_COPIES = {"reshape", "flatten", "unflatten", "view_as", "contiguous"}
# Their schemas do not say that they update the running statistics, if this argument is true.
_SIDE_WRITES = {"batch_norm": "training", "native_batch_norm": "training", "instance_norm": "use_input_stats"}


class Failure(NamedTuple):
    op: str
    reason: Untranslatable

    def __str__(self) -> str:
        return self.op + (f" ({self.reason})" if str(self.reason) else "")


def tensors_in(values: Any) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(values) if isinstance(leaf, Tensor)]


def written_by(op: OpOverload, arguments: dict[str, Any]) -> list[Tensor]:
    if torch.Tag.inplace_view in op.tags:
        return []
    names = [each.name for each in op._schema.arguments if each.alias_info and each.alias_info.is_write]
    if arguments.get(_SIDE_WRITES.get(calls.op_name(op), "")):
        names += ["running_mean", "running_var"]
    return tensors_in([arguments[name] for name in names])


class Translator(TorchDispatchMode):
    """A method named `_op_NAME` translates the op NAME. Others are spelt by `calls`, or else decomposed."""

    # Whether the graph will be run op by op, so that sizes and numbers may depend on values.
    may_read_values = False

    def __init__(self, fake_mode: FakeTensorMode) -> None:
        super().__init__()
        self.fake_mode = fake_mode
        self.graph = Graph()
        self.numbers = Numbers(self.graph)
        self.aliases = Aliases(self.graph)
        self.failures: list[Failure] = []
        # Whether gradients will be taken of the ops that follow.
        self.needs_gradients = False
        # Holding each tensor keeps its id unique.
        self._values: dict[int, tuple[Tensor, Value]] = {}
        self._open_ops: list[OpOverload] = []

    def import_tensor(self, tensor: Tensor) -> Value:
        """Gives the value of a tensor that no translated op has made."""
        raise NotImplementedError

    def import_number(self, number: Any) -> Any:
        return self.numbers.value(expr_of(number))

    @contextlib.contextmanager
    def translating(self) -> Iterator[None]:
        # A cast that autocast remembers would never be dispatched.
        caches_casts = torch.is_autocast_cache_enabled()
        torch.set_autocast_cache_enabled(False)
        try:
            with self.fake_mode, enable_python_dispatcher(), self:
                yield
        finally:
            torch.set_autocast_cache_enabled(caches_casts)

    # Tensors and their values

    def bind(self, tensor: Tensor, value: Value) -> None:
        self._values[id(tensor)] = tensor, value

    def knows(self, tensor: Tensor) -> bool:
        return id(tensor) in self._values

    def fake(self, tensor: Tensor) -> Tensor:
        return tensor

    def value_of(self, tensor: Tensor) -> Value:
        tensor = self.fake(tensor)
        if not self.knows(tensor):
            value = self.import_tensor(tensor)
            self.bind(tensor, value)
            self.aliases.note_input(tensor, value)
        return self._values[id(tensor)][1]

    def operand(self, x: Any) -> Any:
        if isinstance(x, Tensor):
            is_detached = self.needs_gradients and not torch.is_grad_enabled()
            return self.graph.call("detach", self.value_of(x)) if is_detached else self.value_of(x)
        if isinstance(x, complex):
            return self.graph.complex_number(x)
        if isinstance(x, list | tuple):
            return [self.operand(item) for item in x]
        return self.import_number(x) if isinstance(x, SYMBOLIC) else x

    def literal(self, tensor: Tensor) -> Value:
        """For a real tensor."""
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            is_complex = tensor.is_complex()
            tensor = torch.view_as_real(tensor.resolve_conj()) if is_complex else tensor
            elements = tensor.tolist()
        if tensor.dim() and tensor.numel():
            value = self.graph.call("tensor", elements, dtype=tensor.dtype)
        else:
            value = self.graph.call("full", list(tensor.shape), elements if tensor.numel() else 0, dtype=tensor.dtype)
            value.number = elements if tensor.numel() else None
        return self.graph.call("view_as_complex", value) if is_complex else value

    def give(self, result: Any, values: Any) -> Any:
        """Lets the latest node's values stand for the result's tensors."""
        for tensor, value in zip(tensors_in(result), values if isinstance(values, list) else [values], strict=False):
            self.bind(tensor, value)
            self.aliases.note_result(tensor, value)
            # A size that depends on values, as after x[mask], is read from the first tensor that has it.
            for axis, size in enumerate(tensor.shape if self.may_read_values else ()):
                if expr_of(size).is_Symbol and not self.numbers.knows(expr_of(size)):
                    self.numbers.symbols[expr_of(size)] = self.graph.call("size", value, axis)
        return result

    # Dispatch

    def __torch_dispatch__(self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = calls.op_name(op), kwargs or {}
        if name in _QUESTIONS or name.startswith("profiler."):
            return op(*args, **kwargs)
        if name in ("lift_fresh", "lift_fresh_copy") and not isinstance(args[0], FakeTensor):
            return self.give(op(*args), self.literal(args[0]))
        given, (args, kwargs) = args, pytree.tree_map_only(Tensor, self.fake, (args, kwargs))
        try:
            result = self._translate(op, name, args, kwargs)
        except Untranslatable as reason:
            if self._open_ops:
                raise
            # Going on lets one message name all that is missing.
            self.failures.append(Failure(name, reason))
            result = op(*args, **kwargs)
            for tensor in tensors_in(result):
                self._values.setdefault(id(tensor), (tensor, Value("%failed")))
        return given[0] if args and result is args[0] else result

    def _translate(self, op: OpOverload, name: str, args: Any, kwargs: Any) -> Any:
        arguments = calls.named_arguments(op, args, kwargs)
        written = written_by(op, arguments)
        for tensor in written:
            self.value_of(tensor)
            self.aliases.note_write(tensor)
            self.fake_mode.epoch += 1  # Forgets what item() and nonzero() gave.
        if any(isinstance(value, torch.Generator) for value in arguments.values()):
            raise Untranslatable("with a generator")
        if arguments.get("sparse") and self.needs_gradients:
            raise Untranslatable("with a sparse gradient")
        if name in CELLS and op._overloadname == "input":
            return self._decompose(op, functools.partial(recurrent_layers, self.scan, CELLS[name]), args, kwargs)

        refusal = Untranslatable()
        name = name.removesuffix("_") if torch.Tag.inplace_view in op.tags else name
        if not any(each.is_out for each in op._schema.arguments):
            try:
                if rule := getattr(self, "_op_" + name, None):
                    return rule(functools.partial(self._run, op, args, kwargs), *args, **kwargs)
                if call := calls.spell(op, name, arguments):
                    return self._call(call, op, args, kwargs, bool(written))
            except Untranslatable as reason:
                if reason.is_final:
                    raise
                refusal = reason
        decomposition = decomposition_of(op, self.needs_gradients)
        if decomposition is None or op in self._open_ops:
            raise refusal
        try:
            result = self._decompose(op, decomposition, args, kwargs)
        except Untranslatable as reason:
            raise reason if reason.is_final or not str(refusal) else refusal from None
        return result if decomposition == op.decompose or written else self._adopt(result, op, args, kwargs)

    def _run(self, op: OpOverload, args: Any, kwargs: Any) -> Any:
        """The fake result."""
        result = op(*args, **kwargs)
        for tensor in tensors_in(result):
            if tensor.dtype not in DTYPES.values():
                raise Untranslatable(f"with the dtype {dtype_name(tensor.dtype)}")
            if tensor.layout != torch.strided:
                raise Untranslatable(f"with the layout {tensor.layout}")
        if not self.may_read_values and unknown_symbols(result) - unknown_symbols((args, kwargs)):
            raise NeedsValues
        return result

    def _call(self, call: calls.Call, op: OpOverload, args: Any, kwargs: Any, writes: bool) -> Any:
        source = args[0] if args and isinstance(args[0], Tensor) else None
        is_in_place_view = torch.Tag.inplace_view in op.tags
        before = [source.detach(), *call.args[1:]] if source is not None and is_in_place_view else call.args
        result = self._run(op, args, kwargs)
        if result is source and not writes and not is_in_place_view:
            self.value_of(source)
            return result
        if not tensors_in(result) and not isinstance(result, list):
            raise NeedsValues
        calls.name_dtype(call, result)
        calls.verify(call._replace(args=before), result)
        operands = self.operands_of(call, result)
        keywords = {key: self.operand(value) for key, value in call.kwargs.items()}
        if writes and result is source:
            self.graph.effect(call.op, *operands, **keywords)
            return result
        if isinstance(result, Tensor) or call.results == 1:
            values = [self.graph.call(call.op, *operands, **keywords)]
        else:
            values = self.graph.call_for(len(result), call.op, *operands, **keywords)
        self.graph.nodes[-1].writes = writes
        if call.op in _VIEWS_OR_COPIES:
            self.aliases.note_reshape(source, result, values[0])
        elif call.op in ("conj", "neg") and storage_of(result) == storage_of(source):
            self.aliases.note_false_view(result)
        return self.give(result, values)

    def operands_of(self, call: calls.Call, result: Any) -> list[Any]:
        return self.operand(call.args)

    def _decompose(self, op: OpOverload, decomposition: Decomposition, args: Any, kwargs: Any) -> Any:
        self._open_ops.append(op)
        try:
            with self, torch._C.DisableTorchFunction(), torch._C._AutoDispatchBelowADInplaceOrView():
                return decomposition(*args, **kwargs)
        finally:
            self._open_ops.pop()

    def _adopt(self, parts: Any, op: OpOverload, args: Any, kwargs: Any) -> Any:
        """Gives the values of a decomposition to results with the op's own strides and aliases."""
        result = self._run(op, args, kwargs)
        for tensor, part in zip(pytree.tree_leaves(result), pytree.tree_leaves(parts), strict=True):
            if part is None:
                continue
            if (tensor.dtype, tensor.dim()) != (part.dtype, part.dim()):
                raise Untranslatable
            self.give(tensor, self.graph.call("py.value" if op.is_view else "clone", self.value_of(part)))
        return result

    # Loops

    def scan(self, step: Step, first: Sequence[Tensor], sequences: Sequence[Tensor]) -> list[Tensor]:
        """`step(*states, *slices)` gives the next states and then its outputs. The result has those stacked."""
        graph, length = self.graph, sequences[0].size(0)
        states = [x.clone() for x in first]
        wholes, position = self.operand(sequences), len(graph.nodes)
        count = self.operand(length)
        with graph.loop(count) as t:
            slices = [self.blank(x, x.shape[1:]) for x in sequences]
            for part, whole in zip(slices, wholes, strict=True):
                self.give(part, graph.call("getitem", whole, t.text))
            results = step(*states, *slices)
            # All are read before any is bound, since one state may take the place of another.
            following = [graph.call("clone", self.operand(x)) for x in results[: len(states)]]
            stacks = [self.blank(y, [length, *y.shape]) for y in results[len(states) :]]
            preamble: list[Any] = []
            for stack, y in zip(stacks, results[len(states) :], strict=True):
                with graph.adding_to(preamble):
                    self.give(stack, graph.call("zeros", self.operand([*stack.shape]), dtype=stack.dtype))
                graph.effect("setitem", self.value_of(stack), t.text, self.operand(y))
            for state, value in zip(states, following, strict=True):
                graph.assign(self.value_of(state), "py.value", value)
        graph.nodes[position:position] = preamble
        return [*states, *stacks]

    def blank(self, like: Tensor, shape: Sequence[Any]) -> Tensor:
        """A fake tensor that no op has made."""
        with torch.utils._python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction(), self.fake_mode:
            return torch.empty(shape, dtype=like.dtype, device=like.device)

    # Indexing. A chain of slices becomes one getitem, and a copy into it one setitem.

    def _index(self, result: Tensor, tensor: Value, axis: int, item: str) -> Tensor:
        base, items = tensor, [":"] * axis
        axes_passed = sum(":" in each or each == "None" for each in tensor.items)
        if tensor.base and not tensor.variable and axis >= axes_passed:
            base, items = tensor.base, [*tensor.items, *[":"] * (axis - axes_passed)]
        view = self.graph.call("getitem", base, ", ".join([*items, item]))
        view.base, view.items = base, (*items, item)
        return self.give(result, view)

    def _text(self, x: Any) -> str:
        return str(encode(self.operand(x)))

    def _op_select(self, run: Any, x: Tensor, dim: int, index: Any) -> Tensor:
        return self._index(run(), self.operand(x), dim % x.dim(), self._text(index))

    def _op_unsqueeze(self, run: Any, x: Tensor, dim: int) -> Tensor:
        value, result = self.operand(x), run()
        return self._index(result, value, dim % result.dim(), "None")

    def _op_slice(self, run: Any, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Tensor:
        start, end, step = map(self._text, (start, end, step))
        parts = ["" if start in ("None", "0") else start, "" if end in ("None", str(_END)) else end]
        item = ":".join(parts + [step] * (step != "1"))
        value, result = self.operand(x), run()
        return self.give(result, value) if item == ":" else self._index(result, value, dim % x.dim(), item)

    def _tensor_index(self, indices: Sequence[Tensor | None]) -> str:
        return ", ".join(":" if index is None else self.value_of(index).text for index in indices)

    def _op_index(self, run: Any, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
        result = run()
        if not self.may_read_values and any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(indices)):
            raise NeedsValues
        return self.give(result, self.graph.call("getitem", self.operand(x), self._tensor_index(indices)))

    def _op_index_put_(self, run: Any, x: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Tensor:
        if accumulate:
            raise Untranslatable
        self._assign(self.operand(x), self._tensor_index(indices), values)
        return run()

    def _op_copy_(self, run: Any, x: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
        target = self.operand(x)
        # Python ends `a[i] += b` by copying a[i] onto itself.
        value = self.value_of(source) if isinstance(source, Tensor) else None
        if value is target or (value and value.base and (value.base, value.items) == (target.base, target.items)):
            return x
        if isinstance(source, Tensor) and source.is_complex() and not x.is_complex():
            raise Untranslatable("from a complex dtype to a real one")
        if target.base and not target.variable:
            self._assign(target.base, ", ".join(target.items), source)
        else:
            self._assign(target, "...", source)
        return x if unknown_symbols([x, source]) else run()

    def _assign(self, tensor: Value, index: str, source: Any) -> None:
        value = self.operand(source)
        is_constant = isinstance(value, Value) and value.number is not None
        is_constant = is_constant and storage_of(source) not in self.aliases.written
        self.graph.effect("setitem", tensor, index, value.number if is_constant else value)

    def _op_squeeze(self, run: Any, x: Tensor, dim: Any = None) -> Tensor:
        """Later ops count on the rank, which a free size of 1 would change."""
        axes = range(x.dim()) if dim is None else [dim] if isinstance(dim, int) else dim
        sizes, value = list(x.shape), self.operand(x)
        result = run()
        ones = [axis for axis in axes if sizes and hint_of(sizes[axis]) == 1]
        squeezed = self.graph.call("squeeze", value, ones) if ones else self.graph.call("py.value", value)
        squeezed.as_output = self.graph.call("squeeze", value, *[] if dim is None else [dim])
        return self.give(result, squeezed)

    # Copies and casts

    def _op_alias(self, run: Any, x: Tensor) -> Tensor:
        return self.give(run(), self.operand(x))

    def _op_detach(self, run: Any, x: Tensor) -> Tensor:
        return self.give(run(), self.graph.call("detach", self.value_of(x)))

    def _op_to(self, run: Any, x: Tensor, *_: Any, **__: Any) -> Tensor:
        value, result = self.operand(x), run()
        if result is x:
            return result
        if x.dtype != result.dtype:
            return self.give(result, self.graph.call("to", value, result.dtype))
        return self.give(result, value if storage_of(x) == storage_of(result) else self.graph.call("clone", value))

    # Numbers and assertions

    def _op_item(self, run: Any, x: Tensor) -> Any:
        number = run()
        if isinstance(number, SYMBOLIC):
            if not self.may_read_values:
                raise NeedsValues
            if not self.numbers.knows(expr_of(number)):
                self._name_item(expr_of(number), self.graph.call("item", self.value_of(x)))
        return number

    def _name_item(self, expr: Any, value: Value) -> None:
        self.numbers.symbols[expr] = value
        # A bool is an equation of a symbol.
        if not expr.is_Symbol:
            self.numbers.symbols[next(iter(expr.free_symbols))] = self.graph.call("py.int", value)

    def _op__assert_async(self, run: Any, condition: Any, message: str = "an assertion failed") -> None:
        if not self.may_read_values:
            raise NeedsValues
        self.graph.effect("py.assert", self.operand(condition), message.replace("%", " mod "))

    _op_fill_ = _op_copy_
    _op__unsafe_index = _op_index
    _op__to_copy = _op_type_as = _op_resolve_conj = _op_resolve_neg = _op_lift_fresh = _op_lift_fresh_copy = _op_to
    _op__local_scalar_dense = _op_item
    _op__assert_scalar = _op__assert_async
