"""PyTorch's symbolic numbers, as integer expressions where they can be, and else as nodes."""

import functools
from typing import Any

import sympy
import torch
from torch.utils import _pytree as pytree

from weft._graph import ATOM, PRODUCT, SUM, Graph, Value, encode
from weft.translation.limits import Untranslatable

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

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


def expr_of(number: Any) -> sympy.Basic:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.S(number)


def hint_of(number: Any) -> Any:
    """Its value in the example, or None if that depends on a tensor's values."""
    if not isinstance(number, SYMBOLIC):
        return number
    # PyTorch may have learnt such a number since.
    return number.node.pytype(expr_of(number)) if expr_of(number).is_Number else number.node.hint


def numbers_in(values: Any) -> list[Any]:
    """The symbolic ones, the sizes of tensors included."""
    leaves = pytree.tree_leaves(values)
    numbers = [size for leaf in leaves for size in (leaf.shape if isinstance(leaf, torch.Tensor) else [leaf])]
    return [number for number in numbers if isinstance(number, SYMBOLIC)]


def unknown_symbols(values: Any) -> set[sympy.Basic]:
    """Those that stand for a tensor's values."""
    return {symbol for x in numbers_in(values) if hint_of(x) is None for symbol in expr_of(x).free_symbols}


class Numbers:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.symbols: dict[sympy.Basic, Value] = {}

    def knows(self, expr: sympy.Basic) -> bool:
        return all(symbol in self.symbols for symbol in expr.free_symbols)

    def value(self, expr: sympy.Basic) -> Any:
        if expr in self.symbols:
            return self.symbols[expr]
        if expr.is_Number:
            return int(expr) if expr.is_Integer else float(expr)
        if expr in (sympy.true, sympy.false):
            return bool(expr)
        op = _OPS.get(type(expr).__name__)
        if op in ("add", "mul", "floor_divide") and all(part.is_integer for part in expr.args):
            return self._integer_expression(op, expr)
        if isinstance(expr, sympy.Not):
            return self.graph.call("eq", self.value(expr.args[0]), False)
        if op is None:
            raise Untranslatable(f"graph files cannot compute {expr}")
        first, *rest = map(self.value, expr.args)
        if not rest:
            return self.graph.call(op, first)
        return functools.reduce(functools.partial(self.graph.call, op), rest, first)

    def _integer_expression(self, op: str, expr: sympy.Basic) -> Value:
        if op == "floor_divide":
            return Value(f"{self._operand(expr.args[0], PRODUCT)} // {self._operand(expr.args[1], ATOM)}", PRODUCT)
        if op == "mul":
            return Value(" * ".join(self._operand(part, ATOM) for part in expr.as_ordered_factors()), PRODUCT)
        first, *rest = sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        text = self._operand(first, PRODUCT)
        for term in rest:
            sign, term = ("-", -term) if term.could_extract_minus_sign() else ("+", term)
            text += f" {sign} {self._operand(term, PRODUCT)}"
        return Value(text, SUM)

    def _operand(self, expr: sympy.Basic, precedence: int) -> str:
        value = self.value(expr)
        return f"({value.text})" if isinstance(value, Value) and value.precedence < precedence else str(encode(value))
