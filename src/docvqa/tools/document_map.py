"""A map of the document in the first message, of a bounded length however long the document is."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar

from pydantic import Field

from docvqa.core.documents import DocumentText, Landmark, Outline
from docvqa.core.episode import Episode
from docvqa.core.solver import Feature
from docvqa.tools.base import Variable

_LONGEST_ENTRY = 90


class DocumentMap(Variable):
    """A variable that lists the files, headings and captions. The first message shows as many as fit."""

    template = "tools/document_map"
    uses: ClassVar = frozenset({Feature.TEXT})
    max_characters: int = Field(4000, ge=500)

    async def value(self, episode: Episode) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "page": mark.page, "text": mark.text}
            for kind, marks in _landmarks(await episode.text.outline()).items()
            for mark in marks
        ]

    async def introduction(self, name: str, episode: Episode) -> str:
        outline = await episode.text.outline()
        landmarks = _landmarks(outline)
        printed = _printed_runs(outline.printed, episode.text)
        scans = [_span(run) for run in _runs(outline.scans)]
        few = self.max_characters // 10
        parts = {"printed": _fitted(list(printed), few), "scans": _fitted(scans, few)}
        room = self.max_characters - sum(_length(lines) for lines, _ in parts.values())
        # The shortest list goes first, and what it does not need is left to the others.
        for done, kind in enumerate(sorted(landmarks, key=lambda kind: len(landmarks[kind]))):
            parts[kind] = _listed(landmarks[kind], room // (len(landmarks) - done))
            room -= _length(parts[kind][0])
        return episode.render("loop/map", name=name, parts=parts, unsurveyed=outline.stops_at)


def _landmarks(outline: Outline) -> dict[str, Sequence[Landmark]]:
    return {"file": outline.files, "heading": outline.headings, "caption": outline.captions}


def _length(lines: Iterable[str]) -> int:
    """Counts the characters of lines, with their separators."""
    return sum(len(line) + 2 for line in lines)


def _listed(marks: Sequence[Landmark], room: int) -> tuple[list[str], int]:
    """Returns the lines that fit and how many are left out. The deepest levels give way first."""
    kept = marks
    for level in sorted({mark.level for mark in marks}, reverse=True)[1:]:
        shallower = [mark for mark in marks if mark.level <= level]
        fits = _length(map(_entry, kept)) <= room
        if fits or sum(len(_entry(mark)) for mark in shallower) < room / 4:
            break
        kept = shallower
    lines, _ = _fitted([_entry(mark) for mark in kept], room)
    return lines, len(marks) - len(lines)


def _entry(mark: Landmark) -> str:
    """Formats a landmark, in quotes since the document wrote it."""
    text = mark.text if len(mark.text) <= _LONGEST_ENTRY else mark.text[: _LONGEST_ENTRY - 1] + "…"
    return f"{mark.page}: {json.dumps(text, ensure_ascii=False)}"


def _fitted(lines: list[str], room: int) -> tuple[list[str], int]:
    """Keeps every nth line, so that they span the document, and counts those that are left out."""
    step = max(1, _length(lines) // max(1, room))
    while step <= len(lines) and _length(lines[::step]) > room:
        step += 1
    kept = lines[::step] if _length(lines[::step]) <= room else []
    return kept, len(lines) - len(kept)


def _printed_runs(printed: Mapping[int, str], text: DocumentText) -> Iterator[str]:
    """Describes the runs of pages whose printed number is not their place in their file."""
    odd = {}
    for page, label in printed.items():
        _, usual = text.file_of(page) or ("", page + 1)
        if label != str(usual):
            odd[page] = label
    for _, run in groupby(odd, lambda n: int(odd[n]) - n if odd[n].isdecimal() else None):
        first, *rest = run
        labels = dict.fromkeys(json.dumps(odd[n][:12], ensure_ascii=False) for n in (first, *rest[-1:]))
        yield f"{_span([first, *rest])} as {' to '.join(labels)}"


def _runs(numbers: Iterable[int]) -> Iterator[list[int]]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        yield [number for _, number in run]


def _span(pages: Sequence[int]) -> str:
    return f"{pages[0]}-{pages[-1]}" if len(pages) > 1 else str(pages[0])
