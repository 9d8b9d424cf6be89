"""`Episode.ask` holds a solver to its budget, whether or not the solver checks it."""

import time

import pytest

from tests.support.lab import EYES, agent, code, last_output


def solve(lab, *overrides, kind="Chatty", respond=lambda request: "red", **settings):
    keys = "".join(f", {key}: {value}" for key, value in settings.items())
    return lab.solve(
        respond, "~solver", f"+solver={{_target_: tests.solvers.own_parts.{kind}{keys}}}", *overrides
    )


def ending(lab, record):
    return record.status, record.exhausted, len(lab.server.requests)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"children": True},
        {"kind": "InTaskGroup"},
        {"images": 10},
        {"images": 10, "kind": "PaysForABatch"},
        {"images": 1, "pays": "take_last_looks"},
    ],
    ids=str,
)
def test_one_call_is_allowed_past_the_budget_and_the_next_fails_the_episode(lab, settings):
    assert ending(lab, solve(lab, "budget.tokens=1", **settings)) == ("failed", "tokens", 2)


@pytest.mark.parametrize(("tokens", "expected"), [(990, ("forced", "tokens")), (991, ("answered", None))])
def test_an_answer_from_the_last_call_is_forced(lab, tokens, expected):
    assert ending(lab, solve(lab, f"budget.tokens={tokens}")) == (*expected, 10)


def test_a_solver_that_handles_the_refusal_is_forced(lab):
    assert ending(lab, solve(lab, "budget.looks=3", images=10, catches=True)) == ("forced", "looks", 3)


def test_cost_and_working_time_bind_too(lab):
    record = solve(lab, "budget.cost=0.0002", "vlm.input_price=1", "vlm.output_price=0")
    assert ending(lab, record) == ("failed", "cost", 3)
    record = solve(lab, "budget.seconds=0.01", "run_id=slow", respond=lambda _: time.sleep(0.02) or "red")
    assert (record.exhausted, record.total.calls) == ("seconds", 2) and record.working_seconds >= 0.04


@pytest.mark.parametrize(
    ("settings", "looks"), [({"images": 3}, 3), ({"images": 3, "pays": "take_looks"}, 10), ({}, 0)], ids=str
)
def test_each_new_image_is_a_look_and_none_is_charged_twice(lab, settings, looks):
    record = solve(lab, **settings)
    assert (record.status, record.looks) == ("answered", looks)
    recorded = [(event.query, event.reply) for event in record.events if event.kind == "look"]
    assert recorded == [(f"Call {number}", "red") for number in range(10 if looks else 0)]


def test_a_tool_cannot_take_the_agents_last_call(lab):
    script = agent(code("consult()"), last=lambda request: code(f"SUBMIT({last_output(request)!r})"))
    tool = "+solver.tools.consult._target_=tests.solvers.own_parts.Consult"
    record = lab.solve(script, tool, "budget.tokens=1")
    assert record.status == "forced" and "tokens budget is used up" in record.answer
    assert not lab.sent_to(EYES)


def test_what_one_tool_call_paid_ahead_admits_no_call_of_another(lab):
    script = agent(code("reserve()"), code("consult()"), last=lambda request: code("SUBMIT(1)"))
    tools = [
        f"+solver.tools.{name.lower()}._target_=tests.solvers.own_parts.{name}"
        for name in ("Reserve", "Consult")
    ]
    record = lab.solve(script, *tools, "budget.looks=6", "budget.tokens=200")
    assert (record.exhausted, record.looks) == ("tokens", 5) and not lab.sent_to(EYES)
