"""The tensors in arguments and results: in lists, dicts, and plain objects such as a model's cache."""

import copy
import enum
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from weft._graph import Names
from weft.export.errors import ExportError

Tensors = dict[str, Tensor]

_NUMBERS = {
    torch.bool: bool | torch.SymBool,
    torch.int64: int | torch.SymInt,
    torch.float64: float | torch.SymFloat,
}


def _is_record(value: Any) -> bool:
    is_special = isinstance(value, Tensor | ModuleType | enum.Enum | Mapping | list | tuple) or callable(value)
    return hasattr(value, "__dict__") and not is_special and not isinstance(value, tuple(_NUMBERS.values()))


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return dict(vars(value)) if _is_record(value) else None


def _leaves(value: Any, path: tuple[str, ...] = (), around: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """Of an object's attributes, only the tensors count."""
    if (parts := _parts(value)) is None:
        if isinstance(value, Tensor) or not any(map(_is_record, around)):
            yield path, value
    elif all(value is not outer for outer in around):
        for key, part in parts.items():
            yield from _leaves(part, (*path, str(key)), (*around, value))


def named_tensors(arguments: Mapping[str, Any]) -> Tensors:
    names = Names()
    return {names.claim("_".join(path)): x for path, x in _leaves(arguments) if isinstance(x, Tensor)}


def rebuilt(value: Any, tensors: Iterator[Tensor], around: tuple[Any, ...] = ()) -> Any:
    """A copy around other tensors, which the code may change as it likes."""
    if isinstance(value, Tensor):
        return next(tensors)
    if (parts := _parts(value)) is None or any(value is outer for outer in around):
        return value
    new = {key: rebuilt(part, tensors, (*around, value)) for key, part in parts.items()}
    if isinstance(value, list | tuple):
        return type(value)(*new.values()) if hasattr(value, "_fields") else type(value)(new.values())
    if isinstance(value, Mapping):
        result = copy.copy(value) if isinstance(value, dict) else {}
        for key, part in new.items():
            result[key] = part
        return result
    result = copy.copy(value)
    vars(result).update(new if result is not value else {})
    return result


def named_results(result: Any) -> Tensors:
    names, tensors = Names(), {}
    for path, leaf in _leaves(result):
        name = names.claim("_".join(path if path and not path[0].isdigit() else ["output", *path]))
        if dtype := next((dtype for dtype, kind in _NUMBERS.items() if isinstance(leaf, kind)), None):
            leaf = torch.full((), leaf, dtype=dtype)
        if isinstance(leaf, Tensor):
            tensors[name] = leaf
        elif leaf is not None:
            raise ExportError(f"the result '{name}' is a {type(leaf).__name__}; return tensors or numbers")
    return tensors


def plain(tensor: Tensor) -> Tensor:
    """A row-major copy that shares no memory, as a file holds it."""
    if tensor.layout != torch.strided:
        raise ExportError(f"Weft has no tensors of the layout {tensor.layout}; call to_dense()")
    return tensor.detach().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
