"""What lowers a score without being a wrong answer is shown wherever the score is."""

import json

from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.viewer.listing import listing
from tests.runs.scripts import correct_except
from tests.support.lab import agent, caveats_of, code
from tests.support.server import Say

LOOKS = code("print(batch_look([(pages[0], word) for word in ('block', 'empty', 'cut', 'cut', 'fine')]))")
REPLIES = {
    "block": Say(None, finish_reason="content_filter"),
    "empty": Say(" "),
    "cut": Say("It is", finish_reason="length"),
    "fine": "red",
}


def shown(*arguments):
    done = CliRunner().invoke(application(), list(map(str, arguments)), env={"COLUMNS": "500"})
    assert done.exit_code == 0, done.exception
    return " ".join(done.stdout.split())


def everywhere(lab):
    """What each view of the run `run` says, beside a run `other`."""
    run, plots = lab.saved(), lab.folder / "plots"
    texts = {form: shown("report", run.path, "-f", form) for form in ("terminal", "markdown", "latex", "csv")}
    texts |= {name: shown(name, run.path) for name in ("runs", "iter-stats")}
    texts["compare"] = shown("compare", run.path, lab.saved("other").path)
    texts["viewer"] = " ".join(listing(RunGroup.of(run))["notes"])
    for table in json.loads(shown("report", run.path, "-f", "json", "--by", "length"))["tables"]:
        texts[table["name"]] = table["rows"][0]["flags"]
    shown("report", run.path, "--plots", plots)
    # Matplotlib gives each line of text as a comment.
    comments = {path.name: path.read_text().split("<!-- ")[1:] for path in plots.iterdir()}
    assert comments
    return texts | {name: " ".join(c.partition(" -->")[0] for c in found) for name, found in comments.items()}


def test_failures_are_flagged_everywhere_and_warned_of_early(lab):
    lab.numbered_questions(10)
    lab.server.respond = lambda request: "I would rather talk."
    done = lab.eval("max_concurrency=1", "solver.max_bad_replies=1")
    assert done.returncode == 0
    [warning] = [line for line in done.stderr.splitlines() if "in the same way" in line]
    assert "8 of the first 8 episodes" in warning and "'I would rather talk.'" in warning
    assert done.stderr.index(warning) < done.stderr.index("q9")
    lab.run("run_id=other", "solver.max_bad_replies=1", respond=correct_except({0: "Talk.", 1: "Talk."}))
    assert "in the same way" not in (lab.saved("other").path / "run.log").read_text()
    texts = everywhere(lab) | {"closing": done.stdout}
    assert [name for name, text in texts.items() if "10 episodes failed" not in text] == []


def test_blocked_empty_and_cut_off_replies_are_counted_and_flagged_everywhere(lab):
    lab.run("run_id=other", respond=agent(code("SUBMIT('red')")))
    assert caveats_of(lab.run("run_id=other").summary) == []
    lab.server.respond = agent(LOOKS, code("SUBMIT('red')"), eyes=lambda r: REPLIES[r.text.split()[-1]])
    texts = {"closing": lab.eval().stdout} | everywhere(lab)
    for flag in ("1 call blocked", "1 look with an empty reply", "2 calls cut off"):
        assert [name for name, text in texts.items() if flag not in text] == []
    assert [lab.rows()[0][key] for key in ("blocked", "empty", "cut_off", "score")] == [1, 1, 2, 1]
