"""Whether a result is PyTorch's, but for what another correct library would round otherwise."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from weft.export.structures import Tensors
from weft.translation.calls import op_name
from weft.translation.translator import tensors_in

# The relative and the absolute error that each element may always have, as in `weft run --expect` and assert_close.
_TOLERANCE = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}
_EXACT = set(
    """zeros ones empty full arange eye zeros_like ones_like empty_like full_like new_zeros new_ones new_full
    scalar_tensor rand randn rand_like randn_like bernoulli _to_copy _unsafe_view clone cat stack constant_pad_nd flip
    roll repeat tril triu add sub rsub mul div floor_divide remainder fmod neg abs sign sqrt reciprocal floor ceil round
    trunc clamp minimum maximum where masked_fill relu cummax cummin amax amin max min gather scatter index index_select
    embedding sort topk complex max_pool2d_with_indices slice_backward select_backward""".split()
)
# Their error goes with the size of their terms, which may cancel.
_SUMS = set("sum mean cumsum scatter_add index_add _fft_r2c _fft_c2r _fft_c2c".split())
# These may also add their terms in a row, so their error grows with the root of the count.
_PRODUCTS = set(
    """dot mv addmv mm addmm bmm baddbmm convolution convolution_backward
    _scaled_dot_product_flash_attention_for_cpu""".split()
)
_RUNS = 8
_NEIGHBOURS = 15


class _OtherRounding(TorchDispatchMode):
    """Disturbs sums and math functions by up to `gain` of their last bits."""

    def __init__(self, seed: int, gain: float) -> None:
        super().__init__()
        self._generator, self._gain = torch.Generator().manual_seed(seed), gain
        self.coarsest = 0.0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op_name(op) in _EXACT or any(each.alias_info for each in op._schema.returns):
            return op(*args, **(kwargs or {}))
        if op_name(op) in _SUMS | _PRODUCTS:
            terms = max(size for x in tensors_in(args) for size in (1, *x.shape)) if op_name(op) in _PRODUCTS else 1
            nudge = functools.partial(self._nudge, bits=max(1, terms**0.5 / 8))
            # Half precision is summed in float32.
            args = pytree.tree_map_only(Tensor, lambda x: nudge(x.clone()) if x.itemsize > 2 else x, args)
        return pytree.tree_map_only(Tensor, self._nudge, op(*args, **(kwargs or {})))

    def _nudge(self, x: Tensor, bits: float = 1) -> Tensor:
        if not (x.is_floating_point() or x.is_complex()):
            return x
        self.coarsest = max(self.coarsest, torch.finfo(x.dtype).eps)
        steps = torch.randint(-1, 2, x.shape, generator=self._generator).to(x)
        return x.mul_(1 + steps * (bits * self._gain * torch.finfo(x.dtype).eps))


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float64))


def _differs(got: Tensor, want: Tensor, slack: Tensor | float = 0) -> Tensor:
    if not (tolerance := _TOLERANCE.get(want.dtype.to_real())):
        return got != want
    error = (_wide(got) - _wide(want)).abs()
    is_near = error.isfinite() & (error <= tolerance[1] + tolerance[0] * _wide(want).abs() + slack)
    return (got != want) & ~is_near & ~(got.isnan() & want.isnan())


def _noise(want: Tensor, others: Sequence[Tensor]) -> Tensor:
    """For each element, how far it moves, or how far most of the next smaller ones do. So neither one that flips at a
    threshold nor a huge mask value excuses another's error.
    """
    moves = [(_wide(other) - _wide(want)).abs().nan_to_num(0, 0, 0).flatten() for other in others]
    own = functools.reduce(torch.maximum, moves, torch.zeros(want.numel(), dtype=torch.float64))
    order = want.abs().flatten().argsort()
    usual = torch.nn.functional.pad(own[order], (_NEIGHBOURS - 1, 0)).unfold(0, _NEIGHBOURS, 1).median(1).values
    return own.maximum(own.scatter(0, order, usual)).view(want.shape)


class Judge:
    def __init__(self, run_pytorch: Callable[..., Tensors]) -> None:
        """The function takes dispatch modes to run under."""
        self._run, self.expected = run_pytorch, run_pytorch()

    @functools.cached_property
    def _disturbed(self) -> tuple[list[Tensors], list[Tensors], float]:
        """Runs with a slight and with a strong disturbance, and their ratio. Rounding errors grow by that ratio, while
        the jump at a threshold does not, so dividing by it tells the two apart.
        """
        modes = [_OtherRounding(seed, 1) for seed in range(_RUNS)]
        slight = [self._run(mode) for mode in modes]
        gain = min(1024, 1 / (32 * max(modes[0].coarsest, 1e-9)))
        return slight, [self._run(_OtherRounding(seed, gain)) for seed in range(_RUNS)], gain

    def fault(self, name: str, got: Tensor) -> str:
        want = self.expected[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"got {got.dtype} {list(got.shape)}, but expected {want.dtype} {list(want.shape)}"
        wrong, is_float = _differs(got, want), want.dtype.to_real() in _TOLERANCE
        if is_float and wrong.any():
            *runs, gain = self._disturbed
            slight, strong = ([run[name] for run in each if run[name].shape == want.shape] for each in runs)
            slack = 4 * _noise(want, strong) / gain
            # An element at a threshold may fall on either side.
            for other in (want, *slight):
                wrong &= _differs(got, other, slack)
        if not wrong.any():
            return ""
        at = tuple(wrong.nonzero()[0].tolist())
        return (
            f"{int(wrong.sum())} of {want.numel()} elements differ{' by more than rounding explains' * is_float}; "
            f"the first, at {list(at)}, is {got[at].item()}, but expected {want[at].item()}"
        )
