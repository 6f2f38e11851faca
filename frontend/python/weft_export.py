#!/usr/bin/env python3
"""Exports a PyTorch function or module as a Weft graph file, and checks the file against PyTorch.

    weft_export.export(model, (x,), "model.json", free={"x": "batch, length"})

The steps, in the order of this file:
1. torch.export traces the code to ATen ops. Views and in-place writes stay, since graph files have both.
2. Each op becomes a node. One that Weft lacks is traced again through a decomposition into other ops.
3. `weft run` must give PyTorch's results. Only then do the files appear.
"""

from __future__ import annotations

import argparse
import contextlib
import dis
import functools
import inspect
import io
import itertools
import json
import logging
import math
import operator
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from unittest import mock

import numpy
import sympy
import torch
import torch.fx.experimental._config as shape_config
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, fx
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["ExportError", "Exported", "export"]

Tensors = dict[str, Tensor]
Sizes = dict[str, int]


class ExportError(Exception):
    """The code cannot be exported, or the graph failed its check. No file was written or changed."""


def _dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


_DTYPES = {
    name: getattr(torch, name)
    for name in "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()
}


class _Names:
    """Hands out names like C's, each once."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def claim(self, wish: str) -> str:
        name = stem = re.sub(r"\W|^(?=\d)", "_", wish, flags=re.ASCII)
        while self._uses[name]:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 1
        return name


def _path_words(path: Sequence[Any]) -> list[str]:
    return re.findall(r"\w+", pytree.keystr(path))


# ---------------------------------------------------------------------------------------------------------------------
# The user's code, as a function of named tensors


def _bind(code: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
    try:
        return inspect.signature(code.forward if isinstance(code, torch.nn.Module) else code).bind(*args, **kwargs)
    except (TypeError, ValueError) as error:
        raise ExportError(f"the example does not fit the function's parameters: {error}") from error


class _Program(torch.nn.Module):
    """Takes and returns flat tensors, whatever containers the code uses. Other arguments keep the example's values."""

    def __init__(self, code: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        super().__init__()
        self.code = code
        self.owner = getattr(code, "__self__", None)  # registers the weights of a module's method
        self.call = functools.partial(_bind, code, args, kwargs)
        self.observer: _Observer | None = None
        self.example = self.inputs_of(args, kwargs)

    def inputs_of(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Tensors:
        names = _Names()
        leaves, _ = pytree.tree_flatten_with_path(dict(_bind(self.code, args, kwargs).arguments))
        return {names.claim("_".join(_path_words(path))): _plain(x) for path, x in leaves if isinstance(x, Tensor)}

    def forward(self, *tensors: Tensor) -> Tensors:
        call, remaining = self.call(), iter(tensors)
        call.arguments.update(pytree.tree_map_only(Tensor, lambda _: next(remaining), dict(call.arguments)))
        buffers = dict(self.named_buffers())
        with self.observer.watching(self, tensors) if self.observer else contextlib.nullcontext():
            results = _named_results(self.code(*call.args, **call.kwargs))
        # The trace would lose `self.count = self.count + 1`.
        for path, old in buffers.items():
            module, _, attribute = path.rpartition(".")
            if (new := self.get_buffer(path)) is not old:
                _add_state(results, _Names().claim(_weight_name(path)), new)
                setattr(self.get_submodule(module), attribute, old)
        return results

    def run(self, inputs: Tensors) -> tuple[Tensors, Tensors]:
        """Runs on copies of the inputs and the buffers. Returns the results, and those copies."""
        inputs = {name: _plain(tensor) for name, tensor in inputs.items()}
        buffers = {path: buffer.clone() for path, buffer in self.named_buffers()}
        with torch.no_grad():
            return torch.func.functional_call(self, buffers, tuple(inputs.values())), inputs | buffers

    def rehearse(self) -> None:
        """Fills lazy caches, where the trace would leave fake tensors, and finds state that it would freeze."""
        with torch.random.fork_rng():
            first, _ = self.run(self.example)
        with torch.random.fork_rng():
            second, _ = self.run(self.example)
        try:
            torch.testing.assert_close(first, second, equal_nan=True)
        except AssertionError:
            raise ExportError(
                "the result changes from one call to the next; keep the code's state in buffers or in arguments"
            ) from None


def _weight_name(path: str) -> str:
    return re.sub(r"^(code|owner)\.", "", path).replace("lifted_tensor", "constant")


def _add_state(results: dict[str, Any], name: str, final_value: Any) -> None:
    """A run changes no input, so the final value of each tensor that the code writes to is an output."""
    if name in results:
        raise ExportError(f"'{name}' names both a result and a tensor that the code writes to")
    results[name] = final_value


def _plain(tensor: Tensor) -> Tensor:
    """A row-major copy that shares no memory, as a file holds it."""
    return tensor.detach().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)


def _named_results(result: Any) -> Tensors:
    names, tensors = _Names(), {}
    for path, leaf in pytree.tree_flatten_with_path(result)[0]:
        words = _path_words(path)
        name = names.claim("_".join(words if words and not words[0].isdigit() else ["output", *words]))
        if isinstance(leaf, Tensor):
            tensors[name] = leaf
        elif isinstance(leaf, bool | torch.SymBool):
            tensors[name] = torch.full((), leaf, dtype=torch.bool)
        elif isinstance(leaf, int | torch.SymInt):
            tensors[name] = torch.full((), leaf, dtype=torch.int64)
        elif isinstance(leaf, float | torch.SymFloat):
            tensors[name] = torch.full((), leaf, dtype=torch.float64)
        elif leaf is not None:
            raise ExportError(f"the result '{name}' is a {type(leaf).__name__}; return tensors or numbers")
    return tensors


class _FreeSizes:
    """The axes that the user marked, and their sizes in the example."""

    def __init__(self, marks: Mapping[str, str | Sequence[str | None]], example: Tensors) -> None:
        self.axes: dict[tuple[str, int], str] = {}
        for name, sizes in marks.items():
            if name not in example:
                raise ExportError(f"free: there is no tensor input '{name}'; the inputs are {', '.join(example)}")
            sizes = sizes.replace(",", " ").split() if isinstance(sizes, str) else sizes
            if len(sizes) > example[name].dim():
                raise ExportError(f"free: '{name}' has {example[name].dim()} axes, but {len(sizes)} are named")
            self.axes |= {(name, axis): size for axis, size in enumerate(sizes) if size and size != "_"}
        for size in self.axes.values():
            if not (size.isascii() and size.isidentifier()) or size in example:
                raise ExportError(f"free: '{size}' cannot name a size; use a name like C's that no input has")

    def sizes_of(self, inputs: Tensors) -> Sizes:
        sizes: Sizes = {}
        for (name, axis), size in self.axes.items():
            if sizes.setdefault(size, inputs[name].size(axis)) != inputs[name].size(axis):
                raise ExportError(
                    f"'{size}' is {sizes[size]}, but axis {axis} of '{name}' is {inputs[name].size(axis)}"
                )
        return sizes

    def resized(self, inputs: Tensors, sizes: Sizes) -> Tensors:
        inputs = dict(inputs)
        for (name, axis), size in self.axes.items():
            inputs[name] = _resample(inputs[name], axis, sizes[size])
        return inputs


def _resample(tensor: Tensor, axis: int, size: int) -> Tensor:
    """Stretches an axis. Values keep their range and order, so they stay valid, and floats gain no ties."""
    if tensor.size(axis) == 0:
        raise ExportError("a free size is 0 in the example; give an example with elements")
    position = torch.linspace(0, tensor.size(axis) - 1, size, dtype=torch.float64, device=tensor.device)
    nearest, low, high = (tensor.index_select(axis, p.long()) for p in (position.round(), position, position.ceil()))
    if not tensor.is_floating_point():
        return nearest
    between = low.lerp(high, position.frac().to(tensor.dtype).view(-1, *[1] * (tensor.dim() - axis - 1)))
    return between.where(between.isfinite(), nearest)


# ---------------------------------------------------------------------------------------------------------------------
# Tracing


class _Origin(NamedTuple):
    """The user's line that made a node, and the variables to which it assigns the result."""

    place: str = ""
    variables: tuple[str, ...] = ()


def _is_library(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    is_generated = frame.f_code.co_filename.startswith("<eval_with_key>")
    return package == "torch" or package in sys.stdlib_module_names or is_generated or frame.f_globals is globals()


def _place(frame: FrameType, line: int) -> str:
    return f"{Path(frame.f_code.co_filename).name}:{line}"


def _user_frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame and frame.f_code is not _Program.forward.__code__:
        if not _is_library(frame):
            yield frame
        frame = frame.f_back


@functools.lru_cache(maxsize=4096)
def _targets(code: CodeType, offset: int) -> tuple[str, ...] | None:
    """The variables that take the value of the instruction at `offset`, or None if it is returned."""
    names: list[str] = []
    count = 1
    for step in dis.get_instructions(code):
        if step.offset <= offset:
            continue
        if step.opname == "UNPACK_SEQUENCE":
            count = step.argval
        elif step.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            names += [step.argval] if isinstance(step.argval, str) else step.argval
        else:
            return None if step.opname == "RETURN_VALUE" and not names else tuple(names[:count])
    return ()


def _current_origin() -> _Origin:
    place = ""
    for frame in _user_frames():
        place = place or _place(frame, frame.f_lineno)
        if (variables := _targets(frame.f_code, frame.f_lasti)) is not None:
            return _Origin(place, variables)
    return _Origin(place)


class _Observer(TorchFunctionMode):
    """Notes what torch.export does not keep: where nodes come from, and how Python's branches went.

    PyTorch's own guards will not do for the branches. Most of them concern strides, which Weft works out anew at each
    size, and one such as `batch != 1` hides the user's test of the same thing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.branches: dict[sympy.Basic, str] = {}
        self.reads_computed_sizes = False
        self._inputs: Sequence[Tensor] = ()
        self._in_op = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling():  # as in torch.cond
            return func(*args, **(kwargs or {}))
        self._in_op = True
        try:
            with fx.traceback.annotate({"origin": _current_origin()}):
                result = func(*args, **(kwargs or {}))
        finally:
            self._in_op = False
        if isinstance(result, torch.Size | int | torch.SymInt) and args and all(args[0] is not x for x in self._inputs):
            self.reads_computed_sizes |= func.__name__ != "dim"
        return result

    @contextlib.contextmanager
    def watching(self, program: _Program, inputs: Sequence[Tensor]) -> Iterator[None]:
        self._inputs = inputs
        decide = torch.SymBool.__bool__

        def branch(test: torch.SymBool) -> bool:
            condition, outcome = test.node.expr, decide(test)
            if not self._in_op and (caller := inspect.currentframe()) and _is_users_test(caller.f_back):
                self.branches.setdefault(condition if outcome else ~condition, _current_origin().place)
            return outcome

        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(torch.SymBool, "__bool__", branch))
            # The sizes exist by now. From here on, the example decides each test of them.
            stack.enter_context(shape_config.patch(backed_size_oblivious=False))
            stack.enter_context(fx.traceback.preserve_node_meta())
            for scope in _global_scopes(program):
                scope["len"] = _symbolic_len
                stack.callback(scope.pop, "len")
            with self:
                yield


def _is_users_test(caller: FrameType | None) -> bool:
    """Tests in torch.nn's modules count too, and so does `if size:`, which passes through torch's root module."""
    module = caller.f_globals.get("__name__", "") if caller else ""
    return not module.startswith("torch.") or module.startswith("torch.nn.")


def _symbolic_len(value: Any) -> Any:
    """Python's len must give an int, which would fix a free size."""
    return value.size(0) if isinstance(value, Tensor) and value.dim() else len(value)


def _global_scopes(program: _Program) -> Iterator[dict[str, Any]]:
    for function in [program.code, *(module.forward for module in program.modules())]:
        scope = getattr(inspect.unwrap(function), "__globals__", None)
        if scope is None or "len" in scope or scope is globals():
            continue
        if not scope.get("__name__", "").startswith("torch."):
            yield scope


def _refusal(error: Exception) -> str:
    places = [_place(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if not _is_library(frame)]
    reason = f"{type(error).__name__}: {error}"
    if isinstance(error, symbolic_shapes.GuardOnDataDependentSymNode):
        reason = "a branch, a size or an int() depends on a tensor's values; torch.where and .item() can be exported"
    return f"torch.export refuses {places[-1] if places else 'the code'}: {reason}"


@contextlib.contextmanager
def _sizes_from_zero() -> Iterator[None]:
    """PyTorch takes every size for 2 or more, and so folds `n == 0` and `max(n, 1)` away without a trace."""
    make_symbol = symbolic_shapes.make_symbol

    def make_size(*args: Any, positive: bool | None = None, **facts: Any) -> sympy.Symbol:
        return make_symbol(*args, **facts | ({"nonnegative": True} if positive else {}))

    with shape_config.patch(backed_size_oblivious=True), mock.patch.object(symbolic_shapes, "make_symbol", make_size):
        yield


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """torch.export logs its solver's troubles, and prints its whole graph before it raises an error."""
    with contextlib.ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        yield


def _trace(program: _Program, free: _FreeSizes, inputs: Tensors) -> tuple[torch.export.ExportedProgram, _Observer]:
    shapes = tuple({axis: torch.export.Dim.AUTO for name, axis in free.axes if name == each} for each in inputs)
    tensors, dynamic_shapes = tuple(map(_plain, inputs.values())), (shapes,) if free.axes else None
    program.observer = observer = _Observer()
    try:
        with torch.no_grad(), _sizes_from_zero(), _quietly():
            return torch.export.export(program, tensors, dynamic_shapes=dynamic_shapes, strict=False), observer
    except ExportError:
        raise
    except Exception as error:
        raise ExportError(_refusal(error)) from error
    finally:
        program.observer = None


# ---------------------------------------------------------------------------------------------------------------------
# The graph file

_SUM, _PRODUCT, _ATOM = range(3)


@dataclass(eq=False)
class _Value:
    """A tensor or a number in the graph. A node's result is written `%#7` until it gets its name."""

    text: str
    precedence: int = _ATOM
    variable: str = ""
    # For a result of basic indexing: the tensor that was indexed, and the index's items.
    base: _Value | None = None
    items: tuple[str, ...] = ()
    # For a rank-0 constant.
    number: float | None = None


@dataclass
class _Node:
    op: str
    args: list[Any]
    kwargs: dict[str, Any]
    results: list[_Value] = field(default_factory=list)
    unpacks: bool = False


def _encode(value: Any) -> Any:
    if isinstance(value, _Value):
        return value.text
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, torch.dtype):
        return _dtype_name(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class _Graph:
    def __init__(self) -> None:
        self.names = _Names()
        self.inputs: dict[str, dict[str, Any]] = {}
        self.nodes: list[_Node] = []
        self.outputs: dict[str, _Value] = {}
        self._ids = itertools.count()

    def declare(self, wish: str, dtype: torch.dtype, shape: Sequence[int | str]) -> _Value:
        if dtype not in _DTYPES.values():
            raise ExportError(f"'{wish}' has the dtype {_dtype_name(dtype)}, which Weft lacks")
        name = self.names.claim(wish)
        self.inputs[name] = {"dtype": _dtype_name(dtype), "shape": list(shape)}
        return _Value("%" + name)

    def effect(self, op: str, *args: Any, **kwargs: Any) -> None:
        self.nodes.append(_Node(op, _encode(args), {key: _encode(value) for key, value in kwargs.items()}))

    def call_for(self, count: int, op: str, *args: Any, **kwargs: Any) -> list[_Value]:
        self.effect(op, *args, **kwargs)
        self.nodes[-1].results = [_Value(f"%#{next(self._ids)}") for _ in range(count)]
        self.nodes[-1].unpacks = True
        return self.nodes[-1].results

    def call(self, op: str, *args: Any, **kwargs: Any) -> _Value:
        (result,) = self.call_for(1, op, *args, **kwargs)
        self.nodes[-1].unpacks = False
        return result

    def prune(self) -> set[str]:
        """Drops the nodes that nothing needs, and returns the names that are read."""
        read = {value.text for value in self.outputs.values()}
        live = []
        for node in reversed(self.nodes):
            if (not node.results and not node.unpacks) or any(result.text in read for result in node.results):
                read.update(re.findall(r"%#?\w+", str([node.args, node.kwargs])))
                live.append(node)
        self.nodes = live[::-1]
        return {name[1:] for name in read}

    def text(self, doc: str) -> str:
        """The file, with one input or node a line."""
        results = [(result, node.op.rpartition(".")[2]) for node in self.nodes for result in node.results]
        # The user's variables choose first.
        results.sort(key=lambda pair: not pair[0].variable)
        ids = {result.text: self.names.claim(result.variable or op) for result, op in results}

        def line(node: _Node) -> str:
            names = [ids[result.text] for result in node.results]
            members = {"id": names if node.unpacks else "".join(names), "op": node.op, "args": node.args}
            return json.dumps({key: value for key, value in (members | {"kwargs": node.kwargs}).items() if value})

        def block(lines: list[str]) -> str:
            return ",".join(f"\n    {line}" for line in lines) + "\n  " * bool(lines)

        inputs = block([f'"{name}": {json.dumps(spec)}' for name, spec in self.inputs.items()])
        outputs = json.dumps({name: value.text for name, value in self.outputs.items()})
        body = f'"nodes": [{block([line(node) for node in self.nodes])}],\n  "outputs": {outputs}'
        body = re.sub(r"%#\d+", lambda found: "%" + ids[found[0]], body)
        return f'{{\n  "weft": 1,\n  "doc": {json.dumps(doc)},\n  "inputs": {{{inputs}}},\n  {body}\n}}\n'


class _Untranslatable(Exception):
    """Its text, if any, says why."""


class _Numbers:
    """Turns PyTorch's symbolic numbers into integer expressions where it can, and else into nodes."""

    _OPS = {
        **dict.fromkeys(["Mod", "PythonMod"], "remainder"),
        **dict.fromkeys(["FloorDiv", "CleanDiv"], "floor_divide"),
        **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], "py.truediv"),
        **dict.fromkeys(["Pow", "PowByNatural", "FloatPow"], "pow"),
        **dict.fromkeys(["floor", "FloorToInt"], "math.floor"),
        **dict.fromkeys(["ceiling", "CeilToInt"], "math.ceil"),
        **{f"OpaqueUnaryFn_{name}": f"math.{name}" for name in "sqrt log log2 exp sin cos tan tanh atan".split()},
        **{"Add": "add", "Mul": "mul", "Min": "py.min", "Max": "py.max", "Abs": "py.abs"},
        **{"ToFloat": "py.float", "TruncToInt": "py.int", "RoundToInt": "py.round"},
        **{"Equality": "eq", "Unequality": "ne", "LessThan": "le", "StrictLessThan": "lt"},
        **{"GreaterThan": "ge", "StrictGreaterThan": "gt", "And": "bitwise_and", "Or": "bitwise_or"},
    }

    def __init__(self, graph: _Graph) -> None:
        self.graph = graph
        self.symbols: dict[sympy.Basic, _Value] = {}

    def knows(self, expr: sympy.Basic) -> bool:
        return all(symbol in self.symbols for symbol in expr.free_symbols)

    def value(self, expr: sympy.Basic) -> Any:
        if expr in self.symbols:
            return self.symbols[expr]
        if expr.is_Number:
            return int(expr) if expr.is_Integer else float(expr)
        if expr in (sympy.true, sympy.false):
            return bool(expr)
        op = self._OPS.get(type(expr).__name__)
        if op in ("add", "mul", "floor_divide") and all(part.is_integer for part in expr.args):
            return self._integer_expression(op, expr)
        if isinstance(expr, sympy.Not):
            return self.graph.call("eq", self.value(expr.args[0]), False)
        if op is None:
            raise _Untranslatable(f"graph files cannot compute {expr}")
        first, *rest = map(self.value, expr.args)
        return (
            functools.reduce(functools.partial(self.graph.call, op), rest, first)
            if rest
            else self.graph.call(op, first)
        )

    def _integer_expression(self, op: str, expr: sympy.Basic) -> _Value:
        if op == "floor_divide":
            return _Value(f"{self._operand(expr.args[0], _PRODUCT)} // {self._operand(expr.args[1], _ATOM)}", _PRODUCT)
        if op == "mul":
            return _Value(" * ".join(self._operand(part, _ATOM) for part in expr.as_ordered_factors()), _PRODUCT)
        first, *rest = sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        text = self._operand(first, _PRODUCT)
        for term in rest:
            sign, term = ("-", -term) if term.could_extract_minus_sign() else ("+", term)
            text += f" {sign} {self._operand(term, _PRODUCT)}"
        return _Value(text, _SUM)

    def _operand(self, expr: sympy.Basic, precedence: int) -> str:
        value = self.value(expr)
        return f"({value.text})" if isinstance(value, _Value) and value.precedence < precedence else str(_encode(value))


def _expr(number: Any) -> sympy.Basic:
    return number.node.expr if isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool) else sympy.S(number)


class _Conditions:
    """What the trace took for granted about the free sizes. The graph checks it before it runs."""

    def __init__(self) -> None:
        self.names: dict[sympy.Basic, sympy.Basic] = {}
        self._places: dict[sympy.Basic, str] = {}

    def name(self, symbol: sympy.Basic, name: str) -> sympy.Basic:
        return self.names.setdefault(symbol, sympy.Symbol(name, integer=True, nonnegative=True))

    def add(self, condition: sympy.Basic, place: str = "") -> None:
        # Conditions on a tensor's values are in the trace already, as assertions.
        if condition.free_symbols <= self.names.keys():
            self._places.setdefault(condition.xreplace(self.names), place)

    def essential(self) -> dict[sympy.Basic, str]:
        """Leaves out what always holds, and all but the tightest of `n >= 1`, `n >= 2` and so on."""
        tightest: dict[Any, tuple[Any, sympy.Basic]] = {}
        for condition in self._places:
            key, slack = condition, 0
            if isinstance(condition, sympy.Ge | sympy.Le):
                slack, rest = (condition.gts - condition.lts).as_coeff_Add()
                key = ("at least", rest)
            if condition != sympy.true and (key not in tightest or slack < tightest[key][0]):
                tightest[key] = slack, condition
        return {condition: self._places[condition] for _, condition in tightest.values()}

    def pinned(self) -> set[str]:
        """The sizes in equations such as `n // 2 == 1`."""
        equations = [each for each in self._places if isinstance(each, sympy.Eq)]
        pins = [each for each in equations if any(side.is_Number and side != 0 for side in each.args)]
        return {symbol.name for pin in pins for symbol in pin.free_symbols}

    def hold_at(self, sizes: Sizes) -> bool:
        values = {symbol: sympy.Integer(sizes[symbol.name]) for symbol in self.names.values()}
        return all(condition.xreplace(values) for condition in self._places)


# ---------------------------------------------------------------------------------------------------------------------
# Ops that Weft lacks, in terms of others. PyTorch's own decompositions serve for the rest.


def _in_float32(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Half precision rounds once, at the end."""

    def call(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if x.dtype not in (torch.float16, torch.bfloat16):
            return function(x, *args, **kwargs)
        args, kwargs = pytree.tree_map_only(Tensor, lambda t: t.float() if t.is_floating_point() else t, (args, kwargs))
        return function(x.float(), *args, **kwargs).to(x.dtype)

    return call


def _dropout(x: Tensor, p: float, train: bool) -> Tensor:
    if train and p > 0:
        raise _Untranslatable("in training mode; call eval() on the module")
    return x


@_in_float32
def _batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, var: Any, train: bool, _: float, eps: float, __: bool
) -> Tensor:
    if train and mean is not None:
        raise _Untranslatable("in training mode; call eval() on the module")
    if train:
        dims = [0, *range(2, x.dim())]
        mean, var = x.mean(dims), x.var(dims, correction=0)
    scale = (var + eps).rsqrt() if weight is None else weight * (var + eps).rsqrt()
    shift = -mean * scale if bias is None else bias - mean * scale
    return x * _along_channels(scale, x) + _along_channels(shift, x)


def _along_channels(vector: Tensor, x: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (x.dim() - 2))


@_in_float32
def _group_norm(
    x: Tensor, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, _: bool = True
) -> Tensor:
    grouped = x.unflatten(1, (groups, -1))
    y = F.layer_norm(grouped, grouped.shape[2:], eps=eps).flatten(1, 2)
    y = y if weight is None else y * _along_channels(weight, x)
    return y if bias is None else y + _along_channels(bias, x)


@_in_float32
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    scores = query @ key.transpose(-1, -2) * (query.size(-1) ** -0.5 if scale is None else scale)
    if is_causal:
        rows, columns = (torch.arange(size, device=query.device) for size in scores.shape[-2:])
        scores = scores.masked_fill(rows[:, None] < columns, -math.inf)
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:
        scores = scores.where(attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
        # A query that may attend to nothing gives zeros.
        weights = scores.softmax(-1).masked_fill((scores == -math.inf).all(-1, keepdim=True), 0)
    return _dropout(weights, dropout_p, train=True) @ value


def _windows(x: Tensor, kernel: Sequence[int], stride: Any, padding: Any, dilation: Any, fill: float = 0) -> Tensor:
    """From [..., *space] to [..., *places, *kernel]."""
    rank = len(kernel)
    stride, dilation = (list(each) * (rank // len(each)) for each in (stride, dilation))
    spans = [gap * (size - 1) + 1 for size, gap in zip(kernel, dilation, strict=True)]
    if isinstance(padding, str):
        sides = [((span - 1) // 2, span // 2) if padding == "same" else (0, 0) for span in spans]
    else:
        sides = [(side, side) for side in list(padding) * (rank // len(padding))]
    if any(high for _, high in sides):
        x = F.pad(x, [side for pair in reversed(sides) for side in pair], value=fill)
    for axis, (span, step, gap) in enumerate(zip(spans, stride, dilation, strict=True), x.dim() - rank):
        x = x.unfold(axis, span, step)[..., ::gap]
    return x


@_in_float32
def _convolve(
    x: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = (1,),
    padding: Any = (0,),
    dilation: Any = (1,),
    groups: int = 1,
) -> Tensor:
    if x.dim() < weight.dim():
        return _convolve(x[None], weight, bias, stride, padding, dilation, groups)[0]
    rank = weight.dim() - 2
    windows = _windows(x, weight.shape[2:], stride, padding, dilation)
    if groups == x.size(1) == weight.size(0):
        y = (windows * weight.reshape(groups, *[1] * rank, *weight.shape[2:])).sum(list(range(-rank, 0)))
    else:
        places = windows.shape[2 : 2 + rank]
        columns = windows.movedim(tuple(range(-rank, 0)), tuple(range(2, 2 + rank))).flatten(-rank).flatten(1, -2)
        y = weight.flatten(1).unflatten(0, (groups, -1)) @ columns.unflatten(1, (groups, -1))
        y = y.flatten(1, 2).unflatten(-1, places)
    return y if bias is None else y + _along_channels(bias, y)


def _pool_windows(
    x: Tensor, rank: int, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool, fill: float
) -> Tensor:
    if ceil_mode:
        raise _Untranslatable("with ceil_mode")
    kernel = list(kernel) * (rank // len(kernel))
    return _windows(x, kernel, stride or kernel, padding, dilation, fill)


def _max_pool(
    rank: int,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    ceil_mode: bool = False,
) -> Tensor:
    lowest = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    return _pool_windows(x, rank, kernel, stride, padding, dilation, ceil_mode, lowest).amax(list(range(-rank, 0)))


def _avg_pool(
    rank: int,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    def windows(values: Tensor) -> Tensor:
        return _pool_windows(values, rank, kernel, stride, padding, (1,), ceil_mode, 0)

    dims = list(range(-rank, 0))
    if divisor is None and count_include_pad:
        return windows(x).mean(dims)
    return windows(x).sum(dims) / (divisor or windows(x.new_ones(x.shape[-rank:])).sum(dims))


@_in_float32
def _adaptive_avg_pool(x: Tensor, sizes: Sequence[int]) -> Tensor:
    for axis, size in enumerate(sizes, -len(sizes)):
        length = x.size(axis)
        bounds = [(i * length // size, ((i + 1) * length + size - 1) // size) for i in range(size)]
        x = torch.stack([x.narrow(axis, low, high - low).mean(axis) for low, high in bounds], axis)
    return x


def _add_product(x: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    product = a @ b if alpha == 1 else a @ b * alpha
    return product if beta == 0 else product.add(x, alpha=beta)


def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    if not accumulate:
        return torch.ops.aten.index_put_(x.clone(), indices, values)
    places = torch.ops.aten.index(torch.arange(x.numel(), device=x.device).reshape(x.shape), indices)
    return x.flatten().scatter_add(0, places.flatten(), values.expand(places.shape).flatten()).reshape(x.shape)


def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    index = index.long().reshape(-1, *[1] * (x.dim() - 1 - dim % x.dim())).expand(source.shape)
    return x.scatter_add(dim, index, source if alpha == 1 else source * alpha)


def _scatter_into(view: Callable[..., Tensor], x: Tensor, source: Tensor, *where: Any) -> Tensor:
    x = x.clone()
    view(x, *where).copy_(source)
    return x


def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    taken = (mask.flatten().cumsum(0) - 1).clamp(min=0)
    return source.flatten()[taken].reshape(x.shape).where(mask, x)


def _cosine_window(alpha: float, length: int, periodic: bool = True, dtype: Any = None, **_: Any) -> Tensor:
    steps = torch.arange(length, dtype=dtype or torch.float32)
    window = alpha - (1 - alpha) * (steps * (2 * math.pi / torch.sym_max(1, length - 1 + periodic))).cos()
    return window.where(torch.full((), length) > 1, 1)


def _diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    x = x.movedim((dim1, dim2), (-2, -1))
    rows, columns = x.shape[-2:]
    count = torch.sym_max(0, torch.sym_min(rows + min(offset, 0), columns - max(offset, 0)))
    start = offset if offset >= 0 else -offset * columns
    return x.flatten(-2)[..., start : start + count * (columns + 1) : columns + 1]


def _one_hot(x: Tensor, classes: int = -1) -> Tensor:
    if classes == -1:
        raise _Untranslatable("without num_classes")
    return x.new_zeros(*x.shape, classes).scatter(-1, x[..., None], 1)


def _with_mean(
    spread: Callable[..., Tensor], x: Tensor, dim: Any = None, *args: Any, **options: Any
) -> tuple[Tensor, Tensor]:
    result = spread(x, dim, *args, **options)
    return result, x.mean(None if isinstance(dim, bool) else dim, keepdim=result.dim() == x.dim())


def _broadcast_in_dim(x: Tensor, shape: Sequence[int], dims: Sequence[int]) -> Tensor:
    return x[tuple(slice(None) if axis in dims else None for axis in range(len(shape)))].expand(shape)


def _composite(op: torch._ops.OpOverload, *args: Any, **kwargs: Any) -> Any:
    # A torch function mode would call the op itself again, and oneDNN would take an LSTM whole.
    with torch._C.DisableTorchFunction(), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return op.decompose(*args, **kwargs)


def _lstm(*args: Any) -> tuple[Tensor, ...]:
    """PyTorch's decomposition leaves an extra axis in the states."""
    output, *states = _composite(torch.ops.aten.lstm.input, *args)
    return output, *(state.flatten(0, -3) for state in states)


_DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"], _dropout),
    **dict.fromkeys(["mm", "bmm", "mv"], torch.matmul),
    **dict.fromkeys(["addmm", "baddbmm", "addmv"], _in_float32(_add_product)),
    **{f"conv{rank}d": _convolve for rank in (1, 2, 3)},
    **{f"max_pool{rank}d": functools.partial(_max_pool, rank) for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": functools.partial(_avg_pool, rank) for rank in (1, 2, 3)},
    **{f"adaptive_avg_pool{rank}d": _adaptive_avg_pool for rank in (1, 2, 3)},
    "scaled_dot_product_attention": _attention,
    "lstm": _lstm,
    "batch_norm": _batch_norm,
    "group_norm": _group_norm,
    "embedding": lambda table, ids, *_: table.index_select(0, ids.flatten()).reshape(*ids.shape, table.size(1)),
    "index_put": _index_put,
    "index_add": _index_add,
    "masked_select": lambda x, mask: operator.getitem(*torch.broadcast_tensors(x, mask)),
    "bucketize": lambda x, edges, **options: torch.searchsorted(edges, x, **options),
    "masked_scatter": _masked_scatter,
    "cdist": lambda x, y, p=2, *_: torch.linalg.vector_norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1),
    "hann_window": functools.partial(_cosine_window, 0.5),
    "hamming_window": functools.partial(_cosine_window, 0.54),
    "rand_like": lambda x, dtype=None, **_: torch.rand(x.shape, dtype=dtype or x.dtype),
    "randn_like": lambda x, dtype=None, **_: torch.randn(x.shape, dtype=dtype or x.dtype),
    "fmax": lambda x, y: torch.where((x > y) | y.isnan(), x, y),
    "fmin": lambda x, y: torch.where((x < y) | y.isnan(), x, y),
    "one_hot": _one_hot,
    "diagonal": _diagonal,
    "constant_pad_nd": lambda x, pad, value=0: F.pad(x, pad, value=value),
    "slice_scatter": functools.partial(_scatter_into, torch.ops.aten.slice),
    "select_scatter": functools.partial(_scatter_into, torch.select),
    "rsub": lambda x, y, alpha=1: torch.sub(y, x, alpha=alpha),
    "clamp_min": lambda x, low: x.clamp(min=low),
    "clamp_max": lambda x, high: x.clamp(max=high),
    "zero_": lambda x: x.fill_(0),
    "fill": lambda x, value: x.clone().fill_(value),
    "var_mean": functools.partial(_with_mean, torch.var),
    "std_mean": functools.partial(_with_mean, torch.std),
    "_conj": lambda z: torch.complex(z.real, -z.imag) if z.is_complex() else z,
    "prims.convert_element_type": lambda x, dtype: x.to(dtype),
    "prims.broadcast_in_dim": _broadcast_in_dim,
}


def _op_name(op: Any) -> str:
    """Such as "add_" for an ATen op, and "prims.add" for another library's."""
    if not isinstance(op, torch._ops.OpOverload):
        return op.__name__
    return op._schema.name.removeprefix("aten::").replace("::", ".")


def _decomposition(op: torch._ops.OpOverload) -> Callable[..., Any]:
    name = _op_name(op)
    if any(argument.is_out and argument.name == "out" for argument in op._schema.arguments):
        return lambda *args, out, **kwargs: out.copy_(op.overloadpacket(*args, **kwargs))
    if name in _DECOMPOSITIONS:
        return _DECOMPOSITIONS[name]
    if op._can_decompose():
        return functools.partial(_composite, op)
    if name.endswith("_") and hasattr(torch.ops.aten, name[:-1]) and torch.Tag.nondeterministic_seeded not in op.tags:
        out_of_place = getattr(torch.ops.aten, name[:-1])
        return lambda x, *args, **kwargs: x.copy_(out_of_place(x, *args, **kwargs))
    if op in torch._decomp.decomposition_table:
        return torch._decomp.decomposition_table[op]
    raise _Untranslatable


# ---------------------------------------------------------------------------------------------------------------------
# Translation

# The ops that ATen and Weft share. Two correct programs may round the results of the second group differently.
_EXACT = set(
    """narrow flatten reshape squeeze expand permute transpose t unfold unbind split chunk real imag view_as_real
    view_as_complex cat stack pad flip roll repeat repeat_interleave tril triu clone contiguous add sub mul div
    floor_divide remainder neg abs sign square sqrt reciprocal floor ceil round clamp minimum maximum where masked_fill
    relu eq ne lt le gt ge isnan isinf logical_and logical_or logical_not bitwise_and bitwise_or bitwise_xor bitwise_not
    bitwise_left_shift bitwise_right_shift diff cummax cummin amax amin max min argmax argmin any all gather scatter
    index_select nonzero searchsorted sort topk trunc fmod complex logical_xor""".split()
)
_ROUNDED = set(
    """pow rsqrt lerp exp expm1 log log1p sin cos tanh atan2 erf sigmoid softplus gelu silu cumsum cumprod logcumsumexp
    sum prod mean var std norm logsumexp softmax log_softmax layer_norm scatter_add matmul dot linear
    exp2 log2 log10 tan asin acos atan sinh cosh asinh acosh atanh erfc lgamma hypot polar angle""".split()
)
_IN_PLACE = set(
    """add sub mul div floor_divide remainder pow neg abs square sqrt clamp masked_fill exp log tanh sigmoid relu silu
    logical_and logical_or bitwise_and bitwise_or bitwise_xor tril triu scatter scatter_add""".split()
)
_FACTORIES = set(
    "zeros ones empty full arange linspace eye rand randn zeros_like ones_like empty_like full_like".split()
)
_RENAMED = {
    # Where a view is possible, reshape gives it. It also takes weights whose strides the file did not keep.
    **dict.fromkeys(["view", "_unsafe_view"], "reshape"),
    **{"split_with_sizes": "split", "unsafe_split": "split", "unsafe_chunk": "chunk", "linalg_vector_norm": "norm"},
    **{"__lshift__": "bitwise_left_shift", "__rshift__": "bitwise_right_shift", "_softmax": "softmax"},
    **{f"prims.{name}": name for name in "add sub mul neg abs exp log sqrt where eq ne lt le gt ge".split()},
}
_WITHOUT_MEANING = set("layout device pin_memory memory_format implicit sparse_grad cudnn_enable half_to_float".split())
_END = 2**63 - 1


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _example(argument: Any) -> Any:
    return fx.node.map_arg(argument, lambda node: node.meta.get("val"))


def _origin(node: fx.Node) -> _Origin:
    return node.meta.get("custom", {}).get("origin", _Origin())


def _written_storages(module: fx.GraphModule) -> set[int]:
    written = set()
    for node in (node for part in module.modules() if isinstance(part, fx.GraphModule) for node in part.graph.nodes):
        if isinstance(node.target, torch._ops.OpOverload) and torch.Tag.inplace_view not in node.target.tags:
            for position, argument in enumerate(node.target._schema.arguments):
                if argument.alias_info and argument.alias_info.is_write:
                    target = node.args[position] if position < len(node.args) else node.kwargs[argument.name]
                    written |= {_storage(x) for x in pytree.tree_leaves(_example(target)) if isinstance(x, Tensor)}
    return written


class _Translator:
    """Adds a traced graph's ops to a graph file. A method named `_op_NAME` translates the op NAME."""

    def __init__(self, graph: _Graph, fake_mode: Any, written: set[int]) -> None:
        self.graph = graph
        self.numbers = _Numbers(graph)
        self.written = written
        self.failures: dict[str, list[str]] = {}
        # Conditions under which the trace's formulas for the sizes of results are right.
        self.size_conditions: list[tuple[sympy.Basic, str]] = []
        self.reads_computed_sizes = False
        self._fake_mode = fake_mode
        self._indexed: dict[tuple[str, tuple[str, ...]], _Value] = {}
        self._decomposing: list[Any] = []
        self._place = ""

    def run(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
        values = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        calls = [node for node in module.graph.nodes if node.op == "call_function"]
        values |= {node: getattr(module, node.target) for node in module.graph.find_nodes(op="get_attr")}
        # A line's variables belong to the last op of its call.
        ops = [node for node in calls if node.target is not operator.getitem and _is_tensor_op(node)]
        named = {[*run][-1] for _, run in itertools.groupby(ops, _origin)}
        for node in calls:
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = self._translate(node, args, kwargs) if self._decomposing else self._try(node, args, kwargs)
            self._learn_sizes(values[node], node.meta.get("val"))
            if node in named:
                self._name(values[node], _origin(node).variables)
        return fx.node.map_arg(module.graph.output_node().args[0], values.__getitem__)

    def _try(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        """Goes on after a failure, so that one message can name them all."""
        self._place = _origin(node).place
        try:
            return self._translate(node, args, kwargs)
        except _Untranslatable as reason:
            name = _op_name(node.target) + (f" ({reason})" if str(reason) else "")
            self.failures.setdefault(name, []).append(self._place)
            return pytree.tree_map(lambda _: _Value("%failed"), node.meta.get("val"))

    def _name(self, result: Any, variables: tuple[str, ...]) -> None:
        results = result if isinstance(result, list | tuple) else [result]
        if len(results) == len(variables):
            for value, variable in zip(results, variables, strict=True):
                if isinstance(value, _Value) and variable != "_":
                    value.variable = value.variable or variable

    def _learn_sizes(self, result: Any, example: Any) -> None:
        """A size that depends on values, as after x[mask], is read from the first tensor that has it."""
        for value, tensor in zip(pytree.tree_leaves(result), pytree.tree_leaves(example), strict=False):
            for axis, size in enumerate(tensor.shape if isinstance(tensor, Tensor) else ()):
                if _expr(size).is_Symbol and not self.numbers.knows(_expr(size)):
                    self.numbers.symbols[_expr(size)] = self.graph.call("size", value, axis)

    def _translate(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        example = node.meta.get("val")
        if isinstance(example, int | float | torch.SymInt | torch.SymFloat | torch.SymBool):
            if self.numbers.knows(_expr(example)):
                return self.numbers.value(_expr(example))
        for tensor in pytree.tree_leaves(example):
            if isinstance(tensor, Tensor) and tensor.dtype not in _DTYPES.values():
                raise _Untranslatable(f"with the dtype {_dtype_name(tensor.dtype)}")
        name = _op_name(node.target)
        if torch.Tag.inplace_view in getattr(node.target, "tags", ()):
            name = name.removesuffix("_")
        rule = getattr(self, "_op_" + name.strip("_") + "_" * name.endswith("_"), None)
        if rule and (result := rule(node, *args, **kwargs)) is not NotImplemented:
            return result
        if not isinstance(node.target, torch._ops.OpOverload):
            raise _Untranslatable
        name = _RENAMED.get(name, name)
        if "out" not in kwargs and (name in _EXACT or name in _ROUNDED or name.removesuffix("_") in _IN_PLACE):
            return self._call(name, node, args, kwargs)
        if "out" not in kwargs and (name in _FACTORIES or name.removeprefix("new_") in _FACTORIES):
            return self._create(name, node, args, kwargs)
        return self._decompose(node, args, kwargs)

    def _arguments(self, node: fx.Node, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
        """Required arguments go by position, and the others by name unless they have their default."""
        positional, keywords = [], {}
        for position, parameter in enumerate(node.target._schema.arguments):
            value = args[position] if position < len(args) else kwargs.get(parameter.name, parameter.default_value)
            if isinstance(value, complex):
                value = self._complex_number(value)
            if parameter.name in _WITHOUT_MEANING:
                continue
            if not parameter.has_default_value() and not parameter.kwarg_only:
                positional.append(value)
            elif value is not None and value != parameter.default_value:
                keywords["p" if parameter.name == "ord" else parameter.name] = value
        return positional, keywords

    def _complex_number(self, number: complex) -> _Value:
        return self.graph.call(
            "view_as_complex", self.graph.call("tensor", [number.real, number.imag], dtype="float64")
        )

    def _call(self, name: str, node: fx.Node, args: Any, kwargs: Any) -> Any:
        positional, keywords = self._arguments(node, args, kwargs)
        if name.endswith("_"):
            self.graph.effect(name, *positional, **keywords)
            return args[0]
        if isinstance(node.meta["val"], list | tuple):
            return self.graph.call_for(len(node.meta["val"]), name, *positional, **keywords)
        return self.graph.call(name, *positional, **keywords)

    def _create(self, name: str, node: fx.Node, args: Any, kwargs: Any) -> _Value:
        positional, keywords = self._arguments(node, args, kwargs)
        if "generator" in keywords:
            raise _Untranslatable("with a generator")
        if name.startswith("new_"):
            name, positional = name.removeprefix("new_"), positional[1:]
        if not name.endswith("_like"):
            keywords["dtype"] = node.meta["val"].dtype
            if keywords["dtype"] == torch.float32 and name not in ("full", "arange"):
                del keywords["dtype"]
        return self.graph.call(name, *positional, **keywords)

    def _decompose(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        if node.target in self._decomposing:
            raise _Untranslatable
        self.reads_computed_sizes = True
        self._decomposing.append(node.target)
        try:
            leaves = zip(pytree.tree_leaves((node.args, node.kwargs)), pytree.tree_leaves((args, kwargs)), strict=True)
            module = self._trace_decomposition(node)
            result = self.run(module, [value for leaf, value in leaves if isinstance(leaf, fx.Node)])
        finally:
            self._decomposing.pop()
        self._check_aliasing(node, module)
        return result if isinstance(node.meta.get("val"), list | tuple) else next(iter(result), None)

    def _trace_decomposition(self, node: fx.Node) -> fx.GraphModule:
        function = _decomposition(node.target)
        leaves, structure = pytree.tree_flatten((node.args, node.kwargs))

        def call(*examples: Any) -> list[Any]:
            remaining = iter(examples)
            args, kwargs = structure.unflatten([next(remaining) if isinstance(x, fx.Node) else x for x in leaves])
            return pytree.tree_leaves(function(*args, **kwargs))

        try:
            with self._fake_mode, self._fake_mode.shape_env.ignore_fresh_unbacked_symbols(), torch.no_grad():
                return make_fx(call, pre_dispatch=True)(*(x.meta["val"] for x in leaves if isinstance(x, fx.Node)))
        except (RuntimeError, TypeError, ValueError, AssertionError) as error:
            raise _Untranslatable(str(error).partition("\n")[0]) from error

    def _check_aliasing(self, node: fx.Node, module: fx.GraphModule) -> None:
        results = pytree.tree_leaves(node.meta.get("val")), _example(module.graph.output_node().args[0])
        sources = {_storage(x) for x in pytree.tree_leaves(_example(node.args)) if isinstance(x, Tensor)}
        for want, got in zip(*results, strict=False):
            if isinstance(want, Tensor) and _storage(want) in sources & self.written and _storage(got) not in sources:
                raise _Untranslatable("as a view of a tensor that is written to")

    # Indexing. A chain of slices becomes one getitem, and a copy into it one setitem.

    def _index(self, tensor: _Value, axis: int, item: str, merge: bool = True) -> _Value:
        base, items = tensor, [":"] * axis
        axes_passed = sum(":" in each or each == "None" for each in tensor.items)
        if tensor.base and not tensor.variable and axis >= axes_passed:
            base, items = tensor.base, [*tensor.items, *[":"] * (axis - axes_passed)]
        key = base.text, (*items, item)
        if key not in self._indexed:
            view = self._indexed[key] = self.graph.call("getitem", base, ", ".join(key[1]))
            view.base, view.items = base, key[1]
        return self._indexed[key]

    def _op_select(self, node: fx.Node, tensor: _Value, dim: int, index: Any) -> _Value:
        return self._index(tensor, dim % (node.meta["val"].dim() + 1), str(_encode(index)))

    def _op_unsqueeze(self, node: fx.Node, tensor: _Value, dim: int) -> _Value:
        return self._index(tensor, dim % node.meta["val"].dim(), "None")

    def _op_slice(
        self, node: fx.Node, x: _Value, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
    ) -> _Value:
        source, _, *bounds = [*_example(node.args), None, None, None][:4]
        for bound in (bound for bound in bounds if bound is not None and _expr(bound) != _END):
            self._note_clamping(_expr(bound), _expr(source.size(dim)))
        parts = ["" if start in (None, 0) else start, "" if end in (None, _END) else end, *[step] * (step != 1)]
        item = ":".join(str(_encode(part)) for part in parts)
        return x if item == ":" else self._index(x, dim % source.dim(), item)

    def _note_clamping(self, bound: sympy.Basic, size: sympy.Basic) -> None:
        hints = self._fake_mode.shape_env.var_to_val
        if size.free_symbols | bound.free_symbols <= hints.keys():
            for a, b in ((size, bound), (bound, sympy.S.Zero), (size, -bound)):
                self.size_conditions.append((a >= b if (a - b).xreplace(hints) >= 0 else a <= b, self._place))

    def _op_index(self, node: fx.Node, tensor: _Value, indices: Sequence[_Value | None]) -> _Value:
        return self.graph.call("getitem", tensor, ", ".join(index.text if index else ":" for index in indices))

    def _op_index_put_(self, node: fx.Node, x: _Value, indices: Any, values: _Value, accumulate: bool = False) -> Any:
        if accumulate:
            return NotImplemented
        self._assign(x, [index.text if index else ":" for index in indices], values)
        return x

    def _op_copy_(self, node: fx.Node, target: _Value, source: Any, non_blocking: bool = False) -> _Value:
        # Python ends `a[i] += b` by copying a[i] onto itself.
        if source is target:
            return target
        if target.base and not target.variable:
            self._assign(target.base, target.items, source)
        else:
            self._assign(target, ["..."], source)
        return target

    def _assign(self, tensor: _Value, items: Sequence[str], source: Any) -> None:
        number = source.number if isinstance(source, _Value) else None
        self.graph.effect("setitem", tensor, ", ".join(items), source if number is None else number)

    def _op_getitem(self, node: fx.Node, results: Sequence[Any], position: int) -> Any:
        return results[position]

    def _op_squeeze(self, node: fx.Node, tensor: _Value, dim: Any = None) -> Any:
        """Later ops count on the rank, which a free size of 1 would change."""
        shape = _example(node.args[0]).shape
        axes = range(len(shape)) if dim is None else [dim] if isinstance(dim, int) else dim
        if shape and any(user.op != "output" for user in node.users):
            return self.graph.call("squeeze", tensor, [axis for axis in axes if _expr(shape[axis]) == 1])
        return NotImplemented

    # Copies and casts

    def _op_alias(self, node: fx.Node, tensor: _Value) -> _Value:
        return tensor

    def _op_lift_fresh_copy(self, node: fx.Node, constant: _Value) -> _Value:
        return self.graph.call("clone", constant) if _storage(node.meta["val"]) in self.written else constant

    def _op_to(self, node: fx.Node, tensor: _Value, *_: Any, **__: Any) -> _Value:
        source, result = _example(node.args[0]), node.meta["val"]
        if source.dtype != result.dtype:
            return self.graph.call("to", tensor, result.dtype)
        return tensor if _storage(source) == _storage(result) else self.graph.call("clone", tensor)

    def _op_view(self, node: fx.Node, tensor: _Value, size: Any) -> Any:
        return self.graph.call("view", tensor, size) if isinstance(size, torch.dtype) else NotImplemented

    def _op_scalar_tensor(self, node: fx.Node, number: Any, **_: Any) -> _Value:
        return self.graph.call("full", [], number, dtype=node.meta["val"].dtype)

    # Numbers, assertions and regions

    def _op_item(self, node: fx.Node, tensor: _Value) -> _Value:
        number = self.graph.call("item", tensor)
        self.numbers.symbols[_expr(node.meta["val"])] = number
        return number

    def _op_sym_size(self, node: fx.Node, tensor: _Value, dim: int) -> _Value:
        return self.graph.call("size", tensor, dim)

    def _op_assert_scalar(self, node: fx.Node, condition: Any, message: str) -> None:
        test = node.args[0]
        # PyTorch restates the bounds of each size that depends on values.
        bounds_size = isinstance(test, fx.Node) and test.target in (operator.ge, operator.le)
        if not (bounds_size and getattr(test.args[0], "target", None) is torch.ops.aten.sym_size.int):
            self._op_assert_async(node, condition, message)

    def _op_assert_async(self, node: fx.Node, condition: Any, message: str = "an assertion failed") -> None:
        if condition is not True:
            self.graph.effect("py.assert", condition, message.replace("%", " mod "))

    def _op_assert_tensor_metadata(self, node: fx.Node, *_: Any, **__: Any) -> None:
        return None

    def _op_wrap_with_set_grad_enabled(self, node: fx.Node, enabled: bool, body: fx.GraphModule, *inputs: Any) -> Any:
        return self.run(body, inputs)

    def _op_wrap_with_autocast(self, node: fx.Node, device: str, dtype: Any, enabled: bool, _: Any, *rest: Any) -> Any:
        if enabled:
            raise _Untranslatable("autocast hides its casts; convert the model with to(dtype)")
        return self.run(rest[0], rest[1:])

    _op_fill_ = _op_copy_
    _op_unsafe_index = _op_index
    _op_detach = _op_lift_fresh = _op_resolve_conj = _op_resolve_neg = _op_alias
    _op_to_copy = _op_type_as = _op_to
    _op_local_scalar_dense = _op_item
    _op_sym_constrain_range_for_size = _op_sym_constrain_range = _op_assert_tensor_metadata


def _is_tensor_op(node: fx.Node) -> bool:
    return any(isinstance(leaf, Tensor) for leaf in pytree.tree_leaves(node.meta.get("val")))


class _Translation:
    """A program's graph file and weights."""

    _LONGEST_LITERAL = 16

    def __init__(self, program: _Program, free: _FreeSizes, example: Tensors) -> None:
        traced, observer = _trace(program, free, example)
        self.graph = _Graph()
        self.conditions = _Conditions()
        self.weights: Tensors = {}
        # What the code writes to, by its name in the graph: an input's name again, or a buffer's path.
        self.state: dict[str, str] = {}

        module = traced.graph_module
        fake_mode = torch._guards.detect_fake_mode([node.meta.get("val") for node in module.graph.nodes])
        fake_mode.shape_env.frozen = False  # decompositions may relate sizes too
        self._translator = _Translator(self.graph, fake_mode, _written_storages(module))
        examples = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
        stored = len(examples) - len(program.example)
        inputs = self._declare_inputs(program.example, examples[stored:], free)
        results = self._translator.run(module, self._declare_weights(traced, examples[:stored]) + inputs)
        self._refuse_failures()
        self._declare_outputs(dict(zip(traced.call_spec.out_spec.context, results, strict=True)))
        self._gather_conditions(observer, fake_mode.shape_env)
        self._assert_conditions()
        for name in self.weights.keys() - self.graph.prune():
            del self.weights[name], self.graph.inputs[name]

    def _declare_inputs(self, inputs: Tensors, examples: Sequence[Tensor], free: _FreeSizes) -> list[_Value]:
        for size in set(free.axes.values()):
            self.graph.names.claim(size)
        values = []
        for (name, tensor), example in zip(inputs.items(), examples, strict=True):
            shape = [free.axes.get((name, axis), size) for axis, size in enumerate(tensor.shape)]
            values.append(self.graph.declare(name, tensor.dtype, shape))
            for size, traced in zip(shape, example.shape, strict=False):
                if isinstance(size, str):
                    self._name_size(size, traced)
            if _storage(example) in self._translator.written:
                self.state[name] = name
        return values

    def _name_size(self, name: str, traced: torch.SymInt) -> None:
        # Unlike `expr`, `_expr` is the axis's own symbol even where the trace found it equal to something else.
        for symbol in (traced.node._expr, self.conditions.name(traced.node._expr, name)):
            self._translator.numbers.symbols[symbol] = _Value("%" + name)

    def _declare_weights(self, traced: torch.export.ExportedProgram, examples: Sequence[Tensor]) -> list[_Value]:
        stored = traced.state_dict | traced.constants
        by_identity: dict[int, _Value] = {}
        values = []
        for spec, example in zip(traced.graph_signature.input_specs, examples, strict=False):
            tensor = stored[spec.target]
            is_written = _storage(example) in self._translator.written
            name = _weight_name(spec.target)
            if is_written and spec.kind.name != "BUFFER":
                raise ExportError(f"the code writes to '{name}', which is neither an argument nor a module's buffer")
            if id(tensor) not in by_identity:
                is_literal = spec.kind.name == "CONSTANT_TENSOR" and tensor.numel() <= self._LONGEST_LITERAL
                by_identity[id(tensor)] = self._literal(tensor) if is_literal else self._weight(name, tensor)
            values.append(by_identity[id(tensor)])
            if is_written:
                self.state[values[-1].text[1:]] = spec.target
        return values

    def _literal(self, tensor: Tensor) -> _Value:
        if tensor.is_complex():
            return self.graph.call("view_as_complex", self._literal(torch.view_as_real(_plain(tensor))))
        if tensor.dim() and tensor.numel():
            return self.graph.call("tensor", tensor.tolist(), dtype=tensor.dtype)
        number = tensor.item() if tensor.numel() else 0
        value = self.graph.call("full", list(tensor.shape), number, dtype=tensor.dtype)
        value.number = number if tensor.numel() else None
        return value

    def _weight(self, name: str, tensor: Tensor) -> _Value:
        if tensor.dtype == torch.complex128:  # which safetensors lacks
            return self.graph.call("view_as_complex", self._weight(name, torch.view_as_real(_plain(tensor))))
        value = self.graph.declare(name, tensor.dtype, tensor.shape)
        self.weights[value.text[1:]] = tensor
        return value

    def _refuse_failures(self) -> None:
        lines = []
        for op, places in self._translator.failures.items():
            known = list(dict.fromkeys(filter(None, places)))
            lines.append(f"\n  {op}" + (f" at {', '.join(known)}" if known else ""))
        if lines:
            raise ExportError("these ops cannot be translated:" + "".join(lines))

    def _declare_outputs(self, results: dict[str, _Value]) -> None:
        self.graph.outputs = results
        for name in self.state:
            if name not in results or results[name].text != "%" + name:
                _add_state(results, name, _Value("%" + name))
        if not self.graph.outputs:
            raise ExportError("the code returns no tensor and writes to none")

    def _gather_conditions(self, observer: _Observer, shape_env: Any) -> None:
        sizes = {named.name: shape_env.replace(symbol) for symbol, named in self.conditions.names.items()}
        self.fixed = {name: int(size) for name, size in sizes.items() if size.is_Number}
        for condition, place in observer.branches.items():
            self.conditions.add(condition, place)
        for guard in shape_env.guards:
            # Max(1, size) comes from strides.
            if isinstance(guard.expr, sympy.Eq) and "Max(1, " not in str(guard.expr):
                self.conditions.add(guard.expr)
        if observer.reads_computed_sizes or self._translator.reads_computed_sizes:
            for condition, place in self._translator.size_conditions:
                self.conditions.add(condition, place)

    def _assert_conditions(self) -> None:
        body, self.graph.nodes = self.graph.nodes, []
        for condition, place in self.conditions.essential().items():
            try:
                test = self._translator.numbers.value(condition)
            except _Untranslatable as reason:
                raise ExportError(f"the code needs {_describe(condition, place)}, and {reason}") from None
            sizes = sorted(symbol.name for symbol in condition.free_symbols)
            actual = [part for size in sizes for part in (f"and {size} is", "%" + size)]
            self.graph.effect("py.assert", test, f"the graph needs {_describe(condition, place)},", *actual)
        self.graph.nodes += body


def _translate(program: _Program, free: _FreeSizes) -> _Translation:
    """A trace can mistake chance for a rule, as with a batch of 1. Then a trace at larger sizes serves better."""
    sizes = free.sizes_of(program.example)
    first = _Translation(program, free, program.example)
    if pinned := first.conditions.pinned() | first.fixed.keys():
        for grow in (functools.partial(operator.add, 12), functools.partial(operator.mul, 6)):
            larger = free.resized(
                program.example, {name: grow(n) if name in pinned else n for name, n in sizes.items()}
            )
            with contextlib.suppress(ExportError):
                other = _Translation(program, free, larger)
                if not other.fixed and other.conditions.hold_at(sizes):
                    return other
    if first.fixed:
        raise ExportError(
            f"the code works only at {_sizes_text(first.fixed)}, so that cannot be free. "
            "Mark every axis that has the size, and keep it out of range(), int() and the functions of math"
        )
    return first


def _describe(condition: sympy.Basic, place: str) -> str:
    text = f"{condition.lhs} {condition.rel_op} {condition.rhs}" if condition.is_Relational else str(condition)
    # A % would make it an expression.
    return (f"{text} ({place})" if place else text).replace("%", "_")


# ---------------------------------------------------------------------------------------------------------------------
# The check

# The relative and the absolute error that each element may always have, as in `weft run --expect` and assert_close.
_TOLERANCE = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}
# Their error goes with the size of their terms, which may cancel.
_SUMS = set("sum mean cumsum dot mv addmv mm addmm bmm baddbmm matmul linear convolution scatter_add index_add".split())


class _OtherRounding(TorchDispatchMode):
    """Stands for another correct library, whose sums and math functions differ from PyTorch's in the last bit."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = _op_name(func)
        is_exact = name in _EXACT or name in _FACTORIES or name in ("_to_copy", "index", "rsub", "constant_pad_nd")
        if is_exact or any(each.alias_info for each in func._schema.returns):
            return func(*args, **(kwargs or {}))
        if name in _SUMS:  # Half precision is summed in float32.
            args = pytree.tree_map_only(Tensor, lambda x: self._nudge(x.clone()) if x.itemsize > 2 else x, args)
        return pytree.tree_map_only(Tensor, self._nudge, func(*args, **(kwargs or {})))

    def _nudge(self, x: Tensor) -> Tensor:
        if not (x.is_floating_point() or x.is_complex()):
            return x
        steps = torch.randint(-1, 2, x.shape, generator=self._generator).to(x)
        return x.mul_(1 + steps * torch.finfo(x.dtype).eps)


def _rounding_noise(want: Tensor, others: Sequence[Tensor]) -> Tensor:
    """For each element, the most that it or a smaller one moves. So a huge mask value excuses no other's error."""
    noise = torch.zeros(want.numel(), dtype=torch.float64)
    for other in others:
        noise = noise.maximum((other - want).abs().nan_to_num(0, 0, 0).flatten())
    order = want.abs().flatten().argsort()
    return noise.scatter(0, order, noise[order].cummax(0).values).view(want.shape)


class _Checker:
    def __init__(self, program: _Program, translation: _Translation, command: list[str], folder: Path) -> None:
        self._program, self._state, self._command, self._folder = program, translation.state, command, folder
        self.is_random = any(node.op in ("rand", "randn") for node in translation.graph.nodes)

    def run_pytorch(self, inputs: Tensors) -> Tensors:
        results, state = self._program.run(inputs)
        results |= {name: state[path] for name, path in self._state.items()}
        return {name: _plain(tensor).cpu() for name, tensor in results.items()}

    def run_weft(self, inputs: Tensors, as_npy: bool) -> Tensors:
        """Safetensors has no complex128, and NumPy no bfloat16."""
        arguments = []
        for position, (name, tensor) in enumerate(inputs.items()):
            path = self._folder / f"input{position}.{'npy' if tensor.dtype == torch.complex128 else 'safetensors'}"
            if path.suffix == ".npy":
                numpy.save(path, tensor.numpy(force=True))
            else:
                save_file({name: _plain(tensor)}, path)
            arguments += ["-i", f"{name}={path}"]
        output = self._folder / ("outputs" if as_npy else "outputs.safetensors")
        try:
            done = subprocess.run([*self._command, *arguments, "-o", output], capture_output=True, errors="replace")
        except OSError as error:
            raise ExportError(f"cannot run '{self._command[0]}': {error.strerror}; set WEFT to its path") from error
        if done.returncode:
            raise ExportError(done.stderr.strip() or f"weft ended with status {done.returncode}")
        if as_npy:
            return {path.stem: torch.from_numpy(numpy.load(path)) for path in output.iterdir()}
        return {name: tensor.clone() for name, tensor in load_file(output).items()}

    def check(self, inputs: Tensors, expected: Tensors) -> None:
        results = self.run_weft(inputs, any(tensor.dtype == torch.complex128 for tensor in expected.values()))

        @functools.cache
        def rounded_otherwise(seed: int) -> Tensors:
            with _OtherRounding(seed):
                return self.run_pytorch(inputs)

        for name, want in expected.items():
            fault = self._difference(results[name], want, slack=0)
            if fault and want.dtype.to_real() in _TOLERANCE:
                others = [other for seed in range(8) if (other := rounded_otherwise(seed)[name]).shape == want.shape]
                fault = self._difference(results[name], want, slack=4 * _rounding_noise(want, others))
            if fault:
                raise ExportError(f"'{name}' is not PyTorch's: {fault}")

    def _difference(self, got: Tensor, want: Tensor, slack: Tensor | float) -> str:
        if (got.dtype, got.dim()) != (want.dtype, want.dim()) or (got.shape != want.shape and not self.is_random):
            return f"got {got.dtype} {list(got.shape)}, but expected {want.dtype} {list(want.shape)}"
        if self.is_random:
            return ""
        wrong, margin = got != want, ""
        if tolerance := _TOLERANCE.get(want.dtype.to_real()):
            rtol, atol = tolerance
            wide = torch.promote_types(want.dtype, torch.float64)
            error = (got.to(wide) - want.to(wide)).abs()
            is_near = error.isfinite() & (error <= atol + rtol * want.to(wide).abs() + slack)
            wrong, margin = wrong & ~is_near & ~(got.isnan() & want.isnan()), " by more than rounding explains"
        if not wrong.any():
            return ""
        at = tuple(wrong.nonzero()[0].tolist())
        return (
            f"{int(wrong.sum())} of {want.numel()} elements differ{margin}; "
            f"the first, at {list(at)}, is {got[at].item()}, but expected {want[at].item()}"
        )


def _other_sizes(sizes: Sizes) -> Iterator[Sizes]:
    """Larger ones come first, since the example's indices stay in range there. Unlike steps show a mix-up of two."""
    yield {name: size + step for step, (name, size) in enumerate(sizes.items(), 1)}
    changes = [functools.partial(operator.add, step) for step in (1, 2)] + [functools.partial(operator.mul, 2)]
    changes += [functools.partial(operator.add, step) for step in (*range(3, 65), -1, -2)]
    for chosen in [sizes.keys(), *({name} for name in sizes)]:
        for change in changes:
            yield {name: max(1, change(size)) if name in chosen else size for name, size in sizes.items()}


def _second_example(
    checker: _Checker, free: _FreeSizes, conditions: _Conditions, example: Tensors
) -> tuple[Tensors, Tensors]:
    sizes = free.sizes_of(example)
    allowed = (other for other in _other_sizes(sizes) if other != sizes and conditions.hold_at(other))
    reason = "the code's conditions on the sizes allow none that is near"
    for other in itertools.islice(allowed, 8):
        inputs = free.resized(example, other)
        try:
            return inputs, checker.run_pytorch(inputs)
        except (RuntimeError, IndexError, ValueError, AssertionError) as error:
            reason = f"PyTorch refuses {_sizes_text(other)}: {error}"
    raise ExportError(f"there is no second size at which to check the graph ({reason}); give one in `also_check`")


def _sizes_text(sizes: Sizes) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items()) or "the example's sizes"


# ---------------------------------------------------------------------------------------------------------------------
# The interface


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
    # False if the code draws random numbers, for which Weft has its own sequence.
    values_checked: bool

    def __str__(self) -> str:
        lines = [f"Wrote {self.graph}" + (f" and {self.weights}" if self.weights else "")]
        lines += [f"Outputs: {', '.join(self.outputs)}", *(f"Needs {condition}" for condition in self.conditions)]
        what = "PyTorch's results" if self.values_checked else "PyTorch's dtypes and ranks (the values are random)"
        return "\n".join(lines + [f"Gives {what} at {_sizes_text(sizes)}" for sizes in self.checked_at])


def export(
    code: Callable[..., Any],
    args: Tensor | Sequence[Any],
    path: str | os.PathLike[str],
    *,
    kwargs: Mapping[str, Any] | None = None,
    free: Mapping[str, str | Sequence[str | None]] | None = None,
    also_check: Sequence[Sequence[Any]] = (),
    weft: str | os.PathLike[str] | None = None,
) -> Exported:
    """Writes a function or an nn.Module to the graph file `path`, and its weights to NAME.weights.safetensors.

    args, kwargs: an example call. Its tensors become the graph's inputs, and its other values constants.
    free: for an input, names for the leading axes that may change, and _ for one that may not: {"x": "batch, _, n"}.
    also_check: further `args` on which to check the graph. Unless one has other sizes, the example is stretched.
    weft: the program that runs the check. The default is $WEFT, and else `weft` on the PATH.

    Raises ExportError, or what the code itself raises on the example, and then writes nothing.
    """
    program = _Program(code, (args,) if isinstance(args, Tensor) else args, kwargs or {})
    sizes = _FreeSizes(free or {}, program.example)
    program.rehearse()
    translation = _translate(program, sizes)
    examples = [program.example, *(program.inputs_of(each, kwargs or {}) for each in also_check)]
    graph = Path(path)
    weights = Path(str(graph).removesuffix(".json") + ".weights.safetensors") if translation.weights else None
    # Beside the destination, so that moving a file there is atomic.
    with _staging_folder(graph) as name:
        folder = Path(name)
        title = getattr(code, "__name__", type(code).__name__)
        (folder / "graph.json").write_text(
            translation.graph.text(f"{title}, exported from PyTorch {torch.__version__}.")
        )
        command = [os.fspath(weft or os.environ.get("WEFT", "weft")), "run", str(folder / "graph.json")]
        if weights:
            save_file({name: _plain(x) for name, x in translation.weights.items()}, folder / "weights.safetensors")
            shutil.copymode(folder / "graph.json", folder / "weights.safetensors")  # which save_file makes private
            command += ["-i", str(folder / "weights.safetensors")]
        checker = _Checker(program, translation, command, folder)
        checked_at = _check_examples(checker, examples, sizes, translation.conditions)
        if weights:
            (folder / "weights.safetensors").replace(weights)
        (folder / "graph.json").replace(graph)
    conditions = list(itertools.starmap(_describe, translation.conditions.essential().items()))
    return Exported(graph, weights, list(translation.graph.outputs), conditions, checked_at, not checker.is_random)


def _staging_folder(graph: Path) -> tempfile.TemporaryDirectory[str]:
    if graph.is_dir():
        raise ExportError(f"cannot write {graph}: it is a folder")
    try:
        return tempfile.TemporaryDirectory(prefix=".weft-export-", dir=graph.absolute().parent)
    except OSError as error:
        raise ExportError(f"cannot write {graph}: {error.strerror}") from error


def _check_examples(
    checker: _Checker, examples: list[Tensors], free: _FreeSizes, conditions: _Conditions
) -> list[Sizes]:
    cases = [(inputs, checker.run_pytorch(inputs)) for inputs in examples]
    if free.axes and all(free.sizes_of(inputs) == free.sizes_of(examples[0]) for inputs in examples):
        cases.append(_second_example(checker, free, conditions, examples[0]))
    for inputs, expected in cases:
        try:
            checker.check(inputs, expected)
        except ExportError as error:
            raise ExportError(f"the check at {_sizes_text(free.sizes_of(inputs))} failed: {error}") from None
    return [free.sizes_of(inputs) for inputs, _ in cases]


def _read_inputs(text: str) -> Tensors:
    name, _, source = text.partition("=")
    if text.endswith(".safetensors"):
        return load_file(text)
    if source.endswith(".npy"):
        return {name: torch.from_numpy(numpy.load(source))}
    shape = re.fullmatch(r"(\w*)\[([\d,\s]*)\]", source)
    if not shape or (shape[1] or "float32") not in _DTYPES:
        raise ExportError(
            f"expected NAME=[SIZES], NAME=DTYPE[SIZES], NAME=FILE.npy or FILE.safetensors, but got '{text}'"
        )
    dtype, sizes = _DTYPES[shape[1] or "float32"], [int(size) for size in re.findall(r"\d+", shape[2])]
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
    parser = argparse.ArgumentParser(description="Exports a PyTorch function or module as a Weft graph file.")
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
    parser.add_argument("--weft", metavar="PROGRAM", help="runs the check; the default is $WEFT, and else weft")
    options = parser.parse_args()
    try:
        code = _load_code(options.code)
        torch.manual_seed(0)
        inputs = {name: tensor for text in options.input for name, tensor in _read_inputs(text).items()}
        free = {name: sizes for name, _, sizes in (text.partition("=") for text in options.free)}
        print(export(code, (), options.output, kwargs=inputs, free=free, weft=options.weft))
    except (ExportError, OSError, SafetensorError) as error:
        sys.exit(f"weft_export: {error}")


if __name__ == "__main__":
    main()
