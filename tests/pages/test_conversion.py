"""Office files, text, markup and e-mail, through a real LibreOffice."""

import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path

import numpy as np
import openpyxl
import pypdfium2
import pytest
from openpyxl.styles import Alignment
from PIL import Image

from docvqa.core.errors import PageError
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.pages.convert import Converter
from docvqa.pages.files import file_digest
from tests.support.lab import answer_at_once, write_pdf
from tests.support.waiting import alive, descendants, started_by, wait_until

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not (shutil.which("soffice") or os.environ.get("CI")), reason="needs LibreOffice"),
]

FILES = Path(__file__).parent / "files"
MEMO = Path(__file__).parents[1] / "benchmarks/office/memo.docx"
WITH_PASSWORD = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2000)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def converter(cache):
    yield (converter := Converter(cache))
    converter.close()


@pytest.fixture
def read(converter, cache, tmp_path):
    """Gives the text of each of a file's pages. The tests share one LibreOffice."""
    with PageStore(PagesConfig(), cache, tmp_path / "images") as store:

        async def read(path, content=None):
            path = FILES / path if content is None else tmp_path / path
            if content is not None:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            pdf_of(converter, path)
            document = await store.open(FileDocument("doc", [path]))
            layers = [await document.layer(page) for page in range(len(document.views))]
            return ["\n".join(block.text for block in layer.blocks) if layer else None for layer in layers]

        yield read


def pdf_of(converter, path):
    return converter.pdf_of(path, file_digest(path)[:32])


def changed(path, change):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    return file.getvalue()


def word_file(body):
    def with_body(name, data):
        if name != "word/document.xml":
            return data
        return data.partition(b"<w:body>")[0] + f"<w:body>{body}</w:body></w:document>".encode()

    return changed(FILES / "date-field.docx", with_body)


def workbook(*rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "shown", "not_shown"),
    [
        ("tracked.docx", ["due within 45 days"], ["30", "late fee"]),
        ("date-field.docx", ["Date of this letter: 14 March 2019"], []),
        ("comment.docx", ["12,000 euros", "[note: Finance approved only 9,500.]"], []),
        ("formula.xlsx", ["Total | 460"], []),
        ("narrow.xlsx", ["Maintenance north depot | 2023-11-27", "| 7,654,321.05 | Fleet"], ["#"]),
        ("print-area.xlsx", ["Rate | 4.5", "Revised | 5.25", "Fees\nFee\n77"], []),
        ("html-export.xls", ["Savings | 812.4"], ["<"]),
        ("notes.txt", ["The gate code is 4471."], []),
    ],
)
async def test_a_file_reads_as_its_own_program_shows_it(read, name, shown, not_shown):
    text = "\n".join(await read(name))
    assert [words for words in shown if words not in text] == []
    assert [words for words in not_shown if words in text] == []


def test_a_comment_covers_no_words(converter):
    page = pypdfium2.PdfDocument(pdf_of(converter, FILES / "comment.docx"))[0]
    assert page.render().to_pil().tobytes() == page.render(draw_annots=False).to_pil().tobytes()


async def test_a_hidden_sheet_is_left_out(read):
    assert len(openpyxl.load_workbook(FILES / "print-area.xlsx").worksheets) == 3
    assert [page.splitlines()[0] for page in await read("print-area.xlsx")] == ["Rates", "Fees"]


async def test_slides_keep_their_numbers_and_their_notes(read):
    _, hidden, third, fourth = await read("notes-hidden.pptx")
    assert "[note: This slide is hidden.]" in hidden and "hidden" not in third + fourth
    assert third.startswith("Roadmap") and "[note: Speaker's notes: Launch moved to 9 October.]" in third


async def test_every_value_of_a_wide_sheet_is_beside_its_labels(read):
    rows = openpyxl.load_workbook(FILES / "wide.xlsx").active.iter_rows(values_only=True)
    assert await read("wide.xlsx") == ["\n".join(" | ".join(map(str, row)) for row in rows)]


async def test_every_page_of_a_long_sheet_has_its_header_as_one_row(read):
    def widen(sheet):
        for column in "ABC":
            sheet.column_dimensions[column].width = 25

    rows = [[f"Berth {number}", number, 3 * number] for number in range(150)]
    pages = await read("long.xlsx", workbook(["Place", "Metres", "Fee"], *rows, change=widen))
    assert len(pages) > 1 and {page.splitlines()[0] for page in pages} == {"Place | Metres | Fee"}
    lines = [line for page in pages for line in page.splitlines()[1:]]
    assert lines == [" | ".join(map(str, row)) for row in rows]


@pytest.mark.parametrize(
    ("text", "is_wrapped", "height"),
    [
        ("Rent\nground floor\nnorth", False, None),
        ("Rent\nground floor\nnorth", True, 15),
        ("The rent is due each month. " * 12 + "Always.", False, 15),
        (" ".join(f"word{number}" for number in range(540)), False, None),
        (" ".join(f"word{number}" for number in range(540)), True, 15),
        (" ".join(f"word{number}" for number in range(3500)), False, None),
        ("\n".join(f"line {number}" for number in range(100)), True, None),
    ],
    ids=["lines", "low row", "long", "a page", "narrow", "longest", "most lines"],
)
async def test_a_cell_of_several_lines_stays_whole_and_in_its_row(read, text, is_wrapped, height):
    def change(sheet):
        sheet.row_dimensions[2].hidden, sheet.row_dimensions[3].height = True, height
        sheet["A3"].alignment = Alignment(wrap_text=is_wrapped)

    rows = [["Item", "Fee"], ["Hidden", 1], [text, 12.5], ["Water", 40.5], ["Power", 88.5]]
    assert await read("lines.xlsx", workbook(*rows, change=change)) == [
        f"Item | Fee\n{' '.join(text.split())} | 12.5\nWater | 40.5\nPower | 88.5"
    ]


async def test_a_merged_cell_keeps_the_height_that_its_rows_were_given(read):
    def change(sheet):
        sheet.merge_cells("A2:A3")
        sheet["A2"].alignment = Alignment(wrap_text=True)
        sheet.row_dimensions[2].height = sheet.row_dimensions[3].height = 60

    lines = [f"Berth{number}" for number in range(7)]
    rows = [["Item", "Fee"], ["\n".join(lines), 12.5], [None, 40.5], ["Power", 88.5]]
    assert await read("merged.xlsx", workbook(*rows, change=change)) == [
        f"Item | Fee\n{' '.join(lines)} | 12.5\n{' '.join(lines)} | 40.5\nPower | 88.5"
    ]


@pytest.mark.parametrize(
    ("value", "cause"),
    [("line\n" * 100 + "line", "more than 100 lines"), ("word " * 7000, "row 2 has over 32,767")],
    ids=["lines", "characters"],
)
async def test_a_cell_that_no_row_can_show_is_refused(read, value, cause):
    with pytest.raises(PageError, match=cause):
        await read("cell.csv", f'Item,Fee\n"{value}",1\n')


async def test_a_file_past_a_limit_of_size_is_not_called_damaged(read):
    with pytest.raises(PageError, match=r"log.txt: it is larger than the limit of 20 MB for text\. Split"):
        await read("log.txt", "word " * 4_000_001)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.infolist()[0].file_size = 1_000_000_001
    with pytest.raises(PageError, match=r"big.docx: it unpacks to more than 1000 MB\. Split"):
        await read("big.docx", file.getvalue())


async def test_a_formula_of_todays_date_keeps_its_saved_result(read, tmp_path):
    def saved(name, data):
        data = data.replace(b"<f>TODAY()</f><v></v>", b"<f>TODAY()</f><v>43538</v>")
        data = data.replace(b"<f>TODAY()</f><v />", b"<f>TODAY()</f><v>43538</v>")
        return data.replace(b'fullCalcOnLoad="1"', b"")

    def as_date(sheet):
        sheet["B1"].number_format = "yyyy-mm-dd"

    content = changed(io.BytesIO(workbook(["Printed", "=TODAY()"], change=as_date)), saved)
    assert "2019-03-14" in (await read("today.xlsx", content))[0]


@pytest.mark.parametrize(("font", "twips"), [("Times New Roman", 2890), ("Calibri", 2890), ("Arial", 3200)])
async def test_a_snug_box_in_a_font_of_office_keeps_its_last_words(read, font, twips):
    words = "Send the signed order to the depot"
    run = f'<w:r><w:rPr><w:rFonts w:ascii="{font}" w:hAnsi="{font}"/><w:sz w:val="20"/></w:rPr><w:t>{words}</w:t></w:r>'  # noqa: E501
    box = f'<w:pPr><w:framePr w:w="{twips}" w:h="280" w:hRule="exact" w:hAnchor="page" w:x="2000"/></w:pPr>'
    assert await read("chart.docx", word_file(f"<w:p>{box}{run}</w:p><w:p/>")) == [words]


def test_a_script_without_a_font_is_refused_until_the_user_has_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    if subprocess.run(["fc-list", ":lang=hi"], capture_output=True).stdout:
        pytest.skip("this machine has a Devanagari font")
    with closing(Converter(tmp_path / "cache")) as converter:
        with pytest.raises(PageError, match=r"Noto Sans Devanagari .*apt-get install"):
            pdf_of(converter, FILES / "hindi.docx")
        (fonts := tmp_path / ".local/share/fonts").mkdir(parents=True)
        shutil.copy(FILES / "Lohit-Devanagari.ttf", fonts)
        assert b"Lohit-Devanagari" in pdf_of(converter, FILES / "hindi.docx").read_bytes()


def test_a_fine_picture_keeps_its_own_pixels(converter, tmp_path):
    # The picture's place is five sixths of an inch wide.
    pixels = np.random.default_rng(0).integers(0, 256, (333, 500, 3), np.uint8)
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    content = changed(MEMO, lambda name, data: png.getvalue() if name.endswith(".png") else data)
    (path := tmp_path / "fine.docx").write_bytes(content)
    pdf = pypdfium2.PdfDocument(pdf_of(converter, path))
    [picture] = [one for page in pdf for one in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
    assert np.array_equal(picture.get_bitmap().to_pil().convert("RGB"), pixels)


TABLE = "Berth | Fee\nNorth | 007\nCafé | =1+1"


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("letter.doc", r"{\rtf1\ansi Caf\'e9 rent is 40.\par}", "Café rent is 40."),
        ("letter.RTF", r"{\rtf1\ansi Rent is 40.\par}", "Rent is 40."),
        ("windows.txt", "\ufeffCafé <b>one</b>\r\ntwo\r\n", "Café <b>one</b>\ntwo"),
        ("fees.md", "| Berth | Fee |\n|-|-|\n| North | 007 |\n| Café | =1+1 |", TABLE),
        ("fees.csv", "Berth,Fee\nNorth,007\nCafé,=1+1\n", TABLE),
        ("excel.csv", "\ufeffBerth;Fee\r\nNorth;007\r\nCafé;=1+1\r\n", TABLE),
        ("lines.csv", 'Berth,Fee\n"North\npier",7\nWest,9\n', "Berth | Fee\nNorth pier | 7\nWest | 9"),
        ("told.csv", "sep=;\nBerth;Fee\nNorth;007\nCafé;=1+1\n", TABLE),
        ("fees.xls", "Berth\tFee\nNorth\t007\nCafé\t=1+1\n", TABLE),
        ("old.html", '<meta charset="windows-1252"><p>Café &amp; bar'.encode("cp1252"), "Café & bar"),
    ],
)
async def test_text_and_markup_are_read_as_people_save_them(read, name, content, text):
    assert await read(name, content) == [text]


@pytest.mark.parametrize("suffix", ["txt", "md", "html", "csv", "eml"])
async def test_colour_codes_and_padding_are_no_text_and_an_empty_file_is_refused(read, suffix):
    assert await read(f"log.{suffix}", "\n\x1b[1;31mPump\x1b[0m failed\0\0\n") == ["Pump failed"]
    with pytest.raises(PageError, match=rf"none\.{suffix}: the file is empty"):
        await read(f"none.{suffix}", "")


@pytest.mark.parametrize("suffix", ["txt", "md", "docx"])
async def test_emoji_and_signs_from_a_second_font_keep_their_places(read, suffix):
    line = "Backup ✅ at 48 ℃, audit ❌ and ₹500 paid 🟢."
    content = word_file(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>") if suffix == "docx" else line
    assert await read(f"status.{suffix}", content) == [line]


async def test_a_tick_and_a_cross_are_drawn_in_their_cells(read, converter, tmp_path):
    assert await read("ticks.xlsx", workbook(["Backup", "✅"], ["Audit", "❌"])) == [
        "Backup | ✅\nAudit | ❌"
    ]
    assert b"NotoEmoji" in pdf_of(converter, tmp_path / "ticks.xlsx").read_bytes()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
async def test_text_in_another_encoding_is_refused_with_the_fix(read, encoding):
    with pytest.raises(PageError, match=r"old\.txt.*Save it as UTF-8"):
        await read("old.txt", "Café".encode(encoding))


@pytest.mark.parametrize("suffix", ["html", "md", "doc", "xls", "eml", "rtf"])
async def test_nothing_that_a_file_links_to_is_fetched_and_no_script_runs(read, tmp_path, suffix):
    (secret := tmp_path / "secret.txt").write_text("hidden words")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        content = (
            f'<html><link rel="stylesheet" href="{url}"><body background="{url}"><p>Seen</p><img src="{url}">'
            f'<iframe src="{secret.as_uri()}"></iframe><object data="{url}"></object>'
            f'<p style="background:url({url})"></p><script>document.write("hidden words")</script></html>'
        )
        if suffix == "eml":
            content = f"Content-Type: text/html\n\n{content}"
        if suffix == "rtf":
            content = rf'{{\rtf1 Seen{{\field{{\*\fldinst INCLUDEPICTURE "{url}" \\d}}{{\fldrslt }}}}\par}}'
        [text] = await read(f"linked.{suffix}", content)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "Seen" in text and "hidden" not in text


async def test_a_message_is_followed_by_its_attachment_and_a_portfolio_by_its_files(read):
    message, attachment = await read("order.eml")
    assert "Subject: Order for the fete" in message and "48 folding chairs" in message
    assert attachment.startswith("The hire charge is 312.00.")
    _, *inside = await read("portfolio.pdf")
    pdf = pypdfium2.PdfDocument(FILES / "portfolio.pdf")
    attached = [pypdfium2.PdfDocument(bytes(pdf.get_attachment(n).get_data())) for n in range(2)]
    assert [text.split() for text in inside] == [
        one[0].get_textpage().get_text_range().split() for one in attached
    ]


async def test_attachments_of_any_kind_are_read_and_a_damaged_one_has_a_page_that_says_so(
    read, tmp_path, caplog
):
    Image.new("RGB", (40, 30)).save(png := io.BytesIO(), "PNG")
    inner, outer = EmailMessage(), EmailMessage()
    inner.set_content("Forwarded words")
    outer["Subject"] = "Café <b>"
    outer.set_content("See these.")
    attached = {
        "../../scan.png": png.getvalue(),
        "bad.pdf": b"%PDF-1.4",
        "setup.exe": b"MZ",
        "a.txt": b"Plain",
    }
    for name, data in attached.items():
        outer.add_attachment(data, "application", "octet-stream", filename=name)
    outer.add_attachment(inner)
    first, *rest = await read("many.eml", outer.as_bytes())
    assert "Subject: Café <b>" in first and "setup.exe" in first
    assert rest == [None, "The attachment bad.pdf could not be read.", "Plain", "Forwarded words"]
    assert "bad.pdf" in caplog.text


@pytest.fixture
def starts(tmp_path, monkeypatch):
    """Counts the starts of LibreOffice."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "soffice").write_text(
        f'#!/bin/sh\necho >> {folder}/starts\nexec {shutil.which("soffice")} "$@"\n'
    )
    (folder / "soffice").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda: (folder / "starts").read_text().count("\n")


def nine_workbooks(folder):
    folder.mkdir()
    for number in range(9):
        (folder / f"{number}.xlsx").write_bytes(workbook(["Fee", number]))
    return folder


def test_a_file_that_fails_is_tried_once_and_the_others_are_kept(lab, starts, caplog):
    caplog.set_level("DEBUG", "docvqa.pages.convert")
    (nine_workbooks(lab.folder / "in") / "locked.xlsx").write_bytes(WITH_PASSWORD)
    lab.questions(*({"question": f"Fee {number}?", "document": "in"} for number in range(4)))
    lab.run(respond=answer_at_once("x"))
    assert ["locked.xlsx" in row["error"] and "password" in row["error"] for row in lab.rows()] == [True] * 4
    assert starts() == caplog.text.count("LibreOffice, on") == 1
    assert len(list(lab.folder.glob("cache/converted/*/*.pdf"))) == 9


def test_each_file_of_a_folder_is_converted_by_one_libreoffice(lab, starts):
    write_pdf(nine_workbooks(lab.folder / "in") / "last.pdf", "Fee")
    lab.questions({"question": "Fee?", "document": "in"})
    lab.run("data.each_file=true", respond=answer_at_once("x"))
    assert [row["status"] for row in lab.rows()] == ["answered"] * 10 and starts() == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_during_a_long_conversion_leaves_no_process_and_no_copy(tmp_path, stop):
    (path := tmp_path / "long.txt").write_text("A line of the minutes.\n" * 400_000)
    (temporary := tmp_path / "tmp").mkdir()
    program = (
        "import asyncio, sys; from pathlib import Path; from docvqa.pages import *\n"
        "with PageStore(PagesConfig(), Path('cache'), Path()) as store:\n"
        "    asyncio.run(store.open(FileDocument('doc', [Path('long.txt')])))"
    )
    variables = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=variables) as host:
        wait_until(lambda: started_by(host.pid, "soffice.bin") and list(temporary.glob(f"*/in/{path.name}")))
        wait_until(lambda: not list(temporary.glob("*/job.txt")))
        children = descendants(host.pid)
        host.send_signal(stop)
    wait_until(lambda: not list(temporary.iterdir()))
    wait_until(lambda: not alive(children))
    assert not list(tmp_path.glob("cache/**/*.pdf"))


def test_closing_while_libreoffice_starts_leaves_no_process_and_no_copy(tmp_path, monkeypatch):
    (path := tmp_path / "notes.txt").write_text("A line of the minutes.")
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    converter, before = Converter(tmp_path / "cache"), descendants()
    monkeypatch.setattr("docvqa.pages.convert.libreoffice.link_fonts", lambda home: converter.close())
    with pytest.raises(PageError, match="the run is ending"):
        pdf_of(converter, path)
    assert not list(temporary.iterdir()) and not alive(descendants() - before)
