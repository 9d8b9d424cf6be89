"""Anyone's predictions, new gold answers and people's labels, through `docvqa score`."""

import csv
import io
import json

import pytest
from openpyxl import Workbook

from docvqa.core.errors import SetupError
from docvqa.storage.find import find_runs
from tests.reports.test_tables import say, tables
from tests.support.runs import item, write_run

DATA = ("data=local", "data.path=questions.jsonl")
QUESTIONS = [
    {"id": "q0", "document": "a.pdf", "question": "Total?", "answer": "12.50", "evidence": [2]},
    {"id": "q1", "document": "a.pdf", "question": "Who signed?", "answer": "Núñez", "evidence": [1, 3]},
    {"id": "q2", "document": "b.pdf", "question": "Total?", "answer": "7"},
]
ANSWERS = ["12.50", "Núñez", "8"]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def keyed(**columns):
    """A row for each question. A column's value names the field of the question, or is "given"."""
    both = ({**question, "given": answer} for question, answer in zip(QUESTIONS, ANSWERS, strict=True))
    return [{name: row[field] for name, field in columns.items()} for row in both]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """No document exists."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "questions.jsonl").write_text(lines(QUESTIONS))
    return tmp_path


def imported(folder, name, text, *options):
    (folder / name).write_text(text)
    printed = say("score", name, *DATA, *options)
    [run] = find_runs(["scored"])
    return run, printed


FILES = {
    "list.json": json.dumps(keyed(question_id="id", answer="given"), indent=1),
    "lines.jsonl": lines(keyed(questionId="id", question="question", answer="answer", pred="given")),
    "wrapped.json": json.dumps({"model": "m", "results": keyed(my_bench_id="id", response="given")}),
    "by-id.json": json.dumps(dict(zip(["q0", "q1", "q2"], ANSWERS, strict=True))),
    "rows-by-id.json": json.dumps({f"q{n}": {"prediction": one} for n, one in enumerate(ANSWERS)}),
    "by-text.jsonl": lines(keyed(doc_id="document", question="question", model_answer="given")[::-1]),
    "sheet.csv": "\ufeffOur results\n\n"
    + as_csv(keyed(**{"Question ID": "id", "Predicted Answer": "given"}), ";"),
    "tabs.tsv": as_csv(keyed(Document="document", Question="question", Output="given"), "\t"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_publish_it(folder, name):
    run, _ = imported(folder, name, FILES[name])
    assert [(result.answer, result.score) for result in run.results()] == [
        ("12.50", 1),
        ("Núñez", 1),
        ("8", 0),
    ]


def test_a_workbook(folder):
    book = Workbook()
    for row in [("id", "pred"), ("q0", 12.5), ("q1", "Núñez"), ("q2", 8)]:
        book.active.append(row)
    book.save(folder / "theirs.xlsx")
    assert "66.7%" in say("score", "theirs.xlsx", *DATA)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [{"id": "q0", "question": "Who signed?", "pred": "x"}],
            r"line 1: its `id` is q0, .* but it asks 'Who signed",
        ),
        ([{"question": "Total?", "pred": "x"}] * 2, "could be any of the questions q0, q2"),
        (
            [{"id": "q0", "pred": "1"}, {"id": "q0", "pred": "2"}],
            "line 2: it repeats the question q0 of line 1",
        ),
        ([{"id": "q0", "pred": "1"}, {"id": "z", "pred": "2"}], r"answers 1 question \(z\)"),
        ([{"id": "x", "pred": "1"}] * 2, "No column .* holds these questions' ids"),
        (keyed(id="id", pred="given", response="given"), "both `pred` and `response`.*--answer-column"),
        (keyed(id="id", answer="answer", mine="given"), "holds the gold answers.*--answer-column"),
        (keyed(id="id", mine="given"), "no column that is named like an answer"),
        ([{"id": "q0", "pages": [0, 1]}] * 2, "pages count from 1"),
    ],
)
def test_what_is_ambiguous_stops_and_stores_nothing(folder, rows, message):
    with pytest.raises(SetupError, match=message):
        imported(folder, "theirs.jsonl", lines(rows + rows[:1] * (len(rows) == 1)))
    assert not (folder / "output").exists()


def test_rows_about_other_questions_are_left_out_if_the_file_is_plainly_of_this_split(folder):
    rows = [*keyed(id="id", pred="given"), {"id": "q9", "pred": "x"}]
    _, printed = imported(folder, "theirs.jsonl", lines(rows))
    assert "66.7%" in printed and "Left out 1 row about other questions: q9" in printed


def test_an_imported_row_has_its_name_and_pairs_with_a_run(folder):
    (folder / "theirs.jsonl").write_text(lines(keyed(id="id", answer="answer", mine="given")))
    for _ in range(2):
        say("score", "theirs.jsonl", *DATA, "--name", "Their Agent v2", "--answer-column", "mine")
    [theirs] = find_runs(["scored"])
    ours = {key: [one.gold.answers[0]] for key, one in theirs.items.items()}
    manifest = {"benchmark": "local", "split": "all", "grading": theirs.manifest.grading}
    write_run(folder / "output/runs/ours", ours, theirs.items.values(), **manifest)
    rows = tables("report", "scored", "ours", "--baseline", "Their Agent v2")["scores"]
    assert [(row["configuration"], row["trials"]) for row in rows] == [("Their Agent v2", 1), ("rvlm", 1)]
    assert rows[1]["difference"] == pytest.approx(1 / 3) and rows[0].get("tokens") is None


def test_a_ranking_is_unscored_and_gives_the_recall_of_its_pages(folder):
    rankings = [{"id": "q0", "pages": [9, 8, 7, 6, 5, 2]}, {"id": "q1", "pages": [3, 4, 5, 6, 7, 8]}]
    imported(folder, "ranks.jsonl", lines(rankings))
    assert tables("report", "scored")["scores"][0].get("avg@1") is None
    [row] = tables("report", "scored", "--only", "evidence")["evidence"]
    assert (row["cited_recall"], row["cited@5_recall"], row["cited@5_any"]) == (0.75, 0.25, 0.5)
    [row] = tables("report", "scored", "--only", "evidence", "-k", "1")["evidence"]
    assert (row["cited@1_recall"], row["cited@1_precision"]) == (0.25, 0.5)


def test_corrected_golds_change_the_score_and_the_old_ones_are_kept(folder):
    run, _ = imported(folder, "list.json", FILES["list.json"])
    (folder / "fixed.csv").write_text("document,question,answer\nb.pdf,Total?,8\nc.pdf,Total?,1\n")
    printed = say("score", "scored", "--gold", "fixed.csv")
    assert "100.0%" in printed and "gave 1 question another gold" in printed and "Left out 1 row" in printed
    [earlier] = run.set_aside.path.glob("questions.*.jsonl")
    assert json.loads(earlier.read_text().splitlines()[2])["gold"] == {"answers": ["7"]}


def test_a_run_without_golds_gets_them(folder):
    write_run(folder / "output/runs/test", {"a": ["red"], "b": ["blue"]}, [item("a", None), item("b", None)])
    (folder / "gold.jsonl").write_text(
        lines([{"id": "a", "answers": ["pink", "red"]}, {"id": "b", "answers": ["x"]}])
    )
    assert "50.0%" in say("score", "test", "--gold", "gold.jsonl")


def labelled(folder, rows):
    (folder / "labels.csv").write_text(as_csv(rows))
    return say("score", "run", "--labels", "labels.csv")


def test_labels_give_agreement_and_change_no_score_of_a_rule(folder):
    answers = {"a": ["yes"], "b": ["yes"], "c": ["yep"], "d": ["no"], "e": ["no"]}
    write_run(folder / "output/runs/run", answers)
    marks = {"a": "Correct", "b": "0", "c": "TRUE", "d": "Refusal", "e": ""}
    assert "2 of 4 answers are right" in labelled(folder, [{"id": k, "Label": v} for k, v in marks.items()])
    report = tables("report", "run")
    [row] = report["agreement"]
    assert (row["labels"], row["agreement"], row["false_passes"], row["false_failures"]) == (4, 0.5, 1, 1)
    assert report["scores"][0]["avg@1"] == row["score"] == 0.4 and "only 4 questions labelled" in row["flags"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": "a", "label": "yes"}], "several answers. Add a column `trial` or `answer`"),
        ([{"id": "a", "answer": "maybe", "label": "yes"}], "the label is about another run"),
        ([{"id": "a", "trial": 1, "label": "so-so"}], "'so-so' is neither right nor wrong"),
        ([{"id": "a", "trial": 1, "label": "yes"}, {"id": "a", "trial": 3, "label": "no"}], "opposite label"),
    ],
)
def test_a_label_must_be_about_one_answer(folder, rows, message):
    run = write_run(folder / "output/runs/run", {"a": ["yes", "no", "yes"]})
    with pytest.raises(SetupError, match=message):
        labelled(folder, rows)
    assert [result.label for result in run.results()] == [None] * 3
    labelled(folder, [{"id": "a", "answer": "yes", "label": "no"}])
    assert [result.label for result in run.results()] == [False, None, False]


@pytest.mark.parametrize(
    ("marks", "said", "labels"),
    [
        (["Correct.", "YES", "ｉｎｃｏｒｒｅｃｔ"], "2 of 3 answers are right", [True, True, False]),
        (["correct", "so-so", "wrong"], "not taken as labels, since 'so-so'", [None] * 3),
        (["12.50", "Núñez", "7"], "Saved in", [None] * 3),
    ],
)
def test_the_labels_in_a_file_of_predictions(folder, marks, said, labels):
    rows = [row | {"label": mark} for row, mark in zip(keyed(id="id", pred="given"), marks, strict=True)]
    run, printed = imported(folder, "theirs.jsonl", lines(rows))
    assert said in " ".join(printed.split()) and [result.label for result in run.results()] == labels
