"""The calls whose derivatives PyTorch is asked for."""

from collections.abc import Sequence
from math import inf, nan
from typing import Any

import torch
from answers import Answers, is_differentiable
from calls import FLOATS, Call, Calls, T, call, each, values


def _tensors(value: object) -> list[torch.Tensor]:
    if isinstance(value, list | tuple):
        return [x for item in value for x in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def _is_known_to_differ(op: str, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """docs/from-pytorch.md lists these. In most of them PyTorch's own backward pass is wrong, or fails."""
    tensors = _tensors(args)
    dtypes = {x.dtype for x in tensors}
    has_complex = any(dtype.is_complex for dtype in dtypes)
    match op:
        case "atan2" | "lerp" | "clamp" | "logaddexp" | "addcdiv" | "addcdiv_":
            return not all(dtype.is_floating_point for dtype in dtypes)
        case "where" | "fill_":
            return has_complex and any(dtype.is_floating_point for dtype in dtypes)
        case "cumprod" | "mean":
            return kwargs.get("dtype") is not None or (has_complex and op == "cumprod")
        case "var" | "std":
            return [] in args[1:] or kwargs.get("correction") == 2.5
        case "layer_norm":
            return len(dtypes) > 1
        case "scatter" | "scatter_" | "scatter_add" | "scatter_add_":
            return tensors[-1].shape != tensors[1].shape
        case "scatter_reduce" | "scatter_reduce_":
            return has_complex or tensors[-1].shape != tensors[1].shape
        case "bincount":
            return True
        case (
            "unique" | "unique_consecutive" | "index_add" | "index_add_" | "index_copy" | "index_copy_" | "index_fill_"
        ):
            return any(x.numel() == 0 for x in tensors)
        case "logical_xor_" | "asinh_" | "acosh_" | "atanh_":
            return True
        case "nan_to_num":
            return has_complex
        case "bernoulli":
            return len(args) > 1
        case "floor_divide":
            return any(x.numel() == 0 for x in tensors)
        case "view":
            return isinstance(args[1], torch.dtype)
    return "out" in kwargs or (op == "norm" and "nuc" in args[1:])


def has_gradient_to_match(call: Call, order: int) -> bool:
    """Whether PyTorch takes it, and it has floats, all finite. corners() has the infinities that matter."""
    floats = [x for x in _tensors([call[1], list(call[2].values())]) if is_differentiable(x)]
    if not floats or not all(x.isfinite().all() for x in floats) or _is_known_to_differ(*call):
        return False
    return Answers().ask(*call) if order == 1 else has_second_derivative_to_match(call)


def has_second_derivative_to_match(call: Call) -> bool:
    """PyTorch refuses some, or gives NaN, where Weft gives zeros. Others have few right digits."""
    op, args, kwargs = call
    answers = Answers()
    is_coarse = any(dtype in FLOATS[:2] for dtype in (kwargs.get("dtype"), *(x.dtype for x in _tensors(args))))
    # PyTorch's trigamma has ten right digits.
    is_coarse = is_coarse or (op.startswith("lgamma") and args[0].dtype == torch.float64)
    return op != "logcumsumexp" and not is_coarse and answers.ask(*call, 2) and '"nan"' not in answers.lines[-1]


def corners() -> Calls:
    """Where a gradient follows a convention, or where the obvious formula fails."""
    steps, ties = T([-1.0, 0, 1, 2]), T([[2.0, 5, 5, -1, 5], [-5, 5, 0, -5, 1]])
    yield from each("relu relu_ abs sign floor ceil round", [steps, T([nan, inf, -0.0, 0.5])])
    yield from each("clamp", [steps], [None, 0, 2], [None, 1])
    yield from each("clamp", [steps], [None, T([0.0, 0, 2, 2])], [None, T([1.0, 0, 0, 2])])
    yield from each("clamp", [T([nan, 0])], [nan, 0], [None, 1])
    yield from each("maximum minimum", [steps], [T([0.0, 0, 1, nan]), T(1.0)])
    yield from each("amax amin max min cummax cummin", [ties], [0, 1])
    yield from each("max min amax amin", [ties, T([1, nan, nan])])
    yield from each("sort", [ties], dim=[1], descending=[False, True], stable=[True])

    zeros = T([[2.0, 0, 3, 4], [0, 2, 0, 5], [0, 0, 0, 0], [1, 2, -2, 0.5]])
    yield from each("cumprod prod", [zeros], [0, 1])
    yield from each("prod", [zeros, zeros[0]])
    yield from each("norm", [zeros], [0, 0.5, 1, 1.5, 2, 3, -1, inf, -inf], [1])
    yield from each("std var", [T([[1.0, 1, 1], [1, 2, 4]]), T([[3.0]])], [1])
    yield from each("sqrt rsqrt reciprocal log", [T([0.0, 4])])
    yield from each("pow", [T([0.0, 0, 0, 2, -2])], [0, 1, 2, 3, 0.5, -1, 2.5, T([0.0, 1, 2, 0, 3])])
    yield from each("pow", [T([0.25, 4], dtype=dtype) for dtype in FLOATS[:2]], [0.5, -0.5])
    yield from each("pow", [0, 1, 2], [steps])
    yield call("atan2", T([0.0, 0, 1]), T([0.0, -2, 0]))
    yield from each("abs norm exp", [T([0j, 1, 3 + 4j])])
    yield call("div", T([1 + 2j, 1j, 2]), T([2j, 3, 1 - 1j]))

    for dtype in FLOATS[2:]:
        far = T([-800, -90, -19, 0, 19, 90, 800], dtype=dtype)
        yield from each("sigmoid silu softplus tanh gelu erf", [far])
        yield call("gelu", far, approximate="tanh")
        yield from each("softplus", [far], [2, -0.5], [20, 40])
        yield from each("logsumexp softmax log_softmax", [far, far.flip(0)], [0])
    yield from each("logcumsumexp", [far, far.flip(0), T([1, -inf, 2])], [0])
    yield from each("logsumexp softmax", [T([[1, -inf, 2], [-inf, -inf, -inf]])], [1])
    yield from each("layer_norm", [T([[1.0, 1, 1], [1, 2, 4]])], [[3]], [None, values(3)], [None, values(3)])

    yield from each("lerp", [steps], [steps.flip(0)], [0.5, T([0.0, 0.25, 0.5, 1])])
    yield from each("remainder", [T([1.0, 5, -5, 4])], [T([0.1, 2, 2, -2]), 3])
    yield from each("div", [steps], [T([3.0, 0, 0, -2])], rounding_mode=["floor", "trunc"])
    yield call("scatter", steps, 0, T([1]), 2.0, reduce="add")
    yield call("getitem", steps, "[3, 0, 3, 3]")
    yield call("setitem", steps, "[3, 0, 3]", T([5.0, 5, 5]))
    yield from each("scatter scatter_add", [steps], [0], [T([3, 0, 3])], [T([5.0, 5, 5])])
    yield from each("pad", [ties], [[2, 3], [-1, 2]], ["constant", "reflect", "replicate", "circular"])
    yield call("unfold", ties, 1, 3, 1)
    yield call("cat", [steps.half(), steps.double()])
    yield call("diff", ties[0], n=2, prepend=T([1.0, 2]))
    yield from each("cat", [[torch.zeros(0)], [torch.zeros(0), ties]])
    yield call("getitem", steps, "[]")
    yield call("gather", steps, 0, T([]).long())
    yield from each("cumsum cumprod sum prod softmax", [torch.zeros(0), T(3.0)], [0])
    yield from each("norm", [T([[1.0, 2], [3, -4], [0, 1]], dtype=dtype) for dtype in FLOATS[2:]], ["nuc"])


def in_place() -> Calls:
    """calls.py tries these forms only on infinities, or on a src that PyTorch's backward pass refuses."""
    x, y = T([0.25, 1.5, 2]), T([0.75, 1.5, -3])
    unary = """abs ceil cos erf exp expm1 floor gelu log log1p neg reciprocal round rsqrt sigmoid sign silu sin softplus
        sqrt square tanh"""
    for op in unary.split():
        yield call(f"{op}_", x)
    yield from each("atan2_ clamp_ floor_divide_ maximum_ minimum_ remainder_", [x], [y])
    yield from each("scatter_ scatter_add_", [x], [0], [T([2, 0])], [y[:2]])
