"""Tensor files and graph files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from weft import _arrays, _native
from weft._native import Tensor
from weft._observation import observed
from weft._types import DeviceLike

Path = str | os.PathLike[str]

_build = observed("a graph file", _native.GraphFile.build)


def _existing(path: Path) -> bytes:
    os.stat(path)  # Raises what Python's users expect of a path.
    return os.fsencode(path)


def to_be_written(path: Path) -> bytes:
    if "\0" in os.fspath(path):
        raise ValueError("embedded null byte")
    os.stat(os.path.dirname(path) or ".")
    return os.fsencode(path)


def write_text(path: Path, text: str) -> None:
    """Whole, or not at all."""
    _native.write_file(to_be_written(path), text)


def open_tensors(path: Path) -> Any:
    return _native.TensorFile(_existing(path))


def load(path: Path, device: DeviceLike | None = None) -> Any:
    """The tensor in a .npy file, or a dict of those in a .npz or safetensors file, or in a checkpoint's folder."""
    file = open_tensors(path)
    tensors = {name: file.read(name, device or _native.get_default_device()) for name in file.names}
    return tensors[""] if file.is_npy else tensors


def save(tensors: Tensor | Mapping[str, Tensor], path: Path) -> None:
    """Writes a tensor to a .npy file, or a dict of them to a .npz or .safetensors file: whole, or not at all."""
    suffix = os.path.splitext(path)[1]
    if isinstance(tensors, Mapping) and suffix in (".npz", ".safetensors"):
        write = _native.save_npz if suffix == ".npz" else _native.save_safetensors
        write(to_be_written(path), {name: _arrays.as_tensor(x) for name, x in tensors.items()})
    elif not isinstance(tensors, Mapping) and suffix == ".npy":
        _native.save_npy(to_be_written(path), _arrays.as_tensor(tensors))
    else:
        raise ValueError(f"save: one tensor goes to a .npy file, and a dict to .npz or .safetensors, but not to {path}")


class GraphFile:
    """A graph file. Call it with its inputs by name, and get a dict of lazy outputs."""

    def __init__(self, path: Path) -> None:
        self._graph = _native.GraphFile.load(_existing(path))
        self.input_names: list[str] = self._graph.input_names
        self.output_names: list[str] = self._graph.output_names

    def __call__(self, /, **inputs: Any) -> dict[str, Tensor]:
        tensors = {name: _arrays.as_tensor(x) for name, x in inputs.items()}
        device = next((x.device for x in tensors.values()), _native.get_default_device())
        return _build(self._graph, tensors, device)
