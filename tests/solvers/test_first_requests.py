"""Each solver's first request is kept in snapshots/, so that an ablation is a readable diff."""

import json
import os
from pathlib import Path

import pytest

from tests.support.lab import answer_at_once, solver_names, write_pdf

SNAPSHOTS = Path(__file__).parent / "snapshots"


def readable(request):
    images = iter(request.images)
    lines = [f"to: {request.model}"]
    if request.body.get("chat_template_kwargs", {}).get("enable_thinking"):
        lines.append("thinking: on")
    for message in request.messages:
        lines.append(f"\n=== {message['role']}")
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            if part.get("type") == "image_url":
                lines.append("<image {}x{}>".format(*next(images).size))
            else:
                lines.append(part.get("text", "<file>"))
    if tools := request.body.get("tools"):
        lines += ["\n=== tools", json.dumps(tools, indent=1)]
    return "\n".join(lines) + "\n"


@pytest.fixture
def report(lab):
    write_pdf(
        lab.folder / "report.pdf", "The yearly report of Acme Tools", "Sales rose to 412 units in the year"
    )
    question = "What were the sales?"
    lab.questions(
        {
            "id": "q",
            "question": question,
            "answer": "412",
            "document": "report.pdf",
            "category": "business_report",
        }
    )
    lab.server.respond = answer_at_once("412")


@pytest.mark.parametrize("solver", solver_names())
def test_the_first_request(lab, report, solver):
    lab.run(f"solver={solver}", "data.scorer=docvqa2026", "data.show_category=true")
    first = lab.server.requests[:1]
    if solver == "fovea":
        # Its two sides start together, and either may arrive first.
        sides = [[r for r in lab.server.requests if ("tools" in r.body) == has] for has in (False, True)]
        first = [side[0] for side in sides]
    if solver == "ensemble":
        first = sorted(lab.server.requests, key=readable)
    sent, snapshot = "\n".join(map(readable, first)), SNAPSHOTS / f"{solver}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(sent)
    assert sent == snapshot.read_text(), "if the change is meant, run `make prompts`"


def test_one_sweep_runs_every_solver(lab, report):
    done = lab.eval(f"solver={','.join(solver_names())}", "--multirun")
    assert done.returncode == 0, done.stderr
    for solver in solver_names():
        assert [(row["status"], row["score"]) for row in lab.rows(f"run/solver={solver}")] == [
            ("answered", 1)
        ]
