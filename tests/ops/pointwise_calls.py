"""More calls of the ops that create, view, assemble and compute elementwise."""

from math import inf, nan

import torch
from calls import DTYPES, FLOATS, REALS, Calls, T, call, each, layouts, special, typed, values

FUNCTIONS = "tan asin acos atan sinh cosh asinh acosh atanh exp2 log2 log10 erfc lgamma logit"
ACTIVATIONS = "leaky_relu elu mish hardtanh hardsigmoid hardswish softshrink logsigmoid"


def in_place(ops: str) -> str:
    return " ".join(f"{op}_" for op in ops.split())


def factories() -> Calls:
    dtypes = [None, *DTYPES]
    yield from each("rand_like randn_like", layouts() + typed(2), dtype=[None, torch.float64])
    yield from each("randint", [0, 2, 256, 300, 70000], [[], [2, 3]], dtype=dtypes)
    yield from each("randint", [-1, 3], [3, 5], [[0], [2], [-1]], dtype=dtypes)
    yield from each("randperm", [-1, 0, 1, 5], dtype=[None, *REALS])
    yield from each("randperm", [129], dtype=[torch.int8])
    yield from each("randperm", [2050], dtype=[torch.float16])
    # Outcomes that are certain.
    sure = [(x > 0).to(x.dtype) for x in layouts() + typed(3, dtypes=REALS)]
    yield from each("bernoulli", [*sure, T([0, 1.5]), T([-0.5]), T([nan])])
    yield from each("bernoulli bernoulli_", sure, [0.0, 1.0, 1.5])
    yield from each("bernoulli_", typed(2, 3, dtypes=REALS), [T([1.0, 0, 1]), T([1.0, 0]), T([1, 0, 1])])
    weights = [T([0, 0, 3, 0], dtype=dtype) for dtype in (torch.int64, *FLOATS)]
    weights += [T([[2.0, 0], [0, 1e-30], [3e38, 0]]), torch.ones(0, 3), torch.ones(2, 0), T(1.0), torch.ones(1, 1, 1)]
    weights += [T([1.0, -1]), T([[0.0, 0], [0, 1]]), T([1, inf]), T([1, nan])]
    yield from each("multinomial", weights, [0, 1, 5], [False, True])
    yield call("multinomial", T([1e-30, 1e30, 1]), 3)
    vectors = [[], [values(3)], [values(2), values(3)], [values(2), T(1.0), values(6)[::2]], [values(2), values(0)]]
    vectors += [[values(2), T([1])], [values(2, 2)], [T([1j, 2])] * 2]
    yield from each("meshgrid", vectors, indexing=["ij", "xy", "yx"])
    yield call("meshgrid", values(2), values(3))
    lengths, floats = [-1, 0, 1, 2, 7, 12], [None, torch.int32, *FLOATS]
    yield from each("hann_window hamming_window", lengths, [True, False], dtype=floats)
    yield from each("hamming_window", [6], [True, False], [0.3], [0.7], dtype=floats)


def rearrangements() -> Calls:
    xs = [*layouts(), values(2, 3, dtype=torch.complex64), values(3, 3, dtype=torch.bool)]
    yield from each("unflatten", xs, [0, -1], [[], [-1], [1, -1], [3, 1], [2, -1, 1], [-1, -1], [0, -1]])
    yield from each("movedim", xs, [0, -1, 2], [0, -1])
    yield from each("movedim", xs, [[0, -1], [2, 0], []], [[1, 0], [-1, 1], [0, 0], []])
    yield from each("diagonal", xs, [0, 1, -1, 9, -9], [0, -1], [1, -2])
    yield from each("expand_as view_as", xs, [values(2, 3), values(3, 2), values(2, 2, 3), values(0, 2), T(1)])
    yield from each("broadcast_to", xs, [[], [2, 3], [2, -1, 3], [2, 0]])
    cuts = [0, 1, 2, 4, [], [1], [2, 1], [-1, 9], T(2), T([1, 2]), T([1.0]), T([[1]])]
    yield from each("tensor_split", xs, cuts, [0, -1])
    pairs = [[x, y] for x in xs for y in (x, values(3), T(1), values(2, 1))]
    yield from each("hstack vstack", [[], *pairs])
    yield from each("tile", xs, [[], [2], [0, 2], [2, 1, 2]])
    yield call("tile", values(2), [-1])
    yield from each("diag", xs + typed(3), [0, 2, -1])
    targets = [values(*shape) for shape in ((), (3,), (2, 3), (4, 2), (6, 2), (7, 2), (3, 0), (2, 2, 2), (2, 2, 3))]
    yield from each("fill_diagonal_", [*targets, values(2, 5).t(), *typed(2, 2)], [7, 300.5], [False, True])
    yield from each("zero_", [*typed(2), values(3, 2).t(), T(1.0), values(0)])


def functions() -> Calls:
    xs = [*map(special, REALS), *layouts()]
    inside = [T([0.125, 0.3, 0.5, 0.875], dtype=dtype) for dtype in FLOATS]
    ops = f"{FUNCTIONS} {ACTIVATIONS} trunc frac nan_to_num"
    yield from each(f"{ops} angle conj isfinite", xs + inside + [x + 1 for x in inside])
    yield from each(in_place(ops), [special(torch.float32), inside[2], inside[3] + 1, values(2, dtype=torch.int32)])
    numbers = [*typed(2, 3, dtypes=DTYPES[-2:]), T([complex(nan, 1), complex(-inf, 0), complex(2, inf)])]
    yield from each("nan_to_num angle conj isfinite", numbers)
    floats = [*map(special, FLOATS), values(6)]
    yield from each("nan_to_num", floats, [None, 2], [None, 1e9], [None, -0.5])
    yield from each("logit", floats + inside, [0.25, 0.75, 1e-6, -1.0])
    yield from each("leaky_relu elu softshrink", floats, [0.0, 0.25, 2.0, -1.0])
    yield from each("hardtanh", [*map(special, REALS), values(6)], [-2, 0, 0.5], [0.25, 6])
    yield from each("leaky_relu elu mish hardtanh hardsigmoid hardswish", floats, inplace=[True])
    yield from each("glu", [*layouts(), *typed(2, 4, dtypes=REALS), values(4, 2).t()], [0, -1])


def combinations() -> Calls:
    ops = "fmod copysign hypot logaddexp logical_xor"
    for x in map(special, REALS):
        nonzero = torch.where(x == 0, 3, x).to(x.dtype)
        yield from each(f"{ops} {in_place(ops)}", [x], [x, x.flip(0), nonzero.roll(1), nonzero.roll(3), T(0.1)])
        yield from each("fmod copysign", [x], [2, -3, 0.1, -0.0])
        if x.dtype != torch.float16:  # Weft has no complex32.
            yield from each("complex polar", [x], [x.roll(1), x.roll(4), T(0.5)])
    yield from each(f"{ops} {in_place(ops)} complex polar", layouts(), [values(3) + 3, values(3, 2).t() + 3])
    for x in [*typed(2, 3, dtypes=REALS), values(3, 2).t(), special(torch.float32)[:, None]]:
        others = [values(3, dtype=x.dtype), values(2, 1), T(2)]
        yield from each("addcmul addcdiv addcmul_ addcdiv_", [x], others, [T([4.0, -1, 0.5]), T(3)], value=[1, -2.5])
    for x in [*map(special, DTYPES), values(2, 3), values(0)]:
        near = [x, x.flip(0), x + x.new_ones(()), x[:1], x.to(torch.complex128)]
        yield from each("isclose allclose", [x], near, [1e-5, 0.0, 0.5], [0.0, 1.0, -1.0], [False, True])
        yield from each("equal", [x], near)
    for y in layouts() + typed(2, 3):
        yield from each("trapezoid cumulative_trapezoid", [y], dx=[1, 0.3], dim=[0, -1])
        yield from each("trapezoid cumulative_trapezoid", [y], [values(3), values(2, 3), T([[1, 2, 4]])], dim=[0, -1])


def pointwise_corners() -> Calls:
    """Where a gradient follows a convention, or where the obvious formula fails."""
    for dtype in FLOATS[2:]:
        yield from each(ACTIVATIONS, [T([-800, -90, -3, -1, -0.5, 0, 0.5, 1, 3, 90, 800], dtype=dtype)])
        yield from each("lgamma", [T([-7.25, -0.5, 0.01, 1, 1.5, 12, 1e6], dtype=dtype), T([-2, 0, -0.0], dtype=dtype)])
        yield call("logaddexp", T([-800, 0, 800, 1], dtype=dtype), T([800, 0, 800, -inf], dtype=dtype))
    yield from each("asin acos atanh acosh log2 log10", [T([-1.0, 0, 1])])
    yield from each("logit", [T([-1, 0, 0.125, 0.25, 0.75, 1, 2])], [None, 0.25])
    yield from each("hypot copysign polar", [T([0.0, 0, 3, -3])], [T([0.0, -2, 4, -0.0])])
    yield from each("nan_to_num", [T([nan, inf, -inf, 2])])
    yield from each("angle", [T([0j, -1, 3 + 4j]), T([-1.0, 0])])
    yield call("fmod", T([1.0, 5, -5, 4]), T([0.25, 2, 2, -2]))
    yield call("fill_diagonal_", values(7, 2), 1, True)


FAMILIES = [factories, rearrangements, functions, combinations]
