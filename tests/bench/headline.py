"""The chains that Weft exists for, in PyTorch and in JAX."""
import math

import jax.numpy as jnp
import torch
from record import concat_nd


def anova(x, order=3):
    batch, fields, width = x.shape
    previous = torch.ones(batch, fields + 1, width)
    for t in range(order):
        a = torch.zeros(batch, fields + 1, width)
        a[:, t + 1:, :] += x[:, t:, :] * previous[:, t:-1, :]
        previous = a.cumsum(1)
    return previous


def anova_score(x):
    return anova(x)[:, -1, :].sum(-1)


def position_encoding(position, frequency):
    table = torch.zeros(len(position), 2 * len(frequency))
    table[:, 0::2] = torch.sin(position * frequency)
    table[:, 1::2] = torch.cos(position * frequency)
    return table


def cat_diff(a, b, c):
    return torch.diff(torch.cat([a, b, c], 1), n=3, dim=1, prepend=a[:, :1])


def transmittance(alpha):
    clear = torch.cat([torch.ones(len(alpha), 1), 1 - alpha + 1e-10], -1)
    return alpha * clear.cumprod(-1)[:, :-1]


def merge_tiles(*tiles):
    return concat_nd(list(tiles), [4, 4], [3, 5]) * 2 + 1


def _jax_anova(x):
    a = jnp.ones((x.shape[0], x.shape[1] + 1, x.shape[2]))
    for t in range(3):
        a = jnp.zeros_like(a).at[:, t + 1:].add(x[:, t:] * a[:, t:-1]).cumsum(1)
    return a


IN_JAX = {
    "anova": _jax_anova,
    "anova_score": lambda x: _jax_anova(x)[:, -1].sum(-1),
    "position_encoding": lambda p, f: jnp.stack([jnp.sin(p * f), jnp.cos(p * f)], -1).reshape(len(p), -1),
    "cat_diff": lambda a, b, c: jnp.diff(jnp.concatenate([a, b, c], 1), 3, 1, prepend=a[:, :1]),
    "transmittance": lambda a: a * jnp.concatenate([jnp.ones((len(a), 1)), 1 - a + 1e-10], 1).cumprod(1)[:, :-1],
    "merge_tiles": lambda *t: jnp.block([list(t[i:i + 4]) for i in range(0, 16, 4)])[:-3, :-5] * 2 + 1,
}


def workloads():
    yield anova, [torch.randn(8192, 39, 64)]
    yield anova_score, [torch.randn(8192, 39, 64)]
    yield position_encoding, [torch.arange(8192.0)[:, None], torch.exp(torch.arange(512) * -math.log(1e4) / 512)]
    yield cat_diff, [torch.randn(4096, 1365) for _ in range(3)]
    yield transmittance, [torch.rand(65536, 192) / 10]
    yield merge_tiles, [torch.randn(1024, 1024) for _ in range(16)]
