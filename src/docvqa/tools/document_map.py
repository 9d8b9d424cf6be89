"""A map of the document in the first message, of a bounded length however long the document is."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar

from pydantic import Field

from docvqa.core.documents import DocumentText, Landmark, Outline
from docvqa.core.episode import Episode
from docvqa.core.solver import Feature
from docvqa.tools.base import Tool, Variable

_LONGEST_ENTRY = 90
_FILES_AT_A_GLANCE = 40


class DocumentMap(Variable):
    """A variable that lists the files, headings and captions. The first message shows as many as fit."""

    template = "tools/document_map"
    uses: ClassVar = frozenset({Feature.TEXT})
    max_characters: int = Field(4000, ge=500)

    async def value(self, episode: Episode) -> list[dict[str, Any]]:
        return entries_of(await episode.text.outline())

    async def introduction(self, name: str, episode: Episode) -> str:
        return _drawn(await episode.text.outline(), episode, self.max_characters, name=name, file=None)


class FileMap(Tool):
    """Gives the map of one file of a collection."""

    template = "tools/file_map"
    uses: ClassVar = frozenset({Feature.TEXT})
    max_characters: int = Field(6000, ge=500)

    async def run(self, episode: Episode, file: str) -> str:
        drawn = _drawn(await episode.text.outline(file), episode, self.max_characters, name=None, file=file)
        return drawn or "That file shows no headings or captions."


def _drawn(outline: Outline, episode: Episode, characters: int, name: str | None, file: str | None) -> str:
    landmarks = _landmarks(outline)
    printed = _printed_runs(outline.printed, episode.text)
    scans = [_span(run) for run in _runs(outline.scans)]
    few = characters // 10
    parts = {"printed": _fitted(list(printed), few), "scans": _fitted(scans, few)}
    parts["folders"] = _fitted(_folders(outline.files), 2 * few)
    room = characters - sum(_length(lines) for lines, _ in parts.values())
    # The shortest list goes first, and what it does not need is left to the others.
    for done, kind in enumerate(sorted(landmarks, key=lambda kind: len(landmarks[kind]))):
        parts[kind] = _listed(landmarks[kind], room // (len(landmarks) - done))
        room -= _length(parts[kind][0])
    return episode.render("loop/map", name=name, file=file, parts=parts, unsurveyed=outline.stops_at)


def _folders(files: Sequence[Landmark]) -> list[str]:
    """Counts the files under each outermost folder, if there are too many files to list."""
    counts = Counter(file.text.partition("/")[0] for file in files if "/" in file.text)
    is_needed = len(files) > _FILES_AT_A_GLANCE
    return [f"{_quoted(folder + '/')} ({count:,})" for folder, count in counts.items() if is_needed]


def entries_of(outline: Outline) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "page": mark.page, "text": mark.text}
        | ({"level": mark.level} if kind == "heading" else {})
        for kind, marks in _landmarks(outline).items()
        for mark in marks
    ]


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
    return f"{mark.page}: {_quoted(mark.text)}"


def _quoted(text: str) -> str:
    """Shortens a text and puts it in quotes, since the document wrote it."""
    short = text if len(text) <= _LONGEST_ENTRY else text[: _LONGEST_ENTRY - 1] + "…"
    return json.dumps(short, ensure_ascii=False)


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
