"""A run's stored images. A name from a record or an address never leads out of the run."""

import io
import logging
import math
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from docvqa.reports.viewer.metadata import pixels_only
from docvqa.reports.viewer.page import blob
from docvqa.storage import Run

log = logging.getLogger(__name__)

_SUFFIXES = (".jpg", ".png", ".webp")
_QUALITY = 70
_SMALLEST_SIDE = 64


def stored_images(run: Run) -> dict[str, Path]:
    return {path.name: path for path in run.images.glob("*") if is_stored(run, path.name)}


def is_stored(run: Run, name: str) -> bool:
    """Whether the run itself holds this image. A link in someone else's run could lead to one of ours."""
    path = run.images / name
    inside = path.name == name and not (path.is_symlink() or run.images.is_symlink())
    return inside and path.suffix in _SUFFIXES and path.is_file()


def embedded_size(path: Path) -> int:
    return _wrapping(path) + 4 * math.ceil(path.stat().st_size / 3)


def embedded_images(paths: Mapping[str, Path], room: int) -> tuple[list[str], int]:
    """Blobs of at most `room` bytes together, and how many images had to shrink or be left out.

    The room is shared equally, and what a small image does not need goes to the larger ones.
    """
    blobs, reduced = [], 0
    ordered = sorted(paths.values(), key=lambda path: (embedded_size(path), path.name))
    for done, path in enumerate(ordered):
        allowance = room // (len(ordered) - done)
        limit = (allowance - _wrapping(path)) // 4 * 3
        try:
            data, mime = pixels_only(path.read_bytes())
            if len(data) > limit:
                data, mime = _shrunk(data, limit), "image/jpeg"
                reduced += 1
        except (OSError, Image.DecompressionBombError) as error:
            log.warning("%s is left out of the report: %s", path, error)
            continue
        if data:
            blobs.append(blob(f"images/{path.name}", data, mime))
            room -= len(blobs[-1]) + 1
    return blobs, reduced


def _wrapping(path: Path) -> int:
    return len(blob(f"images/{path.name}", b"").encode()) + 1


def _shrunk(data: bytes, limit: int) -> bytes:
    """Shrinks an image to a JPEG of at most `limit` bytes. It is empty if nothing worth showing fits."""
    if limit <= 0:
        return b""
    with Image.open(io.BytesIO(data)) as stored:
        # Bytes fall more slowly than pixels, but a lower quality makes up for it.
        scale = min(1, 1.2 * math.sqrt(limit / len(data)))
        side = int(max(stored.size) * scale)
        stored.draft("RGB", (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        image = stored.convert("RGB")
    while True:
        side = max(side, _SMALLEST_SIDE)
        image.thumbnail((side, side))
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=_QUALITY)
        if buffer.tell() <= limit:
            return buffer.getvalue()
        if side == _SMALLEST_SIDE:
            return b""
        side = int(side * 0.95 * math.sqrt(limit / buffer.tell()))
