"""The chains that Weft exists for. Each makes its tensors on the device of its inputs."""
import math

import torch


def anova(x, order=3):
    batch, fields, width = x.shape
    previous = x.new_ones(batch, fields + 1, width)
    for t in range(order):
        a = x.new_zeros(batch, fields + 1, width)
        a[:, t + 1:, :] += x[:, t:, :] * previous[:, t:-1, :]
        previous = a.cumsum(1)
    return previous


def anova_score(x):
    return anova(x)[:, -1, :].sum(-1)


def position_encoding(position, frequency):
    table = position.new_zeros(len(position), 2 * len(frequency))
    table[:, 0::2] = torch.sin(position * frequency)
    table[:, 1::2] = torch.cos(position * frequency)
    return table


def cat_diff(a, b, c):
    return torch.diff(torch.cat([a, b, c], 1), n=3, dim=1, prepend=a[:, :1])


def transmittance(alpha):
    clear = torch.cat([alpha.new_ones(len(alpha), 1), 1 - alpha + 1e-10], -1)
    return alpha * clear.cumprod(-1)[:, :-1]


def merge_tiles(*tiles):
    rows = [torch.cat(tiles[first:first + 4], 1) for first in range(0, 16, 4)]
    return torch.cat(rows)[:-3, :-5] * 2 + 1


def workloads():
    yield anova, [torch.randn(8192, 39, 64)]
    yield anova_score, [torch.randn(8192, 39, 64)]
    yield position_encoding, [torch.arange(8192.0)[:, None], torch.exp(torch.arange(512) * -math.log(1e4) / 512)]
    yield cat_diff, [torch.randn(4096, 1365) for _ in range(3)]
    yield transmittance, [torch.rand(65536, 192) / 10]
    yield merge_tiles, [torch.randn(1024, 1024) for _ in range(16)]
