import random

import pikepdf
import pytest

from docvqa.core.geometry import Box
from docvqa.pages import FileDocument
from docvqa.pages.layout import Piece, blocks_of
from tests.pages.samples import noise, pdf, saved


@pytest.fixture
def blocks(tmp_path, store):
    async def read(strings):
        document = await store.open(FileDocument("doc", [pdf(tmp_path / "doc.pdf", strings)]))
        return [block.text for block in (await document.layer(0)).blocks]

    return read


async def test_columns_do_not_interleave_even_when_the_file_draws_them_so(blocks):
    def line(side, n):
        return f"{side} line {n} of the running text in this paper"

    body = [
        (x, 100 + 12 * n + 20 * (n // 3), line(side, n))
        for n in range(6)
        for x, side in ((310, "right"), (100, "left"))
    ]
    title = "A title that is long enough to span both of the columns"
    expected = [line(side, n) for side in ("left", "right") for n in range(6)]
    assert "\n".join(await blocks([*body, (170, 60, title)])).splitlines() == [title, *expected]


async def test_table_rows_stay_rows_even_when_the_file_draws_columns(blocks):
    rows = [("Item", "Maker", "2024"), ("Bolts", "Acme", "1,200"), ("Washers and nuts", "Zenith", "(35)")]
    cells = [(x, 100 + 16 * n, row[c]) for c, x in enumerate((50, 220, 520)) for n, row in enumerate(rows)]
    assert await blocks(cells) == [" | ".join(row) for row in rows]


async def test_labels_that_stand_apart_are_blocks_of_their_own(blocks):
    labels = [(40 + 110 * x, 50 + 45 * y, f"Valve V-{y}{x}") for y in range(9) for x in range(5)]
    assert await blocks(labels[::-1]) == [text for _, _, text in labels]


async def test_a_list_marker_stays_with_its_item(blocks):
    assert await blocks([(50, 100, "(1)"), (80, 100, "Restated.")]) == ["(1) Restated."]


async def test_a_blank_page_has_no_blocks_and_an_image_has_no_layer(tmp_path, store, blocks):
    assert await blocks([]) == []
    image = await store.open(FileDocument("image", [saved(noise((9, 9)), tmp_path / "a.png")]))
    assert await image.layer(0) is None


async def test_labels_on_a_crowded_map_are_not_mistaken_for_a_table(blocks):
    rng = random.Random(0)
    labels = [
        (5 + 75 * x + rng.uniform(0, 30), 30 + 25 * y, f"L{y:03}{x}") for y in range(30) for x in range(7)
    ]
    assert await blocks(labels) == [text for _, _, text in labels]


@pytest.mark.parametrize("marker", ["•", "1.", "(a)"])
async def test_each_item_of_a_list_is_a_block(blocks, marker):
    item = [f"{marker} Sales rose in the harbour, as they did on May", "12. Towage stayed as it was."]
    lines = [(50, 100 + 12 * n, line) for n, line in enumerate(item * 3)]
    assert await blocks(lines) == ["\n".join(item)] * 3


async def test_a_bullet_that_is_drawn_begins_an_item_and_a_point_of_a_chart_does_not(blocks):
    def page(canvas):
        for n, line in enumerate(["Sales rose in the", "first year.", "Wages fell."]):
            canvas.drawString(60, 700 - 12 * n, line)
        canvas.drawString(60, 400, "12.5")
        for y in (700, 676, 400):
            canvas.circle(52, y + 3, 1.6, stroke=0, fill=1)

    assert await blocks(page) == ["• Sales rose in the\nfirst year.", "• Wages fell.", "12.5"]


async def test_a_bullet_of_a_symbol_font_is_spelt_as_one(tmp_path, store):
    path = pdf(tmp_path / "doc.pdf", [(50, 100, "# Sales rose.")])
    with pikepdf.open(path, allow_overwriting_input=True) as document:
        mapping = b"begincmap 1 begincodespacerange <00> <ff> endcodespacerange "
        mapping += b"1 beginbfchar <23> <f0b7> endbfchar endcmap"
        document.pages[0].Resources.Font.F1.ToUnicode = document.make_stream(mapping)
        document.save()
    layer = await (await store.open(FileDocument("doc", [path]))).layer(0)
    assert next(iter(layer.shown)).text == "\uf0b7" and layer.blocks[0].text == "• Sales rose."


def test_the_raised_ending_of_an_ordinal_stays_with_its_number():
    words = [("1", 0, 10), ("st", 10.5, 19), ("Quarter", 25, 90), ("12", 96, 116), ("st", 122, 137)]
    [block] = blocks_of([Piece(text, Box(x1, 0, x2, 20)) for text, x1, x2 in words])
    assert block.text == "1st Quarter 12 st"


def test_signs_that_are_drawn_after_their_line_go_into_its_gaps():
    def line(top, *words):
        return [Piece(text, Box(x1, top, x2, top + 15)) for text, x1, x2 in words]

    first = line(0, ("At", 0, 12), ("48", 15, 27), (",", 43, 46), ("pay", 49, 67), ("℃", 30, 43))
    second = line(16, ("500", 8, 26), ("or", 29, 39), ("more", 57, 80), ("₹", 0, 8), ("✓", 42, 54))
    assert [block.text for block in blocks_of(first + second)] == ["At 48 ℃, pay\n₹500 or ✓ more"]
