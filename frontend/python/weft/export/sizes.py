"""The sizes that the user leaves free, and what the graph asks of them."""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor

from weft.export.errors import ExportError
from weft.export.structures import Tensors

Sizes = dict[str, int]


class FreeSizes:
    """The axes that the user marked, and their sizes in the example."""

    def __init__(self, marks: Mapping[str, str | Sequence[str | None]], example: Tensors) -> None:
        self.axes: dict[tuple[str, int], str] = {}
        for name, sizes in marks.items():
            if name not in example:
                raise ExportError(f"free: there is no tensor input '{name}'; the inputs are {', '.join(example)}")
            sizes = sizes.replace(",", " ").split() if isinstance(sizes, str) else sizes
            if len(sizes) > example[name].dim():
                raise ExportError(f"free: '{name}' has {example[name].dim()} axes, but {len(sizes)} are named")
            self.axes |= {(name, axis): size for axis, size in enumerate(sizes) if size and size != "_"}
        for size in self.axes.values():
            if not (size.isascii() and size.isidentifier()) or size in example:
                raise ExportError(f"free: '{size}' cannot name a size; use a name like C's that no input has")

    def sizes_of(self, inputs: Tensors) -> Sizes:
        sizes: Sizes = {}
        for (name, axis), size in self.axes.items():
            if sizes.setdefault(size, inputs[name].size(axis)) != inputs[name].size(axis):
                raise ExportError(
                    f"'{size}' is {sizes[size]}, but axis {axis} of '{name}' is {inputs[name].size(axis)}"
                )
        return sizes

    def resized(self, inputs: Tensors, sizes: Sizes) -> Tensors:
        inputs = dict(inputs)
        for (name, axis), size in self.axes.items():
            inputs[name] = _resample(inputs[name].detach(), axis, sizes[size])
        return inputs


def _resample(tensor: Tensor, axis: int, size: int) -> Tensor:
    """Stretches an axis. Values keep their range and order, so they stay valid, and floats gain no ties."""
    if tensor.size(axis) == 0:
        raise ExportError("a free size is 0 in the example; give an example with elements")
    position = torch.linspace(0, tensor.size(axis) - 1, size, dtype=torch.float64, device=tensor.device)
    nearest, low, high = (tensor.index_select(axis, p.long()) for p in (position.round(), position, position.ceil()))
    if not tensor.is_floating_point():
        return nearest
    between = low.lerp(high, position.frac().to(tensor.dtype).view(-1, *[1] * (tensor.dim() - axis - 1)))
    return between.where(between.isfinite(), nearest)


def other_sizes(sizes: Sizes) -> Iterator[Sizes]:
    """Larger ones come first, since the example's indices stay in range there. Unlike steps show a mix-up of two."""
    yield {name: size + step for step, (name, size) in enumerate(sizes.items(), 1)}
    changes = [functools.partial(operator.add, step) for step in (1, 2)] + [functools.partial(operator.mul, 2)]
    changes += [functools.partial(operator.add, step) for step in (*range(3, 65), -1, -2)]
    for chosen in [sizes.keys(), *({name} for name in sizes)]:
        for change in changes:
            yield {name: max(1, change(size)) if name in chosen else size for name, size in sizes.items()}


def sizes_text(sizes: Sizes) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items()) or "the example's sizes"


class Conditions:
    """What the trace took for granted about the free sizes. The graph checks it before it runs."""

    def __init__(self) -> None:
        self.names: dict[sympy.Basic, sympy.Basic] = {}
        self._places: dict[sympy.Basic, str] = {}

    def name(self, symbol: sympy.Basic, name: str) -> sympy.Basic:
        return self.names.setdefault(symbol, sympy.Symbol(name, integer=True, nonnegative=True))

    def add(self, condition: sympy.Basic, place: str = "") -> None:
        # The translation asserts conditions on values where they arise.
        if condition.free_symbols <= self.names.keys():
            self._places.setdefault(condition.xreplace(self.names), place)

    def essential(self) -> dict[sympy.Basic, str]:
        """Leaves out what always holds, and all but the tightest of `n >= 1`, `n >= 2` and so on."""
        tightest: dict[Any, tuple[Any, sympy.Basic]] = {}
        for condition in self._places:
            key, slack = condition, 0
            if isinstance(condition, sympy.Ge | sympy.Le):
                slack, rest = (condition.gts - condition.lts).as_coeff_Add()
                key = ("at least", rest)
            if condition != sympy.true and (key not in tightest or slack < tightest[key][0]):
                tightest[key] = slack, condition
        return {condition: self._places[condition] for _, condition in tightest.values()}

    def pinned(self) -> set[str]:
        """The sizes in equations such as `n // 2 == 1`."""
        equations = [each for each in self._places if isinstance(each, sympy.Eq)]
        pins = [each for each in equations if any(side.is_Number and side != 0 for side in each.args)]
        return {symbol.name for pin in pins for symbol in pin.free_symbols}

    def hold_at(self, sizes: Sizes) -> bool:
        values = {symbol: sympy.Integer(sizes[symbol.name]) for symbol in self.names.values()}
        return all(condition.xreplace(values) for condition in self._places)


def describe(condition: sympy.Basic, place: str) -> str:
    text = f"{condition.lhs} {condition.rel_op} {condition.rhs}" if condition.is_Relational else str(condition)
    # A % would make it an expression.
    return (f"{text} ({place})" if place else text).replace("%", "_")
