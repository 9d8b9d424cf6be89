"""Reads the boxes that a model writes in its reply."""

import re

from docvqa.core.models import BoxConvention

_NUMBER = r"-?(?:\d{1,9}(?:\.\d++)?|\.\d++)"
_GROUP = rf"\s*+({_NUMBER})\s*+"
_FOUR = ",".join([_GROUP] * 4)
_LISTS = re.compile(
    rf"[\[(]{_FOUR}[\])]"
    # Two corners, as Qwen writes them between its box tokens.
    rf"|[\[(]{_GROUP},{_GROUP}[\])]\s*+(?:,|to|-)?\s*+[\[(]{_GROUP},{_GROUP}[\])]"
    rf"|(?:^|<box>|[\[(])[ ]*+{'[ ,]++'.join([f'({_NUMBER})'] * 4)}[ ]*+(?:$|</box>|[\])])",
    re.M,
)
_NAMED = re.compile(rf"""\b([a-z]\w{{0,5}})["']?\s*+[:=]\s*+["']?({_NUMBER})""", re.I)
_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)
_CORNER_AND_SIZE = (("x", "y", "width", "height"), ("x", "y", "w", "h"), ("left", "top", "width", "height"))
_NOTHING_THERE = re.compile(
    r"^\W*+no\b|\b(?:none|nothing|there (?:is|are) no|no (?:such|instances?))\b|\[\s*+\]"
    r"|(?:not|n['’]t) (?:be )?(?:found|find|present|visible|shown?|see|contain|appear|in the image)",
    re.I,
)


def boxes_in(text: str, convention: BoxConvention) -> list[list[float]]:
    """Returns each box's four numbers in the order of `convention`, also where the reply names them."""
    if boxes := listed_boxes(text):
        return boxes
    named = _named_boxes(text)
    return [[y1, x1, y2, x2] for x1, y1, x2, y2 in named] if convention == "yxyx_1000" else named


def listed_boxes(text: str) -> list[list[float]]:
    return [[float(number) for number in found if number] for found in _LISTS.findall(text)]


def says_nothing_is_there(text: str) -> bool:
    """Whether a reply without a box denies that there is one, and holds no four numbers that might be one."""
    return bool(_NOTHING_THERE.search(text)) and len(re.findall(_NUMBER, text)) < 4


def _named_boxes(text: str) -> list[list[float]]:
    boxes = []
    fields: dict[str, float] = {}
    for name, number in _NAMED.findall(text):
        fields[name.lower().replace("_", "")] = float(number)
        for names in (*_CORNERS, *_CORNER_AND_SIZE):
            if all(one in fields for one in names):
                a, b, c, d = (fields[one] for one in names)
                boxes.append([a, b, c, d] if names in _CORNERS else [a, b, a + c, b + d])
                fields = {}
    return boxes
