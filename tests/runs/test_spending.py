"""`max_cost` holds for every model, at any concurrency and across a kill."""

import signal
import threading

import pytest

from tests.runs.scripts import correct
from tests.runs.test_judging import SOLVER, reviewer
from tests.support.lab import EYES, code, turn_of
from tests.support.server import Say
from tests.support.waiting import wait_until


def a_cent_a_call(*roles):
    """The scripted server counts 100 input tokens."""
    return [f"{role}.{price}" for role in roles for price in ("input_price=100", "output_price=0")]


def test_a_judge_counts_and_a_raised_limit_lets_it_finish(lab):
    lab.numbered_questions(12)
    settings = [SOLVER, *reviewer(lab, "judge"), "vlm.input_price=0", "vlm.output_price=0"]
    settings += a_cent_a_call("judge")
    report = lab.run(*settings, "max_cost=0.05", respond=lambda r: "maybe" if r.model == EYES else "No")
    assert (report.stop.cause, report.summary.unjudged) == ("cost", 7)
    assert len(lab.server.requests) == 12 + 5 and lab.saved().spent().cost == pytest.approx(0.05)
    report = lab.run(*settings, "max_cost=1")
    assert (report.stop, report.unfinished) == (None, 0)
    assert lab.saved().spent().cost == pytest.approx(0.12)


def test_a_judge_without_a_price_is_refused_before_any_call(lab):
    done = lab.eval(SOLVER, *reviewer(lab, "judge"), *a_cent_a_call("vlm"), "max_cost=1")
    assert done.returncode == 2 and "judge.input_price" in done.stderr and not lab.server.requests


def test_the_limit_holds_at_any_concurrency(lab):
    lab.numbered_questions(256)
    many = ("max_concurrency=256", "vlm.max_in_flight=256", "max_cost=0.1")
    report = lab.run(SOLVER, *many, *a_cent_a_call("vlm"), respond=lambda request: "1")
    assert (report.stop.cause, len(lab.server.requests), report.summary.final) == ("cost", 10, 10)


def test_a_limit_that_is_far_away_leaves_calls_side_by_side(lab):
    lab.numbered_questions(9)
    together = threading.Barrier(8)

    def respond(request):
        if len(lab.server.requests) > 1:
            together.wait(60)
        return "1"

    assert lab.run(SOLVER, "max_cost=10", *a_cent_a_call("vlm"), respond=respond).summary.errors == 0


def test_calls_that_turn_out_dearer_than_expected_overshoot_by_less_than_one(lab):
    lab.numbered_questions(100)
    respond = lambda request: Say("1", prompt_tokens=300 if len(lab.server.requests) > 1 else 100)  # noqa: E731
    lab.run(SOLVER, "max_concurrency=100", "max_cost=1", *a_cent_a_call("vlm"), respond=respond)
    assert 1 - 1e-9 <= lab.saved().spent().cost < 1.03


def test_what_was_paid_survives_a_kill(lab):
    """Eight episodes of ten turns. The cache replays the first nine turns of each after the kill."""
    lab.numbered_questions(8)
    release, held = threading.Event(), []

    def respond(request):
        if turn_of(request) < 10:
            return code("print(question)")
        held.append(request)
        release.wait(120)
        return correct(request)

    lab.server.respond = respond
    settings = ["lm.cache=true", *a_cent_a_call("lm", "vlm")]
    process = lab.start("eval", *lab.overrides(*settings, "max_cost=5"))
    wait_until(lambda: len(held) == 8)
    process.send_signal(signal.SIGKILL)
    process.wait()
    release.set()
    assert lab.saved().spent().cost == pytest.approx(0.72)
    stop = lab.run(*settings, "max_cost=0.75").stop
    assert stop.cause == "cost" and "$0.72, and about $0.08" in stop.message
    assert len(lab.server.requests) == 80
    assert lab.run(*settings, "max_cost=2").summary.score == 1 and len(lab.server.requests) == 88
