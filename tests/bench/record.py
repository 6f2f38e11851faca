"""Records a PyTorch function as a graph file, call by call.

Unlike the exporter, it also takes functions whose shapes depend on their data, as those of some workloads do.
"""
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

Graph = dict[str, Any]
Tensors = dict[str, torch.Tensor]

RENAMED = {"invert": "bitwise_not", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
           "mod": "remainder", "floordiv": "floor_divide", "truediv": "div", "ipow": "pow_",
           "iand": "bitwise_and_", "ior": "bitwise_or_", "ixor": "bitwise_xor_",
           "lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift"}
REFLECTED = {"rsub": "sub", "rdiv": "div", "rpow": "pow", "rmod": "remainder",
             "rfloordiv": "floor_divide"}
CASTS = {"float": torch.float32, "double": torch.float64, "half": torch.float16,
         "bfloat16": torch.bfloat16, "long": torch.int64, "int": torch.int32, "bool": torch.bool}
READS = {"item", "tolist", "numpy", "__int__", "__index__", "__float__", "__bool__"}
SIZE_LIST_AT = {"zeros": 0, "ones": 0, "empty": 0, "view": 1, "reshape": 1, "expand": 1,
                "permute": 1, "repeat": 1, "flip": 1}


class Recorder(TorchFunctionMode):
    def __init__(self, inputs: Tensors) -> None:
        super().__init__()
        self.nodes: list[dict[str, Any]] = []
        self.names = {id(tensor): name for name, tensor in inputs.items()}
        self.alive = list(inputs.values())  # an id is unique only while its tensor lives

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in READS:
            raise ValueError(f"{func.__name__} would hand Weft as a constant what its peers have to read")
        result = func(*args, **(kwargs or {}))
        op = func.__name__.strip("_") if func.__name__.startswith("__") else func.__name__
        several = isinstance(result, (tuple, list)) and result and torch.is_tensor(result[0])
        if op == "get" and torch.is_tensor(result):
            op = {"T": "t"}.get(func.__self__.__name__, func.__self__.__name__)
        if op == "setitem" or several or torch.is_tensor(result):
            node = self._node(op, list(args), dict(kwargs or {}))
            if several:
                node = {"id": [self._bind(part) for part in result]} | node
            elif op != "setitem" and id(result) not in self.names:
                node = {"id": self._bind(result)} | node
            self.nodes.append(node)
        return result

    def _bind(self, tensor: torch.Tensor) -> str:
        self.names[id(tensor)] = f"t{len(self.alive)}"
        self.alive.append(tensor)
        return self.names[id(tensor)]

    def _node(self, op: str, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        kwargs = {key: value for key, value in kwargs.items()
                  if value is not None and key not in ("device", "requires_grad")
                  and (key, value) != ("inplace", False)}
        if op in REFLECTED:
            op, args = REFLECTED[op], args[::-1]
        elif op in CASTS:
            op, args = "to", [args[0], CASTS[op]]
        elif op.startswith("new_"):
            op, kwargs = op[4:], {"dtype": args.pop(0).dtype} | kwargs
        elif op == "norm":
            kwargs = {key: value for key, value in kwargs.items() if value != "fro"}
        op = RENAMED.get(op, op)
        at = SIZE_LIST_AT.get(op, len(args))
        if len(args) > at and isinstance(args[at], int):
            args[at:] = [args[at:]]
        encoded = [self._index(arg) if op in ("getitem", "setitem") and position == 1
                   else self.encode(arg) for position, arg in enumerate(args)]
        node = {"op": op, "args": encoded}
        return node | {"kwargs": {k: self.encode(v) for k, v in kwargs.items()}} if kwargs else node

    def _index(self, index: Any) -> str:
        if isinstance(index, tuple):
            return ", ".join(map(self._index, index))
        if isinstance(index, slice):
            parts = [index.start, index.stop] + [index.step] * (index.step is not None)
            return ":".join("" if part is None else str(self.encode(part)) for part in parts)
        return "..." if index is Ellipsis else str(self.encode(index))

    def encode(self, value: Any) -> Any:
        if torch.is_tensor(value):
            return "%" + self.names[id(value)]
        if isinstance(value, (list, tuple)):
            return [self.encode(part) for part in value]
        if isinstance(value, torch.dtype):
            return str(value).removeprefix("torch.")
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def record(function: Callable[..., Any], arguments: Sequence[torch.Tensor]) -> tuple[Graph, Tensors]:
    inputs = {f"in{i}": tensor.contiguous().clone() for i, tensor in enumerate(arguments)}
    copies = {name: tensor.clone() for name, tensor in inputs.items()}
    with Recorder(copies) as recorder:
        results = function(*copies.values())
    results = [results] if torch.is_tensor(results) else results
    return {
        "weft": 1,
        "inputs": {name: {"dtype": recorder.encode(tensor.dtype), "shape": list(tensor.shape)}
                   for name, tensor in inputs.items()},
        "nodes": recorder.nodes,
        "outputs": {f"out{i}": recorder.encode(tensor) for i, tensor in enumerate(results)},
    }, inputs
