"""The rules and shaded rows of a scanned table, found in its pixels."""

import math
from typing import Any

import cv2
import numpy as np
from PIL.Image import Image

from docvqa.core.geometry import Box
from docvqa.pages.tables.rules import Rules
from docvqa.text.ocr.tilt import around_rotated

# In levels of grey.
_RULE_CONTRAST = 24
_SHADE_CONTRAST = 10
# In pixels.
_THICKEST = 7
# In line heights. No stroke of a letter is as long.
_SHORTEST_ACROSS, _SHORTEST_DOWN, _SHORTEST_EDGE = 3, 1.3, 8


def rules_in(image: Image, region: Box, tilt: float, line_height: float) -> Rules:
    """Finds the rules in an image of `region`, and places them as on the page without its tilt."""
    x1, y1, x2, y2 = region
    upright = around_rotated([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], -tilt)
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
    turn = np.array(
        [[cos, sin, cos * x1 + sin * y1 - upright.x1], [-sin, cos, cos * y1 - sin * x1 - upright.y1]]
    )
    size = math.ceil(upright.width), math.ceil(upright.height)
    grey = cv2.warpAffine(np.asarray(image.convert("L")), turn, size, borderMode=cv2.BORDER_REPLICATE)

    def stretches(marks: Any, width: float, height: float) -> list[Box]:
        kept = cv2.morphologyEx(marks.astype(np.uint8), cv2.MORPH_OPEN, _block(width, height))
        boxes = map(cv2.boundingRect, cv2.findContours(kept, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])
        x, y = upright.x1, upright.y1
        return [Box(x + a, y + b, x + a + w, y + b + h) for a, b, w, h in boxes if min(w, h) <= _THICKEST + 2]

    # A rule is darker than what lies on both sides of it.
    across, down = (
        cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _block(*sides)) > _RULE_CONTRAST
        for sides in ((1, _THICKEST), (_THICKEST, 1))
    )
    # Where two rules cross, neither has paper beside it.
    across = cv2.morphologyEx(across.astype(np.uint8), cv2.MORPH_CLOSE, _block(3, 1)) | down & np.roll(
        across, 3, axis=1
    )
    down = down | across.astype(bool) & np.roll(down, 3, axis=0)
    lines = stretches(across, _SHORTEST_ACROSS * line_height, 1) + stretches(
        down, 1, _SHORTEST_DOWN * line_height
    )
    paper = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _block(_THICKEST, _THICKEST)), (9, 1))
    steps = cv2.absdiff(np.roll(paper, 2, axis=0), np.roll(paper, -2, axis=0)) > _SHADE_CONTRAST
    edges = stretches(steps, _SHORTEST_EDGE * line_height, 1)
    return Rules.of(lines, (Box(edge.x1, edge.centre[1], edge.x2, edge.centre[1]) for edge in edges))


def _block(width: float, height: float) -> Any:
    return np.ones((round(height) | 1, round(width) | 1), np.uint8)
