"""Runs and caches that e72d95a stored keep their scores, and nothing that they paid for is asked again."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import docvqa
from docvqa.core.errors import SetupError
from docvqa.reports.summary import summarise
from docvqa.storage import Run
from tests.release.second_scenario import key_of, overrides, respond
from tests.reports.test_tables import say, tables

FIXTURES = Path(__file__).parent / "fixtures"
EVERY_RUN = sorted(FIXTURES.glob("*/runs/*"))


@pytest.fixture
def stored(lab, monkeypatch):
    shutil.copytree(FIXTURES / "e72d95a", lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    monkeypatch.syspath_prepend(lab.folder)
    lab.server.respond = respond
    yield lab
    sys.modules.pop("stored_rule", None)


def scores_in(folder):
    rows = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return {row["question_id"]: row["score"] for row in rows if row["status"] != "error"}


@pytest.mark.parametrize("folder", EVERY_RUN, ids=lambda path: f"{path.parts[-3]}-{path.name}")
def test_a_run_of_either_release_opens_with_the_scores_that_it_had(folder):
    run, then = Run(folder), json.loads((folder / "summary.json").read_text())
    results = run.results()
    assert {r.item.id: r.score for r in results if r.outcome.final} == scores_in(folder) != {}
    now = summarise(run, results)
    assert (now.score, now.scorer, now.unjudged) == (then["score"], then["scorer"], 0)


@pytest.mark.parametrize(
    ("name", "asked", "score", "calls"),
    [
        ("unfinished", ["year"], 2.75 / 4, 4),
        ("sharded", ["rent", "sales"], 2.75 / 4, 4),
        ("own_scorer", [], 3 / 4, 4),
        ("judged", [], 3.75 / 4, 6),
        ("cached", [], 1, 5),
        ("ensemble", [], 1, 13),
    ],
)
def test_a_resume_asks_only_what_is_missing(stored, name, asked, score, calls):
    before = scores_in(stored.saved(name).path)
    report = stored.run(*overrides(stored, name))
    assert sorted(map(key_of, stored.server.requests)) == asked and not report.unfinished
    assert before.items() <= scores_in(report.path).items() and report.summary.score == score
    assert (report.summary.spent.calls, report.summary.spent.cost) == (calls, pytest.approx(calls / 100))


def test_a_further_trial_is_scored_as_the_first_was_and_is_not_judged_again(stored):
    summary = stored.run(*overrides(stored, "judged"), "trials=2").summary
    assert summary.score_by_trial == {1: 3.75 / 4, 2: 3.75 / 4} and len(stored.server.requests) == 4


@pytest.mark.parametrize("name", ["cached", "ensemble"])
@pytest.mark.parametrize("lost", ["episodes", ""], ids=["resumed", "anew"])
def test_the_reply_cache_answers_every_call(stored, name, lost):
    shutil.rmtree(stored.saved(name).path / lost)
    summary = stored.run(*overrides(stored, name)).summary
    assert not stored.server.requests
    assert (summary.score, summary.cached_calls) == (1, {"cached": 5, "ensemble": 15}[name])


@pytest.mark.parametrize("resumed", [False, True], ids=["as released", "resumed"])
def test_reading_a_run_shows_its_scores_and_imports_nothing_of_its_own(stored, resumed):
    if resumed:
        stored.run(*overrides(stored, "own_scorer"), "trials=2")
        del sys.modules["stored_rule"]
    (stored.folder / "stored_rule.py").write_text("open('imported', 'w').close()")
    shutil.copytree("runs/own_scorer", "copy")
    assert "75.0%" in say("runs", "copy")
    assert tables("report", "copy")["scores"][0]["avg@1"] == 0.75
    assert tables("compare", "copy", "runs/own_scorer")["difference"][0]["p_value"] == 1
    assert "Wrote" in say("view", "copy", "--html", "page.html")
    assert f"Wrote {3 + 3 * resumed} transcripts" in say("export", "copy", "-o", "out", "--min-score", "1")
    assert docvqa.load_run("copy").summary["score"] == 0.75
    assert "stored_rule" not in sys.modules and not Path("imported").exists()


def test_runs_of_a_scorer_that_was_edited_in_between_are_neither_compared_nor_pooled(stored):
    rule = stored.folder / "stored_rule.py"
    rule.write_text(rule.read_text().replace("<=", "<= 0 *"))
    assert stored.run(*overrides(stored, "own_scorer")[:-1], "run_id=edited").summary.score == 0.5
    with pytest.raises(SetupError, match=r"one answer two scores \(rent\)"):
        say("compare", "runs/own_scorer", "runs/edited")
    rows = tables("report", "runs/own_scorer", "runs/edited")["scores"]
    assert sorted(row["avg@1"] for row in rows) == [0.5, 0.75]


@pytest.mark.parametrize(("name", "scores"), [("unfinished", [2.75 / 4]), ("judged", [3 / 4, 3.75 / 4])])
def test_a_new_run_shares_a_row_unless_a_judges_no_now_takes_partial_credit_away(stored, name, scores):
    stored.run(*overrides(stored, name))
    stored.run(*overrides(stored, name)[:-1], "data.scorer=anls", "run_id=new")
    assert sorted(row["avg@1"] for row in tables("report", f"runs/{name}", "runs/new")["scores"]) == scores
    if scores[1:]:
        with pytest.raises(SetupError, match="whether partial credit stands"):
            say("compare", f"runs/{name}", "runs/new")
