"""Checks on the pictures that a worker names, before `Pages` or a tool sees them.

A worker applies the size limits too, so that an error points at the line at fault.
"""

import math
from typing import Any

from PIL import Image

from docvqa.core.documents import Pages
from docvqa.core.errors import ToolError
from docvqa.core.geometry import Size
from docvqa.core.views import Crop, Edited, Picture, Resize, View, source_view
from docvqa.sandbox import wire
from docvqa.sandbox.config import SandboxConfig

MAX_OPS = 64
# All of a view's operations together may produce this many of the largest images.
MAX_WORK = 8
MAX_SIDE = 500_000
MAX_COORDINATE = 1 << 30


def check_size(size: Size, max_pixels: int) -> None:
    width, height = size
    if min(size) < 0:
        raise ValueError("Width and height must be >= 0")
    if max(size) > MAX_SIDE or width * height > max_pixels:
        raise ValueError(
            f"This needs an image of {width}x{height}, and the limit is {max_pixels:,} pixels and "
            f"{MAX_SIDE:,} a side (sandbox.max_image_pixels). Crop first, or choose a smaller size."
        )


def check_view(view: View, max_pixels: int) -> None:
    if len(view.ops) > MAX_OPS:
        raise ValueError(f"An image may be cropped and resized at most {MAX_OPS} times.")
    size = view.page_size
    max_pixels = max(max_pixels, math.prod(size))
    for op in view.ops:
        check_operation(op, size, max_pixels)
        size = op.size
    if sum(math.prod(op.size) for op in view.ops) > MAX_WORK * max_pixels:
        raise ValueError("This image takes too many large crops and resizes to make. Start from the page.")


def check_operation(op: Crop | Resize, size: Size, max_pixels: int) -> None:
    """Raises `ValueError` unless `op` may be applied to an image of `size`."""
    check_size(op.size, max_pixels)
    if isinstance(op, Crop):
        if max(map(abs, op.box)) > MAX_COORDINATE:
            raise ValueError(f"The box {op.box} lies too far outside the image.")
        return
    if min(op.size) < 1:
        raise ValueError("height and width must be > 0")
    # Pillow resizes one axis at a time, so the image in between can be the largest of the three.
    check_size((op.size[0], size[1]), max_pixels)
    check_size((size[0], op.size[1]), max_pixels)
    Image.Resampling(op.resample)
    if op.reducing_gap is not None and not 1 <= op.reducing_gap < math.inf:
        raise ValueError("reducing_gap must be 1.0 or greater")
    x1, y1, x2, y2 = op.box or (0, 0, *size)
    if not (0 <= x1 <= x2 <= size[0] and 0 <= y1 <= y2 <= size[1]):
        raise ValueError(f"The box {op.box} must lie inside the image, which is {size[0]}x{size[1]}.")
    if op.reducing_gap is not None and (x1 == x2 or y1 == y2):
        raise ValueError("box can't be empty")


class PictureValidator:
    def __init__(self, pages: Pages | None, config: SandboxConfig) -> None:
        self._pages, self._config = pages, config
        self._given_pages: set[tuple[int, Size]] = set()
        self._given: set[Picture] = set()
        self._edited_pixels = 0

    @property
    def pages(self) -> Pages:
        if self._pages is None:
            raise ToolError("Images are not available in this REPL.")
        return self._pages

    def export(self, value: Any) -> Any:
        """Encodes a value for the worker, which may from now on name the pictures in it."""
        return wire.encode(value, self._give)

    def admit(self, picture: Picture) -> Picture:
        _ = self.pages
        if picture in self._given:
            return picture
        if isinstance(picture, Edited) or not self._is_of_a_page(picture):
            raise ToolError("That image is not one of this document's.")
        try:
            check_view(picture, self._config.max_image_pixels)
        except ValueError as error:
            raise ToolError(str(error)) from error
        return picture

    def admit_pixels(self, size: Size) -> None:
        """Counts an edited image against what the host will store for one REPL."""
        _ = self.pages
        try:
            check_size(size, self._config.max_image_pixels)
        except ValueError as error:
            raise ToolError(str(error)) from error
        if self._edited_pixels + math.prod(size) > self._config.max_edited_pixels:
            raise ToolError("No more edited images can be sent (sandbox.max_edited_pixels). Use plain crops.")
        self._edited_pixels += math.prod(size)

    def _is_of_a_page(self, view: View) -> bool:
        views = self.pages.views
        is_own = 0 <= view.page < len(views) and views[view.page].page_size == view.page_size
        return is_own or (view.page, view.page_size) in self._given_pages

    def _give(self, value: Any) -> Picture:
        if not isinstance(value, Picture):
            raise TypeError(f"A {type(value).__name__} cannot be sent to the REPL.")
        self._given.add(value)
        if view := source_view(value):
            self._given.add(view)
            self._given_pages.add((view.page, view.page_size))
        return value
