"""Seeded random chains of cat, diff, slice writes, permutes, scans and reductions, to find unknown cliffs."""
import math
import random

import torch

COUNT = 200
# Images, clips, sequences, and points or samples with few channels.
SHAPES = [(8, 3, 384, 384), (8, 384, 384, 3), (16, 64, 56, 56), (4, 1, 1024, 1024), (2, 16, 3, 192, 192),
          (2, 8, 160, 160, 4), (32, 512, 256), (8, 80, 3000), (64, 2, 16000), (4096, 39, 16), (65536, 12, 3),
          (1_000_000, 2), (400_000, 9), (100_000, 21), (2, 1_000_000), (2048, 2048), (4, 3, 192, 192), (64, 4000)]
MOST_ELEMENTS = 1 << 24


def _at(dim, part):
    return (slice(None),) * dim + (part,)


def _shift(x, dim, by):
    shifted = torch.zeros_like(x)
    shifted[_at(dim, slice(by, None))] = x[_at(dim, slice(None, -by))]
    return shifted


def _add_to_slice(x, dim, by):
    y = x.clone()
    y[_at(dim, slice(by, None))] += x[_at(dim, slice(None, -by))]
    return y


def _write_every_other(x, dim):
    y = x.clone()
    y[_at(dim, slice(None, None, 2))] = 0.5
    return y


def _taps(x, dim, count, wraps, at):
    shifts = [x.roll(by, dim) if wraps else _shift(x, dim, by) for by in range(1, min(count, x.shape[dim]))]
    return torch.stack([x, *shifts], at)


def _deal(x, dim, hands):
    """Moves every few elements of a dim into a last one of their own, as patches and pixel shuffles do."""
    whole = x[_at(dim, slice(x.shape[dim] // hands * hands))]
    return whole.unflatten(dim, (-1, hands)).movedim(dim + 1, -1)


def _steps(shape, rng):
    """Each is a name and a function."""
    dim = rng.choice([axis for axis, size in enumerate(shape) if size > 1])
    by = rng.randint(1, min(3, shape[dim] - 1))
    order = rng.sample(range(len(shape)), len(shape))
    count, wraps, at = rng.choice([3, 5, 9, 20]), rng.random() < 0.5, rng.randint(0, len(shape))
    hands = min(shape[dim], rng.choice([2, 4, 8]))
    return {
        f"{'rolls' if wraps else 'shifts'}({dim}, {count}, {at})": lambda x: _taps(x, dim, count, wraps, at),
        f"deal({dim}, {hands})": lambda x: _deal(x, dim, hands),
        f"flip({dim})": lambda x: x.flip(dim),
        f"cat({dim})": lambda x: torch.cat([x, x * 2], dim),
        f"append({dim}, {by})": lambda x: torch.cat([x, x[_at(dim, slice(by))]], dim),
        "interleave": lambda x: torch.stack([x, -x], -1).flatten(-2),
        f"diff({dim})": lambda x: x.diff(dim=dim),
        f"slice({dim}, {by})": lambda x: x[_at(dim, slice(by, None))],
        f"shift({dim}, {by})": lambda x: _shift(x, dim, by),
        f"add_to_slice({dim}, {by})": lambda x: _add_to_slice(x, dim, by),
        f"write_every_other({dim})": lambda x: _write_every_other(x, dim),
        f"permute{tuple(order)}": lambda x: x.permute(order),
        f"cumsum({dim})": lambda x: x.cumsum(dim),
        f"cumprod({dim})": lambda x: (1 + x.clamp(-1, 1) / shape[dim]).cumprod(dim),
        f"sum({dim})": lambda x: x.sum(dim, keepdim=True),
        f"amax({dim})": lambda x: x.amax(dim, keepdim=True),
        f"centre({dim})": lambda x: x - x.mean(dim, keepdim=True),
    }


def chain(seed):
    """A function, and the shape of its input."""
    rng = random.Random(seed)
    first = shape = rng.choice(SHAPES)
    names, functions = [], []
    for _ in range(rng.randint(2, 4)):
        name, function = rng.choice(list(_steps(shape, rng).items()))
        following = tuple(function(torch.empty(shape, device="meta")).shape)
        if 1 < math.prod(following) <= MOST_ELEMENTS:
            names.append(name)
            functions.append(function)
            shape = following
    has_only_views = all(name.startswith(("slice", "permute", "deal")) for name in names)

    def workload(x):
        for function in functions:
            x = function(x)
        # Weft writes its result anew, where eager PyTorch might only view the input.
        return x.clone() if has_only_views and x.is_contiguous() else x.contiguous()

    workload.__name__ = f"{list(first)} {' '.join(names)}"
    return workload, first


def workloads():
    for function, shape in map(chain, range(COUNT)):
        yield function, [torch.randn(shape)]
