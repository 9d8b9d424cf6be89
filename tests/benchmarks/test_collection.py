"""A dataset's questions, asked of a whole folder."""

import csv
import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from docvqa.core.errors import SetupError
from docvqa.core.questions import Gold, Item
from docvqa.scoring import scorer
from docvqa.scoring.madqa import anls_star
from tests.support.lab import agent, code, write_pdf

CITING = agent(code("SUBMIT(['Tea', 'Milk'], evidence=[pages[2], pages[0]])"))


@pytest.fixture
def folder(lab):
    (folder := lab.folder / "all").mkdir()
    write_pdf(folder / "farm.pdf", "Tea", "Cows")
    write_pdf(folder / "port.v2.pdf", "Ferry", "Quay")
    return folder


def evidence_of(lab, *overrides):
    return [
        [place.page for place in one.item.evidence] for one in lab.job(*overrides).config.load_data().samples
    ]


def evidence_report(lab, run="run"):
    done = lab.command("report", lab.folder / "runs" / run, "--only", "evidence", "--format", "csv")
    assert done.returncode == 0, done.stderr
    [row] = csv.DictReader(done.stdout.strip().splitlines()[:2])
    return row


def test_the_file_of_questions_is_no_part_of_the_collection_that_holds_it(lab, folder):
    (path := folder / "questions.csv").write_text("question,answer\nWhat?,Tea\n")
    [sample] = lab.job(f"data.collection={folder}", f"data.path={path}").config.load_data().samples
    assert [file.name for file in sample.document.files()] == ["farm.pdf", "port.v2.pdf"]


def test_own_questions_keep_their_evidence_wherever_their_files_were(lab, folder, caplog):
    lab.questions(
        {"id": "own", "question": "A?", "document": "all/port.v2.pdf", "evidence": 2},
        {"id": "elsewhere", "question": "B?", "document": "gone/FARM.pdf", "evidence": 2},
        {"id": "two", "question": "C?", "document": ["all/port.v2.pdf", "all/farm.pdf"], "evidence": [1, 3]},
        {"id": "none", "question": "D?", "document": None, "evidence": {"file": "port.v2.pdf", "page": 1}},
        {"id": "lost", "question": "E?", "document": "page.png", "evidence": 1},
    )
    assert evidence_of(lab, f"data.collection={folder}") == [[3], [1], [2, 0], [2], []]
    assert "Gold evidence lies in 1 file" in caplog.text and "page.png" in caplog.text
    (path := lab.folder / "plain.csv").write_text("question,answer\nWhat?,Tea\n")
    assert evidence_of(lab, f"data.collection={folder}", f"data.path={path}") == [[]]
    with pytest.raises(SetupError, match="There is no folder"):
        evidence_of(lab, "data.collection=nothing")


def test_a_published_benchmark_needs_no_documents_of_its_own(lab, folder):
    row = {
        "financebench_id": "1",
        "doc_name": "port.v2",
        "question": "?",
        "question_type": "t",
        "answer": "a",
    }
    path = lab.folder / "financebench_open_source.jsonl"
    path.write_text(json.dumps(row | {"evidence": [{"evidence_page_num": 1}]}))
    assert evidence_of(lab, "data=financebench", f"data.dataset={path}", f"data.collection={folder}") == [[3]]


@pytest.fixture
def madqa(lab):
    row = {
        "id": "dev/0",
        "question": "What is sold?",
        "answer_variants": [["cheese"], ["milk", "tea"]],
        "evidence": [{"document": "port.v2.pdf", "page": 1}, {"document": "farm.pdf", "page": 2}],
        "document_category": "list",
        "domain": "Trade",
    }
    (lab.folder / "madqa/data").mkdir(parents=True)
    parquet.write_table(pa.Table.from_pylist([row]), lab.folder / "madqa/data/dev-00000-of-00001.parquet")
    return "data=madqa", f"data.dataset={lab.folder / 'madqa'}"


def test_madqa_is_scored_by_answer_file_and_page_and_its_submission_scores_the_same(lab, folder, madqa):
    with pytest.raises(SetupError, match=r"data\.collection=FOLDER"):
        lab.run(*madqa)
    lab.run(*madqa, f"data.collection={folder}", respond=CITING)
    assert lab.rows()[0]["score"] == 1 and lab.rows()[0]["answer"] == "['Tea', 'Milk']"
    done = lab.command("submit", lab.folder / "runs/run", "-o", "out.jsonl")
    assert done.returncode == 0, done.stderr
    assert json.loads((lab.folder / "out.jsonl").read_text()) == {
        "id": "dev/0",
        "question": "What is sold?",
        "answer": ["Tea", "Milk"],
        "citations": [{"document": "port.v2.pdf", "page": 1}, {"document": "farm.pdf", "page": 1}],
    }
    done = lab.command("score", "out.jsonl", "--name", "again", *madqa, f"output_dir={lab.folder / 'runs'}")
    assert done.returncode == 0, done.stderr
    [imported] = (path.parent for path in lab.folder.glob("runs/**/manifest.json") if "again" in str(path))
    assert lab.rows(imported)[0]["score"] == 1
    for row in (evidence_report(lab), evidence_report(lab, imported)):
        assert float(row["files_cited_f1"]) == 2 * float(row["cited_f1"]) > 0


@pytest.mark.parametrize(
    ("answer", "similarity", "score"),
    [
        ("['TEA', 'milk']", 1, 1),
        ("tea", 0.5, 1),
        ("['tea', 'salt', 'rye']", 1 / 3, 0),
        ("['teas', 'milk']", 0.875, 1),
        ("", 0, 0),
        ("[broken", 0, 0),
        (str(["x"] * 5000), 0, 0),
    ],
    ids=range(7),
)
def test_madqas_rule(answer, similarity, score):
    item = Item(id="1", doc_id="", text="", gold=Gold(answers=("['cheese']", "['Milk', 'Tea']")))
    assert (
        anls_star(answer, item) == pytest.approx(similarity) and scorer("madqa").score(answer, item) == score
    )
