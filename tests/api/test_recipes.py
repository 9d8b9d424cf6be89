"""Every recipe in the manual, by the command that its page gives for it."""

import json
import re
import shlex
import shutil

import pytest

from tests.support.lab import EYES, REASONER, ROOT, agent, code, colour_of, quadrants

PAGE = "".join((ROOT / "docs" / name).read_text() for name in ("extending.md", "own-solvers.md"))
SHOWN = re.findall(r"\(\.\./examples/(\S+)\):\n\n```\w+\n(.*?)```", PAGE, re.S)
COMMANDS = {
    example[1]: shlex.split(re.search(r"^docvqa eval (.*)$", section, re.M)[1])
    for section in PAGE.split("\n## ")
    if (example := re.search(r"\.\./examples/(\w+)/", section))
}


def follow(lab, example, respond, *more):
    shutil.copytree(ROOT / "examples" / example, lab.folder, dirs_exist_ok=True)
    lab.server.respond = respond
    done = lab.eval(*COMMANDS[example], *more)
    assert done.returncode == 0, done.stderr
    return done


def test_the_page_shows_each_example_as_it_is():
    assert len(SHOWN) == len(re.findall(r"```(?:python|yaml|markdown)", PAGE))
    assert [path for path, text in SHOWN if (ROOT / "examples" / path).read_text() != text] == []
    # The program is run by the tests of outside programs.
    assert {*COMMANDS, "own_program"} == {
        path.name for path in (ROOT / "examples").iterdir() if path.is_dir()
    }


@pytest.mark.parametrize(
    ("example", "cell", "answer"),
    [
        ("own_tool", "ink_share(pages[0].crop((0, 0, 99, 99)))", "1"),
        ("own_resource", "[define('ARR'), define('EBIT')]", "annual recurring revenue, None"),
        ("own_ocr", "search('heron')[0]['text']", "A heron"),
    ],
)
def test_a_part_that_the_reasoner_calls(lab, example, cell, answer):
    (lab.folder / "page.txt").write_text("A heron")
    follow(lab, example, agent(code(f"SUBMIT({cell})")))
    assert lab.rows()[0]["answer"] == answer


def test_a_prompt(lab):
    follow(lab, "own_prompt", agent(code("SUBMIT(1)")))
    assert "capitalised term" in lab.server.requests[0].text and "misreads" not in lab.server.requests[0].text


def test_a_solver(lab):
    follow(lab, "own_solver", lambda request: "red")
    assert [(row["score"], row["looks"], row["calls"]) for row in lab.rows()] == [(1, 1, 1)]


def test_a_benchmark(lab):
    (lab.folder / "receipts").mkdir()
    quadrants().save(lab.folder / "receipts/a.png")
    (lab.folder / "receipts/val.jsonl").write_text('{"image": "a.png", "total": "12.50"}\n')
    follow(lab, "own_benchmark", agent(code("SUBMIT('12.50')")))
    assert [(row["question_id"], row["score"]) for row in lab.rows()] == [("a.png", 1)]


def test_document_state_is_computed_once_for_each_document(lab):
    quadrants((40, 30)).crop((0, 0, 10, 10)).save(lab.folder / "red.png")
    lab.questions(*({"question": f"Say {n}", "document": ["page.png", "red.png"][n % 2]} for n in range(4)))
    follow(lab, "document_state", agent(code("SUBMIT(outline)")), "trials=2")
    assert [row["answer"] for row in lab.rows()] == (["yellow"] * 2 + ["red"] * 2) * 2
    assert len(lab.sent_to(EYES)) == sum(row["looks"] for row in lab.rows()) == 2


def test_a_scorer_is_used_by_the_run_its_reports_and_its_vote(lab):
    lab.questions(*({"id": gold, "question": f"Near {gold}?", "answer": gold} for gold in ("100", "120")))
    follow(lab, "own_scorer", agent(code("SUBMIT(107)")), "trials=2")
    assert [row["score"] for row in lab.rows()] == [1, 1, 0, 0]
    [row] = json.loads(lab.command("report", "runs", "-f", "json").stdout)["tables"][0]["rows"]
    assert (row["avg@1"], row["SC@2"], row["scorer"]) == (0.5, 0.5, 'tolerance.Within {"share":0.1}')

    (lab.folder / "tolerance.py").unlink()
    assert json.loads(lab.command("report", "runs", "-f", "json").stdout)["tables"][0]["rows"] == [row]
    lost = lab.command("score", "runs")
    assert lost.returncode == 2 and "Cannot load the scorer tolerance.Within" in lost.stderr
    assert lab.command("score", "runs", "--scorer", "exact").returncode == 0
    assert [row["score"] for row in lab.rows()] == [0] * 4


def panel(lab, *more):
    def respond(request):
        return colour_of(request.images[0]) if request.images else "red"

    own = [f"models.{name}.api_base={lab.server.url}" for name in ("second", "critic")]
    return follow(lab, "several_models", respond, *own, *more)


def test_two_vision_models_and_a_critic_are_each_reported(lab):
    assert len((ROOT / "examples/several_models/second_opinion.py").read_text().splitlines()) < 40
    printed = panel(lab).stdout
    models = [EYES, "google/gemma-4-31B-it", "Qwen/Qwen3.6-27B"]
    assert [request.model for request in lab.server.requests] == models and not lab.sent_to(REASONER)
    assert all(f"{role}: 1 call, 100 tokens in" in printed for role in ("vlm", "second", "critic"))
    tables = json.loads(lab.command("report", "runs", "-f", "json").stdout)["tables"]
    [usage] = [table["rows"] for table in tables if table["name"] == "usage"]
    assert [(row["role"], row["model"], row["calls"]) for row in usage] == [
        (role, f"hosted_vllm/{model}", 1)
        for role, model in zip(("vlm", "second", "critic"), models, strict=True)
    ]


@pytest.mark.parametrize(("pages", "status", "calls"), [(1, "forced", 3), (2, "failed", 2)])
def test_the_budget_of_looks_stops_that_solver(lab, pages, status, calls):
    lab.questions({"question": "Colour?", "document": ["page.png"] * pages})
    panel(lab, "budget.looks=2")
    [row] = lab.rows()
    assert (row["status"], row["exhausted"], row["looks"], row["calls"]) == (status, "looks", 2, calls)
