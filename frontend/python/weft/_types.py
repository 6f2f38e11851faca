"""The types of arguments and results. Ops take the names int, float and bool, so annotations spell those otherwise."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsFloat, SupportsIndex, TypeAlias

if TYPE_CHECKING:
    from weft._native import Tensor, device, dtype

Bool: TypeAlias = bool
Int: TypeAlias = int
Float: TypeAlias = float
Complex: TypeAlias = complex
DType: TypeAlias = "dtype"
Device: TypeAlias = "device"

IntLike: TypeAlias = SupportsIndex
FloatLike: TypeAlias = SupportsFloat
Dims: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Operand: TypeAlias = "Tensor | complex | SupportsFloat"
DTypeLike: TypeAlias = "dtype | type"
DeviceLike: TypeAlias = "device | str"


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        found = tuple.__getitem__(self, index)
        return Size(found) if isinstance(index, slice) else found

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class ValuesIndices(NamedTuple):
    """What max, sort and their kin return."""

    values: "Tensor"
    indices: "Tensor"
