"""Lazy tensors with PyTorch's names, which fuse into few kernels."""

from weft._native import Error, OutOfMemoryError, __version__, get_num_threads, set_num_threads, stats

__all__ = ["Error", "OutOfMemoryError", "__version__", "get_num_threads", "set_num_threads", "stats"]
