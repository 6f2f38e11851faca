"""Runs the code on fake tensors of symbolic sizes, which gives its graph file and its weights."""

import contextlib
import functools
import logging
import operator
import traceback
from collections import Counter
from collections.abc import Iterator

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, GuardOnDataDependentSymNode, ShapeEnv

from weft._graph import Names, Value
from weft.export.errors import ExportError
from weft.export.observer import Observer
from weft.export.origins import is_library, place_of
from weft.export.program import Program, add_state
from weft.export.rehearsal import KEEP_STATE, Rehearsal
from weft.export.sizes import Conditions, FreeSizes, describe, sizes_text
from weft.export.structures import Tensors
from weft.export.translator import ExportTranslator
from weft.translation.aliases import storage_of
from weft.translation.limits import Untranslatable


def _refusal(error: Exception) -> str:
    frames = list(traceback.walk_tb(error.__traceback__))
    places = [place_of(frame, line) for frame, line in frames if not is_library(frame)]
    last = traceback.extract_tb(error.__traceback__)[-1]
    text = str(error).partition("\n")[0] or f"`{last.line}` failed in {last.name}"
    reason = f"{type(error).__name__}: {text}"
    if isinstance(error, GuardOnDataDependentSymNode):
        reason = "a branch, a size or an int() depends on a tensor's values; torch.where and .item() can be exported"
    return f"cannot trace {places[-1] if places else 'the code'}: {reason}"


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch logs its solver's troubles, and each error before it raises it."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(level)


class Trace:
    def __init__(self, program: Program, rehearsal: Rehearsal, free: FreeSizes, example: Tensors) -> None:
        self._shapes = ShapeEnv(specialize_zero_one=False, duck_shape=False)
        translator = self._translator = ExportTranslator(FakeTensorMode(shape_env=self._shapes), program, rehearsal)
        self.graph, self.conditions = translator.graph, Conditions()
        self.graph.names = Names([*example, *free.axes.values(), *dict(program.weights.values())])
        inputs = self._declare_inputs(program, free, example)
        observer = Observer(translator, [*inputs.values()])
        with program.keeping_attributes(), _quietly():
            results = self._run(program, observer, inputs)
            # The inputs and the weights that the code writes to.
            self.written = self._written(program, inputs)
        for name, tensor in self.written.items():
            add_state(results, name, tensor)
        self._declare_outputs(results)
        self._gather_conditions(observer)
        self._assert_conditions()
        self.draws, self.weights = translator.draws, translator.weights

    def prune(self) -> None:
        for name in self.weights.keys() - self.graph.prune():
            del self.weights[name], self.graph.inputs[name]

    def _declare_inputs(self, program: Program, free: FreeSizes, example: Tensors) -> Tensors:
        translator, inputs = self._translator, {}
        sizes = {name: self._declare_size(name, size) for name, size in free.sizes_of(example).items()}
        for name, tensor in example.items():
            shape = [free.axes.get((name, axis), size) for axis, size in enumerate(tensor.shape)]
            value = translator.declare(name, tensor, shape)
            inputs[name] = translator.blank(tensor, [sizes[size] if isinstance(size, str) else size for size in shape])
            translator.bind(inputs[name].requires_grad_(program.example[name].requires_grad), value)
            translator.aliases.note_input(inputs[name], value)
        return inputs

    def _declare_size(self, name: str, hint: int) -> torch.SymInt:
        """PyTorch's own sizes are 2 or more, which would fold `n == 0` and `max(n, 1)` away without a trace."""
        symbol = self._shapes.create_symbol(
            hint, ConstantSource(name), DimDynamic.DYNAMIC, positive=None, do_not_specialize_zero_one=True
        )
        self._shapes.constrain_symbol_range(symbol, 0, 2**62)
        for each in (symbol, self.conditions.name(symbol, name)):
            self._translator.numbers.symbols[each] = Value("%" + name)
        return self._shapes.create_symintnode(symbol, hint=hint)

    def _run(self, program: Program, observer: Observer, inputs: Tensors) -> Tensors:
        try:
            with self._translator.translating(), torch._C._AutoDispatchBelowADInplaceOrView():
                with observer.watching(program):
                    results = program.call(inputs)
        except ExportError:
            raise
        except Exception as error:
            if not observer.failures:
                raise ExportError(_refusal(error)) from error
        if observer.failures:
            lines = [f"\n  {op} at {', '.join(dict.fromkeys(places))}" for op, places in observer.failures.items()]
            raise ExportError("these ops cannot be translated:" + "".join(lines))
        return {name: self._translator.fake(x) for name, x in results.items()}

    def _written(self, program: Program, inputs: Tensors) -> Tensors:
        translator = self._translator
        written = {name: x for name, x in inputs.items() if storage_of(x) in translator.aliases.written}
        owners = Counter(storage_of(fake) for _, fake in translator.outside.values())
        for real, fake in translator.outside.values():
            if storage_of(fake) in translator.aliases.written:
                if id(real) not in program.weights or owners[storage_of(fake)] > 1:
                    raise ExportError(f"the code writes to {translator.describe(real)}; {KEEP_STATE}")
                written[program.weights[id(real)][0]] = fake
        return written

    def _declare_outputs(self, results: Tensors) -> None:
        if not results:
            raise ExportError("the code returns no tensor and writes to none")
        values = {name: self._translator.value_of(x) for name, x in results.items()}
        self.graph.outputs = {name: value.as_output or value for name, value in values.items()}
        # What the trace took for granted about values, as where torch._check says so.
        for assertions in self._shapes.deferred_runtime_asserts.values():
            for condition in (each.expr for each in assertions):
                if self._translator.numbers.knows(condition) and condition != sympy.true:
                    self._assert(condition, f"the graph needs {describe(condition, '')} of values that it computes")
        self._translator.aliases.settle()

    def _gather_conditions(self, observer: Observer) -> None:
        sizes = {named.name: self._shapes.replace(symbol) for symbol, named in self.conditions.names.items()}
        self.fixed = {name: int(size) for name, size in sizes.items() if size.is_Number}
        for condition, place in observer.branches.items():
            self.conditions.add(condition, place)
        for guard in self._shapes.guards:
            # Max(1, size) comes from strides.
            if isinstance(guard.expr, sympy.Eq) and "Max(1, " not in str(guard.expr):
                self.conditions.add(guard.expr)
        if self._translator.reads_computed_sizes:
            for condition, place in self._translator.size_conditions:
                self.conditions.add(condition, place)

    def _assert(self, condition: sympy.Basic, *message: str) -> None:
        try:
            self.graph.effect("py.assert", self._translator.numbers.value(condition), *message)
        except Untranslatable as reason:
            raise ExportError(f"{message[0].rstrip(',')}, and {reason}") from None

    def _assert_conditions(self) -> None:
        body, self.graph.nodes = self.graph.nodes, []
        for condition, place in self.conditions.essential().items():
            sizes = sorted(symbol.name for symbol in condition.free_symbols)
            actual = [part for size in sizes for part in (f"and {size} is", "%" + size)]
            self._assert(condition, f"the graph needs {describe(condition, place)},", *actual)
        self.graph.nodes += body


def trace(program: Program, rehearsal: Rehearsal, free: FreeSizes) -> Trace:
    """A trace can mistake chance for a rule, as with a batch of 1. Then a trace at larger sizes serves better."""
    sizes = free.sizes_of(program.example)
    first = Trace(program, rehearsal, free, program.example)
    if pinned := first.conditions.pinned() | first.fixed.keys():
        for grow in (functools.partial(operator.add, 12), functools.partial(operator.mul, 6)):
            larger = {name: grow(size) if name in pinned else size for name, size in sizes.items()}
            with contextlib.suppress(ExportError):
                other = Trace(program, rehearsal, free, free.resized(program.example, larger))
                if not other.fixed and other.conditions.hold_at(sizes):
                    return other
    if first.fixed:
        raise ExportError(
            f"the code works only at {sizes_text(first.fixed)}, so that cannot be free. "
            "Mark every axis that has the size, and keep it out of range(), int() and the functions of math"
        )
    return first
