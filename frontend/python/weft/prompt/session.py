"""The variables and the tape of a prompt, and the graphs that come of them."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from weft import _native
from weft._graph import Graph
from weft._native import Error, Tensor, ops
from weft.prompt.graphs import Slice, Writer, facts_in, reads
from weft.prompt.numbers import HOOKS, Followed, Hooks, Rewriter, hook
from weft.prompt.tape import Fact, Guard, Tape, observing


class Statement(NamedTuple):
    """The names in a top-level statement."""

    read: set[str]
    bound: set[str]


class Session(Hooks):
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace, self.tape = namespace, Tape()
        self._statements: list[Statement] = [Statement(set(), set())]
        namespace[HOOKS] = self

    def visit(self, module: ast.Module) -> ast.Module:
        """Rewrites the lines for the tape, as an ast.NodeTransformer would."""
        self.namespace[HOOKS] = self  # IPython's %reset takes it away.
        body: list[ast.stmt] = []
        for statement in module.body:
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
            self._statements.append(Statement({name.id for name in names}, bound | {getattr(statement, "name", "")}))
            if getattr(statement, "module", None) != "__future__":
                begin = hook("begin", statement, ast.Constant(len(self._statements) - 1))
                body.append(ast.copy_location(ast.Expr(begin), statement))
            body.append(Rewriter().visit(statement))
        module.body = body
        return module

    def begin(self, statement: int) -> None:
        """Names what the last statement has left in variables."""
        last = self._statements[self.tape.statement]
        with observing(None):
            for name in sorted(last.read):
                value = self.namespace.get(name)
                if isinstance(value, Tensor | Followed):
                    fact = value.fact if isinstance(value, Followed) else self.tape.fact_of(value)
                    fact.name = fact.name or (name if name in last.bound and name != "_" else "")
                elif not callable(value) and not isinstance(value, ModuleType):
                    last.bound.add(name)  # It may have appended to it.
        self.tape.begin_statement(statement)

    def evaluate(self, expression: str) -> Any:
        tree = Rewriter().visit(ast.parse(expression.strip(), "<command>", "eval"))
        self.begin(0)
        with observing(self.tape):
            return eval(compile(tree, "<command>", "eval"), self.namespace)

    def tensor(self, name: str) -> Tensor:
        value = self.evaluate(name)
        if not isinstance(value, Tensor):
            raise Error(f"'{name}' is a {type(value).__name__}, not a tensor")
        return value

    def recipe(self, tensors: Sequence[Tensor], device: _native.device) -> Callable[[], list[Tensor]]:
        """A function that builds the tensors anew, from what was drawn and loaded."""
        outputs = {f"output{position}": self.tape.fact_of(x) for position, x in enumerate(tensors)}
        writer = Writer(Slice(self.tape.calls, outputs.values(), lambda fact: fact.source is not None))
        graph = _native.GraphFile.parse(writer.finish(outputs).text())
        inputs = {name: x.to(device).eval() for name, x in writer.sources.items() if x is not None}
        return lambda: [*map(graph.build(inputs, device).get, outputs)]

    def export(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> Graph:
        tape = self.tape
        given = {tape.fact_of(x): name for name, x in inputs.items()}
        wanted = {name: tape.fact_of(x) for name, x in outputs.items()}
        # What one line draws again and again stays a draw.
        draws = Counter(call.site for call in tape.calls if call.site)
        repeated = {call.result for call in tape.calls if draws[call.site] > 1}

        def slice_of(facts: list[Fact]) -> Slice:
            return Slice(tape.calls, facts, lambda x: x in given or (x.source is not None and x not in repeated))

        guards = self._guards_of(slice_of([*wanted.values()]))
        part = slice_of([*wanted.values(), *(guard.fact for guard in guards)])
        part.inputs = [*given, *(fact for fact in part.inputs if fact not in given)]
        for fact in part.inputs:
            fact.name = given.get(fact, fact.name)
            if fact.obstacle and fact not in given:
                raise Error(f"cannot export '{fact.name or 'a tensor'}', since {fact.obstacle}; make it an input")
        self._check(outputs)
        return Writer(part, guards, frees_sizes=True).finish(wanted)

    def _guards_of(self, part: Slice) -> list[Guard]:
        """Those that depend on its inputs, in the statements that may have had a say in it."""
        statements = {call.statement for call in part.calls}
        names = {name for each in statements for name in self._statements[each].read}
        last = max(statements, default=0)
        for position in reversed(range(last)):
            if self._statements[position].bound & names:
                statements.add(position)
                names |= self._statements[position].read
        varying = {*part.inputs, *(fact.memory for fact in part.inputs)}
        for call in self.tape.calls:
            if any(fact in varying or (fact.memory and fact.memory in varying) for fact in reads(call)):
                varying.update(facts_in(call.result), call.writes)
        guards = [
            guard
            for guard in self.tape.guards
            if guard.statement in statements and (guard.fact in varying or (guard.fact.memory or 0) in varying)
        ]
        if lost := next((guard for guard in guards if guard.value is None), None):
            raise Error(
                f"cannot export: line {lost.line} hands a tensor's values to Python, where a graph cannot follow; "
                "keep them in tensors, or make what comes of them an input"
            )
        return guards

    def _check(self, outputs: Mapping[str, Tensor]) -> None:
        """The tape misses some writes, such as those of another thread."""
        build = self.recipe([*outputs.values()], next(iter(outputs.values())).device)
        for (name, x), first, second in zip(outputs.items(), build(), build(), strict=True):
            is_random = not _is_close(first, second)
            if not is_random and not _is_close(first, x.detach().to(first.device)):
                raise Error(f"cannot export '{name}': it was changed where the prompt could not see it")


def _is_close(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and ops.allclose(a, b, rtol=1e-3, atol=1e-5, equal_nan=True)
