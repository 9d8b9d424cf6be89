"""`docvqa mcp` with the SDK's own client."""

import asyncio
import base64
import io
import json
import re
import sys
from subprocess import PIPE, Popen
from urllib.error import HTTPError
from urllib.request import urlopen

import pypdfium2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from PIL import Image
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from docvqa.core.events import Look
from tests.pages.samples import pdf
from tests.support.lab import colour_of, write_pdf
from tests.support.waiting import wait_until
from tests.text.scans import FILES
from tests.text.test_passages import two_periods

SETTINGS = ("output_dir=runs", "run_id=run", "ocr=text-layer")
SQUARE = [1 / 3, 0.375, 2 / 3, 0.625]


def over_stdio(lab, document, *arguments):
    command = ["-m", "docvqa", "mcp", document, *SETTINGS, *arguments]
    server = StdioServerParameters(command=sys.executable, args=command, cwd=lab.folder)
    return Client(stdio_client(server, errlog=sys.__stderr__))


async def text(client, name, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


async def find_and_view(client):
    [hit] = json.loads(await text(client, "search", query="sales"))
    assert hit["page"] == 2 and hit["box"] == pytest.approx([0.09, 0.064, 0.715, 0.114], abs=0.01)
    _, shown = (await client.call_tool("view_page", {"page": 2, "box": SQUARE})).content
    image = Image.open(io.BytesIO(base64.b64decode(shown.data)))
    assert colour_of(image.resize((1, 1), Image.Resampling.BOX)) == "red"


def check_record(lab):
    record = lab.saved().episodes.read(("question", 1))
    [look] = [event for event in record.events if isinstance(event, Look)]
    assert (look.page, look.box.rounded()) == (1, (200, 300, 400, 500))
    assert [place.page for place in record.read] == list(record.previews) == [1]
    return record


@pytest.fixture(autouse=True)
def report(lab):
    write_pdf(lab.folder / "report.pdf", "The yearly report of Acme", "Sales rose to 412 units in the year")


async def test_over_stdio_a_session_is_a_run(lab):
    async with over_stdio(lab, "report.pdf") as client:
        tools = (await client.list_tools()).tools
        assert " ".join(tool.name for tool in tools) == "outline files search grep page_text table view_page"
        assert all(tool.description and tool.annotations.read_only_hint for tool in tools)
        await find_and_view(client)
        mistakes = [
            ("page_text", {"page": 0}, "from 1 to 2"),
            ("view_page", {"page": 3}, "from 1 to 2"),
            ("view_page", {"page": 1, "box": [10, 10, 200, 200]}, "fractions"),
            ("view_page", {"page": 1, "box": [0.5, 0, 0.2, 1]}, "empty"),
            ("page_text", {"page": "../.env"}, "integer"),
            ("page_text", {"page": 1, "offset": -1}, "offset"),
            ("grep", {"pattern": "(1,2"}, "backslash"),
            ("search", {"query": "sales", "limit": 1}, "are: query, k, files, offset"),
            ("page_text", {}, "Give `page`."),
            ("grep", {"pattern": "a" * 9000}, "characters"),
            ("search", {}, "query"),
            ("open", {}, "The tools are"),
        ]
        for name, arguments, cause in mistakes:
            result = await client.call_tool(name, arguments)
            assert result.is_error and cause in result.content[0].text
    assert check_record(lab).status == "answered" and not lab.saved().set_aside.outcomes()


@pytest.mark.parametrize("end", [pytest.param("terminate", marks=pytest.mark.real), "kill"])
async def test_over_http_the_address_is_secret_and_a_kill_loses_nothing(lab, end):
    server = lab.start("mcp", "report.pdf", "--port", "0", *SETTINGS)
    url = server.stdout.readline().strip()
    async with Client(url) as client:
        await find_and_view(client)
    with pytest.raises(HTTPError, match="404"):
        await asyncio.to_thread(urlopen, re.sub(r"/[^/]+/mcp", "/mcp", url), b"{}")
    wait_until(lambda: [outcome.looks for outcome in lab.saved().episodes.outcomes()] == [1])
    getattr(server, end)()
    assert server.wait(60) == (0 if end == "terminate" else -9)
    check_record(lab)


async def check_pages_of_files(client):
    own = await text(client, "page_text", file="b.pdf", file_page=1)
    head = json.loads(own.partition("\n")[0])
    assert head == {"page": 3, "file": "b.pdf", "file_page": 1, "text_from": "layer"}
    assert own == await text(client, "page_text", page=3) == await text(client, "page_text", page=3, file="b")
    mistakes = [
        ({"page": 1, "file": "b.pdf"}, "1 is page 1 of a.pdf"),
        ({"page": 3, "file_page": 2}, "3 is page 1 of b.pdf"),
        ({"page": 2, "file": "b.pdf", "file_page": 1}, "is page 3, not 2"),
        ({"file": "b.pdf", "file_page": 2}, "from 1 to 1"),
        ({"file": "c.pdf", "file_page": 1}, "No file matches"),
        ({"file": "b.pdf"}, "`file` with `file_page`"),
    ]
    for (arguments, cause), name in zip(mistakes, ["page_text", "table", "view_page"] * 2, strict=True):
        result = await client.call_tool(name, arguments)
        assert result.is_error and cause in result.content[0].text
    assert (await text(client, "search", query="berth", file="a.pdf")).startswith("[]\n[No page has")


async def test_a_second_passage_and_an_outline_are_placed_as_the_client_counts(lab):
    (folder := lab.folder / "files").mkdir()
    (lab.folder / "report.pdf").rename(folder / "a.pdf")
    pdf(folder / "b.pdf", two_periods())
    async with over_stdio(lab, "files") as client:
        [hit] = json.loads(await text(client, "search", query="wages fell", files="b.pdf"))
        entries = json.loads(await text(client, "outline", files="b.pdf"))
    assert sorted(one["box"][1] for one in (hit, hit["also"])) == pytest.approx([0.14, 0.51], abs=0.01)
    assert [(one["page"], one["file"], one["file_page"], one["level"]) for one in entries] == [
        (3, "b.pdf", 1, 3)
    ] * 2


async def test_a_collection_and_a_long_reply_in_parts(lab):
    (folder := lab.folder / "files").mkdir()
    (lab.folder / "report.pdf").rename(folder / "a.pdf")
    canvas = Canvas(str(folder / "b.pdf"), pagesize=(900, 4000))
    for row in range(150):
        canvas.drawString(30, 3950 - 26 * row, f"Berth {row:03} is free " + "and it is long enough " * 4)
    canvas.save()
    async with over_stdio(lab, "files") as client:
        assert "3 pages" in client.instructions
        [hit] = json.loads(await text(client, "grep", pattern="berth 149"))
        assert (hit["page"], hit["file"], hit["file_page"]) == (3, "b.pdf", 1)
        files = [entry for entry in json.loads(await text(client, "outline")) if entry["kind"] == "file"]
        assert [(entry["text"], entry["page"]) for entry in files] == [("a.pdf", 1), ("b.pdf", 3)]
        [best, *_] = json.loads(await text(client, "files", query="yearly sales of Acme"))
        assert best == {"file": "a.pdf", "first_page": 1, "pages": 2}
        assert await text(client, "grep", pattern="berth", files="a.*") == "[]"
        assert (await client.call_tool("search", {"query": "red", "files": "../page.png"})).is_error
        await check_pages_of_files(client)
        parts = [await text(client, "page_text", page=3)]
        while more := re.search(r"offset=(\d+)", parts[-1]):
            parts.append(await text(client, "page_text", page=3, offset=int(more[1])))
    assert list(lab.saved().episodes.read(("question", 1)).previews) == [2]
    assert len(parts) > 1 and max(map(len, parts)) < 8200
    assert re.findall(r"Berth (\d+)", "".join(parts)) == [f"{row:03}" for row in range(150)]


@pytest.mark.real
async def test_a_table_has_its_page_and_box_as_the_client_counts_them(lab):
    rows = [["Port", "2023", "2024"], ["Oslo", "12", "14"], ["Riga", "7", "9"], ["Cork", "3", "5"]]
    grid = Table(rows, colWidths=120, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    SimpleDocTemplate(str(lab.folder / "ports.pdf")).build([Paragraph("Ships"), PageBreak(), grid])
    async with over_stdio(lab, "ports.pdf") as client:
        [table] = json.loads(await text(client, "table", page=2))
        assert await text(client, "table", page=1) == "[]"
    assert (table["page"], [table["columns"], *table["rows"]]) == (2, rows)
    assert table["box"] == pytest.approx([0.2, 0.09, 0.7, 0.18], abs=0.1)


@pytest.mark.real
async def test_a_scans_text_and_tables_say_that_ocr_read_them(lab):
    with pypdfium2.PdfDocument(FILES / "blank-cells.pdf") as pdf:
        pdf[0].render(scale=2).to_pil().save(lab.folder / "scan.png")
    async with over_stdio(lab, "scan.png", "ocr=auto") as client:
        [table] = json.loads(await text(client, "table", page=1))
        head, _, body = (await text(client, "page_text", page=1)).partition("\n")
    assert table["text_from"] == "ocr" and json.loads(head) == {"page": 1, "text_from": "ocr"}
    assert "1,550.00" in body


@pytest.mark.real
def test_a_session_without_a_call_or_a_document_leaves_no_run(lab):
    command = [sys.executable, "-m", "docvqa", "mcp", "report.pdf", *SETTINGS]
    with Popen(command, cwd=lab.folder, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(20) == 0 and not server.stderr.read()
    (lab.folder / "broken.pdf").write_text("no PDF")
    for name, cause in [("absent.pdf", "no file or folder"), ("broken.pdf", "Cannot read")]:
        done = lab.command("mcp", name, *SETTINGS)
        assert done.returncode and cause in done.stderr and not done.stdout
    assert list((lab.folder / "runs").iterdir()) == []
