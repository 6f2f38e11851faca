"""What Weft cannot take."""

import torch

DTYPES = {
    name: getattr(torch, name)
    for name in "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()
}


class Untranslatable(Exception):
    """Its text, if any, says why."""

    # Whether no decomposition should be tried.
    is_final = False


class NeedsValues(Untranslatable):
    """A size or a number depends on a tensor's values, which a plan does not have."""

    is_final = True
