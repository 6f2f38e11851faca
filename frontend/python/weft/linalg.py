"""The ops of torch.linalg that Weft has."""

from weft._native.linalg import *  # noqa: F403
from weft._native.ops import matmul as matmul
