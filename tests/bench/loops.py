"""Recurrences as plain PyTorch loops."""
import torch
import torch.nn.functional as F
from portfolio import Portfolio

_portfolio = Portfolio()
_inputs_of, workloads = _portfolio.inputs_of, _portfolio.workloads


def running_product(x):
    """The cumulative product, by slice assignment along the last axis."""
    out = torch.zeros_like(x)
    out[:, 0] = x[:, 0]
    for t in range(1, x.shape[1]):
        out[:, t] = out[:, t - 1].clone() * x[:, t]
    return out


@_inputs_of(running_product, 4096, 512)
def _(*shape):
    return (1 + 0.01 * torch.randn(*shape),)


def biquad(x, c):
    """A second-order IIR filter on each channel, with time last."""
    x = F.pad(x, (2, 0))
    y = [torch.zeros_like(x[:, 0])] * 2
    for t in range(2, x.shape[1]):
        y.append(c[0] * x[:, t] + c[1] * x[:, t - 1] + c[2] * x[:, t - 2] - c[3] * y[-1] - c[4] * y[-2])
    return torch.stack(y[2:], 1)


@_inputs_of(biquad, 32, 4000)
def _(*shape):
    return torch.randn(*shape), torch.tensor([0.2, 0.4, 0.2, -0.6, 0.3])


def spiking_neurons(current):
    """Leaky integrate-and-fire neurons, which reset after each spike."""
    voltage, spikes = torch.zeros_like(current[0]), []
    for drive in current.unbind(0):
        voltage = 0.875 * voltage + drive
        fired = voltage > 1
        voltage = voltage.masked_fill(fired, 0.0)
        spikes.append(fired.float())
    return torch.stack(spikes)


@_inputs_of(spiking_neurons, 400, 64, 256)
def _(*shape):
    return (0.3 * torch.rand(*shape),)


def wkv_step(xp, state, k, v, decay, bonus):
    top, bottom, peak = state
    high = xp.maximum(peak, bonus + k)
    old, new = xp.exp(peak - high), xp.exp(bonus + k - high)
    out = (old * top + new * v) / (old * bottom + new)
    high = xp.maximum(peak + decay, k)
    old, new = xp.exp(peak + decay - high), xp.exp(k - high)
    return (old * top + new * v, old * bottom + new, high), out


def rwkv_wkv(key, value, decay, bonus):
    """RWKV's weighted key-value average, with three states and a running maximum."""
    zero = torch.zeros_like(key[:, 0])
    state, out = (zero, zero, zero - 1e30), torch.zeros_like(value)
    for t in range(key.shape[1]):
        state, out[:, t] = wkv_step(torch, state, key[:, t], value[:, t], decay, bonus)
    return out


@_inputs_of(rwkv_wkv, 4, 512, 768)
def _(b, t, c):
    return torch.randn(b, t, c), torch.randn(b, t, c), -torch.rand(c), torch.randn(c)


def crf_partition(emission, transition):
    """The forward algorithm of a linear-chain CRF: each step reduces over the states."""
    alpha = emission[0]
    for t in range(1, len(emission)):
        alpha = (alpha[:, :, None] + transition).logsumexp(1) + emission[t]
    return alpha.logsumexp(1)


@_inputs_of(crf_partition, 256, 64, 17)
def _(t, b, s):
    return torch.randn(t, b, s), torch.randn(s, s)


def heston_step(xp, log_price, variance, z):
    shock = xp.sqrt(abs(variance) / 252)
    return (log_price - variance / 504 + shock * z[0],
            variance + (0.04 - variance) / 126 + 0.1 * shock * (0.6 * z[1] - 0.8 * z[0]))


def heston_call(noise):
    """Monte Carlo price of a call under stochastic volatility: only the last state matters."""
    state = torch.zeros_like(noise[0, 0]), torch.full_like(noise[0, 0], 0.04)
    for t in range(len(noise)):
        state = heston_step(torch, *state, noise[t])
    return (state[0].exp() - 1).relu().mean()


@_inputs_of(heston_call, 252, 2, 20000)
def _(*shape):
    return (torch.randn(*shape),)


def heated_rods(start, source):
    """Explicit time steps of the heat equation, in place: each step reads its neighbours."""
    u = start.clone()
    for t in range(len(source)):
        u[:, 1:-1] += 0.25 * u.diff(n=2, dim=1)
        u[:, 0] = source[t]
    return u


@_inputs_of(heated_rods, 32, 1024, 1000)
def _(rods, points, steps):
    return torch.randn(rods, points), torch.randn(steps, rods)


def gru_step(xp, sigmoid, h, x, weight):
    n, g = h.shape[1], h @ weight
    reset, keep = sigmoid(x[:, :n] + g[:, :n]), sigmoid(x[:, n:2 * n] + g[:, n:2 * n])
    return keep * h + (1 - keep) * xp.tanh(x[:, 2 * n:] + reset * g[:, 2 * n:])


def gru(gates, weight):
    """A GRU over projected inputs, with a small matrix product in each step. The output grows by cat."""
    h = gates.new_zeros(gates.shape[1], len(weight))
    out = h[None]
    for t in range(len(gates)):
        h = gru_step(torch, torch.sigmoid, h, gates[t], weight)
        out = torch.cat([out, h[None]])
    return out[1:]


@_inputs_of(gru, 400, 8, 64)
def _(t, b, n):
    return torch.randn(t, b, 3 * n), torch.randn(n, 3 * n) / n ** 0.5
