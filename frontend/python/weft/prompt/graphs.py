"""The part of the tape that leads to some tensors, as a graph file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from weft import _native
from weft._graph import ATOM, PRODUCT, SUM, Graph, Value, encode
from weft._native import Error, Tensor
from weft.prompt.tape import Call, Fact, Guard, Loop

_INFIX = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT), "floor_divide": ("//", PRODUCT)}


def facts_in(value: Any) -> Iterator[Fact]:
    if isinstance(value, Fact):
        yield value
    elif isinstance(value, slice):
        yield from facts_in([value.start, value.stop, value.step])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from facts_in(item)


def reads(call: Call) -> list[Fact]:
    facts = [*facts_in([call.args, *call.kwargs.values()])]
    if loop := call.loop:
        own = {*loop.states, *loop.slices, *facts_in([inner.result for inner in loop.calls])}
        inside = [*(fact for inner in loop.calls for fact in reads(inner)), *loop.next_states, *loop.outputs]
        facts += [fact for fact in inside if fact not in own]
    return facts


class Slice:
    """The calls that some facts depend on, by their operands and by writes to their memory."""

    def __init__(self, calls: Sequence[Call], wanted: Iterable[Fact], is_given: Callable[[Fact], bool]) -> None:
        self.calls: list[Call] = []
        self.inputs: list[Fact] = []
        needed: dict[Fact, None] = {}
        memories: Counter[object] = Counter()
        written: set[object] = set()

        def need(facts: Iterable[Fact]) -> None:
            for fact in facts:
                memories[fact.memory] += fact not in needed
                needed[fact] = None

        need(wanted)
        for call in reversed(calls):
            made = [fact for fact in facts_in(call.result) if fact in needed]
            for fact in made:
                del needed[fact]
                memories[fact.memory] -= 1
            given = [fact for fact in made if is_given(fact)]
            for fact in given:
                if fact.memory in written and memories[fact.memory]:
                    raise Error(f"'{fact.name}' cannot be an input, since it shares memory that is written to")
            self.inputs += given
            if len(given) < len(made) or any(memories[memory] for memory in call.writes):
                self.calls.append(call)
                written.update(call.writes)
                need(reads(call))
        self.inputs += needed
        self.calls.reverse()
        self.inputs.reverse()


class Writer:
    def __init__(self, part: Slice, guards: Sequence[Guard] = (), frees_sizes: bool = False) -> None:
        self.graph = Graph()
        self._values: dict[Fact, Any] = {}
        self._integers: set[Fact] = set()
        self._sizes: dict[Fact, list[Any]] = {}
        self._guards = {guard.fact: guard for guard in guards}
        self.sources: dict[str, Tensor | None] = {}
        self._declare(part, frees_sizes)
        for call in part.calls:
            self._write(call)

    def finish(self, outputs: Mapping[str, Fact]) -> Graph:
        self.graph.outputs = {name: self._values[fact] for name, fact in outputs.items()}
        self.graph.prune()
        return self.graph

    def _declare(self, part: Slice, frees_sizes: bool) -> None:
        """An input's sizes are free if the lines read any, but for those that they fixed."""
        sizes = [call for call in part.calls if call.op in ("size", "numel")] if frees_sizes else []
        for fact in part.inputs:
            own = [call for call in sizes if call.args[0] is fact]
            axes = [(call.args[1] % len(fact.shape), call.result) for call in own if call.op == "size"]
            name = self.graph.names.claim(fact.name or "input")
            shape = self._sizes[fact] = list(fact.shape)
            for axis in range(len(shape)) if own else ():
                numbers = [number for each, number in axes if each == axis]
                if not any(number in self._guards for number in numbers):
                    wish = next((number.name for number in numbers if number.name), f"{name}_size{axis}")
                    shape[axis] = self.graph.names.claim(wish)
            self.graph.inputs[name] = {"dtype": fact.dtype.name, "shape": shape}
            self._values[fact], self.sources[name] = Value("%" + name), fact.source
            if fact.is_parameter:
                self.graph.effect("requires_grad_", self._values[fact])

    def _operand(self, value: Any, is_detached: bool = False) -> Any:
        if isinstance(value, Fact):
            is_tensor = value.memory is not None
            return self.graph.call("detach", self._values[value]) if is_detached and is_tensor else self._values[value]
        if isinstance(value, list):
            return [self._operand(item, is_detached) for item in value]
        if isinstance(value, complex):
            return self.graph.complex_number(value)
        # A graph's tensors all lie on the device of its run.
        is_device = isinstance(value, str) and value.startswith(("cuda", "reference"))
        return "cpu" if is_device or isinstance(value, _native.device) else "..." if value is ... else value

    def _index_item(self, item: Any) -> str:
        if isinstance(item, slice):
            parts = ["" if part is None else self._index_item(part) for part in (item.start, item.stop, item.step)]
            return ":".join(parts if parts[2] else parts[:2])
        operand = self._operand(item)
        return str(encode(self.graph.call("py.value", operand) if isinstance(item, list | bool) else operand))

    def _write(self, call: Call) -> None:
        if call.loop:
            values: Any = self._write_scan(call.loop, *self._operand(call.args, call.is_detached))
        else:
            values = self._without_node(call)
            values = self._write_node(call) if values is None else values
        if call.op in ("size", "numel"):
            self._integers.add(call.result)
        for fact, value in zip(facts_in(call.result), values if isinstance(values, list) else [values], strict=False):
            # One that is an input keeps that value.
            if self._values.setdefault(fact, value) is value and isinstance(value, Value):
                value.variable = fact.name
                if guard := self._guards.get(fact):
                    test = self.graph.call("eq", value, guard.value)
                    self.graph.effect("py.assert", test, f"line {guard.line} took for {guard.value} what is", value)

    def _without_node(self, call: Call) -> Any:
        """An input's size, or an integer expression."""
        if call.op == "size" and call.args[0] in self._sizes:
            size = self._sizes[call.args[0]][call.args[1]]
            return Value("%" + size) if isinstance(size, str) else size
        if call.op not in _INFIX or not all(
            x in self._integers if isinstance(x, Fact) else type(x) is int for x in call.args
        ):
            return None
        self._integers.add(call.result)
        sign, precedence = _INFIX[call.op]
        texts = [
            f"({x.text})" if isinstance(x, Value) and x.precedence < least else str(encode(x))
            for x, least in zip(self._operand(call.args), (precedence, min(precedence + 1, ATOM)), strict=True)
        ]
        text = f" {sign} ".join(texts)
        return Value(text, precedence) if "%" in text and len(text) < 80 else None

    def _write_node(self, call: Call) -> Any:
        args = list(call.args)
        if call.op in ("getitem", "setitem"):
            args[1] = Value(", ".join(map(self._index_item, args[1])) or "...")
        args = self._operand(args, call.is_detached)
        kwargs = {key: self._operand(x, call.is_detached) for key, x in call.kwargs.items() if key != "out" or x}
        if call.result is None:
            self.graph.effect(call.op, *args, **kwargs)
            return None
        if isinstance(call.result, list):
            values: Any = self.graph.call_for(len(call.result), call.op, *args, **kwargs)
        else:
            values = self.graph.call(call.op, *args, **kwargs)
        self.graph.nodes[-1].writes = bool(call.writes)
        return values

    def _write_scan(
        self, loop: Loop, first: list[Value], sequences: list[Value], dim: int, reverse: bool, length: Any
    ) -> list[Value]:
        graph = self.graph
        states = [graph.call("clone", x) for x in first]
        stacks = [graph.call("py.value", []) for _ in loop.outputs]
        wholes = [graph.call("flip", x, [dim]) if reverse else x for x in sequences]
        with graph.loop(graph.call("size", wholes[0], dim) if wholes else length) as step:
            self._values |= dict(zip(loop.states, states, strict=True))
            self._values |= {
                x: graph.call("select", whole, dim, step) for x, whole in zip(loop.slices, wholes, strict=True)
            }
            for call in loop.calls:
                self._write(call)
            # All are read before any is bound, since one state may take the place of another.
            following = [graph.call("clone", self._values[x]) for x in loop.next_states]
            for stack, output in zip(stacks, loop.outputs, strict=True):
                graph.assign(stack, "add", stack, [self._values[output]])
            for state, value in zip(states, following, strict=True):
                graph.assign(state, "py.value", value)
        stacked = [graph.call("stack", each, dim) for each in stacks]
        return states + [graph.call("flip", x, [dim]) if reverse else x for x in stacked]
