"""report.html: its budget, and when a run writes it."""

import json
import re
import zlib
from base64 import b64decode
from random import Random

import pytest
from PIL import Image

from docvqa.core.errors import SetupError
from docvqa.reports.viewer.report import refresh_report, write_report
from docvqa.storage.format import Preview
from tests.support.lab import answer_at_once, quadrants
from tests.support.runs import write_run
from tests.support.server import Fail
from tests.viewer.samples import step, write_sample

QUICK = "solver=raw_vlm_single_baseline"


def blobs(path):
    found = re.findall(r'<script type="[^"]+" data-name="([^"]+)">([^<]*)</script>', path.read_text())
    return {name: b64decode(data) for name, data in found}


def unpacked(path, name):
    return json.loads(zlib.decompress(blobs(path)[name]))


def noisy_run(path):
    """Four previews of about 480 kB each."""
    previews = {n: Preview(file=f"{n}.png", page_size=(400, 400)) for n in range(4)}
    run = write_run(path, {"q": [{"answer": "yes", "previews": previews}]})
    run.images.mkdir()
    for n in previews:
        Image.frombytes("RGB", (400, 400), Random(n).randbytes(480_000)).save(run.images / f"{n}.png")
    return run


def test_previews_that_fit_go_in_as_they_are(tmp_path):
    run, target = noisy_run(tmp_path / "run"), tmp_path / "report.html"
    assert write_report(run, target) == []
    assert blobs(target)["images/2.png"] == (run.images / "2.png").read_bytes()


@pytest.mark.parametrize("megabytes", [0.1, 0.2, 0.5, 2])
def test_previews_shrink_to_the_budget(tmp_path, megabytes):
    target = tmp_path / "report.html"
    notes = write_report(noisy_run(tmp_path / "run"), target, megabytes)
    assert target.stat().st_size <= megabytes * 1e6
    assert "had to shrink" in notes[0] and unpacked(target, "run")["notes"] == notes
    assert sum(name.startswith("images/") for name in blobs(target)) == 4


def test_text_over_the_budget_keeps_early_trials_and_misses(tmp_path):
    def long(answer):
        return {"answer": answer, "events": [step(Random(answer).randbytes(40_000).hex())]}

    run = write_run(tmp_path / "run", {"right": [long("yes")] * 2, "wrong": [long("no")] * 2})
    target = tmp_path / "report.html"
    assert write_report(run, target, 0.29) == ["To fit 0.29 MB, the steps of 1 episode were left out."]
    assert target.stat().st_size <= 290_000
    assert set(blobs(target)) == {
        "run",
        "reasons",
        "episodes/wrong/1",
        "episodes/right/1",
        "episodes/wrong/2",
    }
    assert [len(question["trials"]) for question in unpacked(target, "run")["runs"][0]["questions"]] == [2, 2]
    with pytest.raises(SetupError, match="Raise --max-mb"):
        write_report(run, target, 0.01)


def test_a_record_cannot_pull_in_other_files(tmp_path):
    (tmp_path / "private.png").write_bytes(b"private")
    names = ["../../private.png", str(tmp_path / "private.png"), "link.png"]
    previews = {n: Preview(file=name, page_size=(9, 9)) for n, name in enumerate(names)}
    run = write_run(tmp_path / "run", {"q": [{"answer": "yes", "previews": previews}]})
    run.images.mkdir()
    (run.images / "link.png").symlink_to(tmp_path / "private.png")
    write_report(run, tmp_path / "report.html")
    assert set(blobs(tmp_path / "report.html")) == {"run", "reasons", "episodes/q/1"}


def test_a_run_writes_its_report_again_only_after_a_change(lab):
    report = lab.run(QUICK, respond=answer_at_once("red")).html
    written = report.stat().st_mtime_ns
    assert unpacked(report, "episodes/q/1")["answer"] == "red"
    assert str(lab.folder) not in json.dumps(unpacked(report, "episodes/q/1"))
    assert lab.run(QUICK).html.stat().st_mtime_ns == written
    assert "episodes/q/2" in blobs(lab.run(QUICK, "trials=2").html)


def test_scoring_again_rewrites_the_report(lab):
    report = lab.run(QUICK, "data.scorer=exact", respond=answer_at_once("reds")).html
    assert unpacked(report, "run")["runs"][0]["summary"]["score"] == 0
    assert lab.command("score", "runs/run", "--scorer", "anls").returncode == 0
    assert unpacked(report, "run")["runs"][0]["summary"]["score"] == 0.75


def test_no_report_when_switched_off_stopped_or_not_the_last_shard(lab):
    for n in range(8):
        quadrants().save(lab.folder / f"{n}.png")
    lab.questions(
        *({"id": f"q{n}", "question": "?", "answer": "1", "document": f"{n}.png"} for n in range(8))
    )
    endings = [
        lab.run(QUICK, "run_id=stopped", respond=lambda _: Fail(401)),
        lab.run(QUICK, "run_id=off", "report_html=false", respond=answer_at_once("1")),
        lab.run(QUICK, "shard=0/2"),
    ]
    assert endings[0].stop and not any(ending.html for ending in endings)
    assert not list(lab.folder.rglob("report.html"))
    assert unpacked(lab.run(QUICK, "shard=1/2").html, "run")["runs"][0]["summary"]["complete"]


def test_a_large_run_is_skipped_and_keeps_no_stale_report(tmp_path):
    run = write_sample(tmp_path / "run")
    assert refresh_report(run) == run.path / "report.html"
    with (run.images / "large.png").open("wb") as file:
        file.truncate(45_000_000)
    (run.path / "results.jsonl").write_text("changed")
    assert refresh_report(run) is None and not (run.path / "report.html").exists()


def test_the_commands_say_where_to_look(lab):
    lab.server.respond = answer_at_once("red")
    assert f"Look by look: {lab.saved().path}/report.html" in lab.eval(QUICK).stdout
    assert "Wrote sent.html" in lab.command("view", "runs/run", "--html", "sent.html").stdout
    assert unpacked(lab.folder / "sent.html", "run")["runs"][0]["summary"]["score"] == 1
    write_sample(lab.folder / "runs" / "other")
    assert "Wrote both.html" in lab.command("view", "runs", "--html", "both.html").stdout
    assert [run["name"] for run in unpacked(lab.folder / "both.html", "run")["runs"]] == ["other", "run"]
