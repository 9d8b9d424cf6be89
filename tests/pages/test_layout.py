import random

import pytest

from docvqa.pages import FileDocument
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
