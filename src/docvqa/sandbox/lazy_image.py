"""A real Pillow image that stays a view until its pixels are needed.

Once they are loaded, anything may have changed them, so the image travels as its picture only if
its checksum still equals the host's.
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from PIL import Image, ImageEnhance, ImageOps

from docvqa.core.views import BICUBIC, Crop, Edited, Picture, Resize, View, source_view
from docvqa.sandbox import validation
from docvqa.sandbox.channel import WorkerChannel
from docvqa.sandbox.placement import Affine


class PageImage(Image.Image):
    channel: ClassVar[WorkerChannel]

    # What the pixels are, unless they have been edited in place.
    _picture: Picture | None = None
    _origin: View | None = None
    # Whether a box in this image is the same box in its origin: not so after a rotation.
    _aligned = False
    # Where the points of an image that is not aligned lie on the page, if that is known.
    _to_page: Affine | None = None

    @classmethod
    def of(cls, picture: Picture) -> "PageImage":
        image = cls()
        image._mode, image._size = "RGB", picture.size
        image._picture, image._origin = picture, source_view(picture)
        image._aligned = isinstance(picture, View)
        return image

    @property
    def im(self) -> Any:
        self._fetch()
        return super().im

    @im.setter
    def im(self, core: Any) -> None:
        self._im = core

    @property
    def mode(self) -> str:
        if isinstance(self._picture, Edited):
            self._fetch()
        return self._mode

    def load(self) -> Any:
        self._fetch()
        return super().load()

    def copy(self) -> Image.Image:
        if self._im is None and self._picture is not None:
            return self._unloaded(self._picture)
        return self._adopt(super().copy(), self._origin, self._aligned, self._picture, self._to_page)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Image.Image:
        return self.copy()

    def convert(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Image.Image:
        if self.mode == "RGB" and mode in (None, "RGB") and not args and not kwargs:
            return self.copy()
        return super().convert(mode, *args, **kwargs)

    def crop(self, box: Any = None) -> Image.Image:
        if box is None:
            return self.copy()
        left, upper, right, lower = box
        if right < left:
            raise ValueError("Coordinate 'right' is less than 'left'")
        if lower < upper:
            raise ValueError("Coordinate 'lower' is less than 'upper'")
        x1, y1, x2, y2 = (operator.index(round(edge)) for edge in (left, upper, right, lower))
        op = Crop((x1, y1, x2, y2))
        if op.box == (0, 0, *self.size):
            return self.copy()
        return self._apply(op, lambda: Image.Image.crop(self, op.box))

    def resize(
        self, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
    ) -> Image.Image:
        width, height = map(operator.index, size)
        resample = int(Image.Resampling(BICUBIC if resample is None else resample))
        if box is not None:
            x1, y1, x2, y2 = map(float, box)
            box = x1, y1, x2, y2
        op = Resize((width, height), resample, box, None if reducing_gap is None else float(reducing_gap))
        if op.size == self.size and box in (None, (0, 0, *self.size)):
            return self.copy()
        return self._apply(op, lambda: Image.Image.resize(self, op.size, resample, box, op.reducing_gap))

    def thumbnail(self, size: Any, resample: Any = BICUBIC, reducing_gap: Any = 2.0) -> None:
        probe = _ThumbnailProbe(self.size)
        probe.thumbnail(size)
        if probe.size != self.size:
            vars(self).update(vars(self.resize(probe.size, resample, reducing_gap=reducing_gap)))

    def transpose(self, method: Image.Transpose) -> Image.Image:
        return self._moved(super().transpose(method), Affine.transposing(method, self.size), keeps_all=True)

    def transform(self, size: Any, method: Any, data: Any = None, *args: Any, **kwargs: Any) -> Image.Image:
        image = super().transform(size, method, data, *args, **kwargs)
        if method == Image.Transform.AFFINE:
            return self._moved(image, Affine(*data[:6]))
        return self._moved(image, Affine.onto(data, size) if method == Image.Transform.EXTENT else None)

    def reduce(self, factor: Any, box: Any = None) -> Image.Image:
        image = super().reduce(factor, box)
        return self._moved(image, Affine.onto(box or (0, 0, *self.size), image.size), keeps_all=box is None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Image.Image) or self.size != other.size:
            return False
        if isinstance(other, PageImage):
            mine, theirs = self._picture, other._picture
            if self is other or (self._im is None and other._im is None and mine == theirs):
                return True
            # Otherwise `pages.index(page)` would load every page before the one it is after.
            if isinstance(mine, View) and isinstance(theirs, View) and mine.page != theirs.page:
                return False
        return _content(self) == _content(other)

    def __repr__(self) -> str:
        mode = "" if self._im is None and isinstance(self._picture, Edited) else f" mode={self._mode}"
        return f"<PIL.Image.Image image{mode} size={self.width}x{self.height}>"

    def _fetch(self) -> None:
        if self._im is None and self._picture is not None:
            loaded = self.channel.fetch(self._picture)
            loaded.load()
            if self._im is None:  # Another thread may have got there first, and drawn since.
                self._mode, self.palette, self._im = loaded.mode, loaded.palette, loaded.im

    def _new(self, im: Any) -> Image.Image:
        image = super()._new(im)
        return self._recoloured(image) if im.size == self.size else self._adopt(image, None)

    def _recoloured(self, image: Image.Image) -> Image.Image:
        return self._adopt(image, self._origin, self._aligned, to_page=self._to_page)

    def _moved(self, image: Image.Image, to_self: Affine | None, keeps_all: bool = False) -> Image.Image:
        """Traces an image made from this one. A part whose place is unknown has no origin."""
        origin = self._origin
        to_page = Affine.onto(origin.frame, self.size) if origin and self._aligned else self._to_page
        if not (origin and to_page and to_self):
            return self._adopt(image, origin if keeps_all else None)
        to_page = to_self.then(to_page)
        return self._adopt(image, to_page.shown(origin, image.size), to_page=to_page)

    def _apply(self, op: Crop | Resize, compute: Callable[[], Image.Image]) -> Image.Image:
        origin = self._origin
        page_pixels = math.prod(origin.page_size) if origin else 0
        validation.check_operation(op, self.size, max(self.channel.config.max_image_pixels, page_pixels))
        if origin is None or not self._aligned or len(origin.ops) >= validation.MAX_OPS:
            to_self = Affine.onto(op.box or (0, 0, *self.size), op.size)
            return self._moved(compute(), to_self, keeps_all=op.box is None)
        view = replace(origin, ops=(*origin.ops, op))
        if self._im is None:
            return self._unloaded(view)
        return self._adopt(compute(), view, True, view if self._picture else None)

    def _unloaded(self, picture: Picture) -> "PageImage":
        image = self.of(picture)
        image.info = self.info.copy()
        return image

    @staticmethod
    def _adopt(
        image: Image.Image,
        origin: View | None,
        aligned: bool = False,
        picture: Picture | None = None,
        to_page: Affine | None = None,
    ) -> Image.Image:
        image.__class__ = PageImage
        vars(image).update(_origin=origin, _aligned=aligned, _picture=picture, _to_page=to_page)
        return image


class _ThumbnailProbe(Image.Image):
    """Lets Pillow work out a thumbnail's size with no pixels."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self._size = size

    def resize(self, *args: Any, **kwargs: Any) -> Image.Image:
        return Image.new("RGB", (0, 0))


def _content(image: Image.Image) -> object:
    return image.mode, image.info, image.getpalette(), image.tobytes()


def to_picture(image: Image.Image) -> Picture:
    channel = PageImage.channel
    picture, origin = (image._picture, image._origin) if isinstance(image, PageImage) else (None, None)
    if picture is not None and (image._im is None or channel.shows(picture, image)):
        return picture
    validation.check_size(image.size, channel.config.max_image_pixels)
    return channel.keep(image, origin)


def track_origins() -> None:
    """Patches the Pillow helpers that draw on a blank image, so that their results keep their origin."""
    pillow: Any = ImageOps
    pillow.expand, pillow.pad = _passing_origin(ImageOps.expand), _passing_origin(ImageOps.pad)
    enhancer: Any = ImageEnhance._Enhance
    enhance = enhancer.enhance

    def enhance_with_origin(self: Any, factor: float) -> Any:
        result, source = enhance(self, factor), self.image
        if isinstance(source, PageImage):
            return source._recoloured(result)
        return result

    enhancer.enhance = enhance_with_origin


def _passing_origin(function: Callable[..., Image.Image]) -> Callable[..., Image.Image]:
    @functools.wraps(function)
    def wrapper(image: Image.Image, *args: Any, **kwargs: Any) -> Image.Image:
        result = function(image, *args, **kwargs)
        if isinstance(image, PageImage) and not isinstance(result, PageImage):
            return image._adopt(result, image._origin)
        return result

    return wrapper
