"""The methods of Tensor that are no row of the op table: Python's protocols, and PyTorch's other spellings."""

from __future__ import annotations

import copyreg
from collections.abc import Callable, Iterator
from typing import Any

from weft import _arrays, _evaluation, _native, _spellings
from weft._native import Tensor, ops
from weft._observation import observed
from weft._types import Bool, Complex, DeviceLike, Dims, DType, DTypeLike, Float, FloatLike, Int, IntLike, Operand

_rebind = observed("rebind", _native.rebind)
_backward = observed("backward", _native.backward)
_grad_of = observed("grad_of", _native.grad_of)
_set_grad = observed("set_grad", _native.set_grad)


class Protocols:
    """Each member becomes one of Tensor."""

    # So that NumPy leaves `array + tensor` to the tensor.
    __array_priority__ = 1000

    def __repr__(self: Tensor) -> str:
        text: str = _native.text_of(self)
        return f"{text[:-1]}, requires_grad=True)" if self.requires_grad else text

    def __format__(self: Tensor, spec: str) -> str:
        return format(self.item() if self.dim() == 0 else str(self), spec)

    def __hash__(self: Tensor) -> Int:
        return object.__hash__(self)

    def __bool__(self: Tensor) -> Bool:
        if self.numel() != 1:
            raise _native.Error(f"the truth of a tensor with shape {list(self.shape)} is ambiguous; use any() or all()")
        return bool(self.item())

    def __int__(self: Tensor) -> Int:
        return int(self.item())

    def __float__(self: Tensor) -> Float:
        return float(self.item())

    def __complex__(self: Tensor) -> Complex:
        return complex(self.item())

    def __index__(self: Tensor) -> Int:
        if self.dtype.is_floating_point or self.dtype.is_complex or self.numel() != 1:
            raise TypeError(
                f"only a tensor of one integer is an index, but this is {self.dtype.name} {list(self.shape)}"
            )
        return int(self.item())

    def __len__(self: Tensor) -> Int:
        if self.dim() == 0:
            raise TypeError("a tensor of rank 0 has no len()")
        return int(self.size(0))  # int() tells the prompt that it can follow this size no further.

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        if self.dim() == 0:
            raise TypeError("a tensor of rank 0 cannot be iterated over")
        return (self.select(0, position) for position in range(len(self)))

    def __reversed__(self: Tensor) -> Tensor:
        return self.flip(0)

    def __contains__(self: Tensor, element: Operand) -> Bool:
        return bool(self.eq(element).any())

    def __neg__(self: Tensor) -> Tensor:
        return self.neg()

    def __pos__(self: Tensor) -> Tensor:
        return self

    def __abs__(self: Tensor) -> Tensor:
        return self.abs()

    def __invert__(self: Tensor) -> Tensor:
        return self.bitwise_not()

    def __rtruediv__(self: Tensor, other: Operand) -> Tensor:
        # PyTorch's formula, which rounds differently from div.
        return self.reciprocal() * other

    def __reduce__(self: Tensor) -> tuple[Any, ...]:
        return _arrays.pickled(self)

    def __copy__(self: Tensor) -> Tensor:
        return type(self)(self.detach()).requires_grad_(self.requires_grad)

    def __deepcopy__(self: Tensor, memo: Any) -> Tensor:
        if not self.is_leaf:
            raise _native.Error("deepcopy: only a leaf tensor can be copied; call detach() first")
        copy = type(self)(self.detach().clone()).requires_grad_(self.requires_grad)
        if self.grad is not None:
            copy.grad = self.grad.detach().clone()
        return copy

    def __dlpack__(
        self: Tensor, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Bool | None = None
    ) -> Any:
        return _arrays.to_dlpack(self, max_version, dl_device, copy)

    def __dlpack_device__(self: Tensor) -> tuple[Int, Int]:
        return _arrays.dlpack_device(self)

    def __array__(self: Tensor, dtype: Any = None, copy: Bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a tensor leaves Weft only as a copy, since a write to it would alter pending results")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)


class Values:
    def eval(self: Tensor) -> Tensor:
        """Computes it now, and returns it."""
        _evaluation.eval(self)
        return self

    def numpy(self: Tensor, *, force: Bool = False) -> Any:
        """A copy as a NumPy array. Unlike PyTorch's, it shares no memory with the tensor."""
        return _arrays.to_numpy(self)

    def tolist(self: Tensor) -> Any:
        """The elements as nested lists of Python's numbers."""
        return _arrays.to_list(self)


class Gradients:
    @property
    def requires_grad(self: Tensor) -> Bool:
        """Whether it is a parameter, or depends on one."""
        return _native.requires_grad(self)

    @requires_grad.setter
    def requires_grad(self: Tensor, wanted: Bool) -> None:
        self.requires_grad_(wanted)

    @property
    def grad(self: Tensor) -> Tensor | Any:
        """What backward() has summed for a parameter, or None."""
        return _grad_of(self)

    @grad.setter
    def grad(self: Tensor, gradient: Tensor | None) -> None:
        _set_grad(self, gradient)

    @property
    def data(self: Tensor) -> Tensor:
        """An alias through which no gradient flows."""
        return self.detach()

    @data.setter
    def data(self: Tensor, value: Tensor) -> None:
        # Other aliases keep the old elements, as in PyTorch. Only a parameter must keep its identity.
        if self.requires_grad and (value.shape, value.dtype, value.device) == (self.shape, self.dtype, self.device):
            self.detach().copy_(value.detach())
        else:
            _rebind(self, value.detach().requires_grad_(self.requires_grad))

    def backward(
        self: Tensor, gradient: Tensor | None = None, retain_graph: Bool | None = None, create_graph: Bool = False
    ) -> None:
        """Adds its gradient to the grad of each parameter that it depends on. This only builds lazy tensors."""
        _backward(self, gradient, retain_graph, create_graph)


class Spellings:
    @property
    def T(self: Tensor) -> Tensor:
        """A view with the dims reversed."""
        return self.t() if self.dim() <= 2 else self.permute(*reversed(range(self.dim())))

    @property
    def mT(self: Tensor) -> Tensor:
        """A view with the last two dims swapped."""
        return self.transpose(-2, -1)

    @property
    def real(self: Tensor) -> Tensor:
        return ops.real(self)

    @property
    def imag(self: Tensor) -> Tensor:
        return ops.imag(self)

    @property
    def is_cuda(self: Tensor) -> Bool:
        return self.device.type == "cuda"

    @property
    def is_cpu(self: Tensor) -> Bool:
        return not self.is_cuda

    @property
    def nbytes(self: Tensor) -> Int:
        return self.numel() * self.dtype.itemsize

    def element_size(self: Tensor) -> Int:
        return self.dtype.itemsize

    def ndimension(self: Tensor) -> Int:
        return self.dim()

    def nelement(self: Tensor) -> Int:
        return self.numel()

    def cpu(self: Tensor) -> Tensor:
        """The tensor in host memory."""
        return self.to("cpu") if self.is_cuda else self

    def cuda(self: Tensor, device: DeviceLike | Int | None = None, non_blocking: Bool = False) -> Tensor:
        """The tensor on a GPU."""
        if device is None:
            return self if self.is_cuda else self.to("cuda")
        return self.to(f"cuda:{device}" if isinstance(device, int) else device)

    def type(self: Tensor, dtype: DTypeLike) -> Tensor:
        return self.to(dtype)

    def type_as(self: Tensor, other: Tensor) -> Tensor:
        return self.to(other)

    def reshape_as(self: Tensor, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def where(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
        """Its own elements where the condition holds, and else the other's."""
        return ops.where(condition, self, other)

    def split(self: Tensor, split_size: Dims, dim: IntLike = 0) -> tuple[Tensor, ...]:
        """Cuts a dim into parts of one size, or of the listed sizes."""
        return ops.split(self, split_size, dim)

    def new_tensor(self: Tensor, data: Any, **options: Any) -> Tensor:
        return _arrays.tensor(data, **_like(self, options))

    def new_full(self: Tensor, size: Dims, fill_value: Operand, **options: Any) -> Tensor:
        return ops.full(size, fill_value, **_like(self, options))

    def normal_(self: Tensor, mean: FloatLike = 0.0, std: FloatLike = 1.0) -> Tensor:
        """Fills it with normal random numbers."""
        return self.copy_(ops.randn_like(self) * std + mean)

    def uniform_(self: Tensor, start: Float = 0.0, to: Float = 1.0) -> Tensor:
        """Fills it with uniform random numbers from start up to `to`."""
        values = ops.rand_like(self) * (to - start) + start
        return self.copy_(values.masked_fill(values >= to, start))  # Rounding may reach the end.


def _like(model: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value is not None}
    return {"dtype": model.dtype, "device": model.device} | given


def _cast(dtype: DType) -> Callable[..., Tensor]:
    def method(self: Tensor) -> Tensor:
        return self.to(dtype)

    method.__doc__ = f"The tensor as {dtype.name}."
    return method


def _new(op: str) -> Callable[..., Tensor]:
    def method(self: Tensor, *size: Dims, **options: Any) -> Tensor:
        return getattr(ops, op)(*size, **_like(self, options))

    method.__doc__ = f"{op}, with the tensor's dtype and device."
    return method


def _rebinding(op: str) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if op != "detach" and self.requires_grad and self.is_leaf:
            raise _native.Error(f"{op}_: a parameter keeps its shape; use {op}, or call this before requires_grad_()")
        _rebind(self, getattr(self, op)(*args, **kwargs))
        return self

    method.__doc__ = f"Makes this object stand for what {op} gives."
    return method


def _forwarding(function: Callable[..., Any], result: str) -> Callable[..., Any]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__doc__ = function.__doc__
    method.__annotations__["return"] = result
    return method


def _add(name: str, member: Any) -> None:
    # The stubs and help() go by these.
    for function in (member.fget, member.fset) if isinstance(member, property) else (member,):
        if callable(function):
            function.__name__, function.__qualname__, function.__module__ = name, f"Tensor.{name}", Tensor.__module__
    setattr(Tensor, name, member)


def add_methods() -> None:
    for group in (Protocols, Values, Gradients, Spellings):
        for name, member in vars(group).items():
            if callable(member) or isinstance(member, property) or name == "__array_priority__":
                _add(name, member)
    for name, dtype in _spellings.CASTS.items():
        _add(name, _cast(dtype))
    for op in ("zeros", "ones", "empty"):
        _add(f"new_{op}", _new(op))
    for op in ("squeeze", "unsqueeze", "t", "transpose", "detach"):
        _add(f"{op}_", _rebinding(op))
    for function in _spellings.ALSO_METHODS:
        _add(function.__name__, _forwarding(function, function.__annotations__["return"]))
    copyreg.pickle(_native.dtype, lambda dtype: (_arrays.dtype_named, (dtype.name,)))
