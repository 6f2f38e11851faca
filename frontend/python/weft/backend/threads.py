"""PyTorch's OpenMP threads, on which the back end runs Weft's kernels."""

import ctypes

import torch

# A lookup covers the libraries that PyTorch's module depends on, and so finds the very OpenMP that it uses. GNU's,
# LLVM's and Intel's all have these entries.
_PYTORCH = ctypes.CDLL(torch._C.__file__)
_OPEN_MP = [ctypes.cast(_PYTORCH[name], ctypes.c_void_p).value for name in ("GOMP_parallel", "omp_get_thread_num")]


def team() -> tuple[int | None, ...]:
    return *_OPEN_MP, torch.get_num_threads()
