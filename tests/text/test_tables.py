"""Every cell of a table keeps its row and its column, in the page's text, in hits and in `table(page)`."""

import pytest
import yaml

from docvqa.pages.tables.text import cells_of, row_text
from tests.pages.samples import pdf
from tests.solvers.navigating import TABLE, values, write_report
from tests.support.lab import answer_at_once
from tests.text.scans import FILES, text_folder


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
