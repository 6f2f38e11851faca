"""The back end behind torch.compile(f, backend="weft")."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx

from weft.backend.fallbacks import Fallback, FallbackError, FallbackWarning, Reporter, fallbacks
from weft.backend.partition import partition

__all__ = ["Fallback", "FallbackError", "FallbackWarning", "compile_graph", "fallbacks"]


def compile_graph(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """With the option `fallback` False, an op that Weft lacks is an error. Inductor's modes change nothing."""
    rest = dict(options or {})
    allows_fallback = rest.pop("fallback", True)
    if rest or not isinstance(allows_fallback, bool):
        raise ValueError(f"the weft back end has one option, 'fallback', which is True or False, but got {options}")
    return partition(module, Reporter(allows_fallback)).forward
