"""Episodes are trials of one thing only if all that decides an answer was the same."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.core.errors import SetupError
from docvqa.core.questions import Item
from docvqa.storage.experiment import TO_POOL, AskedQuestion, Experiment
from tests.release import scenario
from tests.runs.scripts import asked, correct
from tests.support.lab import ROOT, answer_at_once, caveats_of, code, quadrants

TOOL = """
from docvqa.tools import Tool
from kit.words import WORD

class Word(Tool):
    '''Gives a word.'''

    async def run(self, episode) -> str:
        return WORD
"""
WITH_TOOL = "+solver.tools.word={_target_:my_tool.Word}"


def cli(lab, command, *run_ids):
    paths = [str(lab.saved(run_id).path) for run_id in run_ids]
    return CliRunner().invoke(application(), [command, *paths, "--format", "json"])


def report(lab, *run_ids):
    return json.loads(cli(lab, "report", *run_ids).stdout)["tables"][0]["rows"]


@pytest.fixture
def stored(lab, monkeypatch):
    """The first release's runs, on a PDF."""
    shutil.copytree(ROOT / "tests/release/fixtures/format-1", lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    lab.server.respond = scenario.respond
    return lab


@pytest.mark.real
def test_edited_code_is_refused_by_name_and_never_pooled(lab):
    (lab.folder / "kit").mkdir()
    (lab.folder / "my_tool.py").write_text(TOOL)
    words, env = lab.folder / "kit/words.py", {"PYTHONDONTWRITEBYTECODE": "1"}
    lab.server.respond = lambda request: code("SUBMIT(word())")
    words.write_text("WORD = 'red'")
    assert lab.eval(WITH_TOOL, "run_id=run,old", "--multirun", env=env).returncode == 0

    words.write_text("WORD = 'blue'")
    refused = lab.eval(WITH_TOOL, "trials=2", env=env)
    assert refused.returncode == 2 and "kit/words.py changed" in refused.stderr
    mixed = lab.eval(WITH_TOOL, "trials=2", "allow_code_change=true", "run_id=run,new", "--multirun", env=env)
    assert mixed.returncode == 0 and "edited in mid-run: kit/words.py" in mixed.stdout
    rows = report(lab, "old", "run", "new")
    assert [(row["avg@1"], "mid-run" in row["flags"]) for row in rows] == [
        (1, False),
        (0.5, True),
        (0, False),
    ]
    assert all("code=" in row["configuration"] for row in rows)


@pytest.mark.real
def test_a_comment_and_a_scorers_code_are_no_change(lab):
    shutil.copytree(ROOT / "examples/own_solver", lab.folder, dirs_exist_ok=True)
    scorer = "from docvqa.scoring import Scorer\nclass S(Scorer):\n def score(self, answer, item): return {}"
    own = ["solver=first_page", "data.scorer={_target_:marks.S}", "--config-dir", "configs"]
    for score, comment in [(0, ""), (1.0, "# A remark.\n")]:
        (lab.folder / "marks.py").write_text(scorer.format(score))
        with (lab.folder / "first_page.py").open("a") as file:
            file.write(comment)
        done = lab.eval(*own)
        assert done.returncode == 0 and lab.rows()[0]["score"] == score, done.stderr
    assert len(lab.server.requests) == 1


@pytest.mark.real
@pytest.mark.parametrize("part", ["sections", "tools"])
def test_another_order_is_a_change(lab, part):
    lab.run(respond=answer_at_once("red"))
    solver = lab.job().composed["solver"]
    (lab.folder / "solver").mkdir()
    reordered = solver | {part: dict(reversed(solver[part].items()))}
    (lab.folder / "solver/mine.yaml").write_text(json.dumps(reordered))
    refused = lab.eval("solver=mine", "--config-dir", ".")
    assert refused.returncode == 2 and f"the order of solver.{part} was" in refused.stderr
    lab.run("solver=mine", "run_id=other", config_dir=lab.folder)
    assert [row["trials"] for row in report(lab, "run", "other")] == [1, 1]


@pytest.mark.real
def test_a_missing_document_hides_no_edit_and_a_hidden_category_is_none(lab):
    first, second = ({"id": f"q{n}", "question": f"Say {n}", "answer": str(n)} for n in range(2))
    lab.questions(first, second)
    lab.run(respond=correct)
    for edit, part in [({"question": "Say 7"}, "text"), ({}, "document")]:
        lab.questions(first | edit | {"document": "pgae.png"}, second)
        refused = lab.eval()
        assert (
            refused.returncode == 2 and f"The {part} of finished questions has changed: q0." in refused.stderr
        )
    lab.questions(first | {"category": "new"}, second)
    assert lab.eval().returncode == 0 and asked(lab) == [0, 1] and lab.rows()[0]["category"] == "new"


@pytest.mark.parametrize("differs", ["text", "bytes", "unasked"])
def test_other_questions_under_the_same_ids_are_never_pooled_or_paired(lab, differs):
    solver = "solver=raw_vlm_single_baseline"
    lab.numbered_questions(2)
    lab.run(solver, "run_id=a", *["data.indices=0"] * (differs == "unasked"), respond=answer_at_once("0"))
    if differs == "bytes":
        quadrants((200, 200)).save(lab.folder / "page.png")
    else:
        lab.questions(*({"id": f"q{n}", "question": f"Other {n}", "answer": "0"} for n in range(2)))
    lab.run(solver, "run_id=b", *["data.indices=1"] * (differs == "unasked"))
    assert ["another text or document" in row["flags"] for row in report(lab, "a", "b")] == [True, True]
    assert "different questions or documents under the same ids" in str(
        cli(lab, "compare", "a", "b").exception
    )


def test_a_renamed_document_gives_further_trials(lab):
    lab.run("solver=raw_vlm_single_baseline", "run_id=a", respond=answer_at_once("red"))
    (lab.folder / "page.png").rename(lab.folder / "moved.png")
    lab.questions(
        {"id": "q", "question": "Which colour is top left?", "answer": "red", "document": "moved.png"}
    )
    lab.run("solver=raw_vlm_single_baseline", "run_id=b")
    assert [(row["questions"], row["trials"]) for row in report(lab, "a", "b")] == [(1, 2)]


def test_a_released_run_takes_a_hidden_category_and_still_knows_its_document(stored):
    name = "raw_vlm_single_baseline"
    same, question = scenario.overrides(name), json.loads((stored.folder / "questions.jsonl").read_text())
    for category in ("first", "second"):
        stored.questions(question | {"category": category})
        stored.run(*same, f"run_id=new-{category}")
        assert len(report(stored, name, f"new-{category}")) == 1
        assert stored.run(*same, f"run_id={name}").summary.complete
    assert len(stored.server.requests) == 2
    with (stored.folder / "report.pdf").open("ab") as pdf:
        pdf.write(b"\n")
    with pytest.raises(SetupError, match="The document of finished questions has changed: q"):
        stored.run(*same, f"run_id={name}")


def test_pdf_episodes_from_before_and_after_the_fix_to_crops_are_flagged(stored):
    same, flag = scenario.overrides("rvlm_full"), "mixes PDF episodes"
    stored.run(*same, "run_id=new")
    for run_ids, mixed in [(["new"], False), (["rvlm_full"], False), (["rvlm_full", "new"], True)]:
        assert [flag in row["flags"] for row in report(stored, *run_ids)] == [mixed]
    assert flag in caveats_of(stored.run(*same, "run_id=rvlm_full", "trials=2").summary)[0]


@pytest.mark.real
def test_the_form_of_a_list_follows_the_scorer(lab):
    (lab.folder / "copy/documents").mkdir(parents=True)
    shutil.copy(ROOT / "tests/release/fixtures/format-1/report.pdf", lab.folder / "copy/documents")
    row = {"doc_id": "report.pdf", "doc_type": "x", "question": "Which?", "answer": "['ash', 'elm']"}
    row |= {"evidence_pages": "[1]", "evidence_sources": "[]", "answer_format": "List"}
    (lab.folder / "copy/samples.json").write_text(json.dumps([row]))
    (lab.folder / "my_rules.md").write_text("Be brief.")
    lab.server.respond = lambda request: code("SUBMIT(['ash', 'elm'])")
    own = ["data=mmlongbench-doc", "data.dataset=copy", "data.answer_rules=my_rules", "prompt_dir=."]
    assert lab.eval(*own).returncode == 0 and lab.rows()[0]["score"] == 1
    refused = lab.eval(*own, "data.scorer=anls")
    assert refused.returncode == 2 and "form of lists was literal" in refused.stderr
    refused = lab.eval(*own, "data.split=test", "run_id=test")
    assert refused.returncode == 2 and "has no split 'test'. It has: train." in refused.stderr


def test_a_run_that_never_opened_a_document_does_not_join_two_versions_of_it():
    def that_saw(*digests):
        question = AskedQuestion(Item(id="q", doc_id="report", text="Total?"), digests, None)
        return Experiment({}, "same", asked={"q": question})

    pooled = that_saw("first").pooled_with(that_saw())
    assert [one.part for one in pooled.mismatches(that_saw("second"), TO_POOL)] == ["document"]
