import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.core.errors import SetupError
from docvqa.core.questions import Grading
from docvqa.reports.summary import summarise
from tests.support.lab import answer_at_once, write_pdf
from tests.support.runs import ERROR, FAILED, WHEN, item, look, write_run

ROOT = Path(__file__).parents[2]
HOSTILE = ["</script><img onerror=x>", "=1+1", "a|b", "50% & _x_", "[red]", "${x}$", "\\input{x}"]


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "output" / "runs"


def say(*arguments):
    return CliRunner().invoke(application(), arguments, catch_exceptions=False).stdout


def tables(*arguments):
    return {table["name"]: table["rows"] for table in json.loads(say(*arguments, "-f", "json"))["tables"]}


def right(number, of=10):
    return {f"q{n}": ["yes" if n < number else "no"] for n in range(of)}


def test_errors_count_as_zero_and_are_flagged_everywhere(runs):
    write_run(runs / "x", right(4) | {"q8": [ERROR], "q9": [ERROR]})
    found = tables("report", "x", "--by", "length", "--pivot", "solver,diagnostic")
    assert (found["scores"][0]["avg@1"], found["scores"][0]["errors"]) == (0.4, 2)
    assert [rows[0]["flags"][:8] for rows in found.values()] == ["2 errors"] * 3
    for form in ("terminal", "markdown", "latex", "csv"):
        assert "2 errors, counted as 0" in say("report", "x", "-f", form)


def test_runs_pool_as_trials_and_a_copy_adds_none(runs):
    write_run(runs / "x-t1", right(4))
    write_run(runs / "x-t2", right(6))
    shutil.copytree(runs / "x-t2", runs / "x-copy")
    (row,) = tables("report", "x-*", "x-t1")["scores"]
    assert (row["trials"], row["avg@1"], row["pass@2"], row["flags"]) == (2, 0.5, 0.6, "")
    assert row["std"] == pytest.approx(0.02**0.5)


def test_each_question_weighs_the_same_and_gaps_are_flagged(runs):
    write_run(runs / "a1", {"q0": ["yes"] * 3})
    write_run(runs / "a2", {"q1": ["no", None]}, redone=[{"when": WHEN, "question_ids": ["q1"]}])
    write_run(runs / "b", {"q0": ["yes"]}, [item("q0", None)], labels={"solver": "direct"})
    a, b = tables("report", str(runs))["scores"]
    flags = "partial, 4 of 5 episodes run; its final score will be from 50.0 to 75.0; 1 question redone"
    assert (a["avg@1"], a["flags"]) == (0.5, flags)
    assert (b["avg@1"], b["flags"]) == (None, "unscored, no gold answers; covers 1 of the 2 questions here")


def test_the_summary_of_an_unfinished_run_agrees_with_its_table(runs):
    items = [item(key, category="maps") for key in ("q0", "q1")]
    run = write_run(runs / "a", {"q0": ["yes"] * 3, "q1": ["no", None, None]}, items)
    summary = summarise(run, run.results())
    [row] = tables("report", "a")["scores"]
    assert summary.score == summary.by_category["maps"].score == row["avg@1"] == 0.5
    assert (summary.score_std, summary.score_by_trial) == (None, {1: 0.5, 2: 1, 3: 1})


def test_rows_are_named_by_what_differs(runs):
    for name, heat, prompt in [("a", 0, "Read."), ("b", 1, "Read."), ("c", 1, "Look.")]:
        run = write_run(runs / name, right(4), setup={"lm": {"temperature": heat, "top_k": 1}})
        (run.path / "prompts.json").write_text(json.dumps({"role": {"text": prompt, "released": True}}))
    names = [row["configuration"] for row in tables("report", "a", "b")["scores"]]
    assert names == ["rvlm lm.temperature=0", "rvlm lm.temperature=1"]
    assert len({row["configuration"] for row in tables("report", "b", "c")["scores"]}) == 2


def test_pivots_and_the_mean_across_benchmarks(runs):
    for n, (lm, vlm) in enumerate(["ax", "ay", "bx"]):
        write_run(runs / f"r{n}", right(n + 1), labels={"lm": lm, "vlm": vlm})
    pivot = tables("report", "r*", "--pivot", "lm,vlm")["pivot"]
    assert [(r["lm"], r["vlm=x"], r.get("vlm=y")) for r in pivot] == [("a", 0.1, 0.2), ("b", 0.3, None)]
    write_run(runs / "r3", right(2, of=4), labels={"lm": "a", "vlm": "x"}, benchmark="other")
    assert [row["mean"] for row in tables("report", "r*")["benchmarks"]] == [0.3, None, None]


def test_the_benchmarks_own_metric_is_used(runs):
    items = [item(f"q{n}", tags={"source": ("COCO" if n else "Omni3D",)}) for n in range(10)]
    write_run(
        runs / "x", right(1), items, grading=Grading(scorer="exact", metric="cv_bench", extras=["mean"])
    )
    found = tables("report", "x", "--by", "source")
    assert (found["scores"][0]["avg@1"], found["scores"][0]["mean"]) == pytest.approx((2 / 3, 0.1))
    assert found["source"][0]["source=Omni3D"] == 1


def test_unjudged_answers_and_early_stops(runs):
    write_run(runs / "j", right(4), grading=Grading(scorer="exact", judge={"model": "m", "id": "m"}))
    (row,) = tables("report", "j")["scores"]
    assert row["rule_score"] == 0.4 and "6 answers unjudged" in row["flags"]
    write_run(runs / "e", {"a": ["yes", "yes", None], "b": ["no", "yes", "no"]}, early_stop="certain")
    (row,) = tables("report", "e")["scores"]
    assert (row["avg@1"], row["SC@3"], row["flags"]) == (None, 0.5, "stopped early, so its score is SC@3")


NEAR = (0, 0, 500, 500)


@pytest.mark.parametrize(
    ("box", "episode", "reason"),
    [
        ((10, 10, 90, 40), {"events": [look((600, 0, 900, 500)), look(NEAR, page=1)]}, "never_looked"),
        ((10, 10, 90, 40), {"events": [look(NEAR, purpose="probe")]}, "never_looked"),
        ((10, 10, 90, 40), {"events": [look()]}, "too_wide"),
        ((10, 10, 90, 40), {"events": [look(), look(NEAR)]}, "saw_it"),
        (None, {"events": [look()]}, "saw_it"),
        (None, {"status": "forced", "exhausted": "turns"}, "out_of_budget"),
        (None, FAILED, "failed"),
    ],
)
def test_why_it_missed(runs, box, episode, reason):
    items = [item("q", evidence=[{"page": 0, "box": box}])]
    write_run(runs / "x", {"q": [{"answer": "no"} | episode, "yes", ERROR]}, items)
    (row,) = tables("report", "x")["misses"]
    assert row["missed"] == row[reason] == 1


def test_compare_and_black_crops(runs):
    write_run(runs / "a", right(20, of=30), setup={"diagnostic": "none"})
    write_run(runs / "b", right(5, of=30), setup={"diagnostic": "crop_black"})
    write_run(runs / "c", right(19, of=25))
    assert tables("report", "a", "b")["crops"][0]["difference"] == pytest.approx(0.5)
    assert len(tables("compare", "a", "b")["flipped"]) == 15
    assert "B is better than A" in say("compare", "b", "a")
    close = say("compare", "a", "c")
    assert "cannot tell A from B" in close and "5 questions left out" in close


def test_iteration_statistics_use_each_episodes_own_cap(runs):
    write_run(runs / "x", {"q": [*({"answer": "", "turns": 4, "turn_cap": cap} for cap in (4, 9)), ERROR]})
    (row,) = tables("iter-stats", "x")["iterations"]
    assert (row["hit_cap"], row["turns_mean"], row["errors"]) == (0.5, 4, 1)


def test_hostile_text_stays_text(runs):
    answers = [*HOSTILE, "\x1b[2J"]
    write_run(runs / "a", {f"q{n}": [answer] for n, answer in enumerate(answers)})
    write_run(runs / "b", right(8, of=8))
    terminal, markdown, latex, sheet = (
        say("compare", "a", "b", "-f", form) for form in ("terminal", "markdown", "latex", "csv")
    )
    assert all(text in terminal for text in HOSTILE) and "\x1b" not in terminal
    inlines = [token.children for token in MarkdownIt().enable("table").parse(markdown) if token.children]
    assert {part.type for parts in inlines for part in parts} == {"text"}
    assert {parts[0].content for parts in inlines} >= set(HOSTILE)
    assert r"50\% \& \_x\_" in latex and r"\$\{x\}\$" in latex and r"\input" not in latex
    assert latex.count(r"\resizebox{\ifdim\width>\linewidth") == latex.count(r"\end{tabular}}") > 0
    assert "'=1+1" in [row["a_answer"] for row in csv.DictReader(io.StringIO(sheet))]


def test_plots_take_any_name(runs):
    write_run(runs / "x", {"a": ["yes", "no"], "b": ["no", ERROR]}, labels={"solver": "_$\\nosuch$ <b>"})
    say("report", "x", "--plots", "figures")
    figures = sorted(Path("figures").iterdir())
    assert [path.name.partition("-")[0] for path in figures] == ["cost", "k", "scores", "tokens"]
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)


@pytest.mark.parametrize("wrong", ["y", "-k 2", "-k two", "--by z", "--pivot lm,z", "--only z", "-o a.doc"])
def test_bad_arguments_are_refused(runs, wrong):
    write_run(runs / "x", right(4))
    with pytest.raises(SetupError):
        say("report", "x", *wrong.split())


def test_the_script_reads_format_1_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", ROOT / "scripts/report.py", ROOT / "tests/runs/fixtures"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rvlm" in done.stdout and "pydantic" in imported
    assert not imported & {"matplotlib", "hydra", "litellm"}


def test_runs_on_other_documents_are_not_further_trials(runs):
    for name, answer, content in [("clean", "yes", "a"), ("blurred", "no", "b"), ("again", "yes", "a")]:
        write_run(runs / name, {"q": [{"answer": answer, "content": content}]})
    rows = tables("report", "clean", "blurred", "again")["scores"]
    assert sorted((row["trials"], row["avg@1"]) for row in rows) == [(1, 0), (2, 1)]
    assert len({row["configuration"] for row in rows}) == 2


def test_empty_answers_do_not_vote(runs):
    write_run(runs / "x", {"q": ["", " ", "yes"], "r": ["", "", ""]})
    assert tables("report", "x")["scores"][0]["SC@3"] == 0.5


def test_stacked_pages_are_not_said_to_be_unseen(lab):
    write_pdf(lab.folder / "two.pdf", "One", "Two")
    lab.questions({"question": "Which?", "answer": "2", "document": "two.pdf", "evidence": 1})
    ending = lab.run("solver=raw_vlm_single_baseline", respond=answer_at_once("1"))
    (row,) = tables("report", str(ending.path))["misses"]
    assert (row["never_looked"], row["untraced"]) == (0, 1)


def test_a_category_is_scored_by_the_headline_metric(runs):
    sources = {"a": "ADE20K", "b": "ADE20K", "c": "ADE20K", "d": "COCO"}
    items = [item(key, category="2D", tags={"source": (source,)}) for key, source in sources.items()]
    episodes = {key: ["no" if key == "d" else "yes"] for key in sources}
    run = write_run(runs / "x", episodes, items, grading=Grading(scorer="exact", metric="cv_bench"))
    assert summarise(run, run.results()).by_category["2D"].score == 0.5


@pytest.mark.parametrize("wrong", ["aardvark", "zebra"])
def test_a_tie_favours_no_end_of_the_alphabet(runs, wrong):
    write_run(runs / "x", {f"q{n}": ["yes", wrong] for n in range(200)})
    assert 0.4 < tables("report", "x")["scores"][0]["SC@2"] < 0.6


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({}, "saw_it"), ({"max_side": 256}, "too_wide"), ({"max_pixels": 50_000}, "too_wide")],
)
def test_a_look_is_judged_at_the_size_that_the_model_got(runs, limits, reason):
    items = [item("q", evidence=[{"page": 0, "box": (10, 10, 90, 40)}])]
    episodes = {"q": [{"answer": "no", "events": [look(NEAR)]}]}
    write_run(runs / "x", episodes, items, setup={"vlm": {"images": limits}})
    assert tables("report", "x")["misses"][0][reason] == 1


def test_a_row_is_not_named_by_a_probe_that_it_never_uses(lab):
    lab.server.respond = answer_at_once("red")
    paths = [lab.run(f"solver={name}", f"run_id={name}").path for name in ("rvlm", "zoom_search")]
    names = [row["configuration"] for row in tables("report", *map(str, paths))["scores"]]
    assert sorted(names) == ["rvlm", "zoom_search probe=votes"]
