"""The manual's links and lengths, and the tutorial's own commands on the real model."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.lab import ROOT
from tests.viewer.samples import address_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_short(page):
    assert len(page.read_text().split()) <= 1500


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 27_000


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.real
def test_the_tutorials_commands(lab):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    install, *blocks = re.findall(r"```sh\n(.*?)```", tutorial, re.S)
    assert install == "make install\n. .venv/bin/activate\n"
    subprocess.run(["make", "--dry-run", "install"], cwd=ROOT, check=True)
    (lab.folder / "src").symlink_to(ROOT / "src")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for block in blocks:
        if block.startswith("docvqa view"):
            viewer = lab.start(*shlex.split(block)[1:])
            with urlopen(address_of(viewer)) as page:
                assert b"<script" in page.read()
            viewer.terminate()
        else:
            printed += subprocess.check_output(["sh", "-ec", block], cwd=lab.folder, env=env, text=True)

    assert "A is better than B" in printed and "rvlm_small prompts=wider" in printed
    assert "Answer: F763" in printed and "001-drawing.pdf, page 1" in printed
    runs = lab.folder / "output/runs/tutorial"
    scores = {run.name: json.loads((run / "summary.json").read_text())["score"] for run in runs.iterdir()}
    assert scores["repl"] > max(scores["whole-page"], scores["wider"])
    events = json.loads((runs / "repl/episodes/needle-000.t1.json").read_text())["events"]
    shown = re.findall(r"```python\n(.*?)\n```", tutorial, re.S)
    assert [event["code"].strip() for event in events if event["kind"] == "step"] == shown
