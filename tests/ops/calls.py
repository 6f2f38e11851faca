"""The calls that PyTorch is asked about: each op over its arguments, dtypes, shapes and strides."""

import itertools
from collections.abc import Iterator, Sequence
from math import inf, nan, prod
from typing import Any

import torch

Call = tuple[str, Sequence[Any], dict[str, Any]]
Calls = Iterator[Call]

T = torch.tensor
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
REALS = [torch.bool, *INTEGERS, *FLOATS]
DTYPES = [*REALS, torch.complex64, torch.complex128]
TAKE_COMPLEX = "add sub mul div neg abs exp eq ne sum diff cumsum cumprod square reciprocal isnan isinf mean".split()


def call(op: str, *args: Any, **kwargs: Any) -> Call:
    return op, args, kwargs


def each(ops: str, *choices: Sequence[Any], **keywords: Sequence[Any]) -> Calls:
    """Every op with every combination of the choices for its arguments."""
    for op, *values in itertools.product(ops.split(), *choices, *keywords.values()):
        yield op, values[: len(choices)], dict(zip(keywords, values[len(choices) :], strict=True))


def values(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Small numbers with ties and zeros."""
    if dtype.is_complex:
        return torch.view_as_complex(values(*shape, 2, dtype=dtype.to_real()))
    whole = torch.randint(-9, 10, shape)
    return (whole / 4).to(dtype) if dtype.is_floating_point else (whole > 0 if dtype == torch.bool else whole.to(dtype))


def special(dtype: torch.dtype) -> torch.Tensor:
    if dtype.is_floating_point:
        return T([0.0, -0.0, 0.3, -1, 2.5, -3.5, 30, inf, -inf, nan], dtype=dtype)
    return values(4, dtype=dtype) if dtype.is_complex else T([0, 1, -1, 2, -7, 100, -128]).to(dtype)


def typed(*shape: int, dtypes: Sequence[torch.dtype] = DTYPES) -> list[torch.Tensor]:
    return [values(*shape, dtype=dtype) for dtype in dtypes]


def layouts() -> list[torch.Tensor]:
    """Ranks 0 to 8, empty tensors, and strides of every kind."""
    plain = [values(*shape) for shape in ((), (1,), (5,), (0,), (2, 3), (2, 0), (0, 3), (2, 1, 3), (2, 3, 2))]
    return [
        *plain,
        values(3, 2).t(),
        values(2, 6)[:, ::2],
        values(3).expand(2, 3),
        values(2, 2, 3).permute(1, 2, 0),
        values(1, 2, 3, 2).permute(0, 3, 1, 2),
        values(1, 2, 1, 1, 2, 1, 1, 2),
    ]


def dtypes_for(op: str) -> list[torch.dtype]:
    return DTYPES if op in TAKE_COMPLEX else REALS


def create() -> Calls:
    sizes = [[], [0], [2, 3], [2, -1]]
    yield from each("zeros ones empty", sizes, dtype=[None, *DTYPES])
    yield from each("rand randn", [[], [2, 3]], dtype=[None, *DTYPES])
    yield from each("full", [[2]], [True, 3, -1, 300, 2.7, 1e10, inf, T(2)], dtype=[None, *DTYPES])
    yield from each("zeros_like ones_like empty_like", layouts() + typed(2), dtype=[None, torch.int8])
    yield from each("full_like", layouts() + typed(2), [2.5, 300])
    yield from each(
        "tensor", [1, 2.5, [], [[], []], [True, 2], [[1, 2], [3, 4.5]], [[1], 2], [300], [1e10]], dtype=[None, *DTYPES]
    )
    for bounds in (
        [5],
        [0],
        [-1],
        [2.5],
        [1, 9, 3],
        [5, 0, -2],
        [0, 4, 1.25],
        [0, 1, 0],
        [1, 2.3],
        [0, inf],
        [2**60, 2**60 + 9, 4],
    ):
        yield from each(
            "arange", *([bound] for bound in bounds), dtype=[None, torch.bool, torch.int32, torch.int64, *FLOATS]
        )
    yield from each("linspace", [0, 2.5], [1, 10], [-1, 0, 1, 2, 7], dtype=[None, *DTYPES])
    yield from each("eye", [0, 2, -1], dtype=DTYPES)
    yield from each("eye", [2], [0, 3])


def view() -> Calls:
    xs, dims = [*layouts(), values(2, 3, dtype=torch.complex64)], [0, 1, -1, -3]
    yield from each("slice", xs, dims, [None, 1, -9], [None, -1, 9], [1, 2, 0])
    yield from each("narrow", xs, dims, [0, 1, -2, 9], [0, 2, -1])
    yield from each("select", xs, dims, [0, -1, 2])
    yield from each(
        "view reshape", xs, [[], [-1], [3, 2], [1, -1, 1], [2, 3, 1], [0, -1], [0, 5], [-1, -1], [4, 3], [2, 6]]
    )
    yield from each("view", [T([1.0, -2, 3.5, 0]), T([[1, 0], [0, 1]], dtype=torch.int32).t(), T(1.0)], DTYPES[1:])
    yield from each("flatten transpose", xs, dims, dims)
    yield from each("flatten squeeze t unbind real", xs)
    yield from each("squeeze", xs, [*dims, [0, 1], [], [0, 0]])
    yield from each("unsqueeze unbind", xs, dims)
    yield from each("expand", xs, [[], [2, 3], [2, -1, -1], [2, 2, 3], [-1, 5], [0], [1, 5]])
    yield from each("permute", xs, [[], [0], [1, 0], [0, 0], [-1, 0, 1]])
    yield from each("unfold", xs, dims, [0, 1, 2, 9], [0, 1, 2])
    yield from each("split", xs, [0, 2, 9, [1, 1], [2, 0, 1], [], [3, -1]], dims)
    yield from each("chunk", xs, [0, 1, 2, 4], dims)
    yield from each(
        "real imag view_as_real view_as_complex", xs + typed(3, 2, dtypes=DTYPES[7:]) + typed(dtypes=DTYPES[8:])
    )


def indexing() -> Calls:
    plain = """0 | -1, | 9 | : | 1: | ::2 | -50:50 | 2:1 | ::-1 | None | ... | () | ..., 1 | None, ..., None |
        1, :, -1 | 0, 0, 0, 0 | :, 1 + 2 * 3 // -4: | True | False | :, True, [0] | [1, 0] | [] | [[0], [1]] |
        [[0], [1]], | :, [2, -3] | [0, 1], [2, 0] | [0, 1], :, [1] | 1, :, [0, 1] | [1], None, [0] |
        [[0], [1]], [0, 2] | [0, 1], [0, 1, 2] | [5] | [True, False] | (0, 1), 1 | ..., [1, 0] | :, [0], [1]"""
    names = {
        "i": T([1, -2]),
        "j": T([[2], [0]], dtype=torch.int32),
        "k": T(1),
        "m": T([False, True]),
        "n": T([[True, False, True], [False, False, True]]),
        "none": T([False, False]),
        "f": T([0.0]),
    }
    named = """%i | :, %j | %i, %j | %k | %k:, %k | %m | %n | %none | %m, %j | %n, 1 | %n, [0] |
        ..., %m | %m, 1: | %f | %i, ..., %i"""
    xs = [
        values(),
        values(2),
        values(2, 3),
        values(3, 2).t(),
        values(2, 3, 2),
        values(2, 0),
        values(2, 3, dtype=torch.complex64),
    ]
    xs += [values(2, 3, dtype=torch.uint8), values(2, 2, 3).permute(1, 2, 0)]
    for x, text in itertools.product(xs, map(str.strip, f"{plain} | {named}".split("|"))):
        used = {name: index for name, index in names.items() if f"%{name}" in text}
        yield call("getitem", x, text, **used)
        sources = [values(*shape, dtype=x.dtype) for shape in ((), (2,), (3,), (1, 1, 2), (2, 1))]
        for value in (7, 2.5, 300, T(3, dtype=torch.int16), *sources):
            # PyTorch skips even its checks for x[False] = value.
            if text != "False" or not torch.is_tensor(value):
                yield call("setitem", x, text, value, **used)


def assemble() -> Calls:
    xs, dims = layouts() + typed(2, 3), [0, 1, -1, -3]
    yield from each(
        "cat stack", [[x, x] for x in xs] + [[x, values(0)] for x in xs] + [[], [values(2, 3), values(1, 3)]], dims
    )
    yield from each("cat", [[T([1, 2])] * 2, [values(2)] * 2], out=[values(4), values(0), values(4, dtype=torch.int32)])
    tiles = [[values(1, 2, dtype=dtype) for _ in range(4)] for dtype in (torch.float32, torch.complex64)]
    yield from each("concat_nd", tiles, [[2, 2], [1, 4], [3, 1], [4]], [[], [1, 3], [0, 2], [9, 0]])
    yield from each("split_nd", typed(3, 2), [[1, 2], [2, 3], [2]], [[], [1, 1]])
    yield from each("pad", xs, [[], [1], [1, 2], [0, 0], [-1, 1], [-2, -2], [1, 0, 0, 1]], value=[None, 2.5])
    modes = ["reflect", "replicate", "circular", "edge"]
    yield from each("pad", xs, [[1, 2], [0, 3], [-1, 1], [4, 0], [1, 0, 0, 1]], modes)
    yield from each("flip", xs, [[], [0], [-1, 0], [0, 0]])
    yield from each("roll", xs, [1, -7, [1, 2]])
    yield from each("roll", xs, [1, -7, [1, 2]], [0, -1, [0, -1]])
    yield from each("repeat", xs, [[], [2], [1, 2], [2, 0, 1], [2, 1, 2]])
    yield call("repeat", values(2), [-1])
    yield from each("repeat_interleave", xs, [0, 2, -1, T(2), T([1, 2]), T([2, 0, 1]), T([1, -1])], [None, 0, -1])
    yield from each("repeat_interleave", [T([2, 0, 1]), T([1], dtype=torch.int32)], output_size=[None, 3])
    yield from each("tril triu", xs, [0, 1, -1, 9])
    yield from each("tril_ triu_", typed(2, 3), [0, 1])
    yield from each("clone contiguous", xs)
    yield from each("to", [x.abs() if x.is_floating_point() else x for x in xs[:-2]], DTYPES)
    yield from each("to", typed(3, dtypes=DTYPES[-2:]), [torch.bool, torch.float32, torch.complex128, values(1)])
    yield from each("copy_ fill_", typed(2, 3), [3, 2.5, 300, T(1.0), T([1, 0, 2]), values(1, 2, 3).abs()])


def unary() -> Calls:
    ops = """neg abs sign square sqrt rsqrt reciprocal floor ceil round exp expm1 log log1p sin cos tanh erf sigmoid
        relu softplus gelu silu isnan isinf logical_not bitwise_not"""
    for op in ops.split():
        yield from each(op, [special(dtype) for dtype in dtypes_for(op)] + layouts())
        if not op.startswith("is"):
            yield from each(op + "_", [special(torch.float32), values(2, 3, dtype=torch.int32).t()])
    xs = [special(dtype) for dtype in (torch.int32, *FLOATS)]
    yield from each("round", [x * 13 for x in xs], decimals=[0, 1, -1])
    yield from each("softplus", xs, [2, -0.5], [20, 1])
    yield from each("gelu", xs, approximate=["tanh", "fast"])


def binary() -> Calls:
    operators = "add sub mul div floor_divide remainder pow eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor"
    operators += " bitwise_left_shift bitwise_right_shift"
    for op in f"{operators} minimum maximum atan2 logical_and logical_or".split():
        for x in map(special, dtypes_for(op)):
            nonzero = torch.where(x == 0, 3, x).to(x.dtype)
            yield from each(f"{op} {op}_", [x], [x.flip(0), nonzero.roll(1), nonzero.roll(3), T(0.1), T(3)])
            if op in operators.split():
                yield from each(op, [x], [True, 0, 2, 3, -1, -2, 300, 0.1, 0.5, -0.5])
                yield from each(op, [2, 0.1], [nonzero])
        yield from each(op, layouts(), [values(3), values(3, 2).t(), values(2, 1, 1)])
    yield from each("add sub", typed(3), [T([1, 2, 3]), T([True]), 2], alpha=[2, 0.5, True, 300])
    for x in map(special, REALS):
        yield from each("div", [x], [x.roll(1), x.flip(0)[:1], 3, -0.1], rounding_mode=[None, "trunc", "floor", "up"])


def choice() -> Calls:
    xs = [*map(special, REALS), *layouts()]
    yield from each("clamp clamp_", xs[:10], [None, -1, 0.5, nan, 300], [None, 2, -2])
    yield from each("clamp", xs, [None, T(1), T([0.5])], [None, T([2, 0, 1]), T(nan)])
    for x, end in zip(typed(3, dtypes=REALS), typed(2, 3, dtypes=REALS), strict=True):
        yield from each("lerp lerp_", [x, end], [end, T(1.0)], [0.25, 0.9, 2, x, T(0.5), values(3)])
    masks = [T([True, False, True]), T([[True], [False]]), T(True), T([1, 0, 1])]
    yield from each("where", masks, [*typed(3), 1, 2.5, values(3, 2).t()], [values(3), T(2), True, 300, 0.5])
    yield from each("where", xs)
    yield from each(
        "masked_fill masked_fill_", [*typed(2, 3), values(3), values(3, 2).t()], masks, [1, 2.5, -inf, T(2), T([2])]
    )


def scan() -> Calls:
    xs, dims = [*layouts(), *map(special, REALS)], [0, -1, 2]
    yield from each("cumsum cumprod", xs + typed(2, 3), dims, dtype=[None, torch.float64])
    yield from each("cummax cummin", xs + typed(2, 3, dtypes=REALS), dims[:2])
    yield from each("cummax cummin", [values(2)], [1])
    yield from each("logcumsumexp", layouts() + [*map(special, FLOATS), T([-inf, -inf, 1000, 999])], dims)
    yield from each("diff", xs + typed(2, 3), [1, 2, 9, -1], dims)
    yield from each("diff", xs, [0])
    yield from each("diff", typed(2, 3), [1, 3], [0, 1], [None, values(1, 3), T([[1], [2]])], [None, values(2, 3)])
    dtypes = [torch.int32, torch.float32, torch.float64]
    yield from each(
        "linear_scan", [*typed(2, 3, dtypes=dtypes), values(3)], typed(2, 3, dtypes=dtypes), dims, [False, True]
    )


def reduce() -> Calls:
    xs = [*layouts(), *typed(2, 3, dtypes=REALS), T([[1, nan, 2, nan], [inf, 0, -inf, inf]])]
    one, several = [0, -1, 2], [0, -1, 2, [0, -1], []]
    yield from each("sum prod mean var std max min argmax argmin any all norm", xs)
    yield from each("sum mean amax amin any all", xs, several, [False, True])
    yield from each("logsumexp", xs, several[:-1], [False, True])
    yield from each(
        "norm", [values(3, 3), values(2, 3, 2, dtype=torch.float64), torch.zeros(2, 2)], ["nuc"], [None, [2, 0]], [True]
    )
    yield from each("prod max min argmax argmin", xs, one, [False, True])
    yield from each("sum mean prod", typed(2, 3, dtypes=REALS), [1], dtype=[torch.bool, torch.int32, *FLOATS])
    yield from each("sum mean", typed(2, 3, dtypes=DTYPES[-2:]), axis=[0], keepdims=[True])
    yield from each("argmax argmin", xs, dim=[None], keepdim=[True])
    yield from each("max min", xs, [values(3)])
    yield from each("var std", xs, several, correction=[None, 0, 2.5], keepdim=[False, True])
    yield from each("var std", xs, [False, 1], unbiased=[False])
    yield from each("var std", xs, [False])
    yield from each("norm", xs, ["fro", 0, 1, 2, 3.5, -1, inf, -inf], [None, -1, [0, 1]], [False, True])
    yield from each("softmax log_softmax", xs, one, [None, torch.float64])
    yield from each("layer_norm", xs, [[3], [2, 3], [0], []])
    yield from each("layer_norm", xs, [[3]], [values(3), values(2)], [None, values(3)], [0.1])


def select() -> Calls:
    xs, dims = layouts() + typed(2, 3), [0, -1, 2]
    indices = [
        T(0),
        T([1, 0]),
        T([[1, 0]]),
        T([[0], [1]]).int(),
        T([[-1]]),
        T([[3]]),
        T([]).long(),
        T([[[1], [0]]]),
        T([[0.0]]),
    ]
    yield from each("gather index_select", xs, dims, indices)
    for x in xs:
        source = values(*(size + 1 for size in x.shape), dtype=x.dtype) if prod(x.shape) < 8 else x
        yield from each("scatter scatter_add", [x], dims, indices, [source])
        yield from each("scatter", [x], dims, indices[:4], [2.5])
    for x in typed(2, 3, dtypes=REALS):
        yield from each("scatter_ scatter_add_", [x], [1], [T([[2, 0]])], [x.flip(0)])
        yield from each("scatter", [x], [1], [T([[2, 0, 2]])], [x.flip(0), 2], reduce=["add", "multiply", "mean"])
    yield from each("nonzero", xs, as_tuple=[False, True])
    ordered = [*layouts(), *typed(2, 3, dtypes=REALS), T([1, nan, -inf, 1, nan, 0])]
    yield from each("sort", ordered, dim=dims, descending=[False, True], stable=[True])
    distinct = [torch.randperm(6).view(2, 3).to(dtype) for dtype in REALS[1:]] + [
        T(1.0),
        T([1, nan, -inf, 0]),
        values(2, 0),
    ]
    yield from each("topk", distinct, [0, 1, 2, 4], dims, [False, True])
    sequences = [x.sort().values for x in (*typed(7, dtypes=REALS), values(2, 4), values(0), values())]
    sought = [values(2, 3), T([nan, inf, 0]), T(1), 0.5, values(0)]
    yield from each("searchsorted", sequences, sought, right=[False, True], out_int32=[False, True])
    yield from each("searchsorted", [T([3.0, 1, 2])], sought, side=["left", "right", "up"], sorter=[T([1, 2, 0])])


def linear() -> Calls:
    shapes = [(), (3,), (0,), (2, 3), (3, 2), (3, 0), (0, 2), (2, 2, 3), (1, 3, 2), (2, 1, 3, 2), (3, 3, 1)]
    for dtype in (torch.int32, torch.float32):
        xs = [values(*shape, dtype=dtype) for shape in shapes]
        yield from each("matmul dot", xs, xs)
    for x in typed(2, 3, dtypes=REALS):
        yield from each("matmul", [x], [x.t(), values(3)])
        yield from each("dot", [x[0]], [x[1]])
        yield from each("linear", [x, x[0], x.expand(2, 2, 3)], [x, x.t()], [None, x[:, 0], x[0]])
    yield call("linear", values(2, 3), values(3))


def parameters() -> Calls:
    yield from each("detach requires_grad_", layouts() + typed(2))


def promotion() -> Calls:
    """The whole table: each dtype with each other as a vector, with each of rank 0, and with each kind of number."""
    vectors = [torch.ones(1, dtype=dtype) for dtype in DTYPES]
    for op, (a, b), _ in each("add", vectors, [*vectors, *(x[0] for x in vectors), True, 2, 2.0]):
        # Weft has no complex32.
        if torch.result_type(a, b) != torch.complex32:
            yield call(op, a, b)
    yield from each("mul", [x[0] for x in vectors], [True, 2, 2.0])


def _with_singular_values(rows: int, singular_values: torch.Tensor) -> torch.Tensor:
    columns = len(singular_values)
    u, v = (torch.linalg.qr(torch.randn(size, columns, dtype=torch.float64)).Q for size in (rows, columns))
    return u * singular_values @ v.T


def nuclear() -> Calls:
    for dtype, scales in (torch.float32, [1e-42, 1e-30, 1e37]), (torch.float64, [1e-310, 1e-200, 1e200, 1e307]):
        matrices = [torch.randn(shape) for shape in [(1, 1), (1, 5), (2, 2), (9, 9), (12, 3), (3, 12)]]
        matrices += [torch.zeros(3, 2), torch.zeros(0, 3), torch.ones(5, 6), T([[1, inf], [2, 3]]), T([[-inf]])]
        matrices += [torch.randn(5, 5, dtype=torch.float64) * scale for scale in scales]
        for digits in (3, 6, 9, 13, 20):
            spread = torch.logspace(0, -digits, 6, dtype=torch.float64)
            matrices += [_with_singular_values(7, values) for values in (spread, spread.where(spread == 1, spread[-1]))]
        matrices.append(_with_singular_values(6, T([3, 2, 0, 0, 0], dtype=torch.float64)))
        yield from each("norm", [matrix.to(dtype) for matrix in matrices], ["nuc"])
        batch = torch.randn(3, 4, 5, dtype=dtype) * T([scales[1], 0, scales[-1]], dtype=dtype).view(3, 1, 1)
        yield from each("norm", [batch, batch[:0]], ["nuc"], [[1, 2], [-1, 1], None, [1, 1]], [False, True])
        complex_matrices = [torch.randn(shape, dtype=dtype.to_complex()) for shape in [(1, 1), (4, 6), (5, 2)]]
        yield from each("norm", [*complex_matrices, complex_matrices[1] * scales[-1]], ["nuc"])
    yield from each("norm", [values(2, 5), values(2, 5, dtype=torch.float16)], ["nuc"], dtype=[None, torch.float64])


FAMILIES = [
    create, view, indexing, assemble, unary, binary, choice, scan, reduce, select, linear, parameters, promotion,
    nuclear,
]
