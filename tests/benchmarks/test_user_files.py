"""Every kind of file, as people really save it."""

import csv
import io
import json
import re
from datetime import date, datetime, time, timedelta
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from docvqa.benchmarks import Local
from docvqa.core.errors import SetupError
from docvqa.scoring import scorer

HEADER = ["question", "document", "answer"]
ROWS = [
    ['Who is "José", then?', "docs/a.pdf", "None"],
    ["Code; which?", "docs/a.pdf", "007"],
    ["Two\nlines", "docs/a.pdf", "1.10"],
    ["Region?", "docs/a.pdf", "NA"],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSONL = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def workbook(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


CSV = table([HEADER, *ROWS])


@pytest.fixture
def read(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "a.pdf").touch()

    def read(suffix, content, **keys):
        path = tmp_path / f"questions.{suffix}"
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [sample.item for sample in Local(path=path, **keys).load(tmp_path).samples]

    return read


@pytest.fixture
def problems(read):
    def problems(suffix, content, **keys):
        with pytest.raises(SetupError) as raised:
            read(suffix, content, **keys)
        return str(raised.value)

    return problems


@pytest.fixture
def one(read):
    def one(**cells):
        row = {"question": "Q?", "document": "docs/a.pdf", **cells}
        [item] = read("csv", table([row, row.values()]))
        return item

    return one


SAVED = {
    "clean": ("csv", CSV),
    "semicolons": ("csv", table([HEADER, *ROWS], delimiter=";")),
    "tabs": ("tsv", table([HEADER, *ROWS], delimiter="\t")),
    "tabs called csv": ("CSV", table([HEADER, *ROWS], delimiter="\t")),
    "mark and crlf": ("csv", "\ufeff" + CSV.replace("\n", "\r\n")),
    "old mac": ("csv", CSV.replace("\n", "\r")),
    "typed header": ("csv", table([["Question ", " DOCUMENT", "Answers:"], *ROWS])),
    "empty rows": ("csv", table([[], HEADER, ["", "", ""], *ROWS, [], [" "]])),
    "title": ("csv", 'sep=;\n"My" set, 2024\n\n' + table([HEADER, *ROWS], delimiter=";")),
    "backslashes": ("csv", CSV.replace("docs/", ".\\docs\\")),
    "decomposed accent": ("csv", CSV.replace("é", "e\u0301")),
    "index column": ("csv", table([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))])),
    "trailing delimiter": ("csv", table([HEADER, *([*row, ""] for row in ROWS)])),
    "joined files": ("csv", table([HEADER, *ROWS[:2], HEADER, *ROWS[2:]])),
    "json": ("json", json.dumps(OBJECTS, indent=2)),
    "json on one line": ("json", json.dumps(OBJECTS)),
    "json in a wrapper": ("json", json.dumps({"name": "x", "tags": [1], "data": OBJECTS}, indent=1)),
    "lines called json": ("json", JSONL),
    "list called jsonl": ("jsonl", json.dumps(OBJECTS, indent=2)),
    "indented objects": ("jsonl", "\n".join(json.dumps(row, indent=2) for row in OBJECTS)),
    "workbook": ("xlsx", workbook([HEADER, *ROWS])),
    "workbook with a title": ("xlsx", workbook([["Mine"], [], *([None, *row] for row in [HEADER, *ROWS])])),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_as_the_clean_one(read, name):
    items = read(*SAVED[name])
    assert [[item.text, item.doc_id, *item.gold.answers] for item in items] == ROWS
    assert items == read("jsonl", JSONL)


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("a, b; c|d", ("a, b; c|d",)),
        ("[red]", ("[red]",)),
        ("[1] Smith", ("[1] Smith",)),
        ("=1+1", ("=1+1",)),
        ('["a, b", 1.10]', ("a, b", "1.10")),
        ("""['None', "it's", 1.10]""", ("None", "it's", "1.10")),
        ("['a' 'b'\n 'c']", ("a", "b", "c")),
        ('["[1, 2]"]', ("[1, 2]",)),
    ],
)
def test_lists_in_a_cell(one, cell, answers):
    assert one(answer=cell).gold.answers == answers


def test_lists_over_columns(one):
    assert one(answer="x", answer_10="[1, 2]", answer2="y", answer3="").gold.answers == ("x", "y", "[1, 2]")
    assert one(document2="b.png").doc_id == one(document='["docs/a.pdf", "b.png"]').doc_id != "docs/a.pdf"
    assert one(answer="").gold is None


def test_evidence_in_a_cell(one):
    assert [place.page for place in one(evidence="2, 5").evidence] == [1, 4]
    assert one(evidence="3.0").evidence[0].page == 2
    assert one(evidence="{'page': 2, 'box': [1, 2, 3, 4]}").evidence[0].box.rounded() == (1, 2, 3, 4)


@pytest.mark.parametrize("answer", ["B", "b", "(B)", "B.", "None", "none", "(B) None"])
@pytest.mark.parametrize(
    "options",
    [
        {"options": '["NA", "None", "007"]'},
        {"options": '{"B": "None", "A": "NA", "C": "007"}'},
        {"A": "NA", "B": "None", "C": "007", "D": "", "N": "my own column"},
        {"Option_A": "NA", "Option_B": "None", "Option_C": "007"},
        {"option 1": "NA", "option 2": "None", "option 3": "007"},
    ],
)
def test_options_and_their_answer(one, options, answer):
    item = one(**options, answer=answer)
    assert item.text == "Q?\n(A) NA\n(B) None\n(C) 007"
    assert item.gold.answers == ("B", "None")


def test_options_that_are_letters(one):
    item = one(A="B", B="A", answer="(A)")
    assert [scorer("choice").score(reply, item) for reply in ("(A)", "(B)")] == [1, 0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"A": "B", "B": "A", "answer": "A"}, "could be option A or B"),
        ({"A": "x", "B": "y", "answer": "1"}, "neither a letter from A to B"),
        ({"A": "x", "B": "y", "answer": "C"}, "neither a letter from A to B"),
        ({"A": "x", "B": "", "C": "z"}, "would move the letters"),
        ({"A": "x", "B": "y", "D": "z"}, "would move the letters"),
        ({"A": "x", "B": "y", "options": '["x", "y"]'}, "both as a list and as columns"),
        ({"options": "x|y"}, "or columns A, B"),
        ({"answer": "[“x”, “y”]"}, "straight quotes"),
        ({"answer": "x", "Answer": "y"}, "`answer` is given twice"),
        ({"document": '["docs\\new.pdf"]'}, "write a path with /"),
        ({"evidence": "N/A"}, "it is 'N/A'"),
    ],
)
def test_what_is_ambiguous_is_refused(one, cells, cause):
    with pytest.raises(SetupError, match=f"line 2: .*{re.escape(cause)}"):
        one(**cells)


def test_a_tables_problems_come_together_with_the_lines_of_the_file(problems):
    lines = ["Title", "question,document,answer", '"Two\nlines",a.pdf,x', "Red, or blue?,a.pdf,", ""]
    report = problems("csv", "\n".join([*lines, '"A" or B?,a.pdf,x', "Total,,3", '"Open,a.pdf,x', "Q,a.pdf"]))
    assert re.findall(r"line \d+: \S+ \S+", report) == [
        "line 5: 4 cells",
        "line 7: a cell",
        "line 8: `document` is",
        "line 9: a cell",
    ]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("csv", "Title\nquestion;file\nQ;a.pdf", "line 2: a header must name the columns"),
        ("csv", "", "holds no questions"),
        ("csv", CSV.encode("cp1252"), "not UTF-8 text, from line 2"),
        ("tsv", CSV.encode("utf-16"), "not UTF-8 text"),
        ("json", json.dumps([OBJECTS[0], {"question": "Q"}], indent=1), "item 2: `document` is missing"),
        ("json", json.dumps([OBJECTS[0], 3]), "item 2: not a JSON object"),
        ("json", '[\n{"document": "docs\\a.pdf"}]', "Write a backslash as"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("jsonl", '{"question": \n' + JSONL + "{}", "line 6: `question` is missing"),
        ("jsonl", '{"question": "A", "question": "B", "document": "a"}', "`question` is given twice"),
        ("xlsx", CSV, "not a workbook"),
        ("xls", CSV, "must name a .jsonl"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_read_says_why(problems, suffix, content, message):
    assert message in problems(suffix, content)


def test_size_limits(problems, tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(SetupError, match="200 MB"):
        Local(path=tmp_path / "big.csv").load(tmp_path)
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as zipped, zipped.open("s.xml", "w") as part:
        part.writelines([bytes(1_000_000)] * 101)
    assert "100 MB" in problems("xlsx", packed.getvalue())
    assert "line 2: a cell is longer" in problems("csv", table([HEADER, ["x" * 140_000, "a.pdf"]]))


DISPLAYED = [
    (7, "General", "7"),
    (0.1 + 0.2, "General", "0.3"),
    (0.00001, "General", "0.00001"),
    (True, "General", "TRUE"),
    (1.1, "0.00", "1.10"),
    (2.675, "0.00", "2.68"),
    (2.5, "0", "3"),
    (1.5, "0.0##", "1.5"),
    (7, "000", "007"),
    (0.125, "0.0%", "12.5%"),
    (0.07, "0%", "7%"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (-5, "#,##0_);[Red](#,##0)", "(5)"),
    (-5, "0;[Red]0", "-5"),
    (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$1,234.50"),
    (0.75, "# ?/?", "0.75"),
    (12345, "0.00E+00", "12345"),
    (12345, '0,"k"', "12345"),
    (date(2024, 3, 5), "d mmm yyyy", "5 Mar 2024"),
    (date(2024, 3, 5), "dd/mm/yy", "05/03/24"),
    (date(2024, 3, 5), "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 5, 2024"),
    (date(2024, 3, 5), "mm-dd-yy", "2024-03-05"),
    (datetime(2024, 3, 5, 14, 7), "yyyy-mm-dd hh:mm", "2024-03-05 14:07"),
    (time(14, 7), "h:mm AM/PM", "2:07 PM"),
    (timedelta(hours=26, minutes=5), "[h]:mm:ss", "26:05:00"),
]


def test_workbook_cells_are_read_as_displayed(read):
    book = workbook([HEADER, *([f"Q{n}?", "docs/a.pdf", cell[0]] for n, cell in enumerate(DISPLAYED))])
    for row, (_, number_format, _) in enumerate(DISPLAYED, 2):
        book.active.cell(row, 3).number_format = number_format
    assert [item.gold.answers[0] for item in read("xlsx", book)] == [text for _, _, text in DISPLAYED]


def test_merged_cells_and_a_formatted_cell_far_away(read):
    book = workbook([HEADER, ["One?", "docs/a.pdf", "x"], ["Two?"]])
    book.active.merge_cells("B2:B3")
    book.active["XFD1048576"].number_format = "0.00"
    assert [(item.doc_id, bool(item.gold)) for item in read("xlsx", book)] == [
        ("docs/a.pdf", True),
        ("docs/a.pdf", False),
    ]


def test_formulas(read, problems):
    book = workbook([[*HEADER, "notes"], ["Q?", "docs/a.pdf", "=1+1", "#REF!"]])
    assert "row 2: `answer` is a formula without a saved result" in problems("xlsx", book)
    book.save(unsaved := io.BytesIO())
    with ZipFile(unsaved) as source, ZipFile(saved := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>2</v>", source.read(name)))
    assert read("xlsx", saved.getvalue())[0].gold.answers == ("2",)
    assert "spreadsheet error #N/A" in problems("xlsx", workbook([HEADER, ["Q?", "a.pdf", "#N/A"]]))


def test_the_sheet_is_found_or_chosen(read, problems):
    book = workbook([HEADER, *ROWS])
    book.create_sheet("Notes", 0).append(["About these questions"])
    assert len(read("xlsx", book)) == 4
    more = book.create_sheet("More")
    more.append(HEADER)
    more.append(ROWS[0])
    assert "Sheet, More. Set data.sheet=" in problems("xlsx", book)
    assert len(read("xlsx", book, sheet="More")) == 1
    assert "It has: Notes, Sheet, More" in problems("xlsx", book, sheet="Other")
