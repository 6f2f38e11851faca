"""Computing tensors, and showing how that would go."""

from __future__ import annotations

import sys
from typing import Any

from weft import _native, _picture
from weft._native import Tensor
from weft._types import DeviceLike


def tensors_in(value: Any) -> list[Tensor]:
    """In tuples, lists and dicts too."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [x for part in value for x in tensors_in(part)]
    return [value] if isinstance(value, Tensor) else []


def eval(*tensors: Any) -> None:
    """Computes the tensors together, so that they share their common work. They may come in lists and dicts."""
    roots = tensors_in(tensors)
    pytorch = sys.modules.get("torch.cuda")
    if pytorch and pytorch.is_initialized():
        for device in {x.device for x in roots if x.is_cuda}:
            stream = pytorch.current_stream(device.index).cuda_stream
            _native.evaluate_on_stream([x for x in roots if x.device == device], stream)
    _native.evaluate(roots)


class Explanation(str):
    """Text that a console shows as it is, and a notebook with its picture."""

    dot = ""

    def __repr__(self) -> str:
        return self.rstrip("\n")

    def _repr_svg_(self) -> str | None:
        return _picture.svg_of(self.dot)


def explain(tensors: Any, form: str = "plan", device: DeviceLike | None = None) -> Explanation:
    """What computing a tensor, or several together, would do now: its kernels, and why fusion stopped.

    The other forms are "passes", "loops" and "dot", and for their devices "llvm", "asm", "cuda" and "ptx".
    `device` need not be present. Nothing is computed.
    """
    roots = tensors_in(tensors)
    if not roots:
        raise _native.ArgumentError(f"explain: expected a tensor or several, but got {tensors!r:.80}")
    target = roots[0].device if device is None else _native.device(device)
    explanation = Explanation(_native.explain(roots, form, target))
    # Later the work may be done, so the picture cannot wait until it is asked for.
    if form in ("plan", "dot") and target.type != "reference":
        explanation.dot = _native.explain(roots, "dot", target)
    return explanation
