"""The little of torch.cuda that applies."""

from __future__ import annotations

from weft import _native
from weft._types import DeviceLike


def is_available() -> bool:
    """Whether there is a GPU and a driver for it."""
    return _native.has_cuda()


def synchronize(device: DeviceLike = "cuda") -> None:
    """Waits for the work that was launched, and raises its faults. It computes no pending tensor: weft.eval does."""
    _native.synchronize(device)
