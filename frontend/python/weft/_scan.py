"""A loop whose body is called once."""

from collections.abc import Callable, Iterator
from typing import Any

from weft import _arrays, _native
from weft._native import Tensor
from weft._observation import observed

_scan = observed("scan", _native.scan)


def _tensors_in(tree: Any) -> list[Tensor]:
    if isinstance(tree, dict):
        return [x for key in sorted(tree) for x in _tensors_in(tree[key])]
    if isinstance(tree, list | tuple):
        return [x for part in tree for x in _tensors_in(part)]
    return [] if tree is None else [_arrays.as_tensor(tree)]


def _filled(tree: Any, tensors: Iterator[Any]) -> Any:
    """The same nesting, around other tensors."""
    if isinstance(tree, dict):
        parts = {key: _filled(tree[key], tensors) for key in sorted(tree)}
        return {key: parts[key] for key in tree}
    if isinstance(tree, list | tuple):
        items = [_filled(part, tensors) for part in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return None if tree is None else next(tensors)


def _outline(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _outline(part) for key, part in tree.items()}
    if isinstance(tree, list | tuple):
        return [_outline(part) for part in tree]
    return None if tree is None else "tensor"


def scan(
    body: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    *,
    dim: int = 0,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """As jax.lax.scan: `body(state, slice)` returns the next state and an output.

    Each of the three is a tensor, None, or tuples, lists and dicts of those. `xs` is sliced along `dim`; without it,
    `length` counts the steps. The result is the last state, and the outputs of all steps stacked along `dim`.
    The body is called once, on tensors without values, so the cost to build the loop does not grow with its length.
    """
    output_nesting = None

    def step(states: list[Tensor], slices: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        nonlocal output_nesting
        result = body(_filled(init, iter(states)), _filled(xs, iter(slices)))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise _native.ArgumentError("scan: the body must return a pair: the next state, and an output or None")
        state, output = result
        if _outline(state) != _outline(init):
            raise _native.Error(f"scan: the state begins as {_outline(init)}, but the body makes it {_outline(state)}")
        outputs = _tensors_in(output)
        output_nesting = _filled(output, iter(range(len(outputs))))  # No tensor may outlive the body.
        return _tensors_in(state), outputs

    last, stacks = _scan(step, _tensors_in(init), _tensors_in(xs), dim, bool(reverse), length)
    return _filled(init, iter(last)), _filled(output_nesting, iter(stacks))
