"""The tree of solvers inside solvers, and the text that is kept of what they read."""

import pytest

from docvqa.reports.evidence import excerpt, holds
from docvqa.reports.viewer.episode import EpisodeView
from tests.support.lab import EYES, agent, code, write_pdf

LOOKING = agent(code("batch_look(pages[0], 'Colour?'); SUBMIT('red')"), eyes=lambda _: "VERDICT: ACCEPT")


def described(lab):
    return EpisodeView(run := lab.saved(), run.results()[0]).described


def outline(node):
    """Each node's name, with its children if it has some, and else its number of steps."""
    steps = sum(entry["kind"] == "step" for turn in node["turns"] for entry in turn["entries"])
    return {child["name"]: outline(child) for child in node["children"]} or steps


def attempts(prefix, *names):
    return [f"solver@{prefix}.attempts.{name}=rvlm" for name in names]


def test_a_checked_ensemble_lies_inside_its_first_attempt(lab):
    inner = attempts("solver.solver", "first", "second")
    lab.run("solver=verified", "solver@solver.solver=ensemble", *inner, respond=LOOKING)
    assert outline(described(lab)["tree"]) == {"first": {"first": 1, "second": 1, "third": 1}, "checker": 1}


def test_each_checked_attempt_of_an_ensemble_has_its_own_checker(lab):
    checked = [
        setting
        for name in ("first", "second")
        for setting in (
            f"solver@solver.attempts.{name}=verified",
            f"solver@solver.attempts.{name}.solver=rvlm",
        )
    ]
    lab.run("solver=ensemble", *checked, respond=LOOKING)
    episode, own = described(lab), {"first": 1, "checker": 1}
    assert outline(episode["tree"]) == {"first": own, "second": own, "third": 1}
    assert episode["notes"] == ["The answers agree."]


def test_fovea_names_its_two_sides_and_its_choice(lab):
    lab.run(
        "solver=fovea", respond=lambda r: "VERDICT: WHOLE" if "VERDICT" in r.text else "FINAL ANSWER: red"
    )
    tree = described(lab)["tree"]
    assert outline(tree) == {"crops": 1, "whole": 1, "arbiter": 1}
    assert tree["decision"] == {"chosen": "whole", "reason": "The arbiter chose whole."}


def test_under_an_oracle_a_page_has_the_index_that_the_code_knew(lab):
    write_pdf(lab.folder / "a.pdf", *"abc")
    lab.questions({"id": "q", "question": "?", "answer": "red", "document": "a.pdf", "evidence": 3})
    lab.run("diagnostic=oracle", respond=LOOKING)
    assert len(lab.sent_to(EYES)) == 1
    assert [(sheet["name"], sheet["code"]) for sheet in described(lab)["sheets"]] == [("page 3", "pages[0]")]


@pytest.mark.parametrize("before", range(0, 400, 29))
def test_an_excerpt_keeps_the_answer_wherever_it_stands(before):
    text = "word " * before + "came to $1,200 in all" + " 120 more" * 200
    cut = excerpt(text, "1200 in all")
    assert holds(cut, "1200 in all") and len(cut) < 330
    assert excerpt(text, "absent").startswith(text[:200])
