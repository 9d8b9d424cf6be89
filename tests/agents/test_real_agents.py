"""The real mini-swe-agent and Codex against a scripted model, and their episodes in the viewer."""

import os
import re
import shutil

import pytest

from docvqa.reports.viewer.report import write_report
from tests.support.lab import colour_of, write_pdf
from tests.support.server import Say, in_turn
from tests.viewer.samples import chromium

pytestmark = pytest.mark.real


@pytest.fixture(autouse=True)
def report(lab, request):
    if not os.environ.get("CI"):
        request.getfixturevalue("confinable")
    write_pdf(lab.folder / "report.pdf", "The yearly report of Acme", "Sales rose to 412 units in the year")
    lab.questions({"id": "q", "question": "What were the sales?", "answer": "412", "document": "report.pdf"})


def solve(lab, solver, respond, *overrides):
    program = {"codex": "codex", "mini_swe_agent": "mini"}[solver]
    if not shutil.which(program) and not os.environ.get("CI"):
        pytest.skip(f"needs {program} on PATH")
    record = lab.solve(respond, f"solver={solver}", "ocr=text-layer", *overrides)
    assert record.total.tokens == 110 * len(lab.server.requests), record.error
    return record


def in_viewer(lab):
    """Returns the text of each turn, and each look's box in fractions of the page."""
    write_report([lab.saved()], file := lab.folder / "report.html")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
        page.goto(f"{file.as_uri()}#q=q")
        page.wait_for_selector(".turn")
        boxes = []
        for look in page.locator(".viewport .box[data-look]").all():
            sheet, box = page.locator(".viewport > .sheet").bounding_box(), look.bounding_box()
            x, y = (box["x"] - sheet["x"]) / sheet["width"], (box["y"] - sheet["y"]) / sheet["height"]
            boxes.append([x, y, x + box["width"] / sheet["width"], y + box["height"] / sheet["height"]])
        return page.locator(".turn:not(.opening)").all_inner_texts(), boxes


def bash(command):
    return Say(tool_calls=[("bash", {"command": command})])


def test_mini_swe_agent_uses_its_shell_and_our_tools(lab):
    steps = in_turn(
        lambda request: bash(
            "ls document; " + re.search(r"curl .*", request.text)[0].replace("WORDS", "sales")
        ),
        lambda request: bash(f"echo {re.search(r'rose to (...)', request.text)[1]} > answer.txt"),
        lambda request: bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
    )
    record = solve(lab, "mini_swe_agent", lambda request: steps(request)(request))
    assert (record.status, record.answer, [place.page for place in record.read]) == ("answered", "412", [1])
    turns, _ = in_viewer(lab)
    assert len(turns) == 3 and "report.pdf" in turns[0] and "answer.txt" in turns[1]


def test_codex_uses_its_shell_and_views_a_page(lab):
    square = [0.34, 0.38, 0.66, 0.62]
    steps = in_turn(
        Say(tool_calls=[("exec_command", {"cmd": "ls document"})]),
        Say(tool_calls=[("mcp__docvqa__view_page", {"page": 2, "box": square})]),
        Say(tool_calls=[("mcp__docvqa__view_page", {"page": 2})]),
        "412",
    )
    record = solve(lab, "codex", steps)
    assert (record.status, record.answer, record.looks) == ("answered", "412", 2)
    assert colour_of(lab.server.requests[-1].images[0]) == "red"
    turns, boxes = in_viewer(lab)
    assert len(turns) == 4 and "report.pdf" in turns[0] and "Page 2" in turns[1].title()
    assert sorted(boxes) == [pytest.approx(box, abs=0.005) for box in ([0, 0, 1, 1], square)]


@pytest.mark.parametrize(
    ("solver", "step"),
    [("mini_swe_agent", bash("ls")), ("codex", Say(tool_calls=[("exec_command", {"cmd": "ls"})]))],
)
def test_a_budget_stops_an_agent_that_would_go_on(lab, solver, step):
    def respond(request):
        return "412" if "no tokens left" in request.text else step

    record = solve(lab, solver, respond, "budget.tokens=300", "+without=mcp")
    assert (record.status, record.exhausted, record.answer, record.turns) == ("forced", "tokens", "412", 4)
    assert "docvqa" not in str(lab.server.requests[0].body["tools"])
