"""A graph file that is being written."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

SUM, PRODUCT, ATOM = range(3)


def dtype_name(dtype: Any) -> str:
    """For Weft's and for PyTorch's."""
    return str(dtype).removeprefix("torch.")


class Names:
    """Hands out names like C's, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = Counter(set(taken))

    def claim(self, wish: str) -> str:
        name = stem = re.sub(r"\W|^(?=\d)|^$", "_", wish, flags=re.ASCII)
        while self._uses[name]:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 1
        return name


@dataclass(eq=False)
class Value:
    """A tensor or a number in the graph. A node's result is written `%#7` until it gets its name."""

    text: str
    precedence: int = ATOM
    # The user's name for it.
    variable: str = ""
    # For a result of basic indexing: the tensor that was indexed, and the index's items.
    base: Value | None = None
    items: tuple[str, ...] = ()
    # For a rank-0 constant.
    number: float | None = None
    # What stands for it as an output, where no later op counts on its rank.
    as_output: Value | None = None


@dataclass(eq=False)
class Node:
    op: str
    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)
    results: list[Value] = field(default_factory=list)
    unpacks: bool = False
    # It writes to an operand, so it is needed even if its results are not.
    writes: bool = False
    # For a loop, whose result is its variable.
    body: list[Node] | None = None
    # Nodes that were found to be needed right after it.
    sequel: list[Node] = field(default_factory=list)


def encode(value: Any) -> Any:
    if isinstance(value, Value):
        return value.text
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if type(value).__name__ == "dtype":
        return dtype_name(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _flattened(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        yield from _flattened([*(node.body or ()), *node.sequel])


class Graph:
    def __init__(self) -> None:
        self.names = Names()
        self.inputs: dict[str, dict[str, Any]] = {}
        self.nodes: list[Node] = []
        self.outputs: dict[str, Value] = {}
        self._ids = itertools.count()

    def declare(self, wish: str, dtype: Any, shape: Sequence[Any]) -> Value:
        name = self.names.claim(wish)
        self.inputs[name] = {"dtype": dtype_name(dtype), "shape": list(shape)}
        return Value("%" + name)

    def effect(self, op: str, *args: Any, **kwargs: Any) -> None:
        self.nodes.append(Node(op, encode(args), {key: encode(value) for key, value in kwargs.items()}, writes=True))

    def assign(self, target: Value, op: str, *args: Any, **kwargs: Any) -> Value:
        """Binds the target's id, perhaps again."""
        self.effect(op, *args, **kwargs)
        self.nodes[-1].results, self.nodes[-1].writes = [target], False
        return target

    def call(self, op: str, *args: Any, **kwargs: Any) -> Value:
        return self.assign(self.new_value(), op, *args, **kwargs)

    def call_for(self, count: int, op: str, *args: Any, **kwargs: Any) -> list[Value]:
        self.call(op, *args, **kwargs)
        self.nodes[-1].results, self.nodes[-1].unpacks = [self.new_value() for _ in range(count)], True
        return self.nodes[-1].results

    def complex_number(self, number: complex) -> Value:
        return self.call("view_as_complex", self.call("tensor", [number.real, number.imag], dtype="float64"))

    def new_value(self) -> Value:
        return Value(f"%#{next(self._ids)}")

    @contextlib.contextmanager
    def adding_to(self, nodes: list[Node]) -> Iterator[None]:
        outer, self.nodes = self.nodes, nodes
        try:
            yield
        finally:
            self.nodes = outer

    @contextlib.contextmanager
    def loop(self, *bounds: Any) -> Iterator[Value]:
        body: list[Node] = []
        step = self.call("for", *bounds)
        step.variable, self.nodes[-1].body, self.nodes[-1].writes = "step", body, True
        with self.adding_to(body):
            yield step

    def prune(self) -> set[str]:
        """Drops the nodes that nothing needs, and returns the names that are read."""
        read = {value.text for value in self.outputs.values()}
        live = []
        for node in reversed(self.nodes):
            if node.writes or any(result.text in read for result in node.results):
                for part in _flattened([node]):
                    read.update(re.findall(r"%#?\w+", str([part.args, part.kwargs])))
                live.append(node)
        self.nodes = live[::-1]
        return {name[1:] for name in read}

    def text(self, doc: str = "") -> str:
        """The file, with one input or node a line."""
        results = [(result, node.op.rpartition(".")[2]) for node in _flattened(self.nodes) for result in node.results]
        # The user's variables choose first.
        results.sort(key=lambda pair: not pair[0].variable)
        sizes = [size for spec in self.inputs.values() for size in spec["shape"] if isinstance(size, str)]
        names, ids = Names([*self.inputs, *sizes]), {"%" + name: name for name in self.inputs}
        for result, op in results:
            if result.text not in ids:
                ids[result.text] = names.claim(result.variable or op)

        inputs = _block([f'"{name}": {json.dumps(spec)}' for name, spec in self.inputs.items()], 1)
        outputs = json.dumps({name: value.text for name, value in self.outputs.items()})
        body = f'"nodes": [{_block([*_lines(self.nodes, ids, 1)], 1)}],\n  "outputs": {outputs}'
        body = re.sub(r"%#\d+", lambda found: "%" + ids[found[0]], body)
        return f'{{\n  "weft": 1,\n  "doc": {json.dumps(doc)},\n  "inputs": {{{inputs}}},\n  {body}\n}}\n'


def _block(lines: Sequence[str], depth: int) -> str:
    indent = "\n" + "  " * depth
    return ",".join(f"{indent}  {line}" for line in lines) + indent * bool(lines)


def _lines(nodes: Sequence[Node], ids: Mapping[str, str], depth: int) -> Iterator[str]:
    for node in nodes:
        names = [ids[result.text] for result in node.results]
        if node.body is None:
            members = {"id": names if node.unpacks else "".join(names), "op": node.op, "args": node.args}
            yield json.dumps({key: value for key, value in (members | {"kwargs": node.kwargs}).items() if value})
        else:
            head = json.dumps({"op": "for", "var": names[0], "range": node.args})[:-1]
            yield f'{head}, "body": [{_block([*_lines(node.body, ids, depth + 1)], depth + 1)}]}}'
        yield from _lines(node.sequel, ids, depth)
