"""Finds the user's line that calls an op, and the variables that take its result."""

import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from weft.export.program import Program


class Origin(NamedTuple):
    """The user's line that made a node, and the variables to which it assigns the result."""

    place: str = ""
    variables: tuple[str, ...] = ()


def is_library(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in ("torch", "weft") or package in sys.stdlib_module_names


def place_of(frame: FrameType, line: int) -> str:
    return f"{Path(frame.f_code.co_filename).name}:{line}"


def _user_frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame and frame.f_code is not Program.call.__code__:
        if not is_library(frame):
            yield frame
        frame = frame.f_back


@functools.lru_cache(maxsize=4096)
def _targets(code: CodeType, offset: int) -> tuple[str, ...] | None:
    """The variables that take the value of the instruction at `offset`, or None if it is returned."""
    names: list[str] = []
    count = 1
    for step in dis.get_instructions(code):
        if step.offset <= offset:
            continue
        if step.opname == "UNPACK_SEQUENCE":
            count = step.argval
        elif step.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            names += [step.argval] if isinstance(step.argval, str) else step.argval
        else:
            return None if step.opname == "RETURN_VALUE" and not names else tuple(names[:count])
    return ()


def current_origin() -> Origin:
    place = ""
    for frame in _user_frames():
        place = place or place_of(frame, frame.f_lineno)
        if (variables := _targets(frame.f_code, frame.f_lasti)) is not None:
            return Origin(place, variables)
    return Origin(place)
