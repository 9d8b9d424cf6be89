"""What a user's own questions and folders give with no setting changed."""

import json
import unicodedata

import pytest
import yaml

import docvqa
from docvqa.benchmarks import Local
from docvqa.core.errors import PageError, SetupError
from docvqa.pages import FileDocument, folders
from tests.support.datasets import image_cell, write_rows
from tests.support.lab import EYES, agent, answer_at_once, code, quadrants, write_pdf

ONE_CALL = "solver=raw_vlm_multi_baseline"


def own(lab):
    return "data=local", f"data.path={lab.folder}/questions.jsonl", ONE_CALL


def forget(lab, *keys):
    """Makes the run one of format 1, whose config lacked these keys."""
    stored = yaml.safe_load((path := lab.saved().path / "config.yaml").read_text())
    stored["data"] = {key: value for key, value in stored["data"].items() if key not in keys}
    path.write_text(json.dumps(stored))
    manifest = lab.saved().path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 1}))


@pytest.mark.parametrize(
    ("answer", "gold", "score"), [("1260", "1250", 0), ("decrease", "increase", 0), ("$1,250.00", "1250", 1)]
)
def test_own_questions_are_scored_by_value(lab, answer, gold, score):
    lab.questions({"question": "Total?", "answer": gold})
    assert lab.run(*own(lab), respond=answer_at_once(answer)).summary.score == score


def test_questions_given_in_python_are_scored_by_value(lab):
    lab.server.respond = answer_at_once("1260")
    pairs = (override.partition("=") for override in lab.overrides())
    settings = {key: value for key, _, value in pairs if not key.startswith("data")}
    rows = [{"question": "Total?", "answer": "1250", "document": quadrants()}]
    docvqa.evaluate(data=rows, solver="raw_vlm_multi_baseline", settings=settings)
    assert lab.rows()[0]["score"] == 0 and Local(path="questions.csv").scorer == "value"


@pytest.mark.parametrize("absent", [(), ("scorer",)])
def test_a_run_that_began_with_anls_keeps_it_until_another_scorer_is_named(lab, absent):
    lab.questions({"question": "Total?", "answer": "1250"})
    lab.run(*own(lab), "data.scorer=anls", respond=answer_at_once("1260"))
    forget(lab, *absent)
    assert [lab.run(*own(lab), f"trials={trials}").summary.score for trials in (2, 3)] == [0.75, 0.75]
    assert lab.run(*own(lab), "trials=3", "data.scorer=value").summary.score == 0
    assert lab.run(*own(lab), "trials=3").summary.score == 0


@pytest.fixture
def tree(lab):
    for name in ("docs/b.pdf", "docs/2024/a.pdf", "docs/2024/q1/c.pdf", "docs/.trash/x.pdf", "far/d.pdf"):
        (lab.folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_pdf(lab.folder / name, name)
    links = {"linked": "../far", "2024/round": "..", "up": "..", "0-latest": "2024", "gone": "nowhere"}
    for name, target in links.items():
        (lab.folder / "docs" / name).symlink_to(target)
    return lab.folder / "docs"


@pytest.mark.parametrize("pattern", [".", "**", "**/*.pdf", "**/**/*.PDF"])
def test_every_file_under_a_folder_is_read_once(tree, pattern):
    found = [path.relative_to(tree).as_posix() for path in FileDocument("d", [tree / pattern]).files()]
    assert found == ["2024/a.pdf", "2024/q1/c.pdf", "b.pdf", "linked/d.pdf"]


def test_a_tree_past_the_limit_is_refused_and_not_cut_short(tree, monkeypatch):
    monkeypatch.setattr(folders, "_MOST_FOLDERS", 3)
    with pytest.raises(PageError, match="docs: it has over 3 folders"):
        FileDocument("d", [tree]).files()
    monkeypatch.setattr(folders, "_MOST_FOLDERS", 4)
    assert len(FileDocument("d", [tree]).files()) == 4


@pytest.mark.parametrize(("document", "pages"), [("docs", 1), ("docs/**/*.pdf", 3)])
def test_a_run_that_began_without_subfolders_goes_on_so(lab, tree, document, pages):
    lab.questions({"question": "Who?", "document": document})
    lab.run(ONE_CALL, "data.subfolders=false", respond=answer_at_once("x"))
    forget(lab, "subfolders")
    for trials in (2, 3):
        lab.run(ONE_CALL, f"trials={trials}")
    assert [row["pages"] for row in lab.rows()] == [pages] * 3
    lab.run(ONE_CALL, "run_id=new")
    assert lab.rows("new")[0]["pages"] == 4


@pytest.mark.parametrize("document", ["docs/**/*.jpg", "docs"])
def test_a_runs_own_previews_and_cache_never_become_documents(lab, document):
    (docs := lab.folder / "docs").mkdir()
    for number in range(3):
        quadrants((40 + number, 30)).save(docs / f"receipt-{number}.jpg")
    (docs / "data/converted").mkdir(parents=True)
    write_pdf(docs / "data/converted/0a.pdf", "A converted copy")
    lab.questions({"question": "Total?", "document": document})
    look = agent(code("batch_look([(pages[0], 'Total?')])\nSUBMIT('x')"))
    for output in ("runs", "runs", "other"):
        places = f"output_dir={docs / output}", f"cache_dir={docs / 'data'}"
        assert lab.run("data.each_file=true", *places, respond=look).summary.final == 3
    assert len(list(docs.glob("runs/run/images/*.jpg"))) == 3


def test_output_dir_is_left_out_and_documents_in_cache_dir_can_be_named(lab):
    for name in ("data/own/a.pdf", "data/converted/0a.pdf", "data/out/scores.pdf"):
        (lab.folder / name).parent.mkdir(parents=True)
        write_pdf(lab.folder / name, name)
    lab.questions(*({"question": "Who?", "document": name} for name in ("data", "data/own", "data/**/*.pdf")))
    selection = Local(path=lab.folder / "questions.jsonl").load(lab.folder / "data", lab.folder / "data/out")
    assert [[path.name for path in one.document.files()] for one in selection.samples] == [["a.pdf"]] * 3


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accented_name_is_found_in_either_form(lab, on_disk, typed):
    (path := lab.folder / unicodedata.normalize(on_disk, "Été/Reçu café.pdf")).parent.mkdir()
    write_pdf(path, "Total 14.20")
    names = [unicodedata.normalize(typed, name) for name in ("Été/Reçu café.pdf", "Été/Reçu*", "Été")]
    evidence = {"file": unicodedata.normalize(typed, "Reçu café.pdf")}
    lab.questions(*({"question": "Total?", "document": name, "evidence": evidence} for name in names))
    lab.run(ONE_CALL, respond=answer_at_once("14.20"))
    assert [row["status"] for row in lab.rows()] == ["answered"] * 3


def test_one_question_with_two_golds_is_a_problem_that_names_both_lines(lab):
    rows = ["one,What is the total?,page.png,14.20", "two,Who signed?,page.png,nobody"]
    path = lab.folder / "questions.csv"

    def load(last):
        path.write_text("\n".join(["id,question,document,answer", *rows, last]))
        return Local(path=path).load(lab.folder / "cache").samples

    with pytest.raises(
        SetupError, match="line 4: line 2 asks the same of this document, with another answer"
    ):
        load("three,What is  the total?,./page.png,41.20")
    assert len(load("three,What is the total?,page.png,14.20")) == 3
    assert len(load("three,What is the total?,other.png,41.20")) == 3


def judged_no(lab, *data):
    judge = "judge=qwen-3_5-9b-vllm-local", f"judge.api_base={lab.server.url}"
    lab.run(*data, *judge, respond=lambda request: "1260" if request.model == EYES else "No")
    [row] = lab.rows()
    return row["rule_score"], row["verdict"], row["score"]


def test_a_judges_no_scores_0_on_own_questions_under_any_scorer(lab):
    lab.questions({"question": "Total?", "answer": "1250"})
    assert judged_no(lab, *own(lab), "data.scorer=anls") == (0.75, False, 0)


def test_a_judges_no_leaves_the_partial_credit_of_a_benchmarks_own_rule(lab):
    row = {"questionId": "1", "question": "Total?", "answers": ["1250"], "docId": 1, "image": image_cell(1)}
    table = write_rows(lab.folder / "validation.parquet", [row])
    assert judged_no(lab, "data=docvqa", f"data.dataset={table}", ONE_CALL) == (0.75, False, 0.75)


@pytest.mark.parametrize(
    "config",
    "docvqa-2026 docvqa infographicvqa mp-docvqa mmlongbench-doc vstar hrbench-4k hrbench-8k "  # noqa: SIM905
    "mme-realworld-lite cv-bench".split(),
)
def test_a_published_benchmarks_official_scorer_is_its_default_whichever_is_chosen(configured, config):
    assert configured(config, scorer="exact").grading.official_scorer == configured(config).scorer
