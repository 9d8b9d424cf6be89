"""Many files as one document, and each file apart."""

import csv
import json
import os
import shutil
import socket
import zipfile
from pathlib import Path

import openpyxl
import pytest
import yaml

import docvqa
from docvqa.core.errors import PageError, SetupError
from docvqa.pages import FileDocument
from docvqa.reports.tables import ReportOptions, report_tables
from docvqa.reports.tables.rows import rows_of
from tests.solvers.navigating import values
from tests.support.lab import agent, answer_at_once, code, write_pdf

FILES = Path(__file__).parent / "office"
CITE = code("hit = search('Gull')[0]\nSUBMIT(hit['file'], evidence=[pages[hit['page']]])")


@pytest.fixture(autouse=True)
def invoices(lab):
    (folder := lab.folder / "in [1]").mkdir()
    write_pdf(folder / "2.pdf", "Invoice from Tern", "Total 20")
    write_pdf(folder / "10.PDF", "Invoice of May", "Sent by Gull")
    (folder / "notes.log").write_text("Not a page.")
    return folder


def names(pattern):
    return [path.name for path in FileDocument("d", [pattern]).files()]


def test_a_glob_ignores_case_keeps_natural_order_and_must_match(invoices):
    (invoices / "old").mkdir()
    write_pdf(invoices / "old/1.pdf", "Old")
    assert names(invoices / "*.pdf") == names(invoices / "*") == ["2.pdf", "10.PDF"]
    assert (
        names(invoices / "**/*.pdf")
        == names(invoices / "**")
        == names(invoices)
        == ["2.pdf", "10.PDF", "1.pdf"]
    )
    with pytest.raises(PageError, match="matches no PDF"):
        names(invoices / "*.png")


@pytest.mark.parametrize(
    ("held", "taken"),
    [
        ("1.png 2.png README.md labels.csv", "1.png 2.png"),
        ("a.pdf a.txt a.pdf.md b.png b.txt c.eml", "a.pdf b.png c.eml"),
        ("a.md a.txt b.html", "a.md a.txt b.html"),
    ],
)
def test_a_folder_gives_text_files_but_not_those_that_describe_others(tmp_path, held, taken):
    (folder := tmp_path / "mixed").mkdir()
    for name in held.split():
        (folder / name).touch()
    assert names(folder) == taken.split()


def test_hits_evidence_and_rows_name_the_file_and_a_skipped_file_is_named(lab, caplog):
    evidence = {"file": "10.PDF", "page": 2}
    lab.questions({"id": "q", "question": "Who?", "document": "in [1]/*", "evidence": evidence})
    lab.run("solver=navigator", "ocr=text-layer", respond=agent(CITE))
    assert lab.rows()[0]["cited"] == [{"page": 4, "box": None, "file": "10.PDF", "file_page": 2}]
    assert lab.saved().items["q"].evidence[0].page == 3 and "skipped: notes.log" in caplog.text
    lab.questions({"question": "Who?", "document": "in [1]", "evidence": {"file": "0.PDF"}})
    with pytest.raises(SetupError, match="has none such"):
        lab.run("run_id=other")


@pytest.mark.parametrize("documents", [["in [1]/*.pdf"], ["in [1]/2.pdf", "in [1]/10.PDF"]])
def test_ask_takes_a_glob_also_once_the_shell_has_expanded_it(lab, documents):
    lab.server.respond = agent(CITE)
    models = [one for one in lab.overrides() if one.startswith(("lm.", "vlm."))]
    done = lab.command("ask", *documents, "Who?", "--solver", "navigator", "ocr=text-layer", *models)
    assert "\n  10.PDF, page 2\n" in done.stdout, done.stderr


def test_each_file_is_asked_apart_and_has_a_row_of_answers(lab, invoices):
    (invoices / "3.pdf").write_bytes(b"%PDF-broken")
    (lab.folder / "questions.csv").write_text("id,question,document\nfrom,0,in [1]\nlast,1,in [1]/*.pdf\n")
    cell = code("SUBMIT(page_texts[int(question)].replace('Total', '='))")
    each = (
        f"data.path={lab.folder}/questions.csv",
        "data.each_file=true",
        "solver=rlm_ocr",
        "ocr=text-layer",
    )
    lab.run(*each, respond=agent(cell))
    head, first, broken, last = csv.reader((lab.saved().path / "answers.csv").read_text().splitlines())
    assert head == ["file", "from", "last", "flags"] and first == [
        "in [1]/2.pdf",
        "Invoice from Tern",
        "'= 20",
        "",
    ]
    assert last[:3] == ["in [1]/10.PDF", "Invoice of May", "Sent by Gull"] and "damaged" in broken[3]
    [table] = report_tables(rows_of([lab.saved()]), ReportOptions(only=["answers"]))
    assert len(table.lines) == 3
    lab.questions({"question": "Total?", "document": "in [1]", "answer": "20"})
    with pytest.raises(SetupError, match="cannot have one answer"):
        lab.run("data.each_file=true", "run_id=other")


def test_rows_keep_the_users_columns_and_reports_slice_by_them(lab):
    rows = [
        {"Region": region, "status": "paid", "year": 2020, "Doc Type": "bill"}
        for region in ("north", "south")
    ]
    lab.questions(*({"question": row["Region"], "answer": "north", **row} for row in rows))
    lab.run(respond=answer_at_once("north"))
    row = docvqa.load_run(lab.saved().path).rows[1]
    assert [row[key] for key in ("region", "year", "data.status", "status")] == [
        "south",
        "2020",
        "paid",
        "answered",
    ]
    [table] = report_tables(rows_of([lab.saved()]), ReportOptions(only=["region"]))
    assert table.headings[1:] == ["north (1)", "south (1)"]
    for spelling in ("doc_type", "Doc Type"):
        tables = report_tables(rows_of([lab.saved()]), ReportOptions(by=[spelling]))
        assert row["doc_type"] == "bill" and tables[1].headings[1:] == ["bill (2)"]


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def test_without_libreoffice_an_office_file_is_refused_with_how_to_get_it(lab, invoices, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    workbook(invoices / "fees.xlsx", ["Fee", 7])
    lab.questions({"id": "q", "question": "Who?", "document": "in [1]"})
    record = lab.solve(answer_at_once("x"))
    assert record.status == "error" and "fees.xlsx" in record.error and "apt-get install" in record.error


def test_the_workbook_of_questions_is_never_a_page_of_its_own_folder(lab):
    workbook(
        lab.folder / "questions.xlsx", ["id", "question", "document", "answer"], ["q", "Who?", ".", "Gull"]
    )
    assert lab.solve(answer_at_once("x"), f"data.path={lab.folder}/questions.xlsx").page_count == 5


def test_a_released_run_resumes_with_the_files_that_it_had(lab, invoices, caplog):
    workbook(invoices / "fees.xlsx", ["Fee", 7])
    (invoices / "minutes.txt").write_text("Minutes")
    lab.questions({"id": "q", "question": "Who?", "document": "in [1]"})
    lab.run("data.office=false", "data.text_files=false", respond=answer_at_once("x"))
    # The first release had no such keys.
    stored = yaml.safe_load((path := lab.saved().path / "config.yaml").read_text())
    del stored["data"]["office"], stored["data"]["text_files"]
    path.write_text(json.dumps(stored))
    manifest = lab.saved().path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 1}))
    for trials in (2, 3):
        lab.run(f"trials={trials}")
    assert [row["pages"] for row in lab.rows()] == [4] * 3 and "skipped: fees.xlsx" in caplog.text


@pytest.fixture
def libreoffice():
    if not shutil.which("soffice") and not os.environ.get("CI"):
        pytest.skip("needs LibreOffice")


@pytest.mark.real
def test_office_files_are_converted_once(lab, invoices, libreoffice, monkeypatch):
    shutil.copytree(FILES, invoices, dirs_exist_ok=True)
    workbook(invoices / "memo.xlsx", ["Mooring", 7315])
    lab.questions({"id": "q", "question": "Who?", "document": "in [1]"})
    found = [
        f"[(hit['file'], hit['file_page']) for hit in grep({word!r})]"
        for word in ("dredging", "quay", "7315")
    ]
    wanted = [[("memo.docx", 1)], [("deck.pptx", 2)], [("memo.xlsx", 1)]]
    assert values(lab, found) == wanted
    shutil.rmtree(lab.saved().path)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert values(lab, found) == wanted


@pytest.mark.real
def test_a_damaged_office_file_is_an_error_and_a_linked_picture_is_not_fetched(lab, libreoffice):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = f'Target="http://127.0.0.1:{listener.getsockname()[1]}/a.png" TargetMode="External"'
        with (
            zipfile.ZipFile(f"{FILES}/memo.docx") as source,
            zipfile.ZipFile(lab.folder / "a.docx", "w") as linked,
        ):
            for name in source.namelist():
                data = source.read(name).replace(b"r:embed=", b"r:link=")
                linked.writestr(name, data.replace(b'Target="media/image1.png"', target.encode()))
        (lab.folder / "b.docx").write_bytes((lab.folder / "a.docx").read_bytes()[:500])
        lab.questions(*({"id": name, "question": "Who?", "document": f"{name}.docx"} for name in "ab"))
        lab.run(respond=answer_at_once("x"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [row["status"] for row in lab.rows()] == ["answered", "error"] and "damaged" in lab.rows()[1][
        "error"
    ]
