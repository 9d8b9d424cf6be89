from itertools import pairwise
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader

from docvqa.core.geometry import Box
from docvqa.text import Auto
from docvqa.text.ocr.tiles import OVERLAP, TILE, LineShape, has_other_marks, is_blank, joined, tiles_of
from tests.pages.samples import pdf
from tests.support.lab import agent, code, submit_output
from tests.text.scans import inside, printed

SLIDES = (
    Path(__file__).parents[3] / "shared/mmlongbench/documents/reportq32015-151009093138-lva1-app6891_95.pdf"
)


def outline(box, tile):
    x1, y1, x2, y2 = box
    return LineShape([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], tile)


@pytest.mark.parametrize("length", [1, OVERLAP, TILE, TILE + 1, 15695])
def test_tiles_cover_the_page_and_overlap(length):
    tiles = tiles_of((length, 10))
    assert (tiles[0].x1, tiles[-1].x2) == (0, length)
    assert all(tile.width <= TILE for tile in tiles)
    assert [a.x2 - b.x1 for a, b in pairwise(tiles)] == [OVERLAP] * (len(tiles) - 1)


def test_a_line_seen_by_two_tiles_is_joined_but_not_with_its_neighbour():
    left, right = Box(0, 0, 1200, 500), Box(1000, 0, 2200, 500)
    halves = [outline((300, y, 1200, y + 30), left) for y in (100, 126)]
    halves += [outline((1000, y, 1700, y + 30), right) for y in (100, 126)]
    assert [line.box.rounded() for line in joined(halves)] == [(300, 100, 1700, 130), (300, 126, 1700, 156)]


def test_only_what_could_be_writing_is_sent_to_ocr():
    image, boxes = printed((600, 300), {"Page 12": (20, 20), "Total due": (20, 100)})
    image.paste("red", (300, 150, 500, 250))
    page = Box.of(image.size)
    assert has_other_marks(image, page, boxes[:1]) and not has_other_marks(image, page, boxes)
    assert is_blank(Image.new("RGB", (50, 50), "beige")) and not is_blank(image)


def test_a_run_finds_the_words_of_a_scan_whose_text_layer_is_a_stamp(lab):
    scan, _ = printed((600, 400), {"The harbour closes at noon": (40, 60)})

    def stamped(canvas):
        canvas.drawImage(ImageReader(scan), 0, 0, 300, 200)
        canvas.drawString(200, 20, "ACME-000417")

    pdf(lab.folder / "scan.pdf", [(20, 20, "Cover")], stamped, size=(300, 200))
    lab.questions({"id": "q", "question": "When?", "answer": "noon", "document": "scan.pdf"})
    cell = code("print(search('harbour')[0]['page'], page_texts)")
    record = lab.solve(agent(cell, submit_output), "solver=rvlm_ocr_ablation")
    assert record.answer == r"1 ['Cover', 'The harbour closes at noon\n\nACME-000417']"
    assert len(list(lab.folder.glob("cache/text-v2/ocr/*/page_*.md"))) == 2


@pytest.mark.real
async def test_small_print_across_the_seams_of_a_large_page_is_read_once_and_whole(text_of, tmp_path):
    size = (5000, 3000)
    first = tiles_of(size)[0]
    lines = {
        "Pressure relief valve number 4471 opens at twelve bar and closes again at nine": (
            first.x2 - 500,
            300,
        ),
        "Drain cock 88": (200, first.y2 - 14),
    }
    image, boxes = printed(size, lines, height=20)
    image.save(tmp_path / "plan.png")
    text = await text_of(tmp_path / "plan.png", Auto())
    assert await text.page_texts() == ["\n\n".join(lines)]
    for line, box in zip(lines, boxes, strict=True):
        (hit,) = await text.search(line, 5)
        assert inside(box, hit.box) and hit.box.area < 3 * box.area


@pytest.mark.real
@pytest.mark.parametrize("angle", [90, 180, 270])
async def test_turned_text_is_read(text_of, tmp_path, angle):
    image, _ = printed((736, 736), {"Annual rainfall in millimetres": (40, 60)})
    image.rotate(angle).save(tmp_path / "page.png")
    text = await text_of(tmp_path / "page.png", Auto())
    assert await text.page_texts() == ["Annual rainfall in millimetres"]


@pytest.mark.real
@pytest.mark.skipif(not SLIDES.exists(), reason="needs a local MMLongBench-Doc sample")
async def test_a_phrase_on_an_image_only_pdf_is_found_with_a_box_that_holds_it(text_of, tmp_path):
    with pypdfium2.PdfDocument(SLIDES) as slides, pypdfium2.PdfDocument.new() as some:
        some.import_pages(slides, [6, 12])
        some.save(tmp_path / "slides.pdf")
    text = await text_of(tmp_path / "slides.pdf", Auto())
    (hit,) = await text.search("Bluebird award", 1)
    view = text.document.views[hit.page]
    assert hit.page == 1 and hit.box.area < Box.of(view.size).area / 8
    (await text.document.pixels(view.region(hit.box))).save(tmp_path / "crop.png")
    crop = await text_of(tmp_path / "crop.png", Auto(), id="crop")
    assert "Bluebird award" in (await crop.page_texts())[0]
