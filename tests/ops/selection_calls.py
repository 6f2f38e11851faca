"""Calls of the ops that count, select, write by index and contract."""

from math import inf, nan

import torch
from calls import DTYPES, FLOATS, REALS, Calls, T, call, each, layouts, typed, values

REDUCTIONS = ["sum", "prod", "mean", "amax", "amin"]
NO_INDEX = T([]).long()


def _index(high: int, *shape: int) -> torch.Tensor:
    return torch.randint(max(high, 1), shape)


def counting() -> Calls:
    gaps = T([[1, nan, 2, nan], [inf, 0, -inf, inf], [nan, nan, nan, nan], [2, 1, 2, 1]])
    xs, dims = [*layouts(), *typed(2, 3, dtypes=REALS), gaps, gaps[3]], [0, -1, 2, [0, -1], []]
    yield from each("nansum nanmean count_nonzero linalg_vector_norm", xs)
    yield from each("median", xs)
    # PyTorch's median misreads an expanded dim.
    yield from each("median", [x for x in xs if 0 not in x.stride()] + [values(3, 70)], dims[:3], [False, True])
    yield from each("nansum nanmean", xs, dims, [False, True])
    yield from each("nansum nanmean", [gaps, values(2, 3, dtype=torch.int8)], [1], dtype=[torch.int32, *FLOATS[2:]])
    yield from each("count_nonzero", [*xs, T([0j, 1j, 1])], dims)
    vectors = [*xs, values(2, 3, dtype=torch.complex64), T([[1e30], [-1e-30]])]
    yield from each("linalg_vector_norm", vectors, [0, 1, 2, 3.5, -1, inf, -inf], [None, -1, [0, 1]], [False, True])
    yield from each("linalg_vector_norm", x=typed(3, dtypes=FLOATS), ord=[3], dtype=[torch.float32, torch.float64])


def _reads() -> Calls:
    ordered = [*layouts(), *typed(2, 3, dtypes=REALS), T([1, nan, -inf, 1, nan, 0])]
    yield from each("argsort", ordered, dim=[0, -1, 2], descending=[False, True], stable=[True])
    boundaries = [x.sort().values for x in (*typed(7, dtypes=REALS[1:]), values(2, 4), values(0), values())]
    sought = [values(2, 3), T([nan, inf, 0]), T(1), 0.5, values(0)]
    yield from each("bucketize", sought, boundaries, right=[False, True], out_int32=[False, True])
    xs = layouts() + typed(2, 3)
    indices = [T(0), T([0, 0]), T([[0, 0]]), T([[0], [0]]), T([[0]]).int(), NO_INDEX, _index(1, 2, 0), T([[[0], [0]]])]
    yield from each("take_along_dim", xs, indices, [0, -1])
    yield from each("take_along_dim", [x.contiguous() for x in xs], indices)
    yield from each("take_along_dim", typed(2, 3), [T([[2, -1], [0, -3]]), T([[1, 2, 0]])], [1])
    masks = [
        T(True),
        T(False),
        T([True, False, True]),
        T([[True], [False]]),
        values(2, 1, 3) > 0,
        T([1]),
        values(0) > 0,
    ]
    yield from each("masked_select", xs, masks)
    classes = [T(2), T([0, 3, 1]), _index(3, 3, 2).t(), NO_INDEX, _index(1, 2, 0), T([-1]), T([1]).int()]
    yield from each("one_hot", classes, [-1, 0, 3, 5])
    yield from each("one_hot", classes)


def _writes() -> Calls:
    for x in layouts() + typed(2, 3):
        dtype = x.dtype
        # Weft refuses a write to an expanded tensor, and an index into an empty dim.
        with_in_place = "{0}" if 0 in x.stride() else "{0} {0}_"
        for dim in (0, -1):
            shape = list(x.shape) or [1]
            for index in (_index(shape[dim], 3), _index(shape[dim], 2).int(), T(0), NO_INDEX, T([[0]]), T([9])):
                shape[dim] = index.numel()
                source = values(*shape, dtype=dtype) if x.dim() > 0 else values(dtype=dtype)
                if x.numel() == 0 and source.numel() > 0:
                    continue
                for op in ("index_add", "index_copy"):
                    yield from each(with_in_place.format(op), [x], [dim], [index], [source])
                yield call("index_add", x, dim, index, source, alpha=3)
                yield from each(with_in_place.format("index_fill"), [x], [dim], [index], [2, T(1.5)])
            index = _index(shape[dim] if x.dim() == 0 else x.shape[dim], *x.shape)
            src = values(*x.shape, dtype=dtype)
            reductions = ["sum", "mean"] if dtype.is_complex else REDUCTIONS
            yield from each(
                "scatter_reduce scatter_reduce_", [x], [dim], [index], [src], reductions, include_self=[False, True]
            )
        for mask in (values(*x.shape) > 0, T(False), T([True, False, True]), T([1])):
            yield from each(
                "masked_scatter masked_scatter_",
                [x],
                [mask],
                [values(4, 5, dtype=dtype).t(), values(1, dtype=dtype), values(0, dtype=dtype)],
            )
        picks = [
            [T([0, 0])],
            [T(0)],
            [T([[0], [-1]]), T([0, 0]).int()],
            [values(*x.shape[:1]) > 0],
            [values(*x.shape) > 0],
            [NO_INDEX],
            [T([9])],
        ]
        yield from each(
            with_in_place.format("index_put"),
            [x],
            picks if x.dim() > 0 else picks[:3],
            [values(dtype=dtype), values(2, 1, dtype=dtype)],
            [False, True],
        )
    x = values(3, 4)
    yield from each(
        "scatter_reduce",
        [x],
        [0],
        [T([[2], [0], [2]]).expand(3, 4), T([[1, 1]]), NO_INDEX, T([[3]])],
        [x.flip(0)],
        [*REDUCTIONS, "add"],
        include_self=[False, True],
    )
    yield from each(
        "index_add index_copy", [x], [0], [T([-1]), T([0, 1])], [values(1, 4), values(1, 3), values(1, 4).double()]
    )
    yield from each("index_fill", [x], [1], [T([-1, 3])], [nan, T([1.0])])


def empty_sources() -> Calls:
    """An empty source is fine where nothing is read."""
    for x in (values(0), values(0, 2), values(2, 0)):
        nowhere = torch.zeros_like(x, dtype=torch.int64)
        yield from each("gather", [x], [0, -1], [nowhere])
        yield from each("index_select", [x], [0, -1], [NO_INDEX])
        yield from each("take_along_dim", [x], [nowhere], [None, 0, -1])
        yield from each("scatter scatter_add", [values(2, 2)], [0], [nowhere], [x])
        yield from each("masked_scatter", [values(2)], [T(False), T([False, True])], [x])
    yield call("index_select", values(2, 0), 0, T([1, 1, 0]))
    yield call("index_add", values(2, 3), 0, NO_INDEX, values(0, 3))
    yield call("index_put", values(2, 3), [NO_INDEX], values(0, 3), True)
    yield call("bucketize", values(2), values(0))


def selection() -> Calls:
    yield from _reads()
    yield from _writes()


def distinct() -> Calls:
    xs = [*layouts(), *typed(2, 5, dtypes=REALS), _index(2, 9, 3), _index(2, 2, 7, 1), _index(2, 5, 12), values(0, 0)]
    for op in ("unique", "unique_consecutive"):
        yield from each(op, xs, return_inverse=[False, True], return_counts=[False, True], dim=[None, 0, -1, 1])
        yield call(op, T([nan, 1, 1, nan, nan, -0.0, 0]), return_counts=True)
    yield call("unique", T([3, 1, 3]), False, True)
    counted = [*(x.abs() for x in typed(6, dtypes=REALS[1:7])), NO_INDEX, T([2, -1]), T([[1]]), T(1), T([True])]
    yield from each("bincount", counted, [None, *typed(6, dtypes=[torch.int32, *FLOATS[1:]]), values(2)], [0, 12, -1])


def _einsums() -> Calls:
    operands = {
        "ij->ji|ij->|ij->j|ba|...|...i->i...|i...->...|ij->ii|ij->k|i|ijk|i.j|i1|......": [(2, 3)],
        "ii|ii->i|...ii->...i|iii": [(3, 3)],
        "iji->j|iji->ij|iij|i...i": [(2, 3, 2)],
        "|->|...": [()],
        "i,i|i,j|i,i->i|i,j->j|i,|i": [(3,), (3,)],
        "ij,jk|ij,jk->ki| i j , j k -> i k |ij,jk->ijk|ij,jk->i|Bj,ja|ij,kj": [(2, 3), (3, 4)],
        "ij,jk->ik|ij,jk->j": [(2, 1), (3, 4)],
        "ij,jk->ik|ij,kl->": [(2, 0), (0, 4)],
        "...ij,...jk|...ij,...jk->ik|...ij,...jk->i...k|bhij,hjk->kbih": [(2, 1, 2, 3), (2, 3, 2)],
        "bqhd,bkhd->bhqk|bqhd,bkhd->qk|abcd,aecd->ebc": [(2, 3, 2, 2), (2, 2, 2, 2)],
        "btd,bt->bd": [(2, 4, 3), (2, 4)],
        "ij,jk,kl->il|ij,jk,kl->ijl|ij,jk,ki": [(2, 3), (3, 4), (4, 2)],
        "bn,anm,bm->ba": [(2, 3), (2, 3, 4), (2, 4)],
        "i,i,i,j,j|a,b,a,c,c->b": [(2,), (2,), (2,), (3,), (3,)],
    }
    for equations, shapes in operands.items():
        for equation in equations.split("|"):
            yield call("einsum", equation, *(values(*shape) for shape in shapes))
    for x in typed(2, 3, dtypes=REALS):
        yield from each("einsum", ["ij,ij->ij", "ij,kj", "ij,ij->i"], [[x, x], [x, x.double()]])
        yield call("einsum", "ij->i", x)
    x = values(2, 3)
    yield call("einsum", x, [0, 1], x, [30, 1], [30, 0])
    yield from each("einsum", [x], [[1, 0], [0, 52]])


def contraction() -> Calls:
    yield from _einsums()
    shapes = [(3,), (2, 3), (3, 2), (3, 0), (0, 2), (2, 2, 3), (2, 3, 2), (1, 3, 2), (0, 3, 3), (2, 2, 0), (2, 0, 2)]
    xs = [values(*shape) for shape in shapes]
    yield from each("mm bmm", xs, xs)
    for x in typed(2, 3, dtypes=REALS):
        yield from each("mm", [x], [x.t(), values(3, 1)])
        yield call("bmm", x.expand(2, 2, 3), x.t().expand(2, 3, 2))
        yield from each(
            "addmm addmm_", [x[:, :2], x[0, :2], x[0, 0], x, values(2, 2)], [x], [x.t()], beta=[1, 0, -2], alpha=[1, 3]
        )
    yield from each("addmm", [T([nan, 1])], [values(2, 3), values(2, 0)], [values(3, 2), values(0, 2)], beta=[0, 0.5])
    yield from each("outer", [*typed(2), values(0), values(), values(1, 2)], [values(3), values(3, dtype=torch.int32)])
    for x in typed(2, 3, dtypes=DTYPES):
        yield call("cross", x, x.flip(0), -1)
    triples = [
        values(3),
        values(3, 3),
        values(3, 2).t(),
        values(1, 3),
        values(0, 3),
        values(2, 3, 2),
        values(2),
        values(),
    ]
    yield from each("cross", triples, triples, [None, 0, 1])
    pairs = [[[0], [1]], [[1, 0], [0, -1]], [[], []], [[0], []], [[0, 0], [0, 1]], T([[1], [0]]), T([1])]
    yield from each(
        "tensordot",
        [values(2, 3), values(3, 2, 3), values(1, 3), values(2, 0), values()],
        [values(3, 2), values(2, 3, 2), values(0, 2), values(1, 1)],
        [0, 1, 2, -1, *pairs],
    )
    yield from each("tensordot", typed(2, 3, dtypes=REALS), [values(2, 3), values(2, 3, dtype=torch.int32)])
    rows = [values(2, 3), values(3, 2).t(), values(2, 1, 2, 3), values(3, 1, 3), values(0, 3), values(2, 0), values(3)]
    yield from each("cdist", rows, rows, [0, 0.5, 1, 2, 3, inf, -1])
    modes = ["use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist", "mm"]
    yield from each(
        "cdist", [values(26, 3), rows[2], values(2, 3).double(), values(2, 3).long()], [rows[0]], [2], modes
    )


FAMILIES = [counting, selection, empty_sources, distinct, contraction]


def selection_corners() -> Calls:
    """Where a gradient follows a convention."""
    ties = T([[2.0, 5, 5, -1, 5], [-5, 5, 0, -5, -5]])
    yield from each("median", [ties, ties[0], T([1, nan, nan])])
    yield from each("median", [ties, T([[1, nan, nan]])], [1])
    yield from each("nansum nanmean", [T([[1, nan, 2], [nan, nan, nan]])], [1])
    base, index, src = T([2.0, 0, 3, 5, 1]), T([0, 0, 1, 2, 2, 2, 3, 3]), T([2.0, 2, 4, 0, 0, 3, 0, 7])
    yield from each("scatter_reduce", [base], [0], [index], [src], REDUCTIONS, include_self=[False, True])
    yield from each("index_add index_copy", [base], [0], [T([3, 0, 3])], [T([5.0, 5, 5])])
    yield call("index_fill", base, 0, T([3, 0, 3]), T(2.0))
    yield from each("index_put", [base], [[T([3, 0, 3])], [NO_INDEX]], [T(2.0)], [False, True])
    yield from each("masked_scatter", [base], [base > 9], [src[:0], src])
    yield from each("unique unique_consecutive", [base])
    points = T([[0.0, 0], [1, -1], [1, 3]])
    yield from each("cdist", [points], [points[:2]], [0, 0.5, 1, 1.5, 2, 3, inf])
    yield call("cdist", points, points[:2], 2, "use_mm_for_euclid_dist")
