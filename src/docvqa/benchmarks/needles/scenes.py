"""Drawing a document. Scenery goes down first and the plates over it, so none of it shows on a plate."""

from collections.abc import Callable, Sequence
from itertools import islice
from math import ceil, floor
from pathlib import Path
from random import Random

from docvqa.benchmarks.needles import geometry
from docvqa.benchmarks.needles.canvas import Sheet, label_width, value_width
from docvqa.benchmarks.needles.geometry import NeedleSettings, Plate, Scene
from docvqa.benchmarks.needles.puzzles import Puzzle
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence

_GOODS = ("#c8553d", "#f2b134", "#4f9d69", "#3f7cac", "#8e6c8a", "#e8dab2", "#5c6b73", "#e07a9b")
_LAND = ("#d5e8c4", "#c3dcae", "#e9e2c6", "#dcd6d0", "#bfdcec")
_EDGE = 0.3


def draw_document(
    path: Path, puzzle: Puzzle, layout: Scene, settings: NeedleSettings, random: Random
) -> list[Evidence]:
    """Returns where the puzzle's trail lies: for each step, the box round the label and its value."""
    sheet, unit = Sheet(path, settings.page_size), settings.detail_size
    cells, entries = settings.grid(layout).cells(), iter(puzzle.values.items())
    found: dict[str, Evidence] = {}
    for page in range(settings.pages):
        plates = [
            _placed(entry, cell, layout, unit, random)
            for entry, cell in zip(islice(entries, len(cells)), cells, strict=True)
        ]
        sheet.begin_page()
        _SCENERY[layout](sheet, plates, random)
        sheet.pen("#555555", unit / 16)
        for plate in plates:
            sheet.rectangle(_grown(plate.box, unit / 8), "white", outline=layout != "table")
            sheet.value(plate.value, (plate.value_left, plate.baseline), unit)
            if plate.label in puzzle.trail:
                found[plate.label] = Evidence(page=page, box=_label_and_value(plate))
        # Column by column, so that a text extractor does not run a row's labels into one line.
        for plate in sorted(plates, key=lambda plate: plate.cell):
            sheet.label(plate.label, (plate.label_box.x1, plate.baseline), unit)
        sheet.end_page()
    sheet.save()
    return [found[label] for label in puzzle.trail]


def _placed(entry: tuple[str, str], cell: Box, layout: Scene, unit: int, random: Random) -> Plate:
    label, value = entry
    width, height = label_width(label, unit), geometry.LABEL_HEIGHT * unit
    inset = (geometry.MARGIN + _EDGE) * unit
    right, bottom = cell.x2 - (geometry.REACH + _EDGE) * unit, cell.y2 - inset
    if layout == "table":
        bottom = cell.centre[1] + height / 2
    else:
        right = random.uniform(cell.x1 + inset + width, right)
    if layout == "map":
        bottom = random.uniform(cell.y1 + inset + height + unit, bottom)
    return Plate(label, value, Box(right - width, bottom - height, right, bottom), cell, unit)


def _label_and_value(plate: Plate) -> Box:
    """Returns the box around a label and its value, rounded outwards so that no ink is cut off."""
    left, top, _, bottom = plate.label_box
    right = plate.value_left + value_width(plate.value, plate.unit)
    return Box(floor(left), floor(top), ceil(right), ceil(bottom))


def _grown(box: Box, margin: float) -> Box:
    return Box.around(box.centre, box.width + 2 * margin, box.height + 2 * margin)


def _table(sheet: Sheet, plates: Sequence[Plate], random: Random) -> None:
    unit, area = plates[0].unit, plates[0].cell.union(plates[-1].cell)
    sheet.rectangle(area._replace(y1=area.y1 - unit, y2=area.y1), random.choice(_GOODS), outline=False)
    sheet.pen("#777777", unit / 12)
    for plate in plates:
        sheet.rectangle(plate.cell)


def _drawing(sheet: Sheet, plates: Sequence[Plate], random: Random) -> None:
    unit = plates[0].unit
    sheet.pen("#1d3557", unit / 5)
    sheet.rectangle(_grown(sheet.box, -unit))
    sheet.pen("#1d3557", unit / 12)
    for plate in plates:
        cell = plate.cell
        y = (cell.y1 + plate.box.y1) / 2
        sheet.line([(cell.x1, y), (cell.x2, y)])
        for share in (0.2, 0.5, 0.8):
            x = cell.x1 + cell.width * (share + random.uniform(-0.05, 0.05))
            side = random.uniform(1.2, 2.6) * unit
            shape, stretch = random.choice([(sheet.ellipse, 1), (sheet.rectangle, 1.4)])
            part = Box.around((x, y), side * stretch, side)
            shape(part, "white")
            sheet.ellipse(Box.around((x, y), side / 2.5, side / 2.5), random.choice(("#1d3557", "white")))
            if share == 0.5:
                sheet.line([(x, part.y2), plate.box.centre])


def _shelf(sheet: Sheet, plates: Sequence[Plate], random: Random) -> None:
    unit = plates[0].unit
    sheet.rectangle(sheet.box, "#efe9df", outline=False)
    sheet.pen("#3d3229", unit / 16)
    for plate in plates:
        cell, top = plate.cell, plate.box.y1 - _EDGE * unit
        sheet.rectangle(cell._replace(y1=top), "#a9825a", outline=False)
        count, colour = random.randint(3, 7), random.choice(_GOODS)
        height, pitch = random.uniform(0.55, 0.92) * (top - cell.y1), (cell.width - unit) / count
        for index in range(count):
            left = cell.x1 + unit / 2 + index * pitch
            pack = Box(left, top - height, left + 0.88 * pitch, top)
            sheet.rectangle(pack, colour)
            sheet.rectangle(pack.scaled(0.45), "#fdfbf5", outline=False)


def _map(sheet: Sheet, plates: Sequence[Plate], random: Random) -> None:
    unit = plates[0].unit
    sheet.rectangle(sheet.box, "#f1efe4", outline=False)
    for plate in plates:
        patch = Box.around(plate.cell.centre, random.uniform(6, 24) * unit, random.uniform(4, 14) * unit)
        random.choice((sheet.ellipse, sheet.rectangle))(patch, random.choice(_LAND), outline=False)
    for colour, width, share in (("#8fc1e3", 1.2, 60), ("#b9b2a6", 0.3, 6), ("#e9a84c", 0.55, 25)):
        sheet.pen(colour, width * unit)
        for _ in range(1 + len(plates) // share):
            sheet.line(_wandering(random.choice(plates).cell.centre, 8 * unit, random))
    for plate in plates:
        pin = Box.around((plate.box.centre[0], plate.box.y1 - 0.7 * unit), 0.9 * unit, 0.9 * unit)
        sheet.ellipse(pin, "#c1121f", outline=False)


def _wandering(start: tuple[float, float], step: float, random: Random) -> list[tuple[float, float]]:
    place, heading = complex(*start), 1j ** random.uniform(0, 4)
    points = [start]
    for _ in range(16):
        heading *= 1j ** random.uniform(-0.3, 0.3)
        place += step * heading
        points.append((place.real, place.imag))
    return points


_SCENERY: dict[Scene, Callable[[Sheet, Sequence[Plate], Random], None]] = {
    "table": _table,
    "drawing": _drawing,
    "shelf": _shelf,
    "map": _map,
}
