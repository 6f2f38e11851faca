"""Fourier transforms, as in torch.fft."""

from weft._native.fft import *  # noqa: F403
