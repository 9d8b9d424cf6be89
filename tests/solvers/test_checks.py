"""What `verified`, `ensemble` and `fovea` do when an attempt or a checker is blocked, refused or obscure."""

import re
from itertools import count

import pytest

from tests.support.lab import EYES, REASONER, code
from tests.support.server import Fail, Say

BLOCKED, REFUSED = Say(None, finish_reason="content_filter"), Fail(400)
LOST = pytest.mark.parametrize("trouble", [BLOCKED, REFUSED], ids=["blocked", "refused"])
VERIFIED = ("solver=verified", "solver@solver.solver=rvlm")
ENSEMBLE = ("solver=ensemble", *(f"solver@solver.attempts.{name}=rvlm" for name in ("first", "second")))
NO_RETRIES = ("lm.retry_seconds=0", "vlm.retry_seconds=0")


def submit(answer):
    return code(f"SUBMIT({answer!r}, evidence=[pages[0]])")


def attempts(*replies, checker="Hm."):
    """The reasoner's replies go to the attempts in the order in which they ask. The last is repeated."""
    asked = count()

    def respond(request):
        if request.model == EYES:
            return checker(request) if callable(checker) else checker
        reply = replies[min(next(asked), len(replies) - 1)]
        return submit(reply) if isinstance(reply, str) else reply

    return respond


@LOST
def test_two_attempts_that_agree_stand_when_a_third_is_lost(lab, trouble):
    record = lab.solve(attempts(trouble, "red"), *ENSEMBLE)
    assert (record.status, record.answer, len(record.lost_attempts)) == ("answered", "red", 1)
    assert "1 attempt blocked or refused" in record.trouble.flags
    assert (lab.rows()[0]["score"], lab.rows()[0]["attempts_lost"]) == (1, 1)


@LOST
def test_the_first_answer_stands_when_the_retry_is_lost(lab, trouble):
    record = lab.solve(attempts("red", trouble, checker="VERDICT: OBJECT No."), *VERIFIED)
    assert (record.status, record.answer, record.checks) == ("answered", "red", ("object",))
    assert record.trouble.attempts_lost == 1 and lab.rows()[0]["checks"] == ["object"]


@pytest.mark.parametrize("solver", [VERIFIED, ENSEMBLE], ids=["verified", "ensemble"])
@pytest.mark.parametrize("checker", [REFUSED, "Bananas.", "VERDICT: 1,250"], ids=str)
def test_a_checker_that_is_refused_or_talks_nonsense_is_flagged(lab, solver, checker):
    record = lab.solve(attempts("red", "blue", "red", checker=checker), *solver)
    assert (record.status, record.answer, record.checks) == ("answered", "red", (None,))
    assert record.trouble.flags == ["1 check without a verdict"] and lab.rows()[0]["no_verdict"] == 1
    assert lab.rows()[0]["checks"] == [None]


@pytest.mark.parametrize(
    ("solver", "replies", "checker"),
    [
        (ENSEMBLE, [Fail(503)], "Hm."),
        (VERIFIED, ["red"], Fail(503)),
        (VERIFIED, ["red", Fail(503)], "VERDICT: OBJECT"),
        (ENSEMBLE, [BLOCKED, Say("I write no code.")], "Hm."),
    ],
)
def test_an_outage_or_a_lost_attempt_with_no_other_answer_is_an_error(lab, solver, replies, checker):
    assert lab.solve(attempts(*replies, checker=checker), *solver, *NO_RETRIES).status == "error"


@pytest.mark.parametrize(
    ("reply", "objection"),
    [
        ("VERDICT: OBJECT -5.2 is the value", "-5.2 is the value"),
        ("**VERDICT: OBJECT** - (120) is shown", "(120) is shown"),
        ("VERDICT: ACCEPT\nVERDICT: OBJECT: -$3", "-$3"),
        ("VERDICT: OBJECT.\n.5 is shown", ".5 is shown"),
        ("VERDICT: OBJECT\nVERDICT: ACCEPT", None),
    ],
)
def test_the_last_verdict_wins_and_an_objection_keeps_its_sign(lab, reply, objection):
    record = lab.solve(attempts("5.2", checker=reply), *VERIFIED)
    told = re.findall(r'objected: "(.*?)"', lab.sent_to(REASONER)[-1].text)
    assert (set(told), record.checks) == (({objection}, ("object",)) if objection else (set(), ("accept",)))


def test_spellings_of_one_value_need_no_arbiter(lab):
    record = lab.solve(attempts("$1,250.00", "1250", "1 250"), *ENSEMBLE)
    assert record.checks == () and not lab.sent_to(EYES)


def test_checks_and_lost_attempts_pass_through_nested_solvers(lab):
    def checker(request):
        return "VERDICT: ACCEPT" if "Their answer" in request.text else "VERDICT: 1"

    nested = [f"solver@solver.solver.attempts.{name}=rvlm" for name in ("first", "second")]
    respond = attempts(REFUSED, "red", "blue", checker=checker)
    record = lab.solve(respond, "solver=verified", "solver@solver.solver=ensemble", *nested)
    assert record.checks[0] in ("first", "second", "third") and record.checks[1:] == ("accept",)
    assert len(record.lost_attempts) == 1


@pytest.mark.parametrize(
    ("agent", "arbiter", "expected"),
    [
        (REFUSED, "Hm.", ("grey", (), 1)),
        ("FINAL ANSWER: red", REFUSED, ("red", (None,), 0)),
        ("FINAL ANSWER: red", "VERDICT: WHOLE", ("grey", ("whole",), 0)),
    ],
)
def test_fovea_keeps_an_answer_and_its_verdict(lab, agent, arbiter, expected):
    def respond(request):
        if "VERDICT" in request.text:
            return arbiter
        return agent if "tools" in request.body else "FINAL ANSWER: grey"

    record = lab.solve(respond, "solver=fovea")
    assert (record.answer, record.checks, len(record.lost_attempts)) == expected
