"""How Weft spells a call of an ATen op, and whether it takes that call.

Weft has the names and the arguments of PyTorch's Python functions, which most ATen ops have too. The rest are listed.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils import _pytree as pytree

from weft import _native
from weft._graph import Graph, dtype_name
from weft.translation.limits import Untranslatable
from weft.translation.numbers import hint_of, unknown_symbols


class Call(NamedTuple):
    op: str
    args: list[Any]
    kwargs: dict[str, Any]
    # How many of the ATen op's results it gives, where that is not all.
    results: int | None = None


def op_name(op: OpOverload) -> str:
    """Such as "add_" for an ATen op, and "prims.add" for another library's."""
    return op._schema.name.removeprefix("aten::").replace("::", ".")


def named_arguments(op: OpOverload, args: Any, kwargs: Any) -> dict[str, Any]:
    return {
        each.name: args[position] if position < len(args) else kwargs.get(each.name, each.default_value)
        for position, each in enumerate(op._schema.arguments)
    }


_WITHOUT_MEANING = set(
    "layout device pin_memory memory_format implicit cudnn_enable cudnn_enabled half_to_float path non_blocking".split()
)
_FACTORIES = set("zeros ones empty full arange linspace eye rand randn randint randperm".split())
_FACTORIES |= {"hann_window", "hamming_window"}
_RENAMED = {
    # Where a view is possible, reshape gives it.
    **dict.fromkeys(["view", "_unsafe_view"], "reshape"),
    **dict.fromkeys(["split_with_sizes", "unsafe_split", "unsafe_split_with_sizes"], "split"),
    **{f"new_{name}": name for name in ("zeros", "ones", "empty", "full")},
    **{"unsafe_chunk": "chunk", "_softmax": "softmax", "_log_softmax": "log_softmax", "log_sigmoid": "logsigmoid"},
    **{"__lshift__": "bitwise_left_shift", "__rshift__": "bitwise_right_shift", "linalg_cross": "cross"},
    **{"__ilshift__": "bitwise_left_shift_", "__irshift__": "bitwise_right_shift_"},
    **{"_conj": "conj", "_conj_physical": "conj", "_neg_view": "neg"},
    **{"cross_entropy_loss": "cross_entropy", "nll_loss_nd": "nll_loss"},
}


def _call(op: str, *args: Any, results: int | None = None, **kwargs: Any) -> Call:
    return Call(op, list(args), {key: value for key, value in kwargs.items() if value is not None}, results)


def _pick(arguments: dict[str, Any], names: str) -> dict[str, Any]:
    return {name: arguments[name] for name in names.split()}


def _batch_norm(a: dict[str, Any]) -> Call:
    options = _pick(a, "weight bias training momentum eps")
    return _call("batch_norm", a["input"], a["running_mean"], a["running_var"], **options)


def _instance_norm(a: dict[str, Any]) -> Call:
    options = _pick(a, "running_mean running_var weight bias use_input_stats momentum eps")
    return _call("instance_norm", a["input"], **options)


def _embedding(a: dict[str, Any]) -> Call:
    padding = None if a["padding_idx"] < 0 else a["padding_idx"]
    by_frequency = a["scale_grad_by_freq"] or None
    return _call("embedding", a["indices"], a["weight"], padding_idx=padding, scale_grad_by_freq=by_frequency)


def _embedding_bag(a: dict[str, Any]) -> Call:
    options = _pick(a, "offsets scale_grad_by_freq per_sample_weights include_last_offset")
    options |= {"mode": ("sum", "mean", "max")[a["mode"]], "padding_idx": a.get("padding_idx")}
    return _call("embedding_bag", a["indices"], a["weight"], results=1, **options)


def _convolution(a: dict[str, Any]) -> Call:
    op = f"conv{'_transpose' * a['transposed']}{a['weight'].dim() - 2}d"
    options = _pick(a, "bias stride padding dilation groups" + " output_padding" * a["transposed"])
    return _call(op, a["input"], a["weight"], **options)


def _interpolate(mode: str, antialias: bool | None, a: dict[str, Any]) -> Call | None:
    if "scale_factors" not in a:
        return None
    options = {"size": a["output_size"], "scale_factor": a["scale_factors"], "align_corners": a.get("align_corners")}
    return _call("interpolate", a["input"], mode=mode, antialias=antialias, **options)


def _grid_sample(a: dict[str, Any]) -> Call:
    mode = ("bilinear", "nearest", "bicubic")[a["interpolation_mode"]]
    padding = ("zeros", "border", "reflection")[a["padding_mode"]]
    return _call("grid_sample", a["input"], a["grid"], mode=mode, padding_mode=padding, **_pick(a, "align_corners"))


def _cdist(a: dict[str, Any]) -> Call:
    mode = (None, "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")[a["compute_mode"] or 0]
    return _call("cdist", a["x1"], a["x2"], p=a["p"], compute_mode=mode)


def _unique(op: str, a: dict[str, Any]) -> Call:
    return _call(op, a["self"], return_inverse=True, return_counts=True, dim=a.get("dim"))


_SPELLINGS: dict[str, Callable[[dict[str, Any]], Call | None]] = {
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "embedding": _embedding,
    "embedding_bag": _embedding_bag,
    "convolution": _convolution,
    "grid_sampler": _grid_sample,
    "cdist": _cdist,
    "tensordot": lambda a: _call("tensordot", a["self"], a["other"], [a["dims_self"], a["dims_other"]]),
    "constant_pad_nd": lambda a: _call("pad", a["self"], a["pad"], value=a["value"]),
    "clamp_min": lambda a: _call("clamp", a["self"], min=a["min"]),
    "clamp_max": lambda a: _call("clamp", a["self"], max=a["max"]),
    "rsub": lambda a: _call("sub", a["other"], a["self"], alpha=None if a["alpha"] == 1 else a["alpha"]),
    "mv": lambda a: _call("matmul", a["self"], a["vec"]),
    **dict.fromkeys(["_unique2", "unique_dim"], functools.partial(_unique, "unique")),
    "unique_consecutive": functools.partial(_unique, "unique_consecutive"),
    **{
        op: functools.partial(_interpolate, mode, op.endswith("_aa") or None)
        for mode, ops in {
            "nearest": "upsample_nearest1d upsample_nearest2d upsample_nearest3d",
            "nearest-exact": "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
            "linear": "upsample_linear1d",
            "bilinear": "upsample_bilinear2d _upsample_bilinear2d_aa",
            "trilinear": "upsample_trilinear3d",
            "bicubic": "upsample_bicubic2d _upsample_bicubic2d_aa",
        }.items()
        for op in ops.split()
    },
}


def spell(op: OpOverload, name: str, arguments: dict[str, Any]) -> Call | None:
    """Required arguments go by position, and the others by name unless they have their default."""
    if name in _SPELLINGS:
        return _SPELLINGS[name](arguments)
    weft_name = "view" if op is torch.ops.aten.view.dtype else _RENAMED.get(name, name)
    if op.namespace != "aten" or not _native._is_op(weft_name):
        return None
    call = Call(weft_name, [], {"center": False} if op is torch.ops.aten.stft.default else {})
    for parameter in op._schema.arguments[name.startswith("new_") :]:
        value = arguments[parameter.name]
        if parameter.name in _WITHOUT_MEANING:
            continue
        if parameter.name == "reduction":
            call.kwargs["reduction"] = ("none", "mean", "sum")[value]
        elif not parameter.has_default_value() and not parameter.kwarg_only:
            call.args.append(value)
        elif value is not None and not _is_default(value, parameter.default_value):
            call.kwargs[parameter.name] = value
    return call


def _is_default(value: Any, default: Any) -> bool:
    """Comparing a symbolic number would pin it."""
    return all(isinstance(leaf, int | float | str) for leaf in pytree.tree_leaves(value)) and value == default


def name_dtype(call: Call, result: Any) -> None:
    """A factory's dtype may come from another tensor, or from PyTorch's default."""
    if call.op in _FACTORIES:
        call.kwargs["dtype"] = result.dtype
        if result.dtype == torch.float32 and call.op not in ("full", "arange", "randint", "randperm"):
            del call.kwargs["dtype"]


def verify(call: Call, result: Any) -> None:
    """Builds the call in Weft at the example's sizes, which must give PyTorch's dtypes and shapes."""
    if unknown_symbols((call.args, call.kwargs, result)):
        return
    graph = Graph()

    def stand_in(x: Any) -> Any:
        if isinstance(x, complex):
            return graph.declare("x", torch.complex128, [])
        return graph.declare("x", x.dtype, [*map(hint_of, x.shape)]) if isinstance(x, Tensor) else hint_of(x)

    args, kwargs = pytree.tree_map(stand_in, (call.args, call.kwargs))
    expected = pytree.tree_leaves(result)[: call.results]
    if isinstance(result, Tensor) or call.results == 1:
        values = [graph.call(call.op, *args, **kwargs)]
    else:
        values = graph.call_for(len(expected), call.op, *args, **kwargs)
    graph.outputs = {f"y{position}": value for position, value in enumerate(values)}
    try:
        types = _native._output_types(graph.text())
    except _native.Error as error:
        raise Untranslatable(str(error).partition("): ")[2] or str(error)) from None
    for name, tensor in zip(graph.outputs, expected, strict=True):
        if types[name] != (dtype_name(tensor.dtype), [*map(hint_of, tensor.shape)]):
            raise Untranslatable(f"Weft would give {types[name][0]} {types[name][1]}")
