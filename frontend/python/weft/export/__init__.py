"""Exports a PyTorch function or module as a graph file, and checks the graph against PyTorch.

    weft.export(model, (x,), "model.json", free={"x": "batch, length"})

The code is rehearsed on the example, traced on fake tensors, and checked. Only then do the files appear.
"""

import itertools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

import weft
from weft import _files
from weft._graph import Names
from weft.export.check import Checker, to_weft
from weft.export.errors import ExportError
from weft.export.program import Program
from weft.export.rehearsal import Rehearsal
from weft.export.sizes import FreeSizes, Sizes, describe, sizes_text
from weft.export.tracing import trace

__all__ = ["ExportError", "Exported", "export"]


@dataclass(frozen=True)
class Exported:
    """The files that an export wrote, and what it checked."""

    graph: Path
    weights: Path | None
    outputs: list[str]
    # What the graph asks of its free sizes.
    conditions: list[str]
    # The free sizes in each run of the check.
    checked_at: list[Sizes]

    def __str__(self) -> str:
        lines = [f"Wrote {self.graph}" + (f" and {self.weights}" if self.weights else "")]
        lines += [f"Outputs: {', '.join(self.outputs)}", *(f"Needs {condition}" for condition in self.conditions)]
        return "\n".join(lines + [f"Gives PyTorch's results at {sizes_text(sizes)}" for sizes in self.checked_at])


def export(
    code: Callable[..., Any],
    args: Tensor | Sequence[Any],
    path: str | os.PathLike[str],
    *,
    kwargs: Mapping[str, Any] | None = None,
    free: Mapping[str, str | Sequence[str | None]] | None = None,
    also_check: Sequence[Sequence[Any]] = (),
) -> Exported:
    """Writes a function or an nn.Module to the graph file `path`, and its weights to NAME.weights.safetensors.

    args, kwargs: an example call. Its tensors become the graph's inputs, and its other values constants.
    free: for an input, names for the leading axes that may change, and _ for one that may not: {"x": "batch, _, n"}.
    also_check: further `args` on which to check the graph. Unless one has other sizes, the example is stretched.

    Raises ExportError, or what the code itself raises on the example, and then writes nothing.
    """
    graph, weights = Path(path), Path(os.fspath(path).removesuffix(".json") + ".weights.safetensors")
    for each in (graph, weights):
        _refuse_unwritable(each)
    program = Program(code, (args,) if isinstance(args, Tensor) else args, kwargs or {})
    sizes = FreeSizes(free or {}, program.example)
    program.name_weights(Names([*program.example, *sizes.axes.values()]))
    with program.keeping_attributes():
        rehearsal = Rehearsal(program)
        traced = trace(program, rehearsal, sizes)
        checked_at = Checker(traced, rehearsal, sizes).check_all([program.example, *map(program.inputs_of, also_check)])
    traced.prune()
    text = traced.graph.text(
        f"{getattr(code, '__name__', type(code).__name__)}, exported from PyTorch {torch.__version__}."
    )
    try:
        if traced.weights:
            weft.save(to_weft(traced.weights), weights)
        _files.write_text(graph, text)
    except weft.Error as error:
        raise ExportError(str(error)) from None
    conditions = list(itertools.starmap(describe, traced.conditions.essential().items()))
    return Exported(graph, weights if traced.weights else None, list(traced.graph.outputs), conditions, checked_at)


def _refuse_unwritable(path: Path) -> None:
    """Early, and for both files, so that new weights never lie beside an old graph."""
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir():
        raise ExportError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise ExportError(f"cannot write {path}: permission denied")


class _CallableModule(ModuleType):
    __call__ = staticmethod(export)


sys.modules[__name__].__class__ = _CallableModule
