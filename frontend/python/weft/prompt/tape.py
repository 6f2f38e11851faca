"""What the prompt's lines did to tensors."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from weft import _arrays, _native
from weft._evaluation import tensors_in
from weft._native import Tensor
from weft._observation import FUNCTIONS
from weft._types import Size
from weft.prompt.numbers import HOOKS, Followed, follow

# Past these, as in a long training loop, the tape begins anew.
MOST_CALLS = 200_000
MOST_BYTES_A_STATEMENT = 2**30

_DRAWS = set("rand randn rand_like randn_like randint randperm bernoulli multinomial".split())
# They may write to any operand: to running statistics, or for a max_norm.
_SIDE_WRITERS = {"batch_norm", "instance_norm", "embedding", "embedding_bag"}
_PLAIN = (bool, int, float, complex, str, type(None), type(...), _native.dtype, _native.device)


@dataclass(eq=False)
class Fact:
    """A tensor or a number that the lines had."""

    # The list that it was noted in. Once the tape has begun anew, it means nothing.
    calls: list[Call]
    name: str = ""
    # Tensors that alias have the same.
    memory: object = None
    dtype: Any = None
    shape: Sequence[int] = ()
    # For a tensor that was drawn, or that came from outside: a copy as it then was.
    source: Tensor | None = None
    is_parameter: bool = False
    # Why the work that led to such a source cannot be told.
    obstacle: str = ""
    is_from_data: bool = False
    # For a parameter: its gradient, up to the backward pass of that position.
    grad: Fact | None = None
    passes_seen: int = 0


@dataclass(eq=False)
class Call:
    op: str
    args: Any
    kwargs: dict[str, Any]
    statement: int
    # A Fact, or a list of them.
    result: Any = None
    writes: list[object] = field(default_factory=list)
    # The operands whose gradients it stops, since it ran under no_grad.
    is_detached: bool = False
    # For a draw: the place in the code.
    site: Any = None
    loop: Loop | None = None


class Loop(NamedTuple):
    """The body of a scan."""

    states: list[Fact]
    slices: list[Fact]
    calls: list[Call]
    next_states: list[Fact]
    outputs: list[Fact]


class Guard(NamedTuple):
    """Python went on with what it found in a fact. `value` is None where only the very same data would do."""

    fact: Fact
    value: Any
    statement: int
    line: int


@contextlib.contextmanager
def observing(observer: Callable[..., Any] | None) -> Iterator[None]:
    outer = _native.swap_observer(observer)
    try:
        yield
    finally:
        _native.swap_observer(outer)


def _line() -> int:
    frame: FrameType | None = sys._getframe()
    while frame and HOOKS not in frame.f_globals:
        frame = frame.f_back
    return frame.f_lineno if frame else 0


class Tape:
    """An observer. A method named `_note_NAME` makes and notes the call NAME, and `_note_op` any other."""

    def __init__(self) -> None:
        self.statement = 0
        self.begin_anew()

    def begin_anew(self) -> None:
        self.calls: list[Call] = []
        self.guards: list[Guard] = []
        self._open_list = self.calls
        self._passes: list[tuple[Fact, Fact | None]] = []
        self._bytes = 0

    def begin_statement(self, statement: int) -> None:
        self.statement, self._bytes = statement, 0

    def __call__(self, name: str, args: Any, kwargs: Any) -> Any:
        is_full = len(self.calls) + len(self.guards) > MOST_CALLS or self._bytes > MOST_BYTES_A_STATEMENT
        if is_full and self._open_list is self.calls:
            self.begin_anew()
        if name in ("size", "numel", "item"):
            return self._note_number(name, args, sys._getframe(1))
        if note := getattr(self, "_note_" + name, None):
            return note(*args, **kwargs)
        return self._note_op(name, args, kwargs)

    # Facts

    def fact_of(self, x: Tensor) -> Fact:
        fact: Fact | None = x.__dict__.get(HOOKS)
        if fact is None or fact.calls is not self.calls:
            earlier, fact = fact, self._new_fact(x)
            self._keep(fact, x)
            fact.passes_seen = 0
            if earlier:
                fact.obstacle = "it comes from more work than the prompt keeps"
        return fact

    def _new_fact(self, x: Tensor, memory: object = None) -> Fact:
        fact = Fact(self.calls, memory=memory or object(), dtype=x.dtype, shape=x.shape, passes_seen=len(self._passes))
        x.__dict__[HOOKS] = fact
        return fact

    def _keep(self, fact: Fact, x: Tensor) -> None:
        fact.source, fact.is_parameter = x.detach().clone(), x.requires_grad
        self._bytes += x.nbytes

    def _noted(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self.fact_of(value)
        if isinstance(value, Followed):
            return value.fact if value.fact.calls is self.calls else value.plain
        if isinstance(value, list | tuple):
            return [self._noted(item) for item in value]
        if isinstance(value, slice):
            return slice(*self._noted([value.start, value.stop, value.step]))
        return value if type(value) in _PLAIN else self._noted(_arrays.as_argument(value))

    def _add(self, op: str, args: Any, result: Any, **kwargs: Any) -> Call:
        self._open_list.append(Call(op, args, kwargs, self.statement, result))
        return self._open_list[-1]

    # Numbers

    def _note_number(self, name: str, args: Any, caller: FrameType) -> Any:
        result = FUNCTIONS[name](*args)
        is_followed = HOOKS in caller.f_globals or caller.f_globals.get("__name__", "").startswith("weft.")

        def number(value: Any, *arguments: Any) -> Any:
            followed = self.compute(name, arguments, value)
            return followed if is_followed or not isinstance(followed, Followed) else followed.fixed()

        if isinstance(result, Size):
            return Size(number(size, args[0], axis) for axis, size in enumerate(result))
        return number(result, *args)

    def compute(self, op: str, operands: Sequence[Any], result: Any) -> Any:
        """Notes that the op of graph files gives this number."""
        args = self._noted(operands)
        is_from_data = op in ("item", "equal", "allclose") or any(getattr(x, "is_from_data", False) for x in args)
        fact = Fact(self.calls, is_from_data=is_from_data)
        self._add(op, args, fact)
        if type(result) in (int, float):
            return follow(result, fact, self)
        self.guard(fact, result if isinstance(result, bool) else None)
        return result

    def guard(self, fact: Fact, value: Any) -> None:
        if fact.calls is self.calls:
            self.guards.append(Guard(fact, value, self.statement, _line()))

    def _note_to_bytes(self, x: Tensor, reader: str = "to_bytes") -> Any:
        self.guard(self.fact_of(x), None)
        return FUNCTIONS[reader](x)

    def _note_copy_out(self, x: Tensor) -> Any:
        return self._note_to_bytes(x, "copy_out")

    # Ops

    def _note_op(self, name: str, args: Any, kwargs: Any) -> Any:
        operands = tensors_in([args, kwargs])
        if name in ("autograd.Function", "a graph file"):
            result = FUNCTIONS[name](*args, **kwargs)
            for x in tensors_in(result):
                self._keep(fact := self._new_fact(x), x)
                fact.obstacle = f"it comes from {name}"
            return result
        try:
            noted, keywords = self._noted(args), {key: self._noted(value) for key, value in kwargs.items()}
        except (TypeError, RecursionError):
            return FUNCTIONS[name](*args, **kwargs)  # The op has the better message.
        result = FUNCTIONS[name](*args, **kwargs)
        call = self._add(name, noted, None, **{key: value for key, value in keywords.items() if key != "generator"})
        call.is_detached = not _native.is_grad_enabled() and any(x.requires_grad for x in operands)
        call.writes = [self.fact_of(x).memory for x in self._written(name, operands, kwargs)]
        if isinstance(result, bool):
            call.result = Fact(self.calls, is_from_data=True)
            self.guard(call.result, result)
        elif isinstance(result, tuple):
            call.result = [self._result(x, operands) or Fact(self.calls) for x in result]
        else:
            call.result = self._result(result, operands)
        if name in _DRAWS and call.result and self._open_list is self.calls:
            self._keep(call.result, result)
            caller = sys._getframe(2)
            call.site = self.statement, caller.f_code, caller.f_lasti
        return result

    @staticmethod
    def _written(name: str, operands: list[Tensor], kwargs: Any) -> list[Tensor]:
        if kwargs.get("out") is not None:
            return [kwargs["out"]]
        if name in _SIDE_WRITERS:
            return operands
        return operands[:1] if name.endswith("_") or name == "setitem" or kwargs.get("inplace") else []

    def _result(self, x: Any, operands: list[Tensor]) -> Fact | None:
        """None for what an op gives back as it was given."""
        if not isinstance(x, Tensor) or any(x is operand for operand in operands):
            return None
        base = next((operand for operand in operands if _native.are_aliases(x, operand)), None)
        return self._new_fact(x, None if base is None else self.fact_of(base).memory)

    def _note_rebind(self, name: Tensor, value: Tensor) -> None:
        name.__dict__[HOOKS] = self.fact_of(value)
        FUNCTIONS["rebind"](name, value)

    def _note_scan(self, step: Callable[..., Any], first: list[Tensor], sequences: list[Tensor], *options: Any) -> Any:
        args, loops = self._noted([first, sequences, *options]), []

        def noted_step(states: list[Tensor], slices: list[Tensor]) -> Any:
            given = [[self._new_fact(x) for x in part] for part in (states, slices)]
            outer, self._open_list = self._open_list, []
            try:
                with observing(self):
                    results = step(states, slices)
                loops.append(Loop(given[0], given[1], self._open_list, *self._noted(results)))
            finally:
                self._open_list = outer
            return results

        result = FUNCTIONS["scan"](noted_step, first, sequences, *options)
        self._add("scan", args, [self._new_fact(x) for x in tensors_in(result)]).loop = loops[-1]
        return result

    # Gradients. A graph file has no backward(), so each is asked for when the lines read it.

    def _note_backward(self, output: Tensor, gradient: Tensor | None, *options: Any) -> None:
        FUNCTIONS["backward"](output, gradient, *options)
        self._passes.append((self.fact_of(output), self._noted(gradient)))

    def _note_grad_of(self, leaf: Tensor) -> Tensor | None:
        gradient: Tensor | None = FUNCTIONS["grad_of"](leaf)
        fact = self.fact_of(leaf)
        passes, fact.passes_seen = self._passes[fact.passes_seen :], len(self._passes)
        if gradient is None:
            return None
        for output, weights in passes:
            term = Fact(self.calls, memory=object(), dtype=leaf.dtype, shape=leaf.shape)
            self._add("grad", [output, fact, weights], [term], retain_graph=True, materialize_grads=True)
            if fact.grad:
                self._add("add_", [fact.grad, term], None).writes = [fact.grad.memory]
            else:
                fact.grad = self._new_fact(gradient)
                self._add("clone", [term], fact.grad)
        gradient.__dict__[HOOKS] = fact.grad = fact.grad or self.fact_of(gradient)
        return gradient

    def _note_set_grad(self, leaf: Tensor, gradient: Tensor | None) -> None:
        FUNCTIONS["set_grad"](leaf, gradient)
        fact = self.fact_of(leaf)
        fact.grad, fact.passes_seen = self._noted(gradient), len(self._passes)
