"""Tensors from and to the data of Python and of other libraries. Both ways copy, so neither sees the other's writes."""

from __future__ import annotations

import operator
from typing import Any

from weft import _native
from weft._native import Tensor, dtypes, ops
from weft._observation import observed
from weft._types import DeviceLike, DTypeLike

PYTHON_DTYPES = {bool: dtypes.bool, int: dtypes.int64, float: dtypes.float64, complex: dtypes.complex128}
DLPACK_CPU, DLPACK_CUDA = 1, 2

_copy_out = observed("copy_out", _native.copy_out)
_to_bytes = observed("to_bytes", _native.to_bytes)


def _capsule_of(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        if type(source).__name__ == "PyCapsule":
            return source
        raise TypeError(f"from_dlpack: a {type(source).__name__} has no __dlpack__; for lists, use weft.tensor")
    # PyTorch may keep a negation aside as a flag, which its DLPack leaves out.
    if hasattr(source, "resolve_neg"):
        source = source.resolve_conj().resolve_neg()
    # None names the default stream, where Weft reads. Left out, it makes PyTorch wait for nothing.
    try:
        return source.__dlpack__(stream=None, max_version=(1, 0))
    except TypeError:  # The protocol's way to meet a producer from before version 1.
        return source.__dlpack__(stream=None)


def from_dlpack(source: Any, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A copy of an array of NumPy, PyTorch, JAX or any other library that speaks DLPack.

    With `copy=False`, Weft reads the array's own memory whenever it computes a result, so the array must not change
    while any is pending. Weft never writes to it.
    """
    if isinstance(source, Tensor):
        result = source.detach() if copy is False else source.detach().clone()
    else:
        result = _native.from_capsule(_capsule_of(source), copy is not False)
    return result if device is None else result.to(device)


def from_numpy(array: Any) -> Tensor:
    """A copy of a NumPy array. Unlike PyTorch's, it shares no memory with it."""
    if not hasattr(array, "__array_interface__"):
        raise TypeError(f"from_numpy: expected a NumPy array, but got a {type(array).__name__}")
    plain = array.__array__()
    # DLPack has no other byte order, and no strides that split an element.
    if not plain.dtype.isnative or not plain.flags.aligned or not plain.flags.writeable:
        plain = plain.astype(plain.dtype.newbyteorder("="))
    return from_dlpack(plain).to(_native.get_default_device())


def _is_array(data: Any) -> bool:
    return not isinstance(data, Tensor) and (hasattr(data, "__dlpack__") or hasattr(data, "__array_interface__"))


def _from_array(array: Any) -> Tensor:
    return from_numpy(array) if hasattr(array, "__array_interface__") else from_dlpack(array)


def as_argument(value: Any) -> Any:
    """What an op takes in place of an object of another type than its own."""
    if isinstance(value, type):
        if value in PYTHON_DTYPES:
            return PYTHON_DTYPES[value]
    elif value is Ellipsis:
        return "..."
    elif isinstance(value, range):
        return list(value)
    elif isinstance(value, float):
        return float.__float__(value)  # Past the conversion of a subclass, which the prompt would notice.
    elif _is_array(value):
        return _from_array(value) if hasattr(value, "__dlpack__") else value.item()
    elif hasattr(value, "__index__"):
        return operator.index(value)
    raise _native.ArgumentError(
        f"an op takes tensors, numbers, lists of them, dtypes and options, but got {value!r:.80}"
    )


def _first_item(data: Any) -> Any:
    for _ in range(64):  # A list may hold itself.
        if not isinstance(data, list | tuple) or not data:
            break
        data = data[0]
    return data


def _stacked(data: Any) -> Tensor:
    if isinstance(data, list | tuple):
        return ops.stack([_stacked(item) for item in data])
    return _from_array(data) if _is_array(data) else ops.tensor(data)


def tensor(
    data: Any,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor that copies a number, an array, or nested lists of those."""
    first = _first_item(data)
    if _is_array(first) and hasattr(first, "__dlpack__"):
        data = _stacked(data)
    elif _is_array(first):  # NumPy's scalars bring their dtype along.
        import numpy

        data = from_numpy(numpy.array(data))
    return ops.tensor(data, dtype=dtype, device=device, requires_grad=requires_grad)


def as_tensor(data: Any, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """The data itself if it is such a tensor already, and else a copy."""
    if isinstance(data, Tensor):
        return data.to(device=device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def typed_tensor(dtype: DTypeLike, *data_or_sizes: Any) -> Tensor:
    """What FloatTensor and its kin do."""
    if len(data_or_sizes) == 1 and (type(data_or_sizes[0]) in (list, tuple, range) or _is_array(data_or_sizes[0])):
        return tensor(data_or_sizes[0], dtype=dtype)
    if len(data_or_sizes) == 1 and isinstance(data_or_sizes[0], Tensor):
        return data_or_sizes[0].to(dtype)
    return ops.empty(*data_or_sizes or [0], dtype=dtype)


def untyped_tensor(*data_or_sizes: Any) -> Tensor:
    """What Tensor() does."""
    is_alias = len(data_or_sizes) == 1 and isinstance(data_or_sizes[0], Tensor)
    return data_or_sizes[0] if is_alias else typed_tensor(dtypes.float32, *data_or_sizes)


def dlpack_device(x: Tensor) -> tuple[int, int]:
    return (DLPACK_CUDA, x.device.index) if x.device.type == "cuda" else (DLPACK_CPU, 0)


def to_dlpack(x: Tensor, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    if copy is False:
        raise BufferError("a tensor leaves Weft only as a copy, since a write to it would alter pending results")
    if dl_device is not None and tuple(dl_device) == (DLPACK_CPU, 0):
        x = x.cpu()
    if x.is_cuda:
        x.eval()
    # The copy is complete by now, so the consumer's stream has nothing to wait for.
    return _copy_out(x).__dlpack__(max_version=max_version, dl_device=dl_device and tuple(map(int, dl_device)))


def to_numpy(x: Tensor) -> Any:
    import numpy

    if x.dtype is dtypes.bfloat16:
        raise TypeError("NumPy has no bfloat16; call float() first")
    return numpy.asarray(memoryview(_copy_out(x.cpu())))


def to_list(x: Tensor) -> Any:
    x = x.detach()
    if x.dtype.is_complex:
        items = list(map(complex, to_list(x.real.flatten()), to_list(x.imag.flatten())))
    elif x.dtype.is_floating_point:
        items = list(memoryview(_to_bytes(x.to(dtypes.float64))).cast("d"))
    elif x.dtype is dtypes.bool:
        items = list(map(bool, _to_bytes(x)))
    else:
        items = list(memoryview(_to_bytes(x.to(dtypes.int64))).cast("q"))
    shape = x.shape
    nested: list[Any] = items
    for dim in reversed(range(len(shape))):
        size = shape[dim]
        nested = [nested[row * size : (row + 1) * size] for row in range(shape[:dim].numel())]
    return nested[0]


def dtype_named(name: str) -> Any:
    return getattr(dtypes, name)


def pickled(x: Tensor) -> tuple[Any, ...]:
    return unpickled, (type(x), _to_bytes(x), x.dtype, tuple(x.shape), str(x.device), x.requires_grad)


def unpickled(kind: type, data: bytes, dtype: Any, shape: tuple[int, ...], device: str, requires_grad: bool) -> Any:
    """Pickles name this function, so its name and its parameters stay."""
    return kind(_native.from_bytes(data, dtype, shape, device)).requires_grad_(requires_grad)
