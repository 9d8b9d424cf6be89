"""What says nothing of the method is not scored as its miss."""

import json

import pytest

from docvqa.core.errors import SetupError
from docvqa.reports.tables.groups import group_runs
from tests.runs.scripts import asked, correct, correct_except
from tests.support.lab import agent, code
from tests.support.server import Fail, Raw, Say, completion

OVERFLOW = Fail(400, "This model's maximum context length is 262144 tokens.")
ONE_CALL = "solver=raw_vlm_multi_baseline"


def test_a_first_request_that_overflows_is_asked_again(lab):
    lab.numbered_questions(3)
    report = lab.run(respond=correct_except({1: OVERFLOW}))
    assert [row["status"] for row in lab.rows()] == ["answered", "error", "answered"]
    assert report.unfinished == 1 and "larger context" in lab.rows()[1]["error"]
    asked(lab)
    assert lab.run(respond=correct).summary.score == 1 and asked(lab) == [1]


def test_many_long_documents_in_a_row_do_not_stop_the_run(lab):
    lab.numbered_questions(40)
    report = lab.run(ONE_CALL, respond=lambda request: OVERFLOW)
    assert (report.stop, report.summary.errors) == (None, 40)


def test_a_protocol_may_count_a_first_overflow_as_wrong(lab):
    record = lab.solve(lambda request: OVERFLOW, "overflow_is_wrong=true")
    assert (record.status, lab.rows()[0]["score"]) == ("failed", 0)


def test_a_history_that_the_solver_let_grow_is_its_own_failure(lab):
    record = lab.solve(agent(code("print(1)"), OVERFLOW), "solver=codeact_chat")
    assert record.status == "failed"


def on_ollama(lab):
    return ONE_CALL, "vlm.model=ollama/small"


def test_a_prompt_that_ollama_cut_is_an_overflow(lab):
    lab.questions({"id": "q", "question": "note " * 3000 + "Which colour?", "answer": "red"})
    record = lab.solve(lambda request: Say("red", prompt_tokens=1000), *on_ollama(lab))
    assert record.status == "error" and "OLLAMA_CONTEXT_LENGTH" in record.error
    assert lab.solve(lambda request: Say("red", prompt_tokens=3900), *on_ollama(lab)).answer == "red"


@pytest.mark.parametrize(("growth", "status"), [(0, "error"), (5, "answered")])
def test_a_count_that_equals_a_usual_context_is_put_to_the_test(lab, growth, status):
    """Images can fill the context although the words are few."""
    respond = lambda request: Say("red", prompt_tokens=4096 + growth * ("four five" in request.text))  # noqa: E731
    assert lab.solve(respond, *on_ollama(lab)).status == status


def test_the_oracle_leaves_out_and_counts_the_questions_without_evidence(lab):
    lab.numbered_questions(3)
    (evidence := lab.folder / "evidence.jsonl").write_text(json.dumps({"id": "q1", "evidence": 1}))
    oracle = (ONE_CALL, "diagnostic=oracle", f"data.evidence_file={evidence}")
    summary = lab.run(*oracle, respond=lambda request: "1").summary
    assert (summary.wanted, summary.score, len(lab.server.requests)) == (1, 1, 1)
    assert lab.saved().manifest.without_evidence == ("q0", "q2")


def test_the_oracle_without_any_evidence_is_refused(lab):
    with pytest.raises(SetupError, match=r"data\.evidence_file"):
        lab.run(ONE_CALL, "diagnostic=oracle")


def test_another_model_at_the_same_address_stops_the_run(lab):
    def serving(name):
        return lambda request: Raw(completion([Say(correct(request))], name))

    lab.numbered_questions(2)
    lab.run("data.limit=1", respond=serving("checkpoint-100"))
    assert lab.saved().manifest.served == {"lm": "checkpoint-100"}
    report = lab.run(respond=serving("checkpoint-200"))
    assert report.stop.cause == "setup" and report.summary.final == 1
    assert "'checkpoint-100'" in report.stop.message and "'checkpoint-200'" in report.stop.message
    assert lab.run(respond=serving("checkpoint-100")).summary.score == 1


def test_runs_whose_address_served_two_models_are_not_pooled(lab):
    for name in ("a", "b", "again-a"):
        reply = Raw(completion([Say("red")], f"checkpoint-{name[-1]}"))
        lab.run(ONE_CALL, f"run_id={name}", respond=lambda request, reply=reply: reply)
    groups = group_runs(lab.saved(name) for name in ("a", "b", "again-a"))
    assert [len(group.runs) for group in groups] == [2, 1]
