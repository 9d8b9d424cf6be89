"""`ask` says what weakens its answer, on the screen, in JSON and in `Asked`."""

import json

import pytest
from typer.testing import CliRunner

import docvqa
from docvqa.cli.main import application
from tests.support.lab import agent, answer_at_once, code, write_pdf
from tests.support.server import Say

LOOKING = code("print(batch_look([pages[0]], 'Colour?'))")
CASES = {
    "whole": (answer_at_once("red"), {"data.max_pages": 3}, None),
    "whole in one call": (answer_at_once("red"), {"solver": "raw_vlm_multi_baseline"}, None),
    "stacked": (answer_at_once("red"), {"solver": "raw_vlm_single_baseline"}, None),
    "forced": (
        agent(LOOKING, last=code("SUBMIT('red')")),
        {"budget.looks": 1},
        "forced: the solver ran out of",
    ),
    "blocked": (
        agent(LOOKING, code("SUBMIT('red')"), eyes=lambda request: Say("", finish_reason="content_filter")),
        {},
        "blocked by a content filter",
    ),
    "max_pages": (answer_at_once("red"), {"data.max_pages": 2}, "The pages after page 2 were left out"),
    "first pages": (
        answer_at_once("red"),
        {"solver": "raw_vlm_multi_baseline", "solver.context.max_pages": 2},
        "only 2 of 3 pages",
    ),
}


@pytest.mark.parametrize(("respond", "own", "said"), CASES.values(), ids=CASES)
def test_ask_says_what_weakens_its_answer(lab, respond, own, said):
    write_pdf(document := lab.folder / "three.pdf", "one", "two", "three")
    lab.server.respond = respond
    given = dict(override.split("=", 1) for override in lab.overrides())
    settings = {key: value for key, value in given.items() if not key.startswith(("data", "run_id"))} | own
    command = ["ask", str(document), "Colour?", *(f"{key}={value}" for key, value in settings.items())]
    screen, as_json = (CliRunner().invoke(application(), command + more).stdout for more in ([], ["--json"]))
    asked = docvqa.ask(document, "Colour?", solver=settings.pop("solver", "rvlm"), settings=settings)
    assert asked.answer == "red" and json.loads(as_json)["caveats"] == list(asked.caveats)
    if said:
        assert any(said in caveat and f"Caveat: {caveat}" in screen for caveat in asked.caveats)
    else:
        # Whether code can be confined depends on the machine.
        assert all("ran unconfined" in caveat for caveat in asked.caveats)
        assert screen.count("Caveat") == len(asked.caveats)
