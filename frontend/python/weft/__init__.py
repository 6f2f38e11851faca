"""Lazy tensors with PyTorch's names, which fuse into few kernels.

`import weft as torch` runs a function of Weft's ops unchanged. Nothing is computed until a value is asked for.
"""

# The ops take the names of builtins, such as sum and float, so this file only gathers names.
# ruff: noqa: F403, F405, I001
import importlib as _importlib
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import TYPE_CHECKING as _TYPE_CHECKING

from weft._native.ops import *
from weft._native.dtypes import *
from weft._spellings import *

from weft import _methods, _native as _native, _spellings
from weft import autograd as autograd, cuda as cuda, fft as fft, linalg as linalg, nn as nn
from weft._arrays import as_tensor as as_tensor, from_dlpack as from_dlpack, from_numpy as from_numpy, tensor as tensor
from weft._evaluation import eval as eval, explain as explain
from weft._files import GraphFile as GraphFile, load as load, save as save
from weft._native import (
    Error as Error,
    OutOfMemoryError as OutOfMemoryError,
    Tensor as Tensor,
    __version__ as __version__,
    device as device,
    dtype as dtype,
    get_default_device as get_default_device,
    get_num_threads as get_num_threads,
    is_grad_enabled as is_grad_enabled,
    release_idle_memory as release_idle_memory,
    set_default_device as set_default_device,
    set_num_threads as set_num_threads,
    stats as stats,
)
from weft._scan import scan as scan
from weft._types import Size as Size
from weft.autograd import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)

short, int, long, half, float, double, cfloat, cdouble = (
    _spellings.CASTS[name] for name in ("short", "int", "long", "half", "float", "double", "cfloat", "cdouble")
)
newaxis = None

_methods.add_methods()


def load_ipython_extension(shell: object) -> None:
    """`%load_ext weft` gives IPython the prompt's commands."""
    _importlib.import_module("weft.prompt.ipython").attach(shell)


if _TYPE_CHECKING:
    from weft.export import export as export
else:

    def __getattr__(name: str) -> object:
        if name in ("backend", "export"):  # They need PyTorch.
            return _importlib.import_module(f"weft.{name}")
        raise AttributeError(
            f"module 'weft' has no attribute '{name}'", name=name, obj=_importlib.import_module("weft")
        )
