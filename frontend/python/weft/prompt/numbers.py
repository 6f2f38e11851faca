"""Follows sizes and items through Python's arithmetic, so that an exported graph computes them anew.

A followed number is a real int or float. So Python's own code, such as range() or `2.0 * n`, would use it and tell no
one. Therefore the prompt's lines are rewritten to pass calls, operators and subscripts through `Hooks`. Where a
number goes out of sight it is fixed: the graph then holds for that value alone.
"""

from __future__ import annotations

import ast
import builtins
import math
import operator
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any

from weft._native import Tensor

if TYPE_CHECKING:
    from weft.prompt.tape import Fact, Tape

# Under this name the rewritten lines find their hooks, and a tensor keeps its fact.
HOOKS = "__weft__"

_COMPARISONS = "eq ne lt le gt ge".split()
_OPERATORS = {name: name for name in ["add", "sub", "mul", "pow", *_COMPARISONS]}
_OPERATORS |= {"truediv": "py.truediv", "floordiv": "floor_divide", "mod": "remainder"}
_FIXING = """and or xor lshift rshift divmod rand ror rxor rlshift rrshift rdivmod invert int float round trunc floor
    ceil""".split()
_FUNCTIONS: dict[Any, str] = {getattr(builtins, name): f"py.{name}" for name in "int float abs round min max".split()}
_FUNCTIONS |= {
    getattr(math, name): f"math.{name}"
    for name in "floor ceil log log2 log10 log1p exp sqrt sin cos tan tanh atan pow".split()
}
# They only hand numbers on or show them, or they look at their caller's frame.
_HARMLESS = {print, repr, str, format, list, tuple, dict, zip, reversed, isinstance, type, next, iter}
_HARMLESS |= {super, locals, globals, vars, dir, eval, exec, breakpoint}


class Followed:
    plain: Any
    fact: Fact
    tape: Tape

    def fixed(self) -> Any:
        self.tape.guard(self.fact, None if self.fact.is_from_data else self.plain)
        return self.plain

    def __neg__(self) -> Any:
        return _compute("mul", operator.mul, self, -1)

    def __abs__(self) -> Any:
        return _compute("py.abs", abs, self)

    def __pos__(self) -> Any:
        return self

    def __bool__(self) -> bool:
        return operator.ne(self, 0)

    def __hash__(self) -> int:
        return hash(self.plain)

    def __reduce_ex__(self, _: Any) -> Any:
        return type(self.plain), (self.fixed(),)


def _plain(value: Any) -> Any:
    return value.plain if isinstance(value, Followed) else value


def _is_number(value: Any) -> bool:
    return type(_plain(value)) in (int, float, bool)


def _compute(op: str, function: Callable[..., Any], *operands: Any) -> Any:
    __tracebackhide__ = True
    tape = next(x.tape for x in operands if isinstance(x, Followed))
    return tape.compute(op, operands, function(*map(_plain, operands)))


def _operator(name: str, is_reflected: bool) -> Callable[..., Any]:
    def method(self: Followed, other: Any, *modulus: Any) -> Any:
        operands = (other, self) if is_reflected else (self, other)
        if modulus:
            return pow(*map(fix, (*operands, *modulus)))
        if _is_number(other):
            return _compute(_OPERATORS[name], getattr(operator, name), *operands)
        if not isinstance(other, Tensor):
            self.fixed()
        return NotImplemented

    return method


def _fixing(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(self.fixed(), name)(*map(fix, others))


def _followed_type(base: type) -> type:
    methods = {f"__{name}__": _operator(name, False) for name in _OPERATORS}
    methods |= {f"__r{name}__": _operator(name, True) for name in _OPERATORS if name not in _COMPARISONS}
    methods |= {f"__{name}__": _fixing(f"__{name}__") for name in _FIXING if hasattr(base, f"__{name}__")}
    methods |= {name: _fixing(name) for name in dir(base) if name[0] != "_" and callable(getattr(base, name))}
    return type(base.__name__, (Followed, base), methods | {"__hash__": Followed.__hash__, "__module__": "builtins"})


_TYPES = {base: _followed_type(base) for base in (int, float)}


def follow(number: float, fact: Fact, tape: Tape) -> Any:
    followed = _TYPES[type(number)](number)
    followed.plain, followed.fact, followed.tape = number, fact, tape
    return followed


def _followed_in(value: Any, depth: int = 3) -> list[Followed]:
    if isinstance(value, Followed):
        return [value]
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    if not depth or not isinstance(value, list | tuple | dict):
        return []
    # A loop may pass a long list at each step. Its ends stand for it.
    if len(value) > 16 and (isinstance(value, dict) or not _followed_in([*value[:8], *value[-8:]], depth)):
        return []
    return [x for item in (value.values() if isinstance(value, dict) else value) for x in _followed_in(item, depth - 1)]


def fix(value: Any) -> Any:
    """Fixes the numbers in it."""
    for number in _followed_in(value):
        number.fixed()
    return _plain(value)


class _Container:
    """Stands for a list or a dict while it is subscripted."""

    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, index: Any) -> Any:
        __tracebackhide__ = True
        return self._container[fix(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        __tracebackhide__ = True
        self._container[fix(index)] = value

    def __delitem__(self, index: Any) -> None:
        __tracebackhide__ = True
        del self._container[fix(index)]


def _is_in_sight(function: Any) -> bool:
    """Whether it is Weft's or the prompt's own, or only passes numbers on."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, Tensor) or (isinstance(owner, list | str) and function.__name__ in ("append", "format")):
        return True
    code = function.__init__ if isinstance(function, type) else getattr(function, "__func__", function)  # type: ignore[misc]
    code = getattr(code, "__wrapped__", code)
    if isinstance(code, FunctionType) and HOOKS in code.__globals__:
        return True
    return str(getattr(function, "__module__", "")).startswith("weft.") or any(function is x for x in _HARMLESS)


class Hooks:
    """What the rewritten lines call."""

    fix = staticmethod(fix)

    @staticmethod
    def callee(function: Any) -> Any:
        if _is_in_sight(function):
            return function

        def call(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            op = next((op for known, op in _FUNCTIONS.items() if known is function), None)
            if function is len and len(args) == 1:
                return args[0].size(0) if isinstance(args[0], Tensor) and args[0].dim() else len(args[0])
            if op and function not in (abs, round, min, max):
                args = tuple(x.item() if isinstance(x, Tensor) else x for x in args)
            is_followed = op and not kwargs and all(map(_is_number, args)) and _followed_in(args)
            if op and is_followed and not (function is round and len(args) > 1):
                return _compute(op, function, *args)
            return function(*map(fix, args), **{key: fix(value) for key, value in kwargs.items()})

        return call

    @staticmethod
    def operate(name: str, left: Any, right: Any) -> Any:
        __tracebackhide__ = True
        if isinstance(right, Followed) and not isinstance(left, Tensor):
            op = _OPERATORS.get(name.removeprefix("i"))
            if op and _is_number(left):
                return _compute(op, getattr(operator, name), left, right)
            right = right.fixed()
        return getattr(operator, name)(left, right)

    @staticmethod
    def container(value: Any) -> Any:
        return value if isinstance(value, Tensor) else _Container(value)


_NAMES: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}


def hook(name: str, at: Any, *args: ast.expr) -> ast.expr:
    call = ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), list(args), [])
    return ast.fix_missing_locations(ast.copy_location(call, at))


def _may_be_followed(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) for part in ast.walk(node))


class Rewriter(ast.NodeTransformer):
    """A followed number on the left of an operator needs no hook, since its own method comes first."""

    def visit(self, node: ast.AST) -> Any:
        # Annotations stay as they were written, since dataclasses read their text.
        names = [name for name in ("annotation", "returns") if getattr(node, name, None)]
        kept = {name: vars(node).pop(name) for name in names}
        result = getattr(self, "_" + type(node).__name__.lower(), lambda same: same)(self.generic_visit(node))
        vars(node).update(kept)
        return result

    def _call(self, node: ast.Call) -> ast.AST:
        if any(map(_may_be_followed, [*node.args, *(keyword.value for keyword in node.keywords)])):
            node.func = hook("callee", node.func, node.func)
        return node

    def _subscript(self, node: ast.Subscript) -> ast.AST:
        if _may_be_followed(node.slice):
            node.value = hook("container", node.value, node.value)
        return node

    def _binop(self, node: ast.BinOp) -> ast.AST:
        # Formatting with % only shows a number.
        is_text = isinstance(node.op, ast.Mod) and isinstance(getattr(node.left, "value", None), str)
        if type(node.op) in _NAMES and _may_be_followed(node.right) and not is_text:
            return hook("operate", node, ast.Constant(_NAMES[type(node.op)]), node.left, node.right)
        return node

    def _compare(self, node: ast.Compare) -> ast.AST:
        if all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            return node
        if len(node.ops) == 1 and type(node.ops[0]) in _NAMES:
            return hook("operate", node, ast.Constant(_NAMES[type(node.ops[0])]), node.left, node.comparators[0])
        node.left, *node.comparators = (hook("fix", each, each) for each in (node.left, *node.comparators))
        return node

    def _augassign(self, node: ast.AugAssign) -> ast.AST:
        if type(node.op) not in _NAMES or not _may_be_followed(node.value):
            return node
        if not isinstance(node.target, ast.Name):
            node.value = hook("fix", node.value, node.value)
            return node
        old = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
        value = hook("operate", node, ast.Constant("i" + _NAMES[type(node.op)]), old, node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)
