"""Layers as functions, and parameters. For a torch.nn.Module, use torch.compile(backend="weft") or weft.export."""

from weft._native import Tensor
from weft.nn import functional

__all__ = ["Parameter", "functional"]


class Parameter(Tensor):
    """An alias of the data that is a leaf, and by default requires a gradient."""

    def __init__(self, data: Tensor, requires_grad: bool = True) -> None:
        super().__init__(data.detach())
        self.requires_grad_(requires_grad)
