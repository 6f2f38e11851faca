"""The chains and recurrences as loops written by hand, with float32 sums, for Numba to vectorise and share out."""
import numba
import numpy as np
from numba import prange

_kernel = numba.njit(parallel=True, error_model="numpy")
F = np.float32


@_kernel
def anova(x):
    batch, fields, width = x.shape
    out = np.empty((batch, fields + 1, width), F)
    for b in prange(batch):
        first, second, third = np.zeros(width, F), np.zeros(width, F), np.zeros(width, F)
        out[b, 0] = 0
        for f in range(fields):
            for w in range(width):
                term = x[b, f, w]
                third[w] += term * second[w]
                second[w] += term * first[w]
                first[w] += term
                out[b, f + 1, w] = third[w]
    return out


@_kernel
def anova_score(x):
    batch, fields, width = x.shape
    out = np.empty(batch, F)
    for b in prange(batch):
        first, second, third = np.zeros(width, F), np.zeros(width, F), np.zeros(width, F)
        for f in range(fields):
            row = x[b, f]
            for w in range(width):
                third[w] += row[w] * second[w]
                second[w] += row[w] * first[w]
                first[w] += row[w]
        out[b] = third.sum()
    return out


@_kernel
def cat_diff(a, b, c):
    rows, n = a.shape
    out = np.empty((rows, 3 * n - 2), F)
    for r in prange(rows):
        line = np.empty(3 * n + 1, F)
        line[0] = a[r, 0]
        for i in range(n):
            line[1 + i], line[1 + n + i], line[1 + 2 * n + i] = a[r, i], b[r, i], c[r, i]
        for i in range(3 * n - 2):
            low, middle, high = line[i + 1] - line[i], line[i + 2] - line[i + 1], line[i + 3] - line[i + 2]
            out[r, i] = (high - middle) - (middle - low)
    return out


@_kernel
def transmittance(alpha):
    out = np.empty_like(alpha)
    for r in prange(len(alpha)):
        light = F(1)
        for i in range(alpha.shape[1]):
            out[r, i] = alpha[r, i] * light
            light *= F(1) - alpha[r, i] + F(1e-10)
    return out


@_kernel
def running_product(x):
    out = np.empty_like(x)
    for r in prange(len(x)):
        product = F(1)
        for t in range(x.shape[1]):
            product *= x[r, t]
            out[r, t] = product
    return out


@_kernel
def biquad(x, c):
    out = np.empty_like(x)
    for r in prange(len(x)):
        x1 = x2 = y1 = y2 = F(0)
        for t in range(x.shape[1]):
            y = c[0] * x[r, t] + c[1] * x1 + c[2] * x2 - c[3] * y1 - c[4] * y2
            out[r, t], x1, x2, y1, y2 = y, x[r, t], x1, y, y1
    return out


@_kernel
def spiking_neurons(current):
    steps, batch, neurons = current.shape
    out = np.empty_like(current)
    for b in prange(batch):
        voltage = np.zeros(neurons, F)
        for t in range(steps):
            drive, spikes = current[t, b], out[t, b]
            for n in range(neurons):
                level = F(0.875) * voltage[n] + drive[n]
                spikes[n] = F(1) if level > 1 else F(0)
                voltage[n] = F(0) if level > 1 else level
    return out


@_kernel
def heated_rods(start, source):
    out = np.empty_like(start)
    for r in prange(len(start)):
        u, following = start[r].copy(), start[r].copy()
        for t in range(len(source)):
            for i in range(len(u) - 2):
                following[i + 1] = u[i + 1] + F(0.25) * ((u[i + 2] - u[i + 1]) - (u[i + 1] - u[i]))
            following[0] = source[t, r]
            u, following = following, u
        out[r] = u
    return out
