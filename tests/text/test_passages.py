"""A hit can be used as it is: it has its heading, its table's columns and units, and what it leads in to."""

import pytest
from reportlab.lib.utils import ImageReader

from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.text import OpenText, TextLayer, TextStore
from docvqa.text.find import tables
from tests.pages.samples import noise, pdf
from tests.text.test_tables import set_out

FILLER = "and the pilots of the harbour went about their work as in any other season of"


def two_periods():
    return [
        (50, 100, "For the Fourth Quarter"),
        (50, 120, "Wages fell to 23.6% of sales, since the quay was closed for a month."),
        (50, 400, "For the Full Year"),
        (50, 420, "Wages fell to 23.5% of sales, since a crane took over from the crew."),
    ]


@pytest.fixture(params=["alone", "in a collection"])
def text_with(request, tmp_path):
    async def text(*pages):
        paths = [pdf(tmp_path / "a.pdf", *pages)]
        if request.param != "alone":
            paths.append(pdf(tmp_path / "b.pdf", [(50, 50, "Nothing")]))
        document = await store.open(FileDocument("doc", paths))
        assert document.is_collection == (request.param != "alone")
        return OpenText(TextStore(TextLayer(), tmp_path / "cache"), document)

    with PageStore(PagesConfig(), tmp_path / "cache", tmp_path / "images") as store:
        yield text


async def test_a_passage_that_is_nearly_as_good_comes_too_and_each_has_its_heading(text_with):
    text = await text_with(two_periods())
    [hit] = await text.search_pages("wages fell", 5)
    assert {(one.heading, one.text[14:19]) for one in (hit, hit.also)} == {
        ("For the Fourth Quarter", "23.6%"),
        ("For the Full Year", "23.5%"),
    }
    [hit] = await text.search_pages("wages crane crew", 5)
    assert (hit.heading, hit.also, hit.origin) == ("For the Full Year", None, "layer")


async def test_a_heading_or_a_lead_in_brings_what_follows(text_with):
    items = [(60, 125, "• Towage rose by a tenth."), (60, 137, "• Pilotage fell by half.")]
    section = [(50, 300, "Dredging"), (50, 325, "The channel is now nine metres deep.")]
    text = await text_with([(50, 100, "The notable changes were as follows:"), *items, *section])
    assert (await text.search_pages("notable changes", 1))[0].text.endswith(
        "tenth.\n• Pilotage fell by half."
    )
    assert (await text.search_pages("dredging", 1))[
        0
    ].text == "Dredging\nThe channel is now nine metres deep."


async def test_of_a_long_table_come_the_rows_that_match_unless_its_title_is_asked_for(text_with):
    rows = [
        ("", "2023", "2022"),
        *((f"Berth number {n} on the east quay", "1,200", "950") for n in range(40)),
    ]
    rows[3], rows[37] = ("Towage inwards", "71", "72"), ("Towage outwards", "81", "82")
    text = await text_with([(50, 60, "Harbour dues"), *set_out(rows, (50, 300, 400), top=80)])
    [hit] = await text.search_pages("towage", 1)
    lines = hit.text.split("\n")
    assert lines[:2] == ["Harbour dues", " | 2023 | 2022"] and "…" in lines and len(hit.text) < 800
    assert {"Towage inwards | 71 | 72", "Towage outwards | 81 | 82"} <= set(lines) and hit.also is None
    assert lines[-1] == f"[The table has {41 - sum(' | ' in line for line in lines)} more rows.]"
    [hit] = await text.search_pages("harbour dues", 1)
    assert hit.text.count("\n") == 41 and "more rows" not in hit.text


async def test_a_row_that_grep_finds_has_the_columns_and_caption_of_its_own_table(text_with):
    def table(top, title, *years):
        rows = [("", *years), ("Fees", "40", "45"), ("Total", "100", "100")]
        return [(50, top, title), *set_out(rows, (50, 300, 400), top=top + 20)]

    text = await text_with([*table(100, "North", "2022", "2023"), *table(400, "South", "2021", "2020")])
    assert [(hit.caption, hit.columns, hit.text) for hit in await text.grep("total")] == [
        ("North", ["", "2022", "2023"], "Total | 100 | 100"),
        ("South", ["", "2021", "2020"], "Total | 100 | 100"),
    ]


async def test_grep_examines_each_page_of_a_long_table_once(text_with, monkeypatch):
    rows = [(f"Berth {name}", "12", "14") for name in "ABC"]
    first = [(50, 80, "Table 1. Dues"), *set_out([("Place", "Spring", "Autumn"), *rows], (50, 200, 300))]
    text = await text_with(first, *[set_out(rows, (50, 200, 300), top=60)] * 20)
    await text.grep("nothing")
    examined, continues = [], tables._continues
    monkeypatch.setattr(tables, "_continues", lambda *parts: examined.append(1) or continues(*parts))
    hits = await text.grep("berth b")
    assert [(hit.caption, hit.columns[2]) for hit in hits] == [("Table 1. Dues", "Autumn")] * 21
    assert len(examined) == 20
    assert [hit.caption for hit in await text.search_pages("berth", 21) if hit.page] == ["Table 1. Dues"] * 20


async def test_grep_spans_a_long_paragraph_and_not_two_items(text_with):
    lines = ["• Towage rose", *[FILLER] * 9, "the marketing year.", "• Pilotage fell."]
    text = await text_with([(50, 100 + 12 * n, line) for n, line in enumerate(lines)])
    [hit] = await text.grep("towage.*marketing")
    assert hit.text == " ".join(lines[:-1]) and not await text.grep("marketing.*pilotage")


async def test_the_words_hidden_in_a_scan_are_not_called_the_layer(text_with):
    def scan(canvas):
        canvas.drawImage(ImageReader(noise((600, 800), "L")), 0, 0, 600, 800)
        canvas.drawString(50, 700, "Towage costs 860", mode=3)

    assert [hit.origin for hit in await (await text_with(scan)).grep("towage")] == ["ocr"]
