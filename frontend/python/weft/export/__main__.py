"""`python -m weft.export`."""

import argparse
import re
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import weft
from weft.export import ExportError, export
from weft.export.structures import Tensors
from weft.translation.limits import DTYPES


def _read_inputs(text: str) -> Tensors:
    name, _, source = text.partition("=")
    if text.endswith((".safetensors", ".npz")):
        return {name: torch.from_dlpack(x) for name, x in weft.load(text).items()}
    if source.endswith(".npy"):
        return {name: torch.from_dlpack(weft.load(source))}
    shape = re.fullmatch(r"(\w*)\[([\d,\s]*)\]", source)
    if not shape or (shape[1] or "float32") not in DTYPES:
        raise ExportError(
            f"expected NAME=[SIZES], NAME=DTYPE[SIZES], NAME=FILE.npy or FILE.safetensors, but got '{text}'"
        )
    dtype, sizes = DTYPES[shape[1] or "float32"], [int(size) for size in re.findall(r"\d+", shape[2])]
    is_whole = not (dtype.is_floating_point or dtype.is_complex)
    return {name: torch.randint(2, sizes, dtype=dtype) if is_whole else torch.randn(sizes, dtype=dtype)}


def _load_code(target: str) -> Callable[..., Any]:
    file, _, name = target.rpartition(":")
    if not file:
        raise ExportError(f"expected FILE.py:NAME, but got '{target}'")
    sys.path.insert(0, str(Path(file).absolute().parent))
    code = runpy.run_path(file).get(name)
    if not callable(code) or isinstance(code, type):
        raise ExportError(f"{file} has no function or instance of a module named '{name}'")
    return code


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m weft.export", description="Exports a PyTorch function or module as a Weft graph file."
    )
    parser.add_argument("code", metavar="FILE.py:NAME", help="a function, or an instance of nn.Module")
    parser.add_argument("-o", "--output", required=True, metavar="GRAPH.json")
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        help="an example: NAME=FILE.npy, FILE.safetensors, or random values such as x=[8,39] or ids=int64[8]",
    )
    parser.add_argument("--free", action="append", default=[], metavar="NAME=SIZES", help="such as x=batch,_,width")
    options = parser.parse_args()
    try:
        code = _load_code(options.code)
        torch.manual_seed(0)
        inputs = {name: tensor for text in options.input for name, tensor in _read_inputs(text).items()}
        free = {name: sizes for name, _, sizes in (text.partition("=") for text in options.free)}
        print(export(code, (), options.output, kwargs=inputs, free=free))
    except (ExportError, OSError, weft.Error) as error:
        sys.exit(f"weft.export: {error}")


if __name__ == "__main__":
    main()
