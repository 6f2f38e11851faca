"""What the exporter adds to the translation of ops: weights, gradients, and sizes that may be anything."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from weft._graph import Value, dtype_name
from weft.export.errors import ExportError
from weft.export.program import Program
from weft.export.rehearsal import KEEP_STATE, Rehearsal
from weft.export.structures import Tensors, plain
from weft.translation import calls
from weft.translation.limits import DTYPES, Untranslatable
from weft.translation.numbers import expr_of, hint_of, unknown_symbols
from weft.translation.translator import Translator

DRAWS = set("rand randn rand_like randn_like randint randperm bernoulli bernoulli_ multinomial".split())

_LONGEST_LITERAL = 16


class _InTrainingMode(Untranslatable):
    is_final = True


def _is_in_training_mode(call: calls.Call) -> bool:
    if call.op == "dropout":
        return bool(call.args[1] and call.args[2])
    return bool(call.kwargs.get("dropout_p"))


class ExportTranslator(Translator):
    may_read_values = True

    def __init__(self, fake_mode: FakeTensorMode, program: Program, rehearsal: Rehearsal) -> None:
        super().__init__(fake_mode)
        self.needs_gradients = program.takes_gradients
        self._program, self._rehearsal = program, rehearsal
        # By id: each tensor from outside the code, and the fake that stands for it.
        self.outside: dict[int, tuple[Tensor, Tensor]] = {}
        self._reals: dict[Tensor, Tensor] = {}
        self.weights: Tensors = {}
        self.parameters: dict[Tensor, None] = {}
        # Copies of the random numbers, in the order of their draws.
        self.draws: list[Value] = []
        # Conditions under which PyTorch's formulas for the sizes of slices are right, with their lines.
        self.size_conditions: list[tuple[sympy.Basic, str]] = []
        self.reads_computed_sizes = False
        self.place = ""

    def declare(self, name: str, tensor: Tensor, shape: Sequence[Any]) -> Value:
        if tensor.dtype not in DTYPES.values():
            raise ExportError(f"'{name}' has the dtype {dtype_name(tensor.dtype)}, which Weft lacks")
        self.graph.inputs[name] = {"dtype": dtype_name(tensor.dtype), "shape": list(shape)}
        return Value("%" + name, variable=name)

    def fake(self, tensor: Tensor) -> Tensor:
        if isinstance(tensor, FakeTensor):
            return tensor
        if id(tensor) not in self.outside:
            with torch.utils._python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction():
                self.outside[id(tensor)] = tensor, self.fake_mode.from_tensor(tensor, static_shapes=True)
            self._reals[self.outside[id(tensor)][1]] = tensor
        return self.outside[id(tensor)][1]

    def import_tensor(self, tensor: Tensor) -> Value:
        if tensor not in self._reals:
            raise Untranslatable("with a tensor that no op has made")
        real = self._reals[tensor]
        name = self._program.weights.get(id(real), ("",))[0]
        with torch.utils._python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction():
            if not name and self._rehearsal.is_state(real):
                raise ExportError(f"{self.place} reads {self.describe(real)}, which an earlier call made; {KEEP_STATE}")
            if not name and real.numel() <= _LONGEST_LITERAL:
                return self.literal(real)
            name = name or self.graph.names.claim(self._attribute_of(real) or "constant")
            # Safetensors has no complex128.
            self.weights[name] = torch.view_as_real(plain(real)) if real.dtype == torch.complex128 else real
        value = self.declare(name, self.weights[name], self.weights[name].shape)
        return self.graph.call("view_as_complex", value) if real.dtype == torch.complex128 else value

    def _attribute_of(self, tensor: Tensor) -> str:
        return next((name for name, x in self._program.attributes().items() if x is tensor), "")

    def describe(self, tensor: Tensor) -> str:
        name = self._attribute_of(tensor)
        return f"'{name}'" if name else f"a tensor of shape {list(tensor.shape)}"

    def value_of(self, tensor: Tensor) -> Value:
        """Below autograd, only the tensors that the user marked require a gradient."""
        value, tensor = super().value_of(tensor), self.fake(tensor)
        if self.needs_gradients and tensor.requires_grad and tensor not in self.parameters:
            self.parameters[tensor] = None
            self.graph.effect("requires_grad_", value)
        return value

    def gradients(
        self, outputs: Any, inputs: Sequence[Tensor], weights: Any, keeps_history: bool
    ) -> tuple[Tensor, ...]:
        with torch.enable_grad():
            operands = self.operand([outputs, inputs, weights])
        options = {"create_graph": True} if keeps_history else {"retain_graph": True}
        values = self.graph.call_for(len(inputs), "grad", *operands, **options, materialize_grads=True)
        return self.give(tuple(self.blank(x, x.shape) for x in inputs), values)

    def import_number(self, number: Any) -> Any:
        self.reads_computed_sizes |= bool(self._open_ops)
        return super().import_number(number)

    def _call(self, call: calls.Call, op: Any, args: Any, kwargs: Any, writes: bool) -> Any:
        updates_statistics = call.op == "batch_norm" and writes and not self.needs_gradients
        if updates_statistics or _is_in_training_mode(call):
            raise _InTrainingMode("in training mode; call eval() on the module")
        result = super()._call(call, op, args, kwargs, writes)
        if call.op in DRAWS:
            self.draws.append(self.graph.call("clone", self.value_of(result)))
        return result

    def _op_detach(self, run: Any, x: Tensor) -> Tensor:
        """PyTorch adds one to each factory."""
        return super()._op_detach(run, x) if self.needs_gradients else self._op_alias(run, x)

    def _op_slice(self, run: Any, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Tensor:
        size = x.size(dim)
        for bound in (start, end):
            if bound is not None and not unknown_symbols([size, bound]) and hint_of(bound) < 2**62:
                for a, b in ((size, bound), (bound, 0), (size, -bound)):
                    relation = sympy.Ge if hint_of(a) >= hint_of(b) else sympy.Le
                    self.size_conditions.append((relation(expr_of(a), expr_of(b)), self.place))
        return super()._op_slice(run, x, dim, start, end, step)
