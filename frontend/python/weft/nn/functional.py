"""Layers, losses and activations, as in torch.nn.functional."""

from weft._native.functional import *  # noqa: F403
