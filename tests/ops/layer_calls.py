"""The calls of layers and losses that PyTorch is asked about."""

import random
from collections.abc import Sequence
from math import inf, nan
from typing import Any

import torch
from answers import Answers, is_differentiable
from calls import FLOATS, Call, Calls, T, call, each, values
from gradient_calls import has_second_derivative_to_match

BOTH = [False, True]
REDUCTIONS = ["none", "mean", "sum"]


def _some(count: int, ops: str, *choices: Sequence[Any], **keywords: Sequence[Any]) -> Calls:
    """Like each(), where all combinations would be too many."""
    for op in ops.split():
        pick = random.Random(f"{op}{count}{list(keywords)}").choice
        for _ in range(count):
            yield op, [pick(options) for options in choices], {key: pick(options) for key, options in keywords.items()}


def _channels_last(*shape: int) -> torch.Tensor:
    return values(*shape).contiguous(memory_format=torch.channels_last)


def _embeddings() -> Calls:
    table, rows = values(5, 3), T([[1, 4, 1], [0, 1, 3]])
    yield from each(
        "embedding", [rows, T(2), rows[:0], rows.int().t()], [table], [None, 1, -1], scale_grad_by_freq=BOTH
    )
    yield from each("embedding", [rows], [table, table.half()], max_norm=[1.5], norm_type=[1, 2.0])
    yield from each("embedding", [rows, T([5]), T([-1]), T([1.0])], [table.long(), values(5)], [None, 5])
    modes = ["sum", "mean", "max"]
    yield from each(
        "embedding_bag", [rows], [table, table.double()], mode=modes, padding_idx=[None, 1], max_norm=[None, 2]
    )
    flat, starts = rows.flatten(), [T([0, 2, 2, 6]), T([0, 6]).int()]
    yield from each(
        "embedding_bag", [flat], [table], starts, mode=modes, include_last_offset=BOTH, padding_idx=[None, 1]
    )
    yield from each("embedding_bag", [flat], [table], starts, mode=modes[:2], per_sample_weights=[values(6)])
    yield from each("embedding_bag", [rows], [table], mode=["sum"], per_sample_weights=[values(2, 3), values(6)])
    yield from each("embedding_bag", [flat], [table], [T([0]), T([1]), T([0, 7]), None], mode=modes)
    yield from each("embedding_bag", [flat[:0]], [table], [T([0, 0])], mode=modes)


def _convolutions() -> Calls:
    for groups, inputs, outputs in (1, 2, 3), (2, 2, 1), (3, 1, 1), (2, 1, 2), (1, 1, 5):
        c, bias = groups * inputs, [None, values(groups * outputs)]
        signals = [values(2, c, 9), values(c, 8)]
        images = [values(2, c, 4, 5), values(c, 5, 4), _channels_last(1, c, 4, 6)]
        for rank, xs, kernels in (1, signals, [[1], [2], [3], [5]]), (2, images, [[1, 1], [2, 2], [3, 3], [2, 3]]):
            mixed = [[2, 1][:rank], [1, 3][:rank]]
            steps = {"stride": [1, 1, 2, 3, *mixed], "dilation": [1, 1, 2, *mixed], "groups": [groups]}
            weights = [values(groups * outputs, inputs, *kernel) for kernel in kernels]
            yield from _some(25, f"conv{rank}d", xs, weights, bias, padding=[0, 1, 3, "same", "valid", *mixed], **steps)
            weights = [values(c, outputs, *kernel) for kernel in kernels]
            sides = {"padding": [0, 1, 2, *mixed], "output_padding": [0, 0, 1]}
            yield from _some(25, f"conv_transpose{rank}d", xs, weights, bias, **sides, **steps)
    for dtype in torch.bfloat16, torch.float64, torch.int64, torch.bool:
        yield from each("conv1d conv_transpose1d", [values(1, 2, 5, dtype=dtype)], [values(2, 2, 3, dtype=dtype)])
    yield from each("conv1d conv_transpose1d", [values(0, 2, 52), values(1, 2, 52)], [values(2, 1, 50)], groups=[2])
    yield from each("conv2d conv_transpose2d", [values(1, 2, 3, 3)], [_channels_last(2, 2, 2, 2), values(3, 3, 1, 1)])


def _pools() -> Calls:
    odd = T([[[-inf, -inf, 1, nan, 2], [-inf, -inf, nan, 5, 5], [3, 3, 3, inf, 0]]])
    signals = [values(2, 2, 7), values(1, 6), values(0, 2, 5), values(1, 1, 5, dtype=torch.bfloat16), odd]
    images = [values(2, 2, 4, 5), values(1, 5, 6), _channels_last(1, 2, 5, 5), values(1, 4, 4, dtype=torch.int64), odd]
    for rank, xs in (1, signals), (2, images):
        sizes = [1, 2, 3, [3, 2][:rank]]
        window = [xs, sizes, [None, *sizes], [0, 1, [1, 0][:rank]]]
        yield from _some(90, f"max_pool{rank}d", *window, dilation=[1, 2], ceil_mode=BOTH, return_indices=BOTH)
        yield from _some(30, f"max_pool{rank}d_with_indices", *window, ceil_mode=BOTH)
        divisors = {"divisor_override": [None, None, 3, 0]} if rank == 2 else {}
        yield from _some(90, f"avg_pool{rank}d", *window, BOTH, BOTH, **divisors)
    yield from each("max_pool1d avg_pool1d", [values(1, 53)], [50], [2])
    yield from each("adaptive_avg_pool1d", signals, [1, 2, 3, 5, 11, [4]])
    yield from each("adaptive_avg_pool2d", images[:3], [1, 2, [3, 7], [None, 2], [2, 0], [2], -1])


def _resizing() -> Calls:
    xs = {
        "linear": [values(1, 2, 5), values(0, 1, 4), values(1, 1, 1), values(1, 1, 6, dtype=torch.float64)],
        "bilinear": [values(1, 2, 3, 4), _channels_last(1, 4, 2, 3), values(1, 1, 5, 6, dtype=torch.uint8)],
        "trilinear": [values(1, 1, 2, 3, 2)],
    }
    xs["bicubic"] = xs["bilinear"]
    for mode, inputs in xs.items():
        rank = inputs[0].dim() - 2
        sizes = {"size": [1, 2, 4, [3, 7, 4][:rank]]}
        factors = {
            "scale_factor": [2, 0.5, 4.0, 1.7, 0.6, [1.3, 1.5, 1][:rank]],
            "recompute_scale_factor": [None, True],
        }
        for given in sizes, factors:
            yield from _some(
                30, "interpolate", inputs, mode=[mode], align_corners=BOTH, antialias=[False, rank == 2], **given
            )
            yield from _some(15, "interpolate", inputs[:2], mode=["nearest", "nearest-exact", "area"], **given)
    yield from each(
        "interpolate", [values(1, 1, 3)], [None, 2], [None, 2], ["cubic", "area", "bilinear"], [None, False]
    )

    def grid(*shape: int) -> torch.Tensor:
        return torch.randn(shape).mul(40).round() / 32 + 1 / 256

    modes, paddings = ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"]
    pairs = (values(2, 2, 3, 4), grid(2, 2, 3, 2)), (values(1, 1, 1, 2), grid(1, 3, 1, 2))
    for x, at in *pairs, (values(1, 2, 2, 3, 2), grid(1, 2, 1, 2, 3)):
        yield from each("grid_sample", [x], [at], modes, paddings, BOTH)
    yield from each("grid_sample", [values(1, 1, 2, 2)], [grid(2, 1, 1, 2), grid(1, 1, 1, 3), grid(1, 0, 1, 2)])
    shuffled = [values(8, 2, 1), _channels_last(1, 8, 2, 3), values(2, 1, 9, 1, 2, dtype=torch.complex64), values(4, 2)]
    yield from each("pixel_shuffle", shuffled, [0, 1, 2, 3])


def _norms() -> Calls:
    xs = [values(4, 2), values(2, 2, 3), _channels_last(2, 2, 2, 2), values(1, 2)]
    xs.append(values(2, 2, 3, dtype=torch.bfloat16))
    mean, variance, affine = values(2), T([0.5, 2]), [None, values(2)]
    yield from each("batch_norm", xs, [None], [None], affine, affine, BOTH)
    yield from each("batch_norm", xs, [mean], [variance, values(3)], affine, affine, BOTH, eps=[0.25])
    yield call("batch_norm", values(0, 2), mean, variance, training=True)
    yield from each("instance_norm", [values(2, 2, 5), *xs[2:]], weight=affine, bias=affine)
    yield from each("instance_norm", [values(2, 2, 5), xs[2]], [mean], [variance], affine, use_input_stats=BOTH)
    affine = [None, values(4)]
    yield from each(
        "group_norm", [values(2, 4, 3), _channels_last(1, 4, 2, 2), values(0, 4)], [1, 2, 3, 4], affine, affine
    )
    for dtype in FLOATS:
        x = values(2, 2, 3, dtype=dtype)
        yield from each("rms_norm", [x, x / 4096], [[3]], [None, values(3, dtype=dtype), values(2)], [None, 0.5])
    yield from each("rms_norm", [values(2, 3), values(3, 2).t(), _channels_last(1, 2, 2, 3)], [[2, 3], [2], []])
    yield from each("normalize", [T([[3.0, -4], [0, 0]]), values(3, 2).t()], [1, 2, 3, inf], [0, 1, [0, 1]], [1e-12, 3])
    yield from each("dropout dropout_", [values(2, 3), T([inf, 1])], [0, 1, 1.5], BOTH)


def _attention() -> Calls:
    op = "scaled_dot_product_attention"
    hidden = T([[True, False, True, True], [False, False, False, False], [False, True, True, False]])
    masks = [None, hidden, hidden[:1], values(3, 4).masked_fill(~hidden, -inf), values(2, 1, 1, 4), values(1, 4, 3, 4)]
    queries = [values(2, 4, 3, 2), values(2, 3, 4, 2).transpose(1, 2)]
    for heads in 4, 2, 1:
        k, v = values(2, heads, 4, 2), [values(2, heads, 4, 2), values(2, heads, 4, 3), values(1, 1, 4, 2)]
        options = {"scale": [None, 0.25], "enable_gqa": [True, heads == 2]}
        yield from _some(25, op, queries, [k], v, masks, **options)
        yield from _some(10, op, queries, [k], v, is_causal=[True], **options)
    yield from each(
        op, [values(3, 2), values(2, 5, 2)], [values(4, 2)], [values(4, 1), values(3, 4, 1)], is_causal=BOTH
    )
    for dtype in torch.bfloat16, torch.float64, torch.int64:
        yield call(op, *[values(1, 2, 3, 2, dtype=dtype) for _ in range(3)], is_causal=True)
    yield from each(op, [values(2, 2), values(0, 2)], [values(0, 2)], [values(0, 3)])
    yield from each(op, queries, [values(2, 2, 4, 2)], [values(2, 2, 4, 2)], dropout_p=[0, 1], enable_gqa=BOTH)


def _losses() -> Calls:
    x, y = values(2, 3), values(2, 3)
    targets = [y, x, y[0], y.double(), values(2)]
    yield from each("mse_loss l1_loss", [x], targets, reduction=[*REDUCTIONS, "all"], weight=[None, y.abs()])
    yield from each("smooth_l1_loss", [x], targets, reduction=REDUCTIONS, beta=[1, 0, 0.5, -1])
    yield from each("mse_loss l1_loss smooth_l1_loss", [x, x[:0], T(2.0)], [T(1.0)], [None, *BOTH], [None, *BOTH])

    weights = [None, T([0.5, 2, 1])]
    labelled = (x, T([2, 0])), (x[0], T(1)), (values(2, 3, 2), T([[0, -100], [2, 2]])), (x[:0], T([]).long())
    for scores, labels in *labelled, (x, T([-100, -100])), (x, T([3, 0])), (x, T([0])), (x.half(), T([1, 1]).byte()):
        options = {"ignore_index": [-100, 2], "reduction": REDUCTIONS}
        yield from each("nll_loss", [scores], [labels], weights, **options)
        yield from each("cross_entropy", [scores], [labels], weights, label_smoothing=[0, 0.25], **options)
    for scores, _ in labelled:
        chances = [values(*scores.shape).abs()]
        yield from each("cross_entropy", [scores], chances, weights, reduction=REDUCTIONS, label_smoothing=[0, 0.25])
    chances, factors = [y.abs() / 4, y[0]], [None, T([0.5, 2, 1])]
    op = "binary_cross_entropy_with_logits"
    yield from each(op, [x, x * 50], chances, factors, reduction=REDUCTIONS, pos_weight=factors)


def by_mode() -> list[list[Call]]:
    groups: dict[str | None, list[Call]] = {}
    for calls in _embeddings, _convolutions, _pools, _resizing, _norms, _attention, _losses:
        for op, args, kwargs in calls():
            groups.setdefault(kwargs.get("mode"), []).append((op, args, kwargs))
    return list(groups.values())


def has_derivative_to_match(call: Call, order: int) -> bool:
    op, _, kwargs = call
    # Where its two kernels for an op differ, PyTorch's backward pass may not be that of its forward pass.
    if op == "interpolate" and ("1.3" in str(kwargs.get("scale_factor")) or 41 in call[1][1:]):
        return False
    # Its second derivative forgets the frequencies.
    if order == 2 and kwargs.get("scale_grad_by_freq"):
        return False
    answers = Answers()
    if not answers.ask(*call, order) or "nan" in answers.lines[-1]:
        return False
    dtypes = {x.dtype for x in call[1] if is_differentiable(x)}
    return order == 1 or (len(dtypes) == 1 and has_second_derivative_to_match(call))


def corners() -> list[Call]:
    """The calls that are kept whatever the sample holds."""
    steps = torch.arange(12.0).view(1, 1, 3, 4)
    masked = T([[True, False], [False, False]])
    return [
        # A size that stays is copied in a small image, and not in a large one or along one dim.
        call("interpolate", steps, scale_factor=[1.3, 1.5]),
        call("interpolate", steps[..., :1], scale_factor=[1.3, 126.0]),
        call("interpolate", steps[0].mT, scale_factor=1.3),
        # A sample point falls on a boundary, and the two kernels round it differently.
        call("interpolate", steps[0, :, :1, :2], 41, mode="nearest-exact"),
        call("interpolate", steps[..., :1, :2], [1, 41], mode="nearest-exact"),
        call("batch_norm", T([]), T([]), T([]), training=True),
        *each("interpolate", [steps], scale_factor=[[1.3, 1.2]], mode=["nearest-exact", "bilinear", "bicubic"]),
        *each("interpolate", [steps], scale_factor=[[1.3, 1.2]], mode=["bilinear"], antialias=[True]),
        *each(
            "max_pool2d",
            [torch.ones(1, 3, 3), T([[[nan, 1, -inf], [2, nan, -inf]]])],
            [2],
            [1],
            [1],
            [1],
            [True],
            [True],
        ),
        *each("grid_sample", [steps], [T([[[[-1.0, 1], [1, 0], [0, 0], [3, -3]]]])], ["bilinear"], ["border"], BOTH),
        call("scaled_dot_product_attention", steps[..., :2, :], steps[..., 1:, :], steps[..., :2, :], masked),
        call("cross_entropy", T([[0, -inf, 1], [1000, 0, -1000.0]]), T([0, 2])),
        call("smooth_l1_loss", T([0, 1, inf]), torch.zeros(3), reduction="none"),
        call("binary_cross_entropy_with_logits", T([0, 0, -200, 200.0]), T([0, 1, 1, 0.0]), reduction="none"),
    ]
