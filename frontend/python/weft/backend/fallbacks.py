"""Tells the user which ops run in PyTorch."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import fx

from weft._native import Error


class Fallback(NamedTuple):
    """An op that runs in PyTorch."""

    op: str
    # The user's line, such as "model.py:7".
    place: str
    # Empty if Weft has no such op at all.
    reason: str

    def __str__(self) -> str:
        return self.op + f" ({self.reason})" * bool(self.reason) + f" at {self.place}" * bool(self.place)


class FallbackWarning(UserWarning):
    """Some ops of a compiled function run in PyTorch."""


class FallbackError(Error):
    """Some would have to, and the option `fallback` is False."""


_seen: dict[Fallback, None] = {}


def fallbacks() -> list[Fallback]:
    """The ops that the back end has left to PyTorch in this process, each line's once, oldest first."""
    return list(_seen)


def place_of(node: fx.Node) -> str:
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not Path(frame[0]).is_relative_to(Path(torch.__file__).parent)] or frames
    return f"{Path(own[-1][0]).name}:{own[-1][1]}" if own else ""


class Reporter:
    def __init__(self, allows_fallback: bool) -> None:
        self._allows_fallback = allows_fallback

    def report(self, found: Sequence[Fallback]) -> None:
        if found and not self._allows_fallback:
            raise FallbackError(f"Weft cannot run these ops, and the option fallback is False:{_listed(found)}")
        if new := [each for each in found if each not in _seen]:
            _seen.update(dict.fromkeys(new))
            warnings.warn(f"these ops run in PyTorch, not in Weft:{_listed(new)}", FallbackWarning, stacklevel=1)


def _listed(found: Sequence[Fallback]) -> str:
    return "".join(f"\n  {each}" for each in dict.fromkeys(found))
