"""Runs and text that the first release stored, and what its solvers spent under each budget."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from docvqa.cli.main import application
from tests.release.scenario import RUNS, counts, overrides, prepare, respond

FIXTURES = Path(__file__).parent / "fixtures"
COUNTS = [json.loads(line) for line in (FIXTURES / "counts.jsonl").read_text().splitlines()]
# Its two sides run at once, so which of them uses up the tokens is a race.
COUNTS = [row for row in COUNTS if row[:2] != ["fovea", "budget.tokens=1"]]


@pytest.fixture
def stored(lab, monkeypatch):
    shutil.copytree(FIXTURES / "format-1", lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    lab.server.respond = respond
    return lab


@pytest.mark.parametrize("solver", RUNS)
def test_a_stored_run_resumes_takes_a_trial_and_shares_a_row_with_a_new_run(stored, solver):
    same, first = overrides(solver), stored.saved(solver).episodes.file(("q", 1))
    before = first.read_bytes()
    stored.run(*same, "run_id=new")
    assert stored.saved("new").manifest.fingerprint == stored.saved(solver).manifest.fingerprint
    reported = CliRunner().invoke(application(), ["report", f"runs/{solver}", "runs/new", "--format", "json"])
    [row] = json.loads(reported.stdout)["tables"][0]["rows"]
    assert (row["trials"], row["avg@1"]) == (2, 1)

    stored.server.requests.clear()
    assert stored.run(*same, f"run_id={solver}").summary.complete and not stored.server.requests
    summary = stored.run(*same, f"run_id={solver}", "trials=2").summary
    assert (summary.final, summary.score) == (2, 1) and first.read_bytes() == before
    old, new = (stored.saved(solver).episodes.read(("q", trial)) for trial in (1, 2))
    assert counts(new) == counts(old)


@pytest.mark.parametrize("row", COUNTS, ids=lambda row: f"{row[0]}-{row[1]}")
def test_a_released_solver_spends_and_ends_as_it_did(lab, row):
    solver, budget, *expected = row
    prepare(lab)
    assert counts(lab.solve(respond, *overrides(solver), budget)) == expected
