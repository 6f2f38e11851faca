"""Runs the code on real tensors and leaves them as they were. It also finds state, which a graph would freeze."""

import contextlib
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from weft.export.errors import ExportError
from weft.export.program import Program, add_state
from weft.export.structures import Tensors, plain
from weft.translation.calls import named_arguments, op_name
from weft.translation.translator import tensors_in, written_by

KEEP_STATE = "keep the code's state in buffers or in arguments"
GRADIENT_FUNCTIONS = (torch.autograd.grad, torch.autograd.backward, Tensor.backward)


def _memories(values: Any) -> set[StorageWeakRef]:
    return {StorageWeakRef(x.untyped_storage()) for x in tensors_in(values) if x.layout == torch.strided}


class _Run(TorchDispatchMode):
    """Notes what is made and what comes of the inputs, and can undo the writes to older tensors."""

    supports_higher_order_operators = True

    def __init__(self, inputs: Tensors) -> None:
        super().__init__()
        self.made, self.derived = _memories(inputs), _memories(inputs)
        self.reads_values = False
        self._backups: dict[StorageWeakRef, tuple[Any, Any]] = {}
        self._gradients: dict[Tensor, Tensor | None] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(op, torch._ops.OpOverload):
            return op(*args, **kwargs)
        written = written_by(op, named_arguments(op, args, kwargs))
        for x in written:
            for memory in _memories(x) - self.made - self._backups.keys():
                self._backups[memory] = x.untyped_storage(), x.untyped_storage().clone()
        for x in tensors_in((args, kwargs)):
            if x.requires_grad and x.is_leaf and not _memories(x) & self.made:
                self._gradients.setdefault(x, x.grad)
        result, operands = op(*args, **kwargs), _memories((args, kwargs))
        self.made |= _memories(result) - (set() if op_name(op) == "lift_fresh" else operands)
        if operands & self.derived and not (op_name(op).endswith("_like") or op_name(op).startswith("new_")):
            self.derived |= (_memories(result) - operands | _memories(written)) & self.made
            self.reads_values |= isinstance(result, int | float)
        return result

    def undo(self) -> None:
        for storage, backup in self._backups.values():
            storage.copy_(backup)
        for leaf, gradient in self._gradients.items():
            leaf.grad = gradient


class _TakesGradients(BaseException):
    """Passes the code's own `except Exception`."""


class _GradientAlarm(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in GRADIENT_FUNCTIONS:
            raise _TakesGradients
        return func(*args, **(kwargs or {}))


class Rehearsal:
    def __init__(self, program: Program) -> None:
        """Also fills the code's lazy caches, in which a trace would leave fake tensors."""
        self._program = program
        before = program.attributes()
        try:
            with _GradientAlarm():
                first, first_run = self._run(program.example)
        except _TakesGradients:
            program.takes_gradients = True
            first, first_run = self._run(program.example)
        if first_run.reads_values:
            self._refuse_changes(before)
            # A number may be kept anywhere, and the same input would not show it.
            with contextlib.suppress(Exception):
                self._run({name: x * 0.75 if x.is_floating_point() else x for name, x in program.example.items()})
        before = program.attributes()
        second, second_run = self._run(program.example)
        self._refuse_changes(before)
        # A lazy cache is made once, and not of the inputs.
        self._state = first_run.derived | second_run.made
        try:
            torch.testing.assert_close(first, second, equal_nan=True)
        except AssertionError:
            raise ExportError(f"the result changes from one call to the next; {KEEP_STATE}") from None

    def _refuse_changes(self, before: dict[str, Any]) -> None:
        for name, value in self._program.attributes().items():
            if isinstance(value, int | float) and repr(value) != repr(before.get(name)):
                raise ExportError(f"the attribute '{name}' changes from one call to the next; {KEEP_STATE}")

    def is_state(self, tensor: Tensor) -> bool:
        """Whether an earlier call has left it behind."""
        return bool(_memories(tensor) & self._state)

    def run(self, inputs: Tensors, written: Collection[str], *modes: Any) -> Tensors:
        """The results, and the last values of the inputs and weights that are named."""
        return self._run(inputs, written, *modes)[0]

    def _run(self, inputs: Tensors, written: Collection[str] = (), *modes: Any) -> tuple[Tensors, _Run]:
        example = self._program.example
        inputs = {name: plain(x).requires_grad_(example[name].requires_grad) for name, x in inputs.items()}
        run = _Run(inputs)
        try:
            with contextlib.ExitStack() as stack:
                for context in (torch.random.fork_rng([]), *modes, run):
                    stack.enter_context(context)
                results = self._program.call(inputs)
            for name, x in (inputs | dict(self._program.weights.values())).items():
                if name in written:
                    add_state(results, name, x)
            return {name: plain(x).cpu() for name, x in results.items()}, run
        finally:
            run.undo()
