"""A PDF to draw on, in page pixels from the top left. Only `label` puts anything in its text layer."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from io import BytesIO
from math import ceil
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from docvqa.core.geometry import Box, Size

Point = tuple[float, float]

_POINTS_PER_PIXEL = 72 / 144
_LABEL_FONT = "Helvetica"
# Values are pictures of this many pixels to the type's height, so they stay sharp in a close look.
_GLYPH_SIZE = 96
_DESCENT = 0.25
_TRACKING = 0.04


def label_width(text: str, size: float) -> float:
    return float(stringWidth(text, _LABEL_FONT, size))


def value_width(text: str, size: float) -> float:
    return sum(_glyph(character).width for character in text) * size / _GLYPH_SIZE


@cache
def _glyph(character: str) -> Image.Image:
    face = BytesIO(files("reportlab").joinpath("fonts", "Vera.ttf").read_bytes())
    font = ImageFont.truetype(face, _GLYPH_SIZE)
    width = ceil(font.getlength(character) + _TRACKING * _GLYPH_SIZE)
    image = Image.new("L", (width, round(_GLYPH_SIZE * (1 + _DESCENT))), "white")
    ImageDraw.Draw(image).text((width / 2, _GLYPH_SIZE), character, "black", font, "ms", stroke_width=1)
    return image


class Sheet:
    def __init__(self, path: Path, size: Size) -> None:
        self.box = Box.of(size)
        points = [side * _POINTS_PER_PIXEL for side in size]
        # `invariant` leaves out the date, so that equal settings give equal bytes.
        self._canvas = Canvas(str(path), points, invariant=True, pageCompression=True)

    def begin_page(self) -> None:
        scale = _POINTS_PER_PIXEL
        self._canvas.transform(scale, 0, 0, -scale, 0, self.box.height * scale)

    def end_page(self) -> None:
        self._canvas.showPage()

    def save(self) -> None:
        self._canvas.save()

    def pen(self, colour: str, width: float) -> None:
        self._canvas.setStrokeColor(colour)
        self._canvas.setLineWidth(width)

    def rectangle(self, box: Box, fill: str | None = None, *, outline: bool = True) -> None:
        self._canvas.rect(box.x1, box.y1, box.width, box.height, int(outline), self._fill(fill))

    def ellipse(self, box: Box, fill: str | None = None, *, outline: bool = True) -> None:
        self._canvas.ellipse(*box, int(outline), self._fill(fill))

    def line(self, points: Sequence[Point]) -> None:
        path = self._canvas.beginPath()
        path.moveTo(*points[0])
        for point in points[1:]:
            path.lineTo(*point)
        self._canvas.drawPath(path)

    def label(self, text: str, start: Point, size: float) -> None:
        self._fill("black")
        line = self._canvas.beginText()
        line.setFont(_LABEL_FONT, size)
        line.setTextTransform(1, 0, 0, -1, *start)
        line.textOut(text)
        self._canvas.drawText(line)

    def value(self, text: str, start: Point, size: float) -> None:
        self._canvas.saveState()
        self._canvas.transform(size / _GLYPH_SIZE, 0, 0, -size / _GLYPH_SIZE, *start)
        for character in text:
            self._canvas.doForm(self._form(character))
            self._canvas.translate(_glyph(character).width, 0)
        self._canvas.restoreState()

    def _form(self, character: str) -> str:
        """Stores a glyph once in the file, however often it is shown."""
        name = f"glyph{ord(character)}"
        if not self._canvas.hasForm(name):
            image, bottom = _glyph(character), -_DESCENT * _GLYPH_SIZE
            self._canvas.beginForm(name, 0, bottom, image.width, _GLYPH_SIZE)
            self._canvas.drawImage(ImageReader(image), 0, bottom, *image.size)
            self._canvas.endForm()
        return name

    def _fill(self, colour: str | None) -> int:
        if colour:
            self._canvas.setFillColor(colour)
        return int(colour is not None)
