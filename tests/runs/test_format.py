"""Every release opens, reports on and resumes a run of format 1."""

import shutil
from pathlib import Path

import yaml

from docvqa.config.schema import Job
from docvqa.core.events import Look
from docvqa.reports.summary import write_derived
from docvqa.runner.evaluation import run_evaluation
from docvqa.runner.scheduler import RunHooks
from tests.runs.scripts import asked, correct


def test_a_run_of_format_1(lab, monkeypatch):
    shutil.copytree(Path(__file__).parent / "fixtures/format-1", lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    run = lab.saved()
    records = [run.episodes.read((f"q{n}", 1)) for n in range(5)]
    assert [record.status for record in records] == ["answered", "answered", "forced", "failed", "error"]
    crop, edited = (event for record in records for event in record.events if isinstance(event, Look))
    assert (crop.page, crop.box, crop.reply) == (0, (0, 0, 200, 150), "red")
    assert type(edited.picture) is not type(crop.picture) and edited.box == (0, 0, 64, 64)
    assert (run.images / records[0].previews[0].file).is_file()
    assert write_derived(run, run.results()).score == 0.6
    assert "4/5" in lab.command("runs", "runs").stdout

    config = yaml.safe_load((run.path / "config.yaml").read_text())
    config["lm"]["api_base"] = config["vlm"]["api_base"] = lab.server.url
    lab.server.respond = correct
    summary = run_evaluation(Job.of(config, {}), RunHooks()).summary
    assert (summary.complete, summary.score, asked(lab)) == (True, 0.8, [4])
