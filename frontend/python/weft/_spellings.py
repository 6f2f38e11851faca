"""PyTorch's other names for the ops, and its small helpers around them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from weft import _arrays, _native
from weft._native import Tensor, dtypes, ops
from weft._types import Bool, DType, Int, Operand, Size

CASTS = {
    "bool": dtypes.bool, "byte": dtypes.uint8, "char": dtypes.int8, "short": dtypes.int16, "int": dtypes.int32,
    "long": dtypes.int64, "half": dtypes.float16, "bfloat16": dtypes.bfloat16, "float": dtypes.float32,
    "double": dtypes.float64, "cfloat": dtypes.complex64, "cdouble": dtypes.complex128,
}  # fmt: skip

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "broadcast_shapes",
    "broadcast_tensors", "clamp_max", "clamp_max_", "clamp_min", "clamp_min_", "finfo", "get_default_dtype", "iinfo",
    "is_complex", "is_floating_point", "is_tensor", "manual_seed", "numel", "ravel",
]  # fmt: skip

BoolTensor, ByteTensor, IntTensor, LongTensor, FloatTensor, DoubleTensor = (
    functools.partial(_arrays.typed_tensor, CASTS[name]) for name in ("bool", "byte", "int", "long", "float", "double")
)


def manual_seed(seed: int) -> None:
    """Restarts the sequence of random numbers, which is Weft's own."""
    _native.manual_seed(int(seed))


def is_tensor(value: Any) -> Bool:
    """Whether it is a weft.Tensor."""
    return isinstance(value, Tensor)


def is_floating_point(input: Tensor) -> Bool:
    """Whether its dtype is a real float."""
    return input.dtype.is_floating_point


def is_complex(input: Tensor) -> Bool:
    """Whether its dtype is complex."""
    return input.dtype.is_complex


def numel(input: Tensor) -> Int:
    """The number of elements."""
    return input.numel()


def get_default_dtype() -> DType:
    """float32, which Python's floats become."""
    return dtypes.float32


def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return input.contiguous().view(-1)


def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """clamp, with only a lower bound."""
    return input.clamp(min=min)


def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """clamp, with only an upper bound."""
    return input.clamp(max=max)


def clamp_min_(input: Tensor, min: Operand) -> Tensor:
    """The in-place form of clamp_min."""
    return input.clamp_(min=min)


def clamp_max_(input: Tensor, max: Operand) -> Tensor:
    """The in-place form of clamp_max."""
    return input.clamp_(max=max)


ALSO_METHODS: list[Callable[..., Any]] = [
    is_floating_point, is_complex, ravel, clamp_min, clamp_max, clamp_min_, clamp_max_,
]  # fmt: skip


def broadcast_shapes(*shapes: Any) -> Size:
    """The shape that these broadcast to."""
    return functools.reduce(ops.add, map(ops.empty, shapes), ops.empty(())).shape


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors in their common shape."""
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(x.expand(shape) for x in tensors)


@dataclass(init=False)
class finfo:
    """The limits of a floating-point dtype."""

    bits: int
    eps: float
    max: float
    min: float
    tiny: float
    smallest_normal: float

    def __init__(self, dtype: DType = dtypes.float32) -> None:
        if not dtype.is_floating_point and not dtype.is_complex:
            raise TypeError(f"finfo: {dtype.name} is no floating-point dtype; use iinfo")
        self.bits = dtype.itemsize * (4 if dtype.is_complex else 8)
        fraction_bits = 7 if dtype is dtypes.bfloat16 else {16: 10, 32: 23, 64: 52}[self.bits]
        top_exponent = 2 ** (self.bits - fraction_bits - 2) - 1
        self.eps = 2.0**-fraction_bits
        self.max = (2 - self.eps) * 2.0**top_exponent
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0 ** (1 - top_exponent)


@dataclass(init=False)
class iinfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int

    def __init__(self, dtype: DType) -> None:
        if dtype.is_floating_point or dtype.is_complex or dtype is dtypes.bool:
            raise TypeError(f"iinfo: {dtype.name} is no integer dtype")
        self.bits = 8 * dtype.itemsize
        self.min = -(2 ** (self.bits - 1)) if dtype.is_signed else 0
        self.max = self.min + 2**self.bits - 1
