"""Judges Weft's results against eager PyTorch's, so that only right answers are timed."""
import torch
from torch.overrides import TorchFunctionMode

# As a share of the output's largest magnitude.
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
    return float((a.double() - b.double()).abs().nan_to_num(0, 0, 0).max()) if a.shape == b.shape else 0.0


def fault(function, inputs, outputs):
    """What is wrong, if anything. An output may be further off by as much as the function magnifies rounding."""
    with _OtherRounding():
        nudged = _results(function, inputs)
    columns = zip(outputs, _results(function, inputs), _in_float64(function, inputs), nudged, strict=True)
    for position, (got, want, precise, other) in enumerate(columns):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"output {position} is {got.dtype} {list(got.shape)}, not {want.dtype} {list(want.shape)}"
        bound = 0.0
        if want.is_floating_point():
            bound = TOLERANCE[want.dtype] * _distance(want, torch.zeros_like(want))
        if want.dtype == torch.float32:
            bound += 4 * _distance(precise, want) + _distance(other, want)
        if wrong := int((~torch.isclose(got, want, rtol=0, atol=bound, equal_nan=True)).sum()):
            return f"output {position} has {wrong} wrong elements"
    return None
