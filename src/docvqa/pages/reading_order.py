"""Reading order: top to bottom and left to right, except that columns of prose are read one by one."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from docvqa.core.geometry import Box

_X, _Y = 0, 1
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Region(NamedTuple):
    box: Box
    prose: bool
    number: int


def in_reading_order(regions: list[Region]) -> list[Region]:
    ordered: list[Region] = []
    pending = [regions]
    while pending:
        group = pending.pop()
        parts = _parts(group)
        if len(parts) > 1:
            pending += reversed(parts)
        else:
            ordered += sorted(group, key=lambda region: (region.box.y1, region.box.x1))
    return ordered


def is_right_to_left(text: str) -> bool:
    count = 0 if text.isascii() else len(RIGHT_TO_LEFT.findall(text))
    return count > 0 and 2 * count > sum(map(str.isalpha, text))


def in_logical_order(parts: Sequence[str], separator: str) -> str:
    """Joins the words of a line, or the letters of a word, that are given from left to right."""
    kinds = "".join(map(_direction, parts))
    base = "R" if is_right_to_left("".join(parts)) else "L"
    # Digits run to the right within a word. A whole number is placed like the words around it.
    kinds = re.sub("LD+", lambda run: "L" * len(run[0]), kinds) if separator else kinds.replace("D", "L")
    kinds = re.sub(r"(?<=([LR]))[ND]+(?=\1)", lambda run: run[1] * len(run[0]), kinds)
    runs = []
    for kind, run in groupby(zip(re.sub("[ND]", base, kinds), parts, strict=True), lambda pair: pair[0]):
        runs.append(separator.join([part for _, part in run][:: -1 if kind == "R" else 1]))
    return separator.join(runs[:: -1 if base == "R" else 1])


def _direction(text: str) -> str:
    """Says whether text is right to left, left to right, digits or neutral."""
    classes = set(map(unicodedata.bidirectional, text))
    if classes & {"R", "AL"}:
        return "R"
    if "L" in classes:
        return "L"
    return "D" if classes & {"EN", "AN"} else "N"


def _parts(regions: list[Region]) -> list[list[Region]]:
    bands = _cut(regions, _Y)
    columns = _cut(regions, _X)
    if len(bands) == 1 or _is_prose(columns):
        return columns
    if not any(region.prose for region in regions):
        return bands
    # Paragraphs in two columns may happen to end level: bands that share a gutter belong together.
    sections: list[list[list[Region]]] = []
    for band in bands:
        if sections and len(_cut([*_flat(sections[-1]), *band], _X)) > 1:
            sections[-1].append(band)
        else:
            sections.append([band])
    parts: list[list[Region]] = []
    for section in sections:
        parts += [_flat(section)] if _is_prose(_cut(_flat(section), _X)) else section
    return parts


def _is_prose(columns: list[list[Region]]) -> bool:
    return sum(any(region.prose for region in column) for column in columns) > 1


def _flat(bands: list[list[Region]]) -> list[Region]:
    return [region for band in bands for region in band]


def _cut(regions: list[Region], axis: int) -> list[list[Region]]:
    """Splits regions into groups with clear space between them along the axis."""
    groups: list[list[Region]] = []
    end = -math.inf
    for region in sorted(regions, key=lambda region: region.box[axis]):
        if region.box[axis] >= end:
            groups.append([])
        groups[-1].append(region)
        end = max(end, region.box[axis + 2])
    return groups
