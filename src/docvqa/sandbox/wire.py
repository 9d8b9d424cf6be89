"""What crosses the boundary: frames of JSON and raw bytes, never pickle.

Decoding trusts nothing. It gives well-formed values or raises `ProtocolError`; whether a well-formed
picture is one that the worker may use is for `validator` to say.
"""

import json
import struct
from collections.abc import Callable, Mapping
from typing import Any

from docvqa.core.geometry import Size
from docvqa.core.views import Crop, Edited, Picture, Resize, View
from docvqa.util.strings import well_formed

HEADER = struct.Struct("!II")
MAX_DEPTH = 50

Message = dict[str, Any]


class ProtocolError(Exception):
    """The worker sent what our own code never does."""


def frame(message: Message, payload_size: int = 0) -> bytes:
    """Makes all of a frame but its payload, which the caller sends next without copying it."""
    text = json.dumps(message, separators=(",", ":")).encode()
    return HEADER.pack(len(text), payload_size) + text


def parse(text: bytes) -> Message:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ProtocolError("a frame is not JSON") from error
    if not isinstance(message, dict):
        raise ProtocolError("a frame is not an object")
    return message


def encode(value: Any, other: Callable[[Any], Any], depth: int = 0) -> Any:
    """Encodes a value as JSON data. `other` says what to send for each picture and each foreign object."""
    if depth > MAX_DEPTH:
        raise ValueError(f"The value is nested more than {MAX_DEPTH} deep, or contains itself.")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [encode(item, other, depth + 1) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"dict": [[encode(part, other, depth + 1) for part in pair] for pair in value.items()]}
    value = other(value)
    return encode_picture(value) if isinstance(value, Picture) else encode(value, other, depth)


def decode(data: Any, picture: Callable[[Picture], Any], depth: int = 0) -> Any:
    """Decodes what `encode` made. `picture` says what stands for each picture on this side."""
    if depth > MAX_DEPTH:
        raise ProtocolError("a value is nested too deeply")
    match data:
        case None | bool() | int() | float():
            return data
        case str():
            return well_formed(data)
        case list():
            return [decode(item, picture, depth + 1) for item in data]
        case {"tuple": list(items)}:
            return tuple(decode(item, picture, depth + 1) for item in items)
        case {"dict": list(pairs)}:
            entries = [decode(pair, picture, depth) for pair in pairs]
            try:
                return dict(entries)
            except (TypeError, ValueError) as error:
                raise ProtocolError("a dict is malformed") from error
    return picture(decode_picture(data))


def encode_picture(picture: Picture) -> Message:
    if isinstance(picture, Edited):
        origin = picture.origin and encode_picture(picture.origin)
        return {"edited": [picture.file, picture.size, origin]}
    ops = [
        [op.box] if isinstance(op, Crop) else [op.size, op.resample, op.box, _gap(op)] for op in picture.ops
    ]
    return {"view": [picture.page, picture.page_size, ops]}


def decode_picture(data: Any) -> Picture:
    match data:
        case {"edited": [str(file), size, origin]}:
            return Edited(file, decode_size(size), None if origin is None else decode_view(origin))
    return decode_view(data)


def decode_view(data: Any) -> View:
    match data:
        case {"view": [page, size, list(ops)]}:
            return View(_integer(page), decode_size(size), tuple(_operation(op) for op in ops))
    raise ProtocolError("a picture is malformed")


def decode_size(data: Any) -> Size:
    match data:
        case [width, height]:
            return _integer(width), _integer(height)
    raise ProtocolError("a size is malformed")


def _operation(data: Any) -> Crop | Resize:
    match data:
        case [[x1, y1, x2, y2]]:
            return Crop((_integer(x1), _integer(y1), _integer(x2), _integer(y2)))
        case [size, resample, None, None | float() as gap]:
            return Resize(decode_size(size), _integer(resample), None, gap)
        case [size, resample, [x1, y1, x2, y2], None | float() as gap]:
            box = _number(x1), _number(y1), _number(x2), _number(y2)
            return Resize(decode_size(size), _integer(resample), box, gap)
    raise ProtocolError("an operation is malformed")


def _integer(data: Any) -> int:
    if type(data) is not int:
        raise ProtocolError("an integer is malformed")
    return data


def _number(data: Any) -> float:
    return data if isinstance(data, float) else _integer(data)


def _gap(op: Resize) -> float | None:
    return None if op.reducing_gap is None else float(op.reducing_gap)
