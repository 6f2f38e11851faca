"""The calls that an observer sees, such as the prompt's record: all ops, and what else makes or reads tensors.

An observer takes a call's name, arguments and keywords, makes the call through `FUNCTIONS`, and gives the result.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from weft._native import Tensor, is_observed, observe, ops

P = ParamSpec("P")
R = TypeVar("R")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: op for name, op in vars(ops).items() if not name.startswith("_")},
    "getitem": Tensor.__getitem__,
    "setitem": Tensor.__setitem__,
    "size": Tensor.size,
    "numel": Tensor.numel,
    "item": Tensor.item,
}


def observed(name: str, function: Callable[P, R]) -> Callable[P, R]:
    """The function, as one that an observer sees under that name."""
    FUNCTIONS[name] = function

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return observe(name, args, kwargs) if is_observed() else function(*args, **kwargs)

    return call
