"""Whole models at the sizes of public ones, with random weights. A Parameter stays the same from run to run."""
import math

import torch
import torch.nn.functional as F
from portfolio import Portfolio

_portfolio = Portfolio()
_inputs_of, workloads = _portfolio.inputs_of, _portfolio.workloads


def _fixed(tensor):
    return torch.nn.Parameter(tensor, requires_grad=False)


def _matrices(*shapes):
    return [_fixed(torch.randn(*shape) / math.prod(shape[1:]) ** 0.5) for shape in shapes]


def _groups(weights, size):
    return [weights[i:i + size] for i in range(0, len(weights), size)]


def sentence_encoder(ids, mask, words, *weights):
    """MiniLM: post-norm transformer layers, then a masked mean."""
    x = F.embedding(ids, words)
    width = x.shape[-1]
    for qkv, mix, up, bias, down in _groups(weights, 5):
        q, k, v = F.linear(x, qkv).unflatten(-1, (3, -1, 32)).permute(2, 0, 3, 1, 4).unbind(0)
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=mask[:, None, None])
        x = F.layer_norm(x + F.linear(mixed.transpose(1, 2).flatten(2), mix), [width])
        x = F.layer_norm(x + F.linear(F.gelu(F.linear(x, up, bias)), down), [width])
    return F.normalize(torch.einsum("btd,bt->bd", x, mask.float()), dim=1)


@_inputs_of(sentence_encoder, 8, 128, 384, 6)
def _(b, t, d, layers):
    layer = (3 * d, d), (d, d), (4 * d, d), (4 * d,), (d, 4 * d)
    mask = torch.arange(t) < torch.randint(t // 2, t + 1, (b, 1))
    return torch.randint(999, (b, t)), mask, _fixed(torch.randn(999, d)), *_matrices(*layer * layers)


def _decode(token, words, *weights):
    x, grown = F.embedding(token, words), []
    for keys, values, qkv, mix, gate, down in _groups(weights, 6):
        heads = keys.shape[1]
        parts = F.linear(F.rms_norm(x, x.shape[-1:]), qkv).view(len(x), 1, -1, 64).transpose(1, 2)
        q, k, v = parts.split([3 * heads, heads, heads], 1)
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        x = x + F.linear(F.scaled_dot_product_attention(q, keys, values, enable_gqa=True).flatten(1)[:, None], mix)
        a, b = F.linear(F.rms_norm(x, x.shape[-1:]), gate).chunk(2, -1)
        x = x + F.linear(F.silu(a) * b, down)
        grown += [keys, values]
    return F.linear(F.rms_norm(x, x.shape[-1:]), words), *grown


def _decoder_inputs(batch, past, heads, vocabulary, layers):
    d = 192 * heads
    inputs = [torch.randint(vocabulary, (batch, 1)), *_matrices((vocabulary, d))]
    for _layer in range(layers):
        inputs += [torch.randn(batch, heads, past, 64) for _cache in range(2)]
        inputs += _matrices((320 * heads, d), (d, d), (16 * d // 3, d), (d, 8 * d // 3))
    return inputs


def decode_step(*inputs):
    """SmolLM2-135M, one token: grouped-query attention over caches that grow by cat."""
    return _decode(*inputs)


def decode_beams(*inputs):
    """The same for four beams."""
    return _decode(*inputs)


_inputs_of(decode_step, 1, 256, 3, 49152, 30)(_decoder_inputs)
_inputs_of(decode_beams, 4, 256, 3, 49152, 30)(_decoder_inputs)


def long_attention(q, k, v):
    """Causal attention, whose scores must never be stored whole."""
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


@_inputs_of(long_attention, 1, 8, 4096, 64)
def _(*shape):
    return [torch.randn(*shape) for _input in range(3)]


def resnet18(image, stem, head, moments, *weights):
    def normed(x, kernel, stride):
        mean, variance = moments[:, :len(kernel)].unbind(0)
        return F.batch_norm(F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2), mean - 1, variance)

    x = F.max_pool2d(normed(image, stem, 2).relu(), 3, 2, 1)
    for first, second, third, fourth, skip in _groups(weights, 5):
        stride = len(first) // x.shape[1]
        x = (normed(normed(x, first, stride).relu(), second, 1) + (x if stride == 1 else normed(x, skip, 2))).relu()
        x = (normed(normed(x, third, 1).relu(), fourth, 1) + x).relu()
    return F.linear(F.adaptive_avg_pool2d(x, 1).flatten(1), head)


@_inputs_of(resnet18, 1, 224, 64)
def _(b, side, c):
    shapes = [shape for a, z in zip((c, c, 2 * c, 4 * c), (c, 2 * c, 4 * c, 8 * c), strict=True)
              for shape in [(z, a, 3, 3), *[(z, z, 3, 3)] * 3, (z, a, 1, 1)]]
    moments = _fixed(0.9 + torch.rand(2, 8 * c) / 5)
    return torch.randn(b, 3, side, side), *_matrices((c, 3, 7, 7), (1000, 8 * c)), moments, *_matrices(*shapes)


def log_mel(audio, bands):
    """Whisper's front end."""
    power = torch.stft(audio, 400, 160, window=torch.hann_window(400), return_complex=True)[..., :-1].abs() ** 2
    level = (bands @ power).clamp(min=1e-10).log10()
    return (torch.maximum(level, level.max() - 8) + 4) / 4


@_inputs_of(log_mel, 4, 480000)
def _(b, samples):
    return torch.randn(b, samples), _fixed(torch.rand(80, 201))


def unet_block(x, skip, up, depthwise, pointwise):
    """A decoder stage: upsampling, a skip connection by cat, and a separable convolution."""
    x = torch.cat([F.conv_transpose2d(x, up, stride=2), F.interpolate(skip, scale_factor=2.0, mode="bilinear")], 1)
    x = F.conv2d(F.silu(F.group_norm(x, 4)), depthwise, padding=1, groups=len(depthwise))
    return F.leaky_relu(F.conv2d(x, pointwise), 0.2)


@_inputs_of(unet_block, 2, 32, 96)
def _(b, c, side):
    kernels = _matrices((c, c, 2, 2), (2 * c, 1, 3, 3), (c, 2 * c, 1, 1))
    return torch.randn(b, c, side, side), torch.randn(b, c, side, side), *kernels
