"""Indexing with numbers that come from tensors. PyTorch's own would test their values, which a trace does not have."""

from types import EllipsisType, NoneType
from typing import Any

import torch
from torch import Tensor

from weft.translation.numbers import unknown_symbols

aten = torch.ops.aten


def _bounds(item: Any) -> list[Any]:
    return [item.start, item.stop, item.step] if isinstance(item, slice) else []


def _items(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def needs_values(index: Any) -> bool:
    bounds = [bound for item in _items(index) for bound in _bounds(item)]
    numbers = [item for item in _items(index) if isinstance(item, torch.SymInt)]
    return any(isinstance(bound, Tensor) for bound in bounds) or bool(unknown_symbols([bounds, numbers]))


def _dims_taken(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype in (torch.bool, torch.uint8):
        return item.dim()
    return int(item is not None and item is not ... and not isinstance(item, bool))


def _apply_basic_items(x: Tensor, index: Any) -> tuple[Tensor, tuple[Any, ...] | None]:
    """Returns the view, and the index that is left if any item is a tensor or a list."""
    skipped = x.dim() - sum(map(_dims_taken, _items(index)))
    rest: list[Any] = []
    dim = 0
    for item in _items(index):
        if isinstance(item, int | torch.SymInt) and not isinstance(item, bool):
            x = aten.select(x, dim, item)
            continue
        if isinstance(item, slice):
            start, stop, step = (bound.item() if isinstance(bound, Tensor) else bound for bound in _bounds(item))
            x = aten.slice(x, dim, start, stop, 1 if step is None else step)
        elif item is None:
            x = x.unsqueeze(dim)
        is_basic = isinstance(item, NoneType | EllipsisType | slice)
        count = skipped if isinstance(item, EllipsisType) else 1 if is_basic else _dims_taken(item)
        rest += [slice(None)] * count if is_basic else [item]
        dim += count
    return x, None if all(isinstance(item, slice) for item in rest) else tuple(rest)


def getitem(x: Tensor, index: Any) -> Tensor:
    view, rest = _apply_basic_items(x, index)
    return view if rest is None else view[rest]


def setitem(x: Tensor, index: Any, value: Any) -> None:
    view, rest = _apply_basic_items(x, index)
    if rest is not None:
        view[rest] = value
    elif isinstance(value, Tensor):
        view.copy_(value)
    else:
        view.fill_(value)
