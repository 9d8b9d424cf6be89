"""What commands may write over, and what a spreadsheet makes of the CSV files that they write."""

import json
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pandas
import pytest

from docvqa.cli.output.summary import caveats
from docvqa.core.errors import DocvqaError, SetupError
from docvqa.core.questions import Grading
from docvqa.reports.summary import write_derived
from tests.reports.test_tables import right, say
from tests.support.lab import agent, answer_at_once, code, question_of
from tests.support.runs import ERROR, FAILED, item, write_run

ENTRY = Grading(scorer="exact", submission="docvqa2026")
WRITERS = {
    "csv": "report a -f csv -o",
    "markdown": "report a --only missed -f markdown -o",
    "json": "compare a b -f json -o",
    "latex": "iter-stats a -f latex -o",
    "submission": "submit a -o",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def two_runs(here):
    for name in "ab":
        run = write_run(here / name, right(4), grading=ENTRY)
        write_derived(run, run.results())


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_only_a_commands_own_output_is_overwritten(two_runs, tmp_path, command):
    theirs = {
        "questions.csv": "id,question,answer\nq0,Why?,yes\n",
        "gold.json": json.dumps([{"question_id": "q0", "question": "Why?", "answer": "yes"}]),
        "notes.md": "### Notes\n\nMine.\n",
    }
    for name, content in theirs.items():
        Path(name).write_text(content)
    Path("link").symlink_to("output/runs/b")
    stored = [
        "a/summary.json",
        "a/submission.json",
        "a/answers.csv",
        "a/episodes/new.json",
        "b/manifest.json",
    ]
    before = contents(tmp_path)
    for target in (*theirs, *(f"output/runs/{name}" for name in stored), "link/prompts.json"):
        with pytest.raises(SetupError, match=r"did not write it|belongs to the run"):
            say(*command.split(), target)
    assert contents(tmp_path) == before
    for target in ("out", "output/runs/a/out"):
        say(*command.split(), target)
        Path(target).write_text(Path(target).read_text() + "\n")
        say(*command.split(), target)
        assert not Path(target).read_text().endswith("\n\n")


@pytest.mark.parametrize(
    ("command", "file"),
    [("view a --html page.html", "page.html"), ("report a --plots .", "tokens-local.val.svg")],
)
def test_a_page_or_a_plot_replaces_only_its_like(two_runs, tmp_path, command, file):
    Path(file).write_text("<svg>Mine</svg>")
    before = contents(tmp_path)
    with pytest.raises(SetupError, match="did not write it"):
        say(*command.split())
    assert contents(tmp_path) == before
    Path(file).unlink()
    say(*command.split())
    say(*command.split())
    assert Path(file).stat().st_size > 1000


@pytest.mark.parametrize("command", ["export a -o", "report a --plots"])
def test_no_folder_is_made_among_a_runs_files(two_runs, command):
    with pytest.raises(SetupError, match="belongs to the run"):
        say(*command.split(), "output/runs/a/images")


def test_an_input_is_kept_even_if_it_began_as_our_output(lab, here):
    write_run(here / "a", right(4))
    say("report", "a", "--plots", ".", "--plot-format", "png")
    Path("questions.csv").write_text(
        "table,benchmark,question,answer,document\n,,Best?,red,scores-local.val.png\n"
    )
    lab.run("data.path=questions.csv", "data.split=val", "solver=direct_vlm", respond=answer_at_once("red"))
    for output in (["-o", "questions.csv"], ["--plots", ".", "--plot-format", "png"]):
        with pytest.raises(SetupError, match="is an input of the run"):
            say("report", "runs/run", *output)


@pytest.mark.parametrize(
    ("episode", "split", "said"),
    [
        (FAILED, "ab", "no answer for 1 question (b)"),
        (" ", "ab", "no answer for 1 question (b)"),
        ("yes", "abc", "no answer for 1 question (c)"),
        (ERROR, "ab", "until the run is finished"),
        (None, "ab", "until the run is finished"),
    ],
)
def test_a_submission_with_a_gap_is_written_only_if_asked_for(here, episode, split, said):
    run = write_run(here / "a", {"a": ["yes"], "b": [episode]}, grading=ENTRY, split_ids=tuple(split))
    (run.path / "submission.json").write_text("[]")
    assert said in caveats(write_derived(run, run.results()))[-1]
    assert not (run.path / "submission.json").exists()
    with pytest.raises(SetupError, match="--fill"):
        say("submit", "a", "-o", "entry.json")
    assert not Path("entry.json").exists()
    say("submit", "a", "-o", "entry.json", "--fill", "Unknown")
    assert [row["answer"] for row in json.loads(Path("entry.json").read_text())][len(split) - 1] == "Unknown"


def test_results_hold_each_check_and_lost_attempt(here):
    episode = {"answer": "yes", "checks": ["agree", None], "lost_attempts": ["blocked"]}
    run = write_run(here / "a", {"q": [episode]})
    write_derived(run, run.results())
    row = json.loads((run.path / "results.jsonl").read_text())
    assert (row["checks"], row["lost_attempts"]) == (["agree", None], ["blocked"])


def test_an_export_by_score_is_incomplete_while_answers_are_unjudged(lab, here):
    lab.numbered_questions(2)
    lab.run("solver=raw_vlm_multi_baseline", respond=answer_at_once("1"))
    manifest = lab.saved().manifest
    grading = Grading(scorer="exact", judge={"model": "m", "id": "m"})
    (lab.saved().path / "manifest.json").write_text(
        manifest.model_copy(update={"grading": grading}).model_dump_json()
    )
    with pytest.raises(DocvqaError, match=r"incomplete.*1 answer that cannot be chosen by score"):
        say("export", "runs/run", "-o", "out", "--min-score", "1")
    assert len(Path("out/transcripts.jsonl").read_text().splitlines()) == 1


def test_an_export_runs_no_template_of_the_runs(lab, here):
    lab.run("+solver.history.step_window=1", respond=agent(code("1"), code("2"), code("SUBMIT('red')")))
    run = lab.saved()
    # The first release stored no requests, so an export has to render them again.
    record = json.loads(run.episodes.file(("q", 1)).read_text())
    record["events"] = [
        {key: value for key, value in one.items() if key != "request"} for one in record["events"]
    ]
    run.episodes.file(("q", 1)).write_text(json.dumps(record))
    assert "Wrote 3 transcripts" in say("export", "runs/run", "-o", "ours")
    prompts = json.loads((run.path / "prompts.json").read_text())
    prompts["loop/left_out"]["text"] = "{{ 1 / 0 }}"
    (run.path / "prompts.json").write_text(json.dumps(prompts))
    with pytest.raises(SetupError, match="another loop/left_out template"):
        say("export", "runs/run", "-o", "theirs")


AS_GIVEN = [
    "Núñez",
    "می\u200cخواهم",
    "-120.50",
    "-$1,200",
    "+5%",
    "-3 degrees",
    "-",
    "two  spaces",
    "a\nb",
    "a;=1+1",
]
FORMULAS = ["=1+1", "-1+2", "+SUM(1)", "@SUM(1)", "\t=1+1", "-2*A1", '=HYPERLINK("x")']


@pytest.fixture(params=["answers.csv", "report"])
def sheet(request, lab, here):
    """A CSV file whose column `answer` holds `AS_GIVEN` and then `FORMULAS`."""
    if request.param == "report":
        write_run(here / "a", {f"q{n:02}": [said] for n, said in enumerate(AS_GIVEN + FORMULAS)})
        say("report", "a", "--only", "missed", "-o", "sheet.csv")
        return lab.folder / "sheet.csv"
    episodes = {f"answer@{n:02}": [said] for n, said in enumerate(AS_GIVEN + FORMULAS)}
    items = [item(key, None, doc_id=key[-2:]) for key in episodes]
    run = write_run(here / "b", episodes, items, setup={"data": {"each_file": True}})
    write_derived(run, run.results())
    return run.path / "answers.csv"


def test_pandas_reads_each_value_as_given(sheet):
    read = list(pandas.read_csv(sheet, dtype=str)["answer"])
    assert read == [*AS_GIVEN, *(f"'{formula}" for formula in FORMULAS)]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_spreadsheet_reads_each_value_and_computes_none(sheet, tmp_path):
    # These numbers say to split on commas, semicolons and tabs, to take double quotes, and to read UTF-8.
    options = ["--headless", "--infilter=CSV:44/59/9,34,76", "--convert-to", "xlsx", "--outdir", tmp_path]
    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    subprocess.run(["soffice", profile, *options, sheet], check=True, capture_output=True)
    columns = list(openpyxl.load_workbook(tmp_path / f"{sheet.stem}.xlsx").active.columns)
    assert all(cell.data_type != "f" for column in columns for cell in column)
    [read] = [[cell.value for cell in column[1:]] for column in columns if column[0].value == "answer"]
    amounts = {"-120.50": -120.5, "-$1,200": -1200, "+5%": 0.05}
    assert all(got in (said, amounts.get(said, said)) for got, said in zip(read, AS_GIVEN, strict=False))
    assert read[2] == -120.5 and read[len(AS_GIVEN) :] == [f"'{formula}" for formula in FORMULAS]


def test_the_answers_of_a_real_run_keep_their_accents_and_signs(lab):
    questions = Path(__file__).parent / "files" / "accented-answers" / "questions.csv"
    lab.server.respond = lambda request: "Núñez" if "Who" in question_of(request) else "-120.50"
    lab.run(f"data.path={questions}", "data.each_file=true", "solver=raw_vlm_multi_baseline")
    written = (lab.saved().path / "answers.csv").read_bytes()
    assert written == "file,vendor,total,flags\nbills/credit.pdf,Núñez,-120.50,\n".encode("utf-8-sig")
