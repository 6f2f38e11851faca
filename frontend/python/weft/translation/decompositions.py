"""Ops that Weft lacks, in terms of others. PyTorch's own decompositions serve for the rest."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._ops import OpOverload
from torch.utils import _pytree as pytree

from weft.translation.calls import op_name
from weft.translation.limits import Untranslatable

Decomposition = Callable[..., Any]


def _in_float32(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Half precision rounds once, at the end."""

    def call(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if x.dtype not in (torch.float16, torch.bfloat16):
            return function(x, *args, **kwargs)
        args, kwargs = pytree.tree_map_only(Tensor, lambda t: t.float(), (args, kwargs))
        return function(x.float(), *args, **kwargs).to(x.dtype)

    return call


def _triple(option: Any) -> list[Any]:
    return list(option) * (3 // len(option))


def _conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = (1,),
    padding: Any = (0,),
    dilation: Any = (1,),
    groups: int = 1,
) -> Tensor:
    """The taps along the depth become channels of a conv2d."""
    if x.dim() == 4:
        return _conv3d(x[None], weight, bias, stride, padding, dilation, groups)[0]
    stride, dilation = _triple(stride), _triple(dilation)
    span = dilation[0] * (weight.size(2) - 1) + 1
    if isinstance(padding, str):
        sides = [(span - 1) // 2, span // 2] if padding == "same" else [0, 0]
    else:
        sides, padding = [padding[0]] * 2, _triple(padding)[1:]
    taps = F.pad(x, [0, 0, 0, 0, *sides]).unfold(2, span, stride[0])[..., :: dilation[0]]
    planes = taps.permute(0, 2, 1, 5, 3, 4).flatten(2, 3).flatten(0, 1)
    y = F.conv2d(planes, weight.flatten(1, 2), bias, stride[1:], padding, dilation[1:], groups)
    return y.unflatten(0, (x.size(0), taps.size(2))).transpose(1, 2)


def _pool3d(x: Tensor, pool: Callable[..., Tensor], options: Sequence[Any], neutral: Sequence[int]) -> Tensor:
    """Pools each plane, and then along the depth. `neutral` are the options that leave an axis as it is."""
    planes = pool(x.flatten(0, -3), *(_triple(each)[1:] for each in options))
    columns = planes.unflatten(0, (-1, x.size(-3))).flatten(-2)
    y = pool(columns, *([each[0], same] for each, same in zip(options, neutral, strict=True)))
    return y.reshape(*x.shape[:-3], y.size(1), *planes.shape[-2:])


def _max_pool3d(
    x: Tensor, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil_mode: bool = False
) -> Tensor:
    pool = functools.partial(F.max_pool2d, ceil_mode=ceil_mode)
    return _pool3d(x, pool, (kernel, stride or kernel, padding, dilation), (1, 1, 0, 1))


@_in_float32
def _avg_pool3d(
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    pool = functools.partial(
        F.avg_pool2d, ceil_mode=ceil_mode, count_include_pad=count_include_pad, divisor_override=divisor and 1
    )
    return _pool3d(x, pool, (kernel, stride or kernel, padding), (1, 1, 0)) / (divisor or 1)


@_in_float32
def _adaptive_avg_pool3d(x: Tensor, sizes: Sequence[int]) -> Tensor:
    return _pool3d(x, F.adaptive_avg_pool2d, [sizes], [sizes[1] * sizes[2]])


@_in_float32
def _add_product(x: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    product = a @ b if alpha == 1 else a @ b * alpha
    return product if beta == 0 else product.add(x, alpha=beta)


@_in_float32
def _scaled_elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return torch.where(x > 0, x * scale, (x.clamp(max=0) * input_scale).expm1() * (alpha * scale))


def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    """For indices that skip an axis."""
    if not accumulate:
        return torch.ops.aten.index_put_(x.clone(), indices, values)
    places = torch.ops.aten.index(torch.arange(x.numel(), device=x.device).reshape(x.shape), indices)
    return x.flatten().scatter_add(0, places.flatten(), values.expand(places.shape).flatten()).reshape(x.shape)


def _scatter_into(view: Callable[..., Tensor], x: Tensor, source: Tensor, *where: Any) -> Tensor:
    x = x.clone()
    view(x, *where).copy_(source)
    return x


def _with_mean(spread: Callable[..., Tensor], x: Tensor, dim: Any = None, *args: Any, **options: Any) -> Any:
    result = spread(x, dim, *args, **options)
    return result, x.mean(None if isinstance(dim, bool) else dim, keepdim=result.dim() == x.dim())


def _broadcast_in_dim(x: Tensor, shape: Sequence[int], dims: Sequence[int]) -> Tensor:
    return x[tuple(slice(None) if axis in dims else None for axis in range(len(shape)))].expand(shape)


def _attention_layer(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The fused form that nn.MultiheadAttention takes in inference."""
    parts = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    q, k, v = (F.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    scores = q * q.size(-1) ** -0.5 @ k.mT
    if mask is not None:
        scores = scores.masked_fill((mask[:, None, None] if mask_type == 1 else mask).bool(), -torch.inf)
    weights = scores.softmax(-1)
    mixed = F.linear((weights @ v).transpose(1, 2).flatten(2), weight, bias)
    return mixed, None if not need_weights else weights.mean(1) if average_weights else weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """The fused form that nn.TransformerEncoderLayer takes in inference."""
    attention, (uses_gelu, norm_first, eps), norms = rest[:4], rest[4:7], (rest[7:9], rest[9:11])
    up, down, (mask, mask_type) = rest[11:13], rest[13:15], [*rest[15:], None, None][:2]

    def attend(x: Tensor) -> Tensor:
        return _attention_layer(x, x, x, width, heads, *attention, mask, False, False, mask_type)[0]  # type: ignore

    def feed(x: Tensor) -> Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(x, *up)), *down)

    for block, norm in zip((attend, feed), norms, strict=True):
        if norm_first:
            x = x + block(F.layer_norm(x, [width], *norm, eps))
        else:
            x = F.layer_norm(x + block(x), [width], *norm, eps)
    return x


def _elementwise_primitive(name: str, *operands: Any) -> Tensor:
    dtype = next(x.dtype for x in operands if isinstance(x, Tensor))
    if name == "div" and not (dtype.is_floating_point or dtype.is_complex):
        return torch.div(*operands, rounding_mode="trunc")
    return getattr(torch, name)(*(x if isinstance(x, Tensor) else torch.full((), x, dtype=dtype) for x in operands))


_OWN: dict[str, Decomposition] = {
    **dict.fromkeys(["baddbmm", "addmv"], _add_product),
    "conv3d": _conv3d,
    "max_pool3d": _max_pool3d,
    "avg_pool3d": _avg_pool3d,
    "adaptive_avg_pool3d": _adaptive_avg_pool3d,
    "elu": _scaled_elu,
    "celu": lambda x, alpha=1.0: _scaled_elu(x, alpha, 1, 1 / alpha),
    "index_put": _index_put,
    "fmax": lambda x, y: torch.where((x >= y) | y.isnan(), x, y),
    "fmin": lambda x, y: torch.where((x <= y) | y.isnan(), x, y),
    "slice_scatter": functools.partial(_scatter_into, torch.ops.aten.slice),
    "select_scatter": functools.partial(_scatter_into, torch.select),
    "diagonal_scatter": functools.partial(_scatter_into, torch.diagonal),
    "fill": lambda x, value: x.clone().fill_(value),
    "copy": lambda x, source, *_: x.clone().copy_(source),
    "scalar_tensor": lambda number, **options: torch.full((), number, dtype=options.get("dtype") or torch.float32),
    "var_mean": functools.partial(_with_mean, torch.var),
    "std_mean": functools.partial(_with_mean, torch.std),
    "normal_": lambda x, mean=0, std=1: x.copy_(torch.randn_like(x) * std + mean),
    "uniform_": lambda x, low=0, high=1: x.copy_(torch.rand_like(x) * (high - low) + low),
    "exponential_": lambda x, rate=1: x.copy_(torch.rand_like(x).neg().log1p().clamp(max=-1e-38) / -rate),
    "_native_multi_head_attention": _attention_layer,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "prims.convert_element_type": lambda x, dtype: x.to(dtype, copy=True),
    "prims.broadcast_in_dim": _broadcast_in_dim,
    **{
        f"prims.{name}": functools.partial(_elementwise_primitive, name)
        for name in "add sub mul div neg abs exp log sqrt eq ne lt le gt ge maximum minimum".split()
    },
    "prims.where": torch.where,
    "prims.fma": lambda a, b, c: a * b + c,
}

# PyTorch's table is meant to be applied after autograd. Of its formulas, these have the op's gradient too.
_WITH_THE_OPS_GRADIENT = set(
    """threshold _prelu_kernel hardshrink pixel_unshuffle channel_shuffle im2col col2im diag_embed trace rot90 addr
    huber_loss binary_cross_entropy deg2rad rad2deg native_layer_norm native_group_norm _weight_norm_interface
    affine_grid_generator block_diag vdot take reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    """.split()
)

_FOR_EACH: dict[str, Decomposition] = {
    "norm": torch.linalg.vector_norm,
    **{
        name: lambda x, a, b, value=1, name=name: getattr(x, name)(a, b, value=value)
        for name in ("addcmul", "addcmul_", "addcdiv", "addcdiv_")
    },
    **dict.fromkeys(["maximum", "clamp_min"], torch.clamp_min),
    **dict.fromkeys(["minimum", "clamp_max"], torch.clamp_max),
    "maximum_": torch.clamp_min_,
    "minimum_": torch.clamp_max_,
}


def _each(op: OpOverload, *args: Any, **kwargs: Any) -> list[Tensor] | None:
    single = getattr(torch.ops.aten, op_name(op).removeprefix("_foreach_"), None)
    single = _FOR_EACH.get(op_name(op).removeprefix("_foreach_"), single)
    if single is None or (op._overloadname == "Tensor" and "addc" in op_name(op)):
        raise Untranslatable
    count = next(len(each) for each in args if isinstance(each, list | tuple))
    columns = [each if isinstance(each, list | tuple) else [each] * count for each in args]
    results = [single(*row, **kwargs) for row in zip(*columns, strict=True)]
    return results if op._schema.returns else None


def _into_out(op: OpOverload, *args: Any, out: Tensor, **kwargs: Any) -> Tensor:
    result = op.overloadpacket(*args, **kwargs)
    if result.shape != out.shape:
        raise Untranslatable("with an `out` of another shape")
    return out.copy_(result)


def decomposition_of(op: OpOverload, needs_gradient: bool) -> Decomposition | None:
    name = op_name(op)
    if outs := [argument.name for argument in op._schema.arguments if argument.is_out]:
        return functools.partial(_into_out, op) if outs == ["out"] and op.namespace == "aten" else None
    if name in _OWN:
        return _OWN[name]
    if op._can_decompose():
        return op.decompose
    if op.namespace != "aten" or op.is_view or torch.Tag.nondeterministic_seeded in op.tags:
        return None
    if name.startswith("_foreach_"):
        return functools.partial(_each, op)
    if name.endswith("_") and torch.Tag.inplace_view not in op.tags and hasattr(torch.ops.aten, name[:-1]):
        out_of_place = getattr(torch.ops.aten, name[:-1])
        return lambda x, *args, **kwargs: x.copy_(out_of_place(x, *args, **kwargs))
    if op._schema.is_mutable or (needs_gradient and name not in _WITH_THE_OPS_GRADIENT and "_backward" not in name):
        return None
    return torch._decomp.decomposition_table.get(op)
