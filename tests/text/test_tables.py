"""Every cell of a table keeps its row and its column, in the page's text, in hits and in `table(page)`."""

import itertools
import os
import re
from pathlib import Path
from random import Random

import pypdfium2
import pytest
import yaml
from PIL import Image
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import Table

from docvqa.core.geometry import Box
from docvqa.pages.layout import Piece, blocks_of
from docvqa.pages.tables.rules import Rules
from docvqa.pages.tables.text import cells_of, row_text
from docvqa.text import Auto
from tests.pages.samples import pdf
from tests.solvers.navigating import TABLE, values, write_report
from tests.support.lab import answer_at_once
from tests.text.scans import FILES, PROSE, text_folder, words_on


def set_out(rows, columns, top=100, pitch=16):
    """Cells as strings for `pdf`, each flush left in its column."""
    return [
        (x, top + pitch * n, cell)
        for n, row in enumerate(rows)
        for x, cell in zip(columns, row, strict=True)
        if cell
    ]


async def grids(text, page=0):
    return [[table.columns, *table.rows] for table in await text.tables(page)]


def grid(*lines):
    return [line.split("|") for line in lines]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        (
            "blank-cells",
            grid(
                "Date|Details|Paid out|Paid in|Balance",
                "02 May|Rent|700.00||1,300.00",
                "03 May|Transfer||250.00|1,550.00",
                "04 May|Transfer|250.00||1,300.00",
            ),
        ),
        (
            "currency-columns",
            grid(
                "|2025|2024|2023",
                "Boat hire|$ 48,210|$ 41,775|$ 39,020",
                "Repairs|7,340|6,915|5,480",
                "Interest paid|(1,265)|(980)|(1,410)",
                "Wages|(56,900)|(44,300)|(40,150)",
                "Net result|$ (2,615)|$ 3,410|$ 2,940",
            ),
        ),
        (
            "spanning-header",
            grid(
                "Site|Adults Spring|Adults Summer|Adults Autumn|Children Spring|Children Summer",
                "Mill|412|958|377|140|615",
                "Forge|288|731|254|96|402",
                "Kiln|175|509|163|71|338",
            ),
        ),
        (
            "wrapped-cells",
            grid(
                "Service|Applies to|Fee",
                "Replacement of a lost gate key|Tenants of the east moorings|35.00",
                "Winter storage under cover|Boats shorter than nine metres|410.00",
                "Winter storage in the open yard|Boats longer than nine metres|265.00",
            ),
        ),
    ],
)
async def test_the_grid_and_the_text_agree_with_the_page(text_of, name, wanted):
    text = await text_of(FILES / f"{name}.pdf")
    assert await grids(text) == [wanted]
    assert "\n".join(map(" | ".join, wanted)) in (await text.page_texts())[0]


async def test_a_watermark_is_no_cell_and_moves_no_row(text_of):
    text = await text_of(FILES / "watermark.pdf")
    [table] = await text.tables(0)
    amounts = [[f"{9000 + 137 * n:,}", f"{7000 + 91 * n:,}", f"{4000 + 53 * n:,}"] for n in range(12)]
    assert [row[1:] for row in table.rows] == amounts and "DRAFT" not in str(table)
    assert "DRAFT" in (await text.page_texts())[0]


async def test_a_continued_table_has_the_columns_of_its_first_page(text_of):
    text = await text_of(FILES / "continued-table.pdf")
    [first], [second] = await text.tables(0), await text.tables(1)
    assert second.columns == first.columns == ["Parish", "Requested", "Approved", "Paid"]
    assert second.caption == "Table 1. Grants by parish" and second.page == 1
    assert [row[1] for row in first.rows + second.rows][:44] == [f"{9000 + 137 * n:,}" for n in range(44)]
    for search in (text.search, text.search_pages):
        [hit] = await search(second.rows[1][0], 1)
        assert hit.page == 1 and hit.text.startswith("Parish | Requested | Approved | Paid\n")


async def test_a_new_table_on_the_next_page_keeps_its_own_columns(tmp_path, text_of):
    rows = [("Hall", "12", "14"), ("Yard", "7", "9")]
    first = set_out([("Room", "Length", "Width"), *rows], (50, 200, 300), top=700)
    second = set_out([("Room", "Doors", "Windows"), *rows], (50, 200, 300), top=60)
    captioned = [(50, 40, "Table 3. Others"), *set_out(rows, (50, 200, 300), top=60)]
    text = await text_of(pdf(tmp_path / "a.pdf", first, second, captioned))
    assert [(await text.tables(page))[0].columns for page in (1, 2)] == [
        ["Room", "Doors", "Windows"],
        [""] * 3,
    ]


async def test_a_corrected_page_gives_its_own_tables(tmp_path, text_of):
    path = FILES / "blank-cells.pdf"
    await (await text_of(path)).page_texts()
    page = text_folder(tmp_path, path, "ocr-text-layer") / "page_0.md"
    markdown = "## Fees\n\n| Age | 18 | 65 |\n|---|--:|--:|\n| Day | 4 |  |\n"
    page.write_text(f"{page.read_text().replace('700.00', '750.00')}\n\n{markdown}")
    statement, fees = await (await text_of(path)).tables(0)
    assert statement.rows[0] == ["02 May", "Rent", "750.00", "", "1,300.00"]
    assert (fees.caption, fees.columns, fees.rows) == ("Fees", ["Age", "18", "65"], [["Day", "4", ""]])


@pytest.mark.parametrize("cells", [["", "a", ""], ["a | b", "c"], ["|", "", "|"], ["", "", "x"]])
def test_a_row_is_read_back_as_it_was_written(cells):
    assert cells_of(row_text(cells)) == cells


@pytest.fixture
def report(lab):
    write_report(lab.folder / "report.pdf", pages=5)
    lab.questions({"id": "q", "question": "What?", "document": "report.pdf"})


def test_the_navigator_gets_a_pages_tables_and_a_caption_brings_its_table(lab, report):
    [table], none, hit = values(lab, ["table(4)", "table(0)", "search('Table 2')[0]['text']"])
    assert table.pop("box") == pytest.approx((200, 600, 730, 732), abs=4) and none == []
    assert table.pop("text_from") == "layer"
    header, *rows = map(list, TABLE)
    assert table == {"page": 4, "caption": "Table 2. Fees", "columns": header, "rows": rows}
    assert hit == "\n".join(["Table 2. Fees", *map(" | ".join, TABLE)])


def test_a_run_that_began_before_there_was_a_table_tool_resumes_without_it(lab, report):
    settings = "solver=verified", "ocr=text-layer"
    run = lab.run(*settings, "~solver.solver.tools.table", respond=answer_at_once("x"))
    assert "table" not in yaml.safe_load((run.path / "config.yaml").read_text())["solver"]["solver"]["tools"]
    lab.server.requests.clear()
    assert not lab.run(*settings, "trials=2").unfinished
    assert lab.server.requests and not any("`table(" in request.text for request in lab.server.requests)


async def test_names_that_are_flush_left_head_figures_that_are_flush_right(tmp_path, text_of):
    rows = [("Site", "Units", "Price"), ("Mill", "4", "12.50"), ("Forge", "", "8.00"), ("Kiln", "17", "9.25")]

    def page(canvas):
        for n, row in enumerate(rows):
            for column, cell in enumerate(row):
                write = canvas.drawRightString if n and column else canvas.drawString
                write(50 + 120 * column + 112 * bool(n and column), 700 - 14 * n, cell)

    assert await grids(await text_of(pdf(tmp_path / "a.pdf", page))) == [list(map(list, rows))]


async def test_prose_beside_a_table_stays_apart(tmp_path, text_of):
    words = PROSE.split()[:48]
    lines = [" ".join(words[n : n + 4]) for n in range(0, len(words), 4)]
    rows = [("Age", "Yes", "No"), *((f"{n}0-{n}9", f"4{n}", f"5{n}") for n in range(1, 9))]
    page = [(50, 100 + 15 * n, line) for n, line in enumerate(lines)] + set_out(
        rows, (220, 300, 360), 100, 12.5
    )
    text = await text_of(pdf(tmp_path / "a.pdf", page))
    assert await grids(text) == [list(map(list, rows))]
    assert " ".join(words) in await words_on(text)


async def test_a_cell_that_spans_rows_is_in_each(tmp_path, text_of):
    rows = [
        ["Region", "Port", "Ships"],
        ["North", "Ashford", "12"],
        ["", "Elmwick", "7"],
        ["South", "Oakham", "9"],
    ]
    look = [
        ("GRID", (0, 0), (-1, -1), 0.5, "black"),
        ("SPAN", (0, 1), (0, 2)),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
    ]

    def page(canvas):
        table = Table(rows, style=look)
        table.wrapOn(canvas, 500, 500)
        table.drawOn(canvas, 50, 600)

    [table] = await (await text_of(pdf(tmp_path / "a.pdf", page))).tables(0)
    assert table.rows == [rows[1], ["North", "Elmwick", "7"], rows[3]]


@pytest.mark.parametrize("name", ["blank-cells", "wrapped-cells", "spanning-header"])
async def test_a_tilted_scan_gives_the_grid_of_its_text_layer(tmp_path, text_of, name):
    drawn = pypdfium2.PdfDocument(FILES / f"{name}.pdf")[0].render(
        scale=2, crop=(0, 590, 0, 90 * (name == "blank-cells") + 50)
    )
    drawn.to_pil().rotate(1, Image.Resampling.BICUBIC, fillcolor="white").save(tmp_path / "scan.png")
    assert await grids(await text_of(tmp_path / "scan.png", Auto())) == await grids(
        await text_of(FILES / f"{name}.pdf")
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_word_is_lost_whatever_the_layout(seed):
    random = Random(seed)
    for _ in range(40):
        pieces = []
        for row, column in itertools.product(range(random.randint(1, 9)), range(random.randint(1, 6))):
            text = random.choice(["$", "—", "(1)", "2019", "%", "•", "Total:", "{},000", "word{}", "A b{} c"])
            x, y = 90 * column + random.choice([0, 0, 0, 30, 70]), 14 * row + random.choice([0, 0, 0, 7])
            text = text.format(len(pieces) + 1)
            pieces.append(Piece(text, Box(x, y, x + 6 * len(text), y + 12)))
        lines = [Box(0, y, 540, y) for y in range(-1, 130, random.choice([14, 28, 200]))]
        lines += [Box(x, -1, x, 130) for x in range(-2, 540, random.choice([90, 180, 900]))]
        blocks = blocks_of(pieces, Rules.of(lines))
        wanted, found = (
            set(re.findall(r"\w+", " ".join(one.text for one in own))) for own in (pieces, blocks)
        )
        assert wanted == found


@pytest.mark.skipif(not os.environ.get("FINANCEBENCH"), reason="Set FINANCEBENCH to a folder of its PDFs.")
@pytest.mark.parametrize(
    ("name", "page", "title", "columns", "last"),
    [
        (
            "BESTBUY_2024Q2_10Q",
            2,
            "Condensed Consolidated Balance Sheets",
            "|July 29, 2023|January 28, 2023|July 30, 2022",
            "Total liabilities and equity",
        ),
        (
            "AMCOR_2023Q4_EARNINGS",
            8,
            "Condensed Consolidated Balance Sheets",
            "($ million)|June 30, 2022|June 30, 2023",
            "Total liabilities and shareholders' equity",
        ),
    ],
)
async def test_the_years_head_a_real_statement(text_of, name, page, title, columns, last):
    text = await text_of(Path(os.environ["FINANCEBENCH"], f"{name}.pdf"))
    table = (await text.tables(page))[-1]
    assert title in table.caption and table.columns == columns.split("|") and table.rows[-1][0] == last
    [hit] = [hit for hit in await text.search_pages(title, 30) if hit.page == page]
    assert row_text(table.columns).strip() in hit.text and row_text(table.rows[-1]) in hit.text


@pytest.mark.skipif(not os.environ.get("FINANCEBENCH"), reason="Set FINANCEBENCH to a folder of its PDFs.")
async def test_each_dollar_sign_of_a_real_report_is_with_its_amount(text_of):
    pages = await (await text_of(Path(os.environ["FINANCEBENCH"], "ADOBE_2022_10K.pdf"))).page_texts()
    rows = [
        cells for page in pages for line in page.splitlines() if "$" in line and (cells := cells_of(line))
    ]
    amounts = [cell for row in rows for cell in row[1:] if "$" in cell and not re.search("[a-z]", cell)]
    assert (
        len(rows) >= 141
        and [cell for cell in amounts if not re.fullmatch(r"\$ ?[^$ ]+(?: \(\d\))?", cell)] == []
    )


async def test_a_ruled_sheets_title_and_first_row_stay_out_of_its_header(tmp_path, text_of):
    rows = [
        ["Berth", "Date", "Fee"],
        ["North", "2024-03-05", "none"],
        ["South", "2024-03-06", "12"],
        ["East", "2024-03-07", "9"],
    ]

    def page(canvas):
        table = Table([["Fees", "", ""], *rows], style=[("GRID", (0, 0), (-1, -1), 0.5, "black")])
        table.wrapOn(canvas, 500, 500)
        table.drawOn(canvas, 50, 600)

    [table] = await (await text_of(pdf(tmp_path / "a.pdf", page))).tables(0)
    assert (table.caption, [table.columns, *table.rows]) == ("Fees", rows)


@pytest.mark.parametrize(
    ("picture", "first_row", "is_gallery"),
    [
        ((120, 10, 180, 50), 0, True),
        ((120, 10, 180, 50), 1, False),
        ((1, 1, 199, 59), 0, False),
        ((0, 1, 200, 2), 0, False),
    ],
    ids=["in every cell", "under a header", "shading", "borders"],
)
def test_a_frame_of_labelled_pictures_is_no_table(picture, first_row, is_gallery):
    names = grid("Oak|Elm|Ash", "Fir|Yew|Box", "Bay|Fig|Gum")
    places = [(200 * column, 60 * row) for row in range(3) for column in range(3)]
    words = [
        Piece(name, Box(x + 10, y + 20, x + 50, y + 40))
        for name, (x, y) in zip(itertools.chain(*names), places, strict=True)
    ]
    lines = [line for n in range(4) for line in ((0, 60 * n, 600, 60 * n), (200 * n, 0, 200 * n, 180))]
    x1, y1, x2, y2 = picture
    pictures = [Box(x + x1, y + y1, x + x2, y + y2) for x, y in places[3 * first_row :]]
    blocks = blocks_of(words, Rules.of(lines), pictures)
    if is_gallery:
        assert sorted(blocks) == sorted((word.text, word.box) for word in words)
    else:
        assert [block.text for block in blocks] == list(map(row_text, names))


async def test_a_caption_goes_with_the_title_under_it_and_not_with_the_table_above(tmp_path, text_of):
    rows = [("", "2023", "2022"), ("Fees", "1,200", "950"), ("Wages", "700", "650")]

    def exhibit(top, number, title):
        lines = [(400, top, f"Exhibit {number}"), (200, top + 12, title), (200, top + 24, "(In thousands)")]
        return lines + set_out(rows, (50, 300, 420), top=top + 44)

    text = await text_of(pdf(tmp_path / "a.pdf", exhibit(100, 4, "Cash Flows") + exhibit(198, 5, "Stores")))
    wanted = ["Exhibit 4 Cash Flows (In thousands)", "Exhibit 5 Stores (In thousands)"]
    assert [table.caption for table in await text.tables(0)] == wanted
    assert [caption.text for caption in (await text.outline()).captions] == wanted


@pytest.mark.parametrize(
    ("above", "is_title"),
    [
        ((250, 70, "INCOME STATEMENTS"), True),
        ((50, 70, "The fees of the two years were as follows:"), True),
        ((50, 70, "There is more in the note on reportable segments."), False),
        ((50, 70, "The chair said: “We had a good year in the harbour.”"), False),
    ],
)
async def test_a_note_of_units_does_not_hide_the_title_above_it(tmp_path, text_of, above, is_title):
    rows = set_out(
        [("Year", "2023", "2022"), ("Fees", "1,200", "950"), ("Wages", "700", "650")], (50, 300, 420), 120
    )
    [table] = await (
        await text_of(pdf(tmp_path / "a.pdf", [above, (50, 95, "(In millions)"), *rows]))
    ).tables(0)
    assert table.caption == f"{above[2]} " * is_title + "(In millions)"


async def test_a_name_heads_both_the_columns_that_its_rule_covers(tmp_path, text_of):
    rows = [("Sales", "3,226", "100.0%", "2,729", "100.0%"), ("Costs", "2,014", "62.4%", "1,702", "61.0%")]

    def page(canvas):
        for x, year in ((300, "2023"), (430, "2022")):
            canvas.drawString(x + 10, 700, year)
            canvas.line(x - 5, 696, x + 100, 696)
        for x, y, cell in set_out(rows * 2, (50, 300, 365, 430, 495), top=116):
            canvas.drawString(x, 800 - y, cell)

    [table] = await (await text_of(pdf(tmp_path / "a.pdf", page))).tables(0)
    assert table.columns == ["", "2023", "2023", "2022", "2022"]


async def test_a_long_label_does_not_spill_into_an_empty_cell(tmp_path, text_of):
    label = "Growth of income and of"
    rows = [("", "2022", "2023"), ("Fees", "120", "950"), (f"{label} fees", "", "5"), ("Wages", "700", "650")]
    columns = 50, 50 + stringWidth(f"{label} ", "Helvetica", 10), 300
    assert await grids(await text_of(pdf(tmp_path / "a.pdf", set_out(rows, columns)))) == [
        list(map(list, rows))
    ]


@pytest.mark.parametrize("left", [290, 390])
async def test_a_box_around_part_of_a_column_does_not_end_the_table(tmp_path, text_of, left):
    rows = grid("Results|2022|2023|Change", "Sales|900|990|10", "Fees|500|400|(20)", "Costs|200|210|5")
    rows.append(["Free cash", "66", "48", ""])

    def page(canvas):
        for x, y, cell in set_out(rows, (50, 200, 300, 400)):
            canvas.drawString(x, 800 - y, cell)
        for y in (696, 630):
            canvas.line(45, y, 450, y)
        canvas.rect(left, 648, 60, 65)

    assert await grids(await text_of(pdf(tmp_path / "a.pdf", page))) == [rows]
