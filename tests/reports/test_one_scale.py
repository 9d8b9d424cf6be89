"""Protocols, the evidence that was found, the gate for CI, and shards in separate folders."""

import json

import pytest
from typer.testing import CliRunner

from docvqa.cli.errors import Reported
from docvqa.cli.main import application
from docvqa.config.compose import compose_config
from docvqa.config.schema import Job
from docvqa.core.errors import SetupError
from docvqa.core.questions import Evidence
from tests.cluster.sweeps import one_document_each
from tests.reports.test_tables import right, say, tables
from tests.runs.scripts import correct
from tests.runs.test_judging import reviewer
from tests.support.lab import EYES, ROOT, write_pdf
from tests.support.runs import ERROR, item, look, write_run

OTHER = {"labels": {"solver": "direct"}}
ONE_CALL = "solver=raw_vlm_multi_baseline"


@pytest.fixture
def mmlongbench(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    (lab.folder / "set/documents").mkdir(parents=True)
    write_pdf(lab.folder / "set/documents/a.pdf", "one", "two", "three")
    row = {"doc_id": "a.pdf", "doc_type": "Report", "question": "How many?", "answer": "5"}
    row |= {"evidence_pages": "[2]", "evidence_sources": "[]", "answer_format": "Int"}
    (lab.folder / "set/samples.json").write_text(json.dumps([row]))
    lab.server.respond = lambda request: "About five." if request.model == EYES else "5"
    return ONE_CALL, "data=mmlongbench-doc", f"data.dataset={lab.folder}/set"


def scales(*runs):
    printed = say("report", *(f"runs/{run}" for run in runs), "--only", "scores", "-f", "json")
    return [table["title"].partition("/train")[2] for table in json.loads(printed)["tables"]]


def test_each_protocol_has_a_table_of_its_own_that_names_it(lab, mmlongbench):
    official = ("protocol=mmlongbench-official", *reviewer(lab, "extractor"))
    assert lab.run(*mmlongbench, "run_id=plain").summary.score == 0
    assert lab.run(*mmlongbench, *official, "run_id=official").summary.score == 1
    lab.run(*mmlongbench, *official, "data.max_pages=2", "run_id=fewer")
    lab.run(*mmlongbench, "protocol=mmlongbench-oracle", "run_id=oracle")
    assert [len(request.images) for request in lab.sent_to(EYES)] == [3, 3, 2, 1]
    assert scales("plain", "official", "fewer", "oracle") == [
        "",
        " under mmlongbench-official",
        " under mmlongbench-official with data.max_pages=2",
        " under mmlongbench-oracle (an oracle: only the gold pages are shown)",
    ]
    with pytest.raises(SetupError, match="one protocol"):
        say("compare", "runs/official", "runs/oracle")


def test_scoring_a_run_again_says_how_it_departs_from_its_protocol(lab, mmlongbench):
    lab.run(*mmlongbench)
    say("score", "runs/run", "protocol=mmlongbench-official", *reviewer(lab, "extractor"))
    assert (
        scales("run") == [" under mmlongbench-official with data.max_pages=null"]
        and lab.rows()[0]["score"] == 1
    )
    say("score", "runs/run", "--rule-only", "--scorer", "anls")
    assert scales("run")[0].endswith("data.max_pages=null, data.scorer=anls, no extractor")


def test_an_import_takes_the_protocol_that_it_is_given(lab, mmlongbench):
    (lab.folder / "theirs.csv").write_text("doc_id,question,response\na.pdf,How many?,Five.\n")
    settings = ("protocol=mmlongbench-official", *reviewer(lab, "extractor"), "output_dir=runs")
    assert "100.0%" in say("score", "theirs.csv", *mmlongbench[1:], *settings)
    assert scales("scored") == [" under mmlongbench-official"]


def test_a_protocol_is_refused_without_its_reviewer_or_on_other_data(lab, mmlongbench):
    with pytest.raises(SetupError, match="needs a model: add extractor=NAME"):
        lab.job(*mmlongbench, "protocol=mmlongbench-official")
    with pytest.raises(SetupError, match="is for data=mmlongbench-doc"):
        lab.job("protocol=mmlongbench-oracle")


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/protocol/*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_protocol_chooses_its_benchmark_and_departs_from_nothing(lab, path):
    reviewers = [
        one
        for role in ("judge", "extractor")
        if f"[{role}]" in path.read_text()
        for one in reviewer(lab, role)
    ]
    own = [one for one in lab.overrides(f"protocol={path.stem}", *reviewers) if not one.startswith("data")]
    job = Job.of(*compose_config([*own, "data.dataset=./copy"]))
    title = job.config.protocol.title(job.composed, job.config.reviewers)
    assert title.partition(" (an oracle")[0] == path.stem and ("an oracle" in title) == (
        "oracle" in path.stem
    )


def test_the_pages_that_were_seen_and_cited(here):
    gold = {"evidence": (Evidence(page=1), Evidence(page=2))}
    saw = {"answer": "yes", "events": [look(page=0), look(page=1), look(page=2, purpose="probe")]}
    read = {"answer": "yes", "read": (Evidence(page=1), Evidence(page=2)), "cited": (Evidence(page=2),)}
    episodes = {"a": [saw, ERROR], "b": [read, read], "without": [saw, saw]}
    write_run(here / "run", episodes, [item("a", **gold), item("b", **gold)])
    [row] = tables("report", "run", "--only", "evidence")["evidence"]
    assert (row["questions"], row["seen_recall"], row["seen_precision"], row["seen_any"]) == (
        2,
        0.75,
        0.75,
        1,
    )
    assert (row["cited_recall"], row["cited_precision"], row["cited_pages"]) == (0.25, 1, 0.5)


def gate(a, b):
    error = CliRunner().invoke(application(), ["compare", a, b, "--fail-if-worse"]).exception
    return error.status if isinstance(error, Reported) else error


def test_the_gate_fails_only_what_is_worse_beyond_chance(here):
    write_run(here / "base", right(30, of=40), **OTHER)
    write_run(here / "worse", right(10, of=40))
    write_run(here / "alike", right(29, of=40))
    write_run(here / "broken", {key: [ERROR] for key in right(0, of=40)})
    assert [gate("worse", "base"), gate("base", "worse"), gate("alike", "base")] == [1, None, None]
    assert "may yet turn out worse" in str(gate("broken", "base"))
    say("compare", "worse", "base")


def test_shards_in_separate_folders_make_one_whole_row(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    one_document_each(lab, 6)
    for name, shard in [("a", 0), ("b", 1), ("again-a", 0)]:
        lab.run(f"shard={shard}/2", f"run_id={name}", respond=correct)
    [whole] = tables("report", "runs/a", "runs/b")["scores"]
    assert (whole["questions"], whole["trials"], whole["flags"]) == (6, 1, "")
    assert "partial, 3 of 6" in tables("report", "runs/a")["scores"][0]["flags"]
    assert "partial, 9 of 12" in tables("report", "runs")["scores"][0]["flags"]
