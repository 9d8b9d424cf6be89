"""Whole runs while servers, files and solvers go wrong."""

import itertools
import json
import threading
import time

import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from docvqa.core.events import Look, Step
from docvqa.core.messages import assistant
from docvqa.core.solver import Answer, Solver
from tests.runs.scripts import asked, correct, correct_except, number_of
from tests.support.lab import REASONER, agent, code, last_output, submit_output, write_pdf
from tests.support.server import Fail, in_turn

LOOK = code("print(batch_look(pages[0].crop((0, 0, 99, 99)), 'Colour?'))")


def test_an_episode_goes_on_from_its_step_after_429_500_and_refusals(lab):
    def then_refuse(request):
        lab.server.stop()
        threading.Timer(1, lab.server.start).start()
        return Fail(500)

    second = iter([lambda r: Fail(429, headers={"Retry-After": "0.2"}), lambda r: Fail(500), then_refuse])
    record = lab.solve(agent(LOOK, lambda request: next(second, submit_output)(request)))
    assert (record.status, record.answer, record.turns, record.total.calls) == ("answered", "red", 2, 3)
    assert len(lab.server.requests) == 6


def test_an_endpoint_that_stays_down_stops_the_run_and_resume_asks_the_rest(lab):
    lab.numbered_questions(12)
    lab.server.respond = correct_except(dict.fromkeys(range(2, 12), Fail(503)))
    done = lab.eval("lm.retry_seconds=0.1", "max_concurrency=1")
    assert done.returncode == 1 and "Stopped early" in done.stdout and "To resume" in done.stdout
    assert [(r["status"], r["score"]) for r in lab.rows()] == [("answered", 1)] * 2 + [("error", 0)] * 3
    assert set(asked(lab)) == set(range(5))
    assert lab.run(respond=correct).summary.score == 1
    assert asked(lab) == list(range(2, 12))


def test_model_code_cannot_swallow_an_outage_of_the_vlm(lab):
    cell = code("try:\n    batch_look(pages[0], 'Colour?')\nexcept BaseException:\n    pass\nSUBMIT('red')")
    record = lab.solve(agent(cell, eyes=lambda request: Fail(503)), "vlm.retry_seconds=0.1")
    assert (record.status, record.answer, lab.rows()[0]["score"]) == ("error", None, 0)
    assert len(lab.sent_to(REASONER)) == 1


def test_a_wrong_key_is_one_line_and_scores_nothing(lab):
    lab.numbered_questions(5)
    lab.server.respond = lambda request: Fail(401, "bad key")
    done = lab.eval("max_concurrency=1")
    assert (done.returncode, done.stdout, len(lab.server.requests)) == (2, "", 1)
    assert "Error: " in done.stderr.splitlines()[-1] and done.stderr.count("bad key") <= 2
    assert lab.rows() == []


def test_a_wrong_model_name_can_be_corrected(lab):
    lab.numbered_questions(2)
    ending = lab.run("lm.model=hosted_vllm/typo", respond=lambda request: Fail(404, "no such model"))
    assert "lm.model" in ending.stop.message and (ending.summary.errors, ending.summary.score) == (0, None)
    assert lab.run(respond=correct).summary.score == 1


def test_a_missing_variable_is_named(lab):
    done = lab.eval("lm.api_key=${oc.env:NO_SUCH_VARIABLE}")
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "NO_SUCH_VARIABLE" in line and not lab.server.requests


def test_a_question_that_always_stops_the_run_does_not_block_the_rest(lab):
    lab.numbered_questions(3)
    for final in (0, 2):
        assert lab.run("max_concurrency=1", respond=correct_except({0: Fail(403)})).summary.final == final


def test_errors_count_as_zero_and_are_shown(lab):
    lab.numbered_questions(10)
    lab.server.respond = correct_except(
        dict.fromkeys(range(4), code("SUBMIT('no')")) | {8: Fail(400), 9: Fail(400)}
    )
    done = lab.eval()
    assert done.returncode == 1 and "40.0%" in done.stdout and "2 errors, counted as 0" in done.stdout
    row = next(line for line in lab.command("runs", "runs").stdout.splitlines() if "8/10" in line)
    assert row.split()[3:6] == ["8/10", "2", "40.0%"] and "unfinished" in row


def test_a_failure_is_final_and_is_never_the_answer_unknown(lab):
    lab.questions({"id": "q", "question": "Who?", "answer": "Unknown"})
    ending = lab.run(respond=agent(code("1"), Fail(400, "maximum context length")))
    assert (ending.unfinished, ending.summary.statuses, ending.summary.score) == (0, {"failed": 1}, 0)


def test_an_unreadable_document_fails_only_its_own_questions(lab):
    locked = Canvas(str(lab.folder / "locked.pdf"), encrypt="password")
    locked.showPage()
    locked.save()
    write_pdf(lab.folder / "whole.pdf", "text")
    (lab.folder / "cut.pdf").write_bytes((lab.folder / "whole.pdf").read_bytes()[:300])
    Image.new("L", (2000, 2000)).save(lab.folder / "large.png")
    names = ["locked.pdf", "cut.pdf", "gone.pdf", "large.png", "page.png"]
    lab.questions(*({"id": name, "question": "Say 1", "answer": "1", "document": name} for name in names))
    ending = lab.run("pages.max_megapixels=2", respond=correct)
    *bad, good = lab.rows()
    assert (ending.stop, ending.unfinished, good["score"]) == (None, 4, 1)
    assert all(r["status"] == "error" and r["question_id"] in r["error"] for r in bad)
    assert "max_megapixels" in bad[-1]["error"]


def test_waiting_on_a_slow_look_is_not_the_cells_time(lab):
    respond = agent(LOOK, submit_output, eyes=lambda request: time.sleep(1.5) or "red")
    assert lab.solve(respond, "sandbox.cell_timeout=1").answer == "red"


def test_model_code_reads_no_key_gold_or_run(lab):
    (lab.folder / ".env").write_text("HOSTED_VLLM_API_KEY=sk-not-for-the-model\n")
    paths = [str(lab.folder / name) for name in (".env", "questions.jsonl", "runs/run/questions.jsonl")]
    cell = (
        f"import os\nprint('sk-not' in str(os.environ))\nfor path in {paths}:\n"
        "    try:\n        print(open(path).read())\n    except PermissionError:\n        print('denied')"
    )
    lab.server.respond = agent(code(cell), submit_output)
    done = lab.eval("sandbox.isolation=required", fresh=True)
    if done.returncode == 2 and "isolation" in done.stderr:
        pytest.skip("this kernel cannot confine a worker")
    assert last_output(lab.server.requests[-1]).split() == ["False", "denied", "denied", "denied"]


def test_trials_are_separate_draws(lab):
    counter = itertools.count()
    lab.run("trials=3", respond=lambda request: code(f"SUBMIT({next(counter)})"))
    assert sorted(row["answer"] for row in lab.rows()) == ["0", "1", "2"]


def test_the_cost_ceiling_counts_interrupted_episodes_and_can_be_raised(lab):
    prices = [f"{role}.{price}" for role in ("lm", "vlm") for price in ("input_price=1e4", "output_price=0")]
    ending = lab.run("max_cost=2", *prices, respond=agent(LOOK, submit_output))
    assert (ending.stop.cause, ending.summary.pending, ending.summary.spent.cost) == ("cost", 1, 2)
    assert lab.eval("max_cost=2", *prices).returncode == 1
    assert len(lab.server.requests) == 2
    summary = lab.run("max_cost=9", *prices).summary
    assert (summary.score, summary.spent.cost) == (1, 5)


class Awkward(Solver):
    @property
    def uses(self):
        return frozenset()

    async def solve(self, episode):
        number = episode.question.text[-1]
        if number == "0":
            box = (float("nan"), 0, float("inf"), 1)
            episode.record(Look(purpose="look", page=0, box=box, picture=episode.views[0], role="vlm"))
        elif number == "1":
            episode.record(Step(raw="\ud800", message=assistant("\ud800")))
        elif number == "2":
            episode.record(Step(raw=object(), message=assistant("")))
        return Answer(3 if number == "3" else number)


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_a_record_that_is_hard_to_store_costs_no_answer(lab):
    lab.numbered_questions(5)
    (lab.folder / "solver").mkdir()
    (lab.folder / "solver/awkward.yaml").write_text("_target_: tests.runs.test_faults.Awkward\n")
    lab.run("solver=awkward", "max_concurrency=1", config_dir=lab.folder)
    assert [row["score"] for row in lab.rows()] == [1, 1, 1, 0, 1]
    episodes = lab.saved().episodes
    assert [len(episodes.read((f"q{n}", 1)).events) for n in range(3)] == [1, 1, 0]
    json.loads(episodes.file(("q0", 1)).read_text(), parse_constant=pytest.fail)


def test_a_lone_surrogate_from_the_server_is_stored(lab):
    lab.numbered_questions(2)
    first = in_turn("\ud83d " + code("print('\\ud83d')"), code("SUBMIT('a\\ud83d')"))
    ending = lab.run(respond=lambda request: correct(request) if number_of(request) else first(request))
    assert ending.summary.statuses == {"answered": 2}


TOO_LONG = Fail(400, "This model's maximum context length is 20000 tokens. However, you requested 21000.")
SUBMIT_CROP = code("SUBMIT(batch_look(pages[0].crop((0, 0, 99, 99)), 'Colour?'))")


@pytest.mark.parametrize(
    ("overrides", "fix"), [((), "vlm.images.max_pixels"), (("policy=boed",), "probe.context_pixels=null")]
)
def test_a_look_that_cannot_fit_is_an_error_and_runs_again(lab, overrides, fix):
    record = lab.solve(agent(SUBMIT_CROP, eyes=lambda request: TOO_LONG), *overrides)
    assert record.status == "error" and fix in record.error
    assert lab.solve(agent(SUBMIT_CROP), *overrides).answer == "red"


def test_a_query_that_is_too_long_is_the_solvers_own_fault(lab):
    asking = code("SUBMIT(batch_look(pages[0], 'Colour? ' * 1000))")
    assert lab.solve(agent(asking, eyes=lambda request: TOO_LONG)).answer.startswith("[not answered:")


def test_max_tokens_that_fills_the_context_stops_the_run(lab):
    ending = lab.run("lm.max_tokens=20000", respond=lambda request: TOO_LONG)
    assert "lower lm.max_tokens" in ending.stop.message and ending.summary.final == 0
