"""Judges Weft's results against eager PyTorch's, so that only right answers are timed."""
import torch
from torch.overrides import TorchFunctionMode

# An element is of ordinary size up to this many times the magnitude that a tenth of the output stays under.
ORDINARY_RANGE = 1000
# As a share of the element's magnitude, or of the largest ordinary one.
TOLERANCE = {torch.float16: 2e-3, torch.bfloat16: 1.6e-2, torch.float32: 2e-6, torch.float64: 1e-12}


class _OtherRounding(TorchFunctionMode):
    """Stands for an equally good library: `exp` and `pow` differ in their last bits."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        return result * (1 + 2**-21) if func.__name__.strip("_") in ("exp", "pow", "rpow") else result


def _results(function, inputs):
    results = function(*(tensor.clone() for tensor in inputs))
    return [results] if torch.is_tensor(results) else list(results)


def _in_float64(function, inputs):
    torch.set_default_dtype(torch.float64)
    try:
        return _results(function, [t.double() if t.dtype == torch.float32 else t for t in inputs])
    except RuntimeError:  # It mixes in float32 of its own.
        torch.set_default_dtype(torch.float32)
        return _results(function, inputs)
    finally:
        torch.set_default_dtype(torch.float32)


def _distance(a, b):
    return (a.double() - b.double()).abs().nan_to_num(0, 0, 0) if a.shape == b.shape else torch.zeros(b.shape)


def _largest_of_its_kind(values, want):
    """For each element, the largest of `values` among those of ordinary size, or its own if that is more.

    Terms that cancel leave an error as large as their neighbours', but a mask value such as -1e9 must excuse none.
    """
    size = want.double().abs().nan_to_num(0, 0, 0)
    nonzero = size[size > 0]
    small = nonzero.kthvalue(1 + len(nonzero) // 10).values if len(nonzero) else 0
    ordinary = values[size <= ORDINARY_RANGE * small]
    return values.clamp(min=ordinary.max()) if ordinary.numel() else values


def fault(function, inputs, outputs):
    """What is wrong, if anything. An output may be further off by as much as the function magnifies rounding."""
    with _OtherRounding():
        nudged = _results(function, inputs)
    columns = zip(outputs, _results(function, inputs), _in_float64(function, inputs), nudged, strict=True)
    for position, (got, want, precise, other) in enumerate(columns):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"output {position} is {got.dtype} {list(got.shape)}, not {want.dtype} {list(want.shape)}"
        same = torch.isclose(got, want, rtol=0, atol=0, equal_nan=True)
        if want.is_floating_point():
            bound = TOLERANCE[want.dtype] * _largest_of_its_kind(_distance(torch.zeros_like(want), want), want)
            if want.dtype == torch.float32:
                bound += _largest_of_its_kind(4 * _distance(precise, want) + _distance(other, want), want)
            same |= (got.double() - want.double()).abs() <= bound
        if wrong := int((~same).sum()):
            return f"output {position} has {wrong} wrong elements"
    return None
