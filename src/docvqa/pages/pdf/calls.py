"""PDFium's getters, for calling once for each character or object of a page.

They skip ctypes' checks of arguments, which makes them about three times as fast.
So a handle must be given as a `Handle`, and a handle that they return is a plain address.
"""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

Handle = ctypes.c_void_p

_unchecked: dict[int, Callable[..., Any]] = {}


def handle_of(pointer: Any) -> Handle:
    return ctypes.cast(pointer, Handle)


def quick(function: Any) -> Callable[..., Any]:
    """Returns the unchecked form of one of `pypdfium2.raw`'s functions."""
    if id(function) not in _unchecked:
        returned = Handle if issubclass(function.restype, ctypes._Pointer) else function.restype
        made: Any = ctypes.PYFUNCTYPE(returned)(handle_of(function).value or 0)
        made.argtypes = None
        _unchecked[id(function)] = made
    return _unchecked[id(function)]


def each(function: Any, owner: Handle, indexes: Iterable[Any]) -> list[Any]:
    """Calls `function(owner, index)` for each index."""
    return list(map(quick(function), repeat(owner), indexes))


def four_values(function: Any, items: Sequence[Handle], kind: type[np.generic]) -> Any:
    """Calls a getter that fills in four 32-bit values for each item. Its row is zeros where that fails."""
    buffer = ctypes.create_string_buffer(16 * len(items))
    columns = (map(ctypes.byref, repeat(buffer), range(start, len(buffer), 16)) for start in (0, 4, 8, 12))
    list(map(quick(function), items, *columns))
    return np.frombuffer(buffer.raw, kind).reshape(-1, 4)
