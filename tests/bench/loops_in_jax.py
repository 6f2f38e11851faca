"""The recurrences of loops.py, on jax.lax.scan."""
import jax.numpy as jnp
from jax import lax, nn
from loops import gru_step, heston_step, wkv_step


def running_product(x):
    return lax.scan(lambda p, v: (p * v, p * v), jnp.ones(len(x)), x.T)[1].T


def biquad(x, c):
    x = jnp.pad(x, ((0, 0), (2, 0))).T

    def step(last, drive):
        y = drive - c[3] * last[0] - c[4] * last[1]
        return (y, last[0]), y
    return lax.scan(step, (x[0], x[0]), c[0] * x[2:] + c[1] * x[1:-1] + c[2] * x[:-2])[1].T


def spiking_neurons(current):
    def step(voltage, drive):
        voltage = 0.875 * voltage + drive
        return jnp.where(voltage > 1, 0.0, voltage), (voltage > 1).astype(jnp.float32)
    return lax.scan(step, jnp.zeros_like(current[0]), current)[1]


def rwkv_wkv(key, value, decay, bonus):
    zero = jnp.zeros_like(key[:, 0])
    return lax.scan(lambda state, kv: wkv_step(jnp, state, *kv, decay, bonus), (zero, zero, zero - 1e30),
                    (key.swapaxes(0, 1), value.swapaxes(0, 1)))[1].swapaxes(0, 1)


def crf_partition(emission, transition):
    def step(alpha, e):
        return nn.logsumexp(alpha[:, :, None] + transition, 1) + e, None
    return nn.logsumexp(lax.scan(step, emission[0], emission[1:])[0], 1)


def heston_call(noise):
    start = jnp.zeros_like(noise[0, 0]), jnp.full_like(noise[0, 0], 0.04)
    last = lax.scan(lambda state, z: (heston_step(jnp, *state, z), None), start, noise)[0]
    return nn.relu(jnp.exp(last[0]) - 1).mean()


def heated_rods(start, source):
    def step(u, s):
        return (u.at[:, 1:-1].add(0.25 * jnp.diff(u, 2, 1)).at[:, 0].set(s), None)
    return lax.scan(step, start, source)[0]


def gru(gates, weight):
    def step(h, x):
        return (gru_step(jnp, nn.sigmoid, h, x, weight),) * 2
    return lax.scan(step, jnp.zeros((gates.shape[1], len(weight))), gates)[1]
