"""The map has whole headings and captions in many languages, and the figures have no banners."""

import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader

from docvqa.pages.captions import CAPTION, REFERENCE, name_of
from tests.pages.samples import pdf
from tests.text.scans import FILES, PROSE
from tests.text.test_tables import set_out


def paragraph(top):
    words = PROSE.split()
    return [(50, top + n, " ".join(words[n : n + 12])) for n in range(0, len(words), 12)]


def in_sizes(*lines):
    def page(canvas):
        for size, (x, y, text) in lines:
            canvas.setFont("Helvetica", size)
            canvas.drawString(x, 800 - y, text)

    return page


async def test_a_heading_on_three_lines_is_one_and_a_pull_quote_is_none(tmp_path, text_of):
    heading = [(20, (50, 60, "SCHOOL OF")), (40, (50, 105, "SCIENCE")), (20, (50, 140, "AND ENGINEERING"))]
    quote = [(18, (50, 400, "“I found my calling in")), (18, (50, 422, "the first week here.”"))]
    body = [(10, line) for line in paragraph(200) + paragraph(600)]
    text = await text_of(pdf(tmp_path / "a.pdf", in_sizes(*heading, *quote, (20, (50, 570, "Fees")), *body)))
    assert [one.text for one in (await text.outline()).headings] == [
        "SCHOOL OF SCIENCE AND ENGINEERING",
        "Fees",
    ]


async def test_german_captions_are_found_as_english_ones_are(text_of):
    german, english = [await text_of(FILES / f"captions-{language}.pdf") for language in ("de", "en")]
    captions = (await german.outline()).captions
    assert (
        [one.page for one in captions]
        == [one.page for one in (await english.outline()).captions]
        == [0, 1, 2, 3]
    )
    assert captions[0].text == "Abbildung 1: Umsatz je Region"
    assert [one.caption for one in await german.figures(range(4))] == [one.text for one in captions]
    for query in ("Abbildung 2", "Figure 2"):
        assert (await german.search_pages(query, 1))[0].text == "Abbildung 2: Kosten je Werk"


@pytest.mark.parametrize(
    ("caption", "sentence", "kind"),
    [
        ("Tabelle 3: Kosten", "Tabelle 3 zeigt die Kosten", "tab"),
        ("Tableau 3 – Coûts", "Tableau 3 énumère les coûts", "tab"),
        ("Figura 3. Costes", "Figura 3 muestra los costes", "fig"),
        ("Tabella 3 Costi", "Tabella 3 mostra i costi", "tab"),
        ("Gráfico 3: Custos", "Gráfico 3 mostra os custos", "gra"),
        ("Figuur 3: Kosten", "Figuur 3 toont de kosten", "fig"),
        ("Rys. 3. Koszty", "Rys. 3 pokazuje koszty", "fig"),
        ("Таблица 3 — Расходы", "Таблица 3 показывает расходы", "tab"),
        ("图3 各地区销售额", "图3显示了销售额", "fig"),
        ("表３：費用", "表3は費用を示す", "tab"),
    ],
)
def test_a_caption_is_told_from_a_sentence_that_names_it(caption, sentence, kind):
    assert name_of(CAPTION.match(caption)) == name_of(REFERENCE.search(sentence)) == (kind, "3")
    assert not CAPTION.match(sentence)


async def test_a_caption_directly_under_a_paragraph_is_listed_and_a_sentence_is_not(tmp_path, text_of):
    running = [
        (50, 300, "The fees of the harbour for the year are given in"),
        (50, 312, "Table 3. They rose again."),
    ]
    text = await text_of(pdf(tmp_path / "a.pdf", [*paragraph(100), (50, 184, "Table 2. Fees"), *running]))
    assert [one.text for one in (await text.outline()).captions] == ["Table 2. Fees"]


async def test_the_title_of_a_long_table_is_in_the_map_and_brings_its_table(tmp_path, text_of):
    rows = [("", "2023", "2022"), *((f"Asset {name}", "1,200", "950") for name in "ABCDEFGHIJ")]
    page = [(50, 70, "Consolidated Balance Sheets"), *set_out(rows, (50, 300, 400)), *paragraph(400)]
    text = await text_of(pdf(tmp_path / "a.pdf", page))
    assert [one.text for one in (await text.outline()).captions] == ["Consolidated Balance Sheets"]
    for search in (text.search, text.search_pages):
        [hit] = await search("balance sheets", 1)
        assert "| 2023 | 2022\nAsset A | 1,200 | 950" in hit.text


async def test_a_banner_on_every_page_is_no_figure(tmp_path, text_of):
    def page(number):
        def draw(canvas):
            canvas.drawImage(ImageReader(Image.new("RGB", (60, 8), "navy")), 0, 720, 600, 80)
            for n in range(4):
                canvas.rect(150 * n, 0, 150, 60, fill=1)
            if number == 2:
                canvas.drawImage(ImageReader(Image.new("RGB", (40, 30), "green")), 100, 300, 200, 150)

        return draw

    text = await text_of(pdf(tmp_path / "a.pdf", *map(page, range(5))))
    assert [(one.page, one.box.rounded()) for one in await text.figures(range(5))] == [
        (2, (200, 700, 600, 1000))
    ]


async def test_a_line_alone_over_prose_is_a_heading_unless_it_is_on_every_page(tmp_path, text_of):
    pages = [[(50, 80, "Harbour Report"), *paragraph(100)] for _ in range(4)]
    pages[1] += [
        (50, 380, "Share Repurchases"),
        *paragraph(400),
        (50, 600, "See the notes."),
        *paragraph(620),
    ]
    text = await text_of(pdf(tmp_path / "a.pdf", *pages))
    assert [(one.page, one.text) for one in (await text.outline()).headings] == [(1, "Share Repurchases")]


async def test_a_sections_heading_is_whole_and_a_tick_box_is_none(tmp_path, text_of):
    heading = [(11, (50, 60, "ITEM 7. DISCUSSION OF THE RESULTS OF")), (11, (50, 73, "OPERATIONS"))]
    body = [(10, line) for line in paragraph(200)]
    text = await text_of(
        pdf(tmp_path / "a.pdf", in_sizes(*heading, *body, (16, (50, 500, "[x] Smaller company"))))
    )
    assert [one.text for one in (await text.outline()).headings] == [
        "ITEM 7. DISCUSSION OF THE RESULTS OF OPERATIONS"
    ]
