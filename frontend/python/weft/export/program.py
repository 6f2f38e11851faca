"""The user's code, as a function of named tensors."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from weft._graph import Names
from weft.export.errors import ExportError
from weft.export.structures import Tensors, named_results, named_tensors, rebuilt


def _modules_of(code: Any) -> Iterator[tuple[str, nn.Module]]:
    """With their paths. A function's are those that it names."""
    code = code.func if isinstance(code, functools.partial) else code
    owner = getattr(code, "__self__", code)
    if isinstance(owner, nn.Module):
        yield from owner.named_modules()
    elif inspect.isroutine(code) and hasattr(function := inspect.unwrap(code), "__code__"):
        # A cell is empty until its variable is assigned.
        with contextlib.suppress(ValueError):
            found = inspect.getclosurevars(function)
            for name, value in {**found.globals, **found.nonlocals}.items():
                yield from value.named_modules(prefix=name) if isinstance(value, nn.Module) else ()


def _tensors_of(call: inspect.BoundArguments) -> Tensors:
    """Those in **kwargs go by their keywords."""
    arguments: dict[str, Any] = {}
    for name, value in call.arguments.items():
        arguments |= value if call.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
    return named_tensors(arguments)


def add_state(results: Tensors, name: str, last_value: Tensor) -> None:
    """A run changes no input, so the last value of each tensor that the code writes to is an output."""
    if results.setdefault(name, last_value) is not last_value:
        raise ExportError(f"'{name}' names both a result and a tensor that the code writes to")


class Program:
    """Arguments that are no tensors keep the example's values."""

    def __init__(self, code: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.code, self._args, self._kwargs = code, args, kwargs
        self.example = self.inputs_of(args)
        self.modules = dict(_modules_of(code))
        self.takes_gradients = False
        # By id: each parameter and buffer, with its name.
        self.weights: dict[int, tuple[str, Tensor]] = {}

    def name_weights(self, names: Names) -> None:
        for path, module in self.modules.items():
            for name, x in (module._parameters | module._buffers).items():
                if x is not None and id(x) not in self.weights:
                    self.weights[id(x)] = names.claim(f"{path}.{name}".lstrip(".")), x

    def _bind(self, args: Sequence[Any]) -> inspect.BoundArguments:
        try:
            function = self.code.forward if isinstance(self.code, nn.Module) else self.code
            return inspect.signature(function).bind(*args, **self._kwargs)
        except (TypeError, ValueError) as error:
            raise ExportError(f"the example does not fit the function's parameters: {error}") from error

    def inputs_of(self, args: Sequence[Any]) -> Tensors:
        return _tensors_of(self._bind(args))

    def call(self, inputs: Tensors) -> Tensors:
        """The results, and what the code has put in place of an argument's tensor or of a buffer."""
        call = self._bind(self._args)
        call.arguments.update(rebuilt(dict(call.arguments), iter(inputs.values())))
        buffers = [(module._buffers, dict(module._buffers)) for module in self.modules.values()]
        replaced: Tensors = {}
        try:
            with torch.set_grad_enabled(self.takes_gradients):
                results = named_results(self.code(*call.args, **call.kwargs))
        finally:
            for now, before in buffers:
                for key, old in before.items():
                    if id(old) in self.weights and now[key] is not old:
                        replaced[self.weights[id(old)][0]], now[key] = now[key], old
        replaced |= {name: x for name, x in _tensors_of(call).items() if x is not inputs.get(name)}
        for name, x in replaced.items():
            add_state(results, name, x)
        return results

    def attributes(self) -> dict[str, Any]:
        return {f"{path}.{key}".lstrip("."): x for path, m in self.modules.items() for key, x in vars(m).items()}

    @contextlib.contextmanager
    def keeping_attributes(self) -> Iterator[None]:
        """Afterwards the modules have the attributes that they had, and their lists and dicts the same items."""
        holders: list[Any] = [vars(module) for module in self.modules.values()]
        holders += [x for x in self.attributes().values() if isinstance(x, list | dict)]
        copies = [list(each) if isinstance(each, list) else dict(each) for each in holders]
        try:
            yield
        finally:
            for holder, items in zip(holders, copies, strict=True):
                holder.clear()
                (holder.extend if isinstance(holder, list) else holder.update)(items)
