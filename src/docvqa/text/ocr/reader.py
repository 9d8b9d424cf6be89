"""OCR of a page: find its lines, decide which way they run, read them and lay them out."""

import asyncio
import math
import os
import re
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from statistics import median
from typing import Any

from PIL import Image

from docvqa.core.geometry import Box
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import Piece, blocks_of, lines_of
from docvqa.text.engines import OcrRuntime
from docvqa.text.find.chunks import UNREADABLE, is_row
from docvqa.text.ocr import rapidocr, tesseract
from docvqa.text.ocr.detection import is_known, lines_in
from docvqa.text.ocr.rules import rules_in
from docvqa.text.ocr.tiles import LineShape, has_other_marks, is_blank, joined, tiles_of
from docvqa.text.ocr.tilt import around_rotated, ink_of, tilt_of
from docvqa.util.machine import core_count

_LINES_AT_ONCE = 32
_SURE = 0.85
_LEGIBLE = 0.5
_LINE_ASPECT = 2
# In line heights.
_WIDEST_CHARACTER = 1.5
_SYMMETRICAL = frozenset("01689.,-")
_A_WORD = re.compile(r"[^\W\d]{3}")
_LINES_CHECKED = 3
_AGREEMENT = 0.7
_MOST_RULED_PIXELS = 16_000_000
# Looks and cells go first. Only on Linux does a thread have a priority of its own.
_THREADS = ThreadPoolExecutor(core_count(), "ocr", partial(os.nice, 5) if sys.platform == "linux" else None)


@dataclass(frozen=True)
class _Reading:
    score: float = 0
    text: str = ""


@dataclass
class _Line:
    """A line of text, which is taken to be written at `turns` quarter turns clockwise."""

    outline: LineShape
    turns: int = 0
    reading: _Reading = field(default_factory=_Reading)
    ink: Any = None

    @property
    def size(self) -> tuple[int, int]:
        a, b, _, d = self.outline.corners
        return max(1, round(math.dist(a, b))), max(1, round(math.dist(a, d)))

    @property
    def is_long(self) -> bool:
        return max(self.size) >= _LINE_ASPECT * min(self.size)


@dataclass(frozen=True)
class PageReader:
    """Reads one page by OCR. RapidOCR finds the lines, and reads them unless `language` names Tesseract's."""

    document: OpenDocument
    page: int
    language: str | None
    runtime: OcrRuntime
    scale: float = 1
    """The share of the page's size at which all its detail still shows."""

    async def read(self, regions: Sequence[Box], known: Sequence[Box]) -> list[Block]:
        """Reads the writing in `regions` that lies outside the `known` boxes."""
        lines = [_Line(outline) for outline in await self._outlines(regions, known)]
        if not lines:
            return []
        sideways = sum(line.size[1] - line.size[0] for line in lines if line.is_long) > 0
        for line in lines:
            line.turns = int(line.size[1] > line.size[0] if line.is_long else sideways)
        # Lines across the page's direction, such as the title of an axis, have a direction of their own.
        along, across = (
            [line for line in lines if line.turns == turns] for turns in (sideways, not sideways)
        )
        for group in (along, across):
            await self._read_the_right_way_up(group)
        return await self._laid_out(lines, [line.ink for line in along], sideways)

    async def confirms(self, words: Sequence[Piece], unless_illegible: bool = False) -> bool:
        """Whether the page shows these words, as far as their longest lines tell."""
        longest = sorted(lines_of(words), key=lambda line: -len(line.text))[:_LINES_CHECKED]
        lines = [_Line(LineShape(_corners(_padded(line.box)), line.box), line.turns) for line in longest]
        readings = await self._readings(lines)
        if unless_illegible and all(reading.score < _SURE for reading in readings):
            return True
        said, read = ("".join(part.text for part in parts).replace(" ", "") for parts in (longest, readings))
        return SequenceMatcher(None, said, read, autojunk=False).ratio() >= _AGREEMENT

    async def _outlines(self, regions: Sequence[Box], known: Sequence[Box]) -> list[LineShape]:
        view, outlines = self.document.views[self.page], []
        for region in map(view.region, regions):
            for tile in tiles_of(region.size, region.box[:2]):
                image = await self.document.pixels(view.region(tile))
                if await asyncio.to_thread(_worth_reading, image, tile, known):
                    outlines += await asyncio.wrap_future(
                        _THREADS.submit(lines_in, self.runtime, image, tile, known, self.scale)
                    )
        return await asyncio.to_thread(
            lambda: [
                line
                for line in joined(outlines)
                if view.region(line.box).box.area and not is_known(line.box, known)
            ]
        )

    async def _read_the_right_way_up(self, lines: list[_Line]) -> None:
        """Reads lines in the direction of those that can tell, since figures such as 860 read either way."""
        for line, reading in zip(lines, await self._readings(lines), strict=True):
            line.reading = reading
        doubted = [line for line in lines if line.reading.score < _SURE]
        sure = [line for line in lines if line.reading.score >= _SURE]
        turned = list(zip(doubted, await self._readings(doubted, turns=2), strict=True))
        better = [(line, reading) for line, reading in turned if reading.score >= _SURE]
        if _evidence([reading for _, reading in better]) > _evidence([line.reading for line in sure]):
            better = turned + list(zip(sure, await self._readings(sure, turns=2), strict=True))
        else:
            # A label on a map may run against the rest.
            better = [(line, reading) for line, reading in better if _A_WORD.search(reading.text)]
        for line, reading in better:
            line.reading, line.turns = reading, line.turns + 2

    async def _readings(self, lines: Sequence[_Line], turns: int = 0) -> list[_Reading]:
        view, readings = self.document.views[self.page], []
        recognise = (
            partial(tesseract.recognise, self.language)
            if self.language
            else partial(rapidocr.recognise, self.runtime)
        )
        for start in range(0, len(lines), _LINES_AT_ONCE):
            batch = lines[start : start + _LINES_AT_ONCE]
            regions = [view.region(line.outline.box) for line in batch]
            images = await self.document.pixels_of(regions)
            crops = list(zip(batch, (region.box for region in regions), images, strict=True))
            readings += await asyncio.wrap_future(_THREADS.submit(_recognised, recognise, crops, turns))
        return readings

    async def _laid_out(self, lines: list[_Line], ink: list[Any], sideways: bool) -> list[Block]:
        tilt = await asyncio.to_thread(tilt_of, ink, sideways) if ink else 0
        pieces = [
            Piece(text, around_rotated(line.outline.corners, -tilt), line.turns)
            for line in lines
            # A small mark that cannot be read is an icon or a speck.
            if (text := line.reading.text if line.reading.score >= _LEGIBLE else UNREADABLE * line.is_long)
        ]
        view, blocks = self.document.views[self.page], await asyncio.to_thread(blocks_of, pieces)
        # Looking for rules pays only where the words already seem to form a table.
        if sum(map(is_row, blocks)) > 1:
            height = median(min(piece.box.width, piece.box.height) for piece in pieces)
            written = Box.enclosing(line.outline.box for line in lines)
            region = view.region(
                Box.around(written.centre, written.width + 8 * height, written.height + 4 * height).clamped(
                    view.box
                )
            )
            if region.box.area <= _MOST_RULED_PIXELS:
                rules = await asyncio.to_thread(
                    rules_in, await self.document.pixels(region), region.box, tilt, height
                )
                blocks = await asyncio.to_thread(blocks_of, pieces, rules)
        return [Block(text, around_rotated(_corners(box), tilt).clamped(view.box)) for text, box in blocks]


def _recognised(
    recognise: Callable[[Sequence[Image.Image]], list[tuple[float, str]]],
    crops: Sequence[tuple[_Line, Box, Image.Image]],
    turns: int,
) -> list[_Reading]:
    strips = []
    for line, box, crop in crops:
        a, b, c, d = [(x - box.x1, y - box.y1) for x, y in line.outline.corners]
        strip = crop.transform(line.size, Image.Transform.QUAD, (*a, *d, *c, *b), Image.Resampling.BICUBIC)
        strips.append(strip.rotate(90 * (line.turns + turns), expand=True))
        line.ink = ink_of(crop, box)
    return [_judged(*read, strip) for strip, read in zip(strips, recognise(strips), strict=True)]


def _judged(score: float, text: str, strip: Image.Image) -> _Reading:
    """Doubts a reading that is too short for its line.

    A recogniser skips the letters that it does not know, and may be sure of the few that are left.
    """
    if strip.width <= _WIDEST_CHARACTER * strip.height * len(text):
        return _Reading(score, text)
    return _Reading(score, f"{text} {UNREADABLE}") if score >= _SURE and _A_WORD.search(text) else _Reading()


def _evidence(readings: Sequence[_Reading]) -> int:
    return sum(len(reading.text) for reading in readings if not _SYMMETRICAL.issuperset(reading.text))


def _worth_reading(image: Image.Image, tile: Box, known: Sequence[Box]) -> bool:
    return has_other_marks(image, tile, known) if known else not is_blank(image)


def _padded(box: Box) -> Box:
    margin = max(2, min(box.width, box.height) / 4)
    return Box.around(box.centre, box.width + margin, box.height + margin)


def _corners(box: Box) -> list[tuple[float, float]]:
    return [(box.x1, box.y1), (box.x2, box.y1), (box.x2, box.y2), (box.x1, box.y2)]
