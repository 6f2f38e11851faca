"""Asks PyTorch about op calls, and writes its answers in the form that ops_test.cpp reads.

Each line is JSON. `[name, tensor]` defines an input, and `[op, args, kwargs, results]` is a call, whose results are
null if PyTorch refuses it. A tensor is `[dtype, shape, values]`, then its strides unless it is contiguous. A call
with a fifth item asks for the derivatives of that order, as `_derivatives` defines them.
"""

import functools
import json
import math
import operator
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

# With two arguments and no keywords these mean Python's operators, which take a number on either side.
OPERATORS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "pow": operator.pow,
    "remainder": operator.mod,
    "floor_divide": operator.floordiv,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
} | {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def concat_nd(inputs: Sequence[torch.Tensor], num_concats: Sequence[int], paddings: Sequence[int] = ()) -> torch.Tensor:
    rank = inputs[0].dim()
    grid = torch.stack(list(inputs)).view(*num_concats, *inputs[0].shape)
    merged = grid.permute([axis + half for axis in range(rank) for half in (0, rank)])
    merged = merged.reshape([count * size for count, size in zip(num_concats, inputs[0].shape, strict=True)])
    return F.pad(merged, [side for pad in reversed(paddings) for side in (0, -pad)]).contiguous()


def split_nd(input: torch.Tensor, num_splits: Sequence[int], paddings: Sequence[int] = ()) -> list[torch.Tensor]:
    tiles = [F.pad(input, [side for pad in reversed(paddings) for side in (0, pad)])]
    for dim, count in zip(range(input.dim()), num_splits, strict=True):
        tiles = [part for tile in tiles for part in tile.unflatten(dim, (count, -1)).unbind(dim)]
    return [tile.contiguous() for tile in tiles]


def linear_scan(a: torch.Tensor, b: torch.Tensor, dim: int, reverse: bool = False) -> torch.Tensor:
    a, b = (x.flip(dim) if reverse else x for x in torch.broadcast_tensors(a, b))
    states: list[Any] = [0]
    for decay, drive in zip(a.unbind(dim), b.unbind(dim), strict=True):
        states.append(decay * states[-1] + drive)
    return torch.stack(states[:0:-1] if reverse else states[1:], dim)


def _index(text: str, names: dict[str, torch.Tensor]) -> Any:
    class Catcher:
        def __getitem__(self, index: Any) -> Any:
            return index

    return eval(f"catcher[{re.sub('%', '', text) or '()'}]", {"catcher": Catcher()} | names)


def getitem(input: torch.Tensor, index: str, **names: torch.Tensor) -> torch.Tensor:
    return input[_index(index, names)]


def setitem(input: torch.Tensor, index: str, value: Any, **names: torch.Tensor) -> torch.Tensor:
    input[_index(index, names)] = value
    return input


OWN: dict[str, Callable[..., Any]] = {f.__name__: f for f in (concat_nd, split_nd, linear_scan, getitem, setitem)}
# torch has internal functions of these names, with other arguments.
FROM_FUNCTIONAL = """embedding embedding_bag batch_norm group_norm instance_norm rms_norm max_pool1d max_pool2d dropout
    max_pool1d_with_indices binary_cross_entropy_with_logits""".split()
OWN["slice"] = torch.ops.aten.slice


def _function(op: str, plain_pair: bool) -> Callable[..., Any]:
    if plain_pair and op in OPERATORS:
        return OPERATORS[op]
    if op in OWN:
        return OWN[op]
    if op.startswith(("fft_", "linalg_")):
        module, name = op.split("_", 1)
        return getattr(getattr(torch, module), name)
    for owner in (F,) if op in FROM_FUNCTIONAL else (torch, torch.Tensor, F):
        if hasattr(owner, op):
            return getattr(owner, op)
    return functools.partial(_in_place, op.removesuffix("_"))


def _in_place(op: str, target: torch.Tensor, *args: Any) -> torch.Tensor:
    """For the few ops whose in-place form PyTorch lacks."""
    result = _function(op, False)(target, *args)
    if not torch.can_cast(result.dtype, target.dtype):
        raise TypeError("the target cannot hold the result")
    return target.copy_(result)


def _number(value: float, dtype: torch.dtype) -> float | str:
    """The shortest decimal that gives the same element."""
    if not math.isfinite(value):
        return str(value)
    for digits in (3, 5, 7, 8, 9):
        short = float(f"{value:.{digits}g}")
        if dtype != torch.float64 and torch.tensor(short, dtype=dtype).item() == value:
            value = short
            break
    return int(value) if value == int(value) and 0 < abs(value) < 1e6 else value


def _tensor(x: torch.Tensor) -> list[Any]:
    flat = (torch.view_as_real(x.resolve_conj()) if x.is_complex() else x).flatten()
    values = [_number(v, flat.dtype) if flat.is_floating_point() else int(v) for v in flat.tolist()]
    described = [str(x.dtype).removeprefix("torch."), list(x.shape), values]
    return described if x.is_contiguous() else [*described, list(x.stride())]


def _copy(value: Any) -> Any:
    """A copy with the same strides, so that a write spares the original."""
    if isinstance(value, list | tuple):
        return [_copy(item) for item in value]
    if not torch.is_tensor(value):
        return value
    span = 1 + sum((size - 1) * stride for size, stride in zip(value.shape, value.stride(), strict=True))
    return value.as_strided([span if value.numel() else 0], [1]).clone().as_strided(value.shape, value.stride())


def is_differentiable(value: Any) -> bool:
    return torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())


def _with_leaves(value: Any, leaves: list[torch.Tensor]) -> Any:
    """Each tensor of floats becomes the copy of a new leaf, so that an op may write to it."""
    if isinstance(value, list | tuple):
        return [_with_leaves(item, leaves) for item in value]
    if not is_differentiable(value):
        return _copy(value)
    leaves.append(value.clone().requires_grad_())
    return leaves[-1].clone()


def _loss(results: Sequence[torch.Tensor], power: int) -> Any:
    """A sum in which neighbours have the weights 2, -1 and 3. Complex numbers count as pairs."""
    parts = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in results if is_differentiable(x)]
    weights = torch.tensor([2.0, -1.0, 3.0])
    return sum(((x**power).flatten() * weights[torch.arange(x.numel()) % 3]).sum() for x in parts)


def _results(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[torch.Tensor]:
    result = function(*args, **kwargs)
    if isinstance(result, bool):
        result = torch.tensor(result)
    return [result] if torch.is_tensor(result) else result


def _derivatives(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], order: int
) -> Sequence[torch.Tensor]:
    """One for each tensor of floats. The second order starts from squares, so that it goes through every rule twice."""
    leaves: list[torch.Tensor] = []
    args = _with_leaves(args, leaves)
    results = _results(function, args, {key: _with_leaves(kwargs[key], leaves) for key in sorted(kwargs)})
    for left in range(order, 0, -1):
        results = torch.autograd.grad(_loss(results, left), leaves, create_graph=left > 1, materialize_grads=True)
    return [x.contiguous() for x in results]


class Answers:
    """The text of one file."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[str, str] = {}

    def ask(self, op: str, args: Sequence[Any], kwargs: dict[str, Any], order: int = 0) -> bool:
        """Adds the call, and tells whether PyTorch took it."""
        function = _function(op, len(args) == 2 and not kwargs)
        try:
            with warnings.catch_warnings(action="ignore"):
                if order > 0:
                    # Weft keeps the values that a write replaces, and these hooks make PyTorch do the same.
                    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().clone(), lambda x: x):
                        tensors = _derivatives(function, args, kwargs, order)
                else:
                    tensors = _results(function, _copy(args), {key: _copy(value) for key, value in kwargs.items()})
            results = [_tensor(x) for x in tensors]
        except (RuntimeError, IndexError, TypeError, ValueError, AssertionError):
            results = None
        line = [op, self._encode(args), {key: self._encode(value) for key, value in kwargs.items()}, results]
        self._add([*line, order] if order > 0 else line)
        return results is not None

    def text(self) -> str:
        return "".join(self.lines)

    def _add(self, line: list[Any]) -> None:
        self.lines.append(json.dumps(line, separators=(",", ":")) + "\n")

    def _encode(self, value: Any) -> Any:
        if torch.is_tensor(value):
            described = _tensor(value)
            key = repr(described)
            if key not in self._names:
                self._names[key] = f"%{len(self._names)}"
                self._add([self._names[key], described])
            return self._names[key]
        if isinstance(value, list | tuple):
            return [self._encode(item) for item in value]
        if isinstance(value, torch.dtype):
            return str(value).removeprefix("torch.")
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value
