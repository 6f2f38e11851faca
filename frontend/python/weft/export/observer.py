"""Watches the Python around the ops: where they come from, how its branches go, and the gradients that it takes."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any
from unittest import mock

import sympy
import torch
from torch import Tensor
from torch._functorch import eager_transforms
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from weft.export import indexing
from weft.export.origins import current_origin
from weft.export.program import Program
from weft.export.rehearsal import GRADIENT_FUNCTIONS
from weft.export.translator import ExportTranslator
from weft.translation.numbers import SYMBOLIC, expr_of
from weft.translation.translator import tensors_in

_INDEXING: dict[Any, Callable[..., Any]] = {Tensor.__getitem__: indexing.getitem, Tensor.__setitem__: indexing.setitem}


def _len(value: Any) -> Any:
    return value.size(0) if isinstance(value, Tensor) and value.dim() else len(value)


def _extreme(plain: Callable[..., Any], symbolic: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    are_numbers = len(args) > 1 and not kwargs and all(isinstance(x, (int, float, *SYMBOLIC)) for x in args)
    is_symbolic = are_numbers and any(isinstance(x, SYMBOLIC) for x in args)
    return functools.reduce(symbolic, args) if is_symbolic else plain(*args, **kwargs)


# Python's own would fix a free size, or test it.
_BUILTINS = {
    "len": _len,
    "min": functools.partial(_extreme, min, torch.sym_min),
    "max": functools.partial(_extreme, max, torch.sym_max),
}


_functorchs_grad_and_value = eager_transforms.grad_and_value_impl


def _grad_and_value(function: Callable[..., Any], argnums: Any, has_aux: bool, args: Any, kwargs: Any) -> Any:
    """torch.func.grad, by Weft's gradients."""
    if torch._C._are_functorch_transforms_active():
        return _functorchs_grad_and_value(function, argnums, has_aux, args, kwargs)
    args, positions = list(args), [argnums] if isinstance(argnums, int) else argnums
    with torch.enable_grad():
        for position in positions:
            args[position] = pytree.tree_map(lambda x: x.clone().requires_grad_(), args[position])
        result = function(*args, **kwargs)
        leaves, nesting = pytree.tree_flatten(tuple(args[position] for position in positions))
        gradients = nesting.unflatten(torch.autograd.grad(result[0] if has_aux else result, leaves, create_graph=True))
    return gradients[0] if isinstance(argnums, int) else gradients, result


def _global_scopes(program: Program) -> Iterator[dict[str, Any]]:
    for function in [program.code, *(module.forward for module in program.modules.values())]:
        scope = getattr(inspect.unwrap(function), "__globals__", None)
        if scope is not None and not scope.get("__name__", "").startswith("torch."):
            yield scope


def _is_users_test(caller: FrameType | None) -> bool:
    """Tests in torch.nn's modules count too, and so does `if size:`, which passes through torch's root module."""
    module = caller.f_globals.get("__name__", "") if caller else ""
    return not module.startswith(("torch.", "weft.")) or module.startswith("torch.nn.")


class Observer(TorchFunctionMode):
    """PyTorch's own guards will not do for the branches. Most of them concern strides, which Weft works out anew at
    each size, and one such as `batch != 1` hides the user's test of the same thing.
    """

    def __init__(self, translator: ExportTranslator, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.branches: dict[sympy.Basic, str] = {}
        # The lines of each op that cannot be translated.
        self.failures: dict[str, list[str]] = {}
        self._translator, self._inputs = translator, inputs
        self._in_op = False
        # The leaves that backward() has reached, with their gradients.
        self._gradients: dict[Tensor, Tensor | None] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        translator, origin = self._translator, current_origin()
        translator.place, self._in_op = origin.place, True
        try:
            result = self._call(func, args, kwargs or {})
        finally:
            self._in_op = False
        while translator.failures:
            self.failures.setdefault(str(translator.failures.pop(0)), []).append(origin.place)
        if isinstance(result, torch.Size | int | torch.SymInt) and args and all(args[0] is not x for x in self._inputs):
            translator.reads_computed_sizes |= func.__name__ in ("size", "numel", "nelement", "__len__") or isinstance(
                result, torch.Size
            )
        results = result if isinstance(result, list | tuple) and len(origin.variables) > 1 else [result]
        for x, variable in zip(results, origin.variables, strict=False):
            if isinstance(x, Tensor) and translator.knows(x) and variable != "_":
                translator.value_of(x).variable = translator.value_of(x).variable or variable
        return result

    def _call(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func in _INDEXING and indexing.needs_values(args[1]):
            return _INDEXING[func](*args)
        if func is torch.tensor and any(isinstance(x, SYMBOLIC) for x in pytree.tree_leaves(args)):
            return torch._refs.tensor(*args, **kwargs)
        # The other transforms of torch.func run PyTorch's own backward ops.
        if func in GRADIENT_FUNCTIONS and not torch._C._are_functorch_transforms_active():
            return self._grad(*args, **kwargs) if func is torch.autograd.grad else self._backward(*args, **kwargs)
        if getattr(func, "__self__", None) is Tensor.grad:
            if func.__name__ == "__get__":
                return self._gradients.get(self._translator.fake(args[0]))
            self._gradients[self._translator.fake(args[0])] = args[1]
            return None
        return func(*args, **kwargs)

    def _grad(self, outputs: Any, inputs: Any, grad_outputs: Any = None, **options: Any) -> tuple[Tensor, ...]:
        if options.get("is_grads_batched"):
            raise NotImplementedError("is_grads_batched cannot be exported")
        return self._translator.gradients(outputs, tensors_in(inputs), grad_outputs, bool(options.get("create_graph")))

    def _backward(
        self, outputs: Any, gradient: Any = None, grad_tensors: Any = None, inputs: Any = None, **options: Any
    ) -> None:
        translator = self._translator
        leaves = [*map(translator.fake, tensors_in(inputs))] or [*translator.parameters]
        terms = self._grad(outputs, leaves, grad_tensors if gradient is None else gradient, **options)
        for leaf, term in zip(leaves, terms, strict=True):
            earlier = self._gradients.get(leaf)
            self._gradients[leaf] = term if earlier is None else earlier.add_(term)

    @contextlib.contextmanager
    def watching(self, program: Program) -> Iterator[None]:
        decide = torch.SymBool.__bool__

        def branch(test: torch.SymBool) -> bool:
            condition, outcome = expr_of(test), decide(test)
            if not self._in_op and (caller := inspect.currentframe()) and _is_users_test(caller.f_back):
                self.branches.setdefault(condition if outcome else ~condition, current_origin().place)
            return outcome

        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(torch.SymBool, "__bool__", branch))
            stack.enter_context(mock.patch.object(eager_transforms, "grad_and_value_impl", _grad_and_value))
            # Libraries then leave out their tests of values.
            stack.enter_context(
                mock.patch.multiple(torch.compiler, is_compiling=lambda: True, is_exporting=lambda: True)
            )
            for scope in _global_scopes(program):
                for name in _BUILTINS.keys() - scope.keys():
                    scope[name] = _BUILTINS[name]
                    stack.callback(scope.pop, name)
            with self:
                yield
