"""The agent loop, through the real REPL and HTTP."""

import pytest

from docvqa.solvers.agent import turn_cap
from tests.support.lab import EYES, REASONER, agent, code, last_output, question_of, submit_output, turn_of
from tests.support.server import Fail, Say

LOOK = code("print(batch_look(pages[0].crop((0, 0, 200, 150)), 'Which colour?'))")
OVERFLOW = Fail(
    400, "This model's maximum context length is 4096 tokens. However, you requested 9000 tokens."
)


def events(record, kind):
    return [event for event in record.events if event.kind == kind]


def outputs(record):
    return [event.messages[0].text for event in events(record, "observation")]


def test_the_record_shows_the_code_the_look_and_its_box(lab):
    record = lab.solve(agent(LOOK, submit_output))
    assert (record.status, record.answer, record.turns, record.looks) == ("answered", "red", 2, 1)
    assert "batch_look" in events(record, "step")[0].code
    [look] = events(record, "look")
    assert (look.page, look.box, look.query, look.reply) == (0, (0, 0, 200, 150), "Which colour?", "red")
    assert {role: (used.calls, used.tokens) for role, used in record.usage.items()} == {
        "lm": (2, 220),
        "vlm": (1, 110),
    }
    assert (lab.saved().images / record.previews[0].file).is_file()
    assert "top left" not in lab.sent_to(EYES)[0].text


def test_a_batch_keeps_its_order_and_a_bad_request_spoils_only_itself(lab):
    batch = """
boxes = [(200, 150, 400, 300), (5, 5, 5, 5), (0, 150, 200, 300)]
print(batch_look([(pages[0].crop(b), "Colour?") for b in boxes]))"""
    answer = lab.solve(agent(code(batch), submit_output)).answer
    assert answer.startswith("['yellow', '[not answered:") and answer.endswith("'blue']")


def test_edited_pixels_reach_the_vlm_and_the_record_keeps_them_with_their_origin(lab):
    edit = """
from PIL import ImageDraw
crop = pages[0].crop((0, 0, 200, 150))
ImageDraw.Draw(crop).rectangle((0, 0, 200, 150), fill="black")
SUBMIT(batch_look(crop, "Colour?"), evidence=[crop])"""
    record = lab.solve(agent(code(edit)))
    [look] = events(record, "look")
    assert (record.answer, look.box, record.cited[0].box) == ("black", (0, 0, 200, 150), (0, 0, 200, 150))
    assert (lab.saved().images / look.picture.file).is_file()


def test_wrong_arguments_are_an_error_in_the_cell(lab):
    tries = [
        "batch_look([('Colour?', pages[0])])",
        "batch_look([(0, 'Colour?')])",
        "batch_look()",
        "SUBMIT(1)",
    ]
    record = lab.solve(agent(*map(code, tries)))
    assert "not a pair of an image and a query" in outputs(record)[0]
    assert "Expected a PIL image" in outputs(record)[1]
    assert "missing a required argument" in outputs(record)[2]
    assert (record.answer, record.looks) == ("1", 0)


def test_ten_thousand_looks_are_refused_whole(lab):
    record = lab.solve(agent(LOOK, code("batch_look([(pages[0], 'x')] * 10_000)"), code("SUBMIT(1)")))
    assert "10000 looks and 499 are left" in outputs(record)[1]
    assert len(lab.sent_to(EYES)) == 1


def test_a_cut_off_reply_is_counted_not_used_and_the_model_is_told(lab):
    cut = Say(None, reasoning="maybe B, or", finish_reason="length", completion_tokens=900)
    half = Say("```python\nSUBMIT('B')\nx = (", finish_reason="length")
    record = lab.solve(agent(cut, half, code("SUBMIT('C')")))
    assert [(step.cut_off, step.code) for step in events(record, "step")[:2]] == [(True, None)] * 2
    assert (record.answer, record.usage["lm"].output_tokens) == ("C", 920)
    assert "cut off" in lab.sent_to(REASONER)[1].text


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_recorded_and_neither_answered_nor_replayed(lab, field):
    reply = Say(code("print('hi')"), reasoning="private musing", reasoning_field=field)
    record = lab.solve(agent(reply, submit_output))
    assert (events(record, "step")[0].reasoning, record.answer) == ("private musing", "hi")
    assert "private musing" not in lab.sent_to(REASONER)[1].data.decode()


def test_only_the_real_block_runs_and_an_invented_output_is_dropped(lab):
    thinking = f"<think>{code('SUBMIT(0)')}</think>"
    raw = f"{thinking}Go.\n{code('print(6 * 7)')}\nOutput: invented\n{code('SUBMIT(9)')}"
    record = lab.solve(agent(raw, "```python\n# SUBMIT(1)\ntotal = 42.0", code("SUBMIT(total)")))
    assert (record.answer, record.turns) == ("42", 3)
    assert "invented" in events(record, "step")[0].raw
    assert "invented" not in lab.sent_to(REASONER)[1].text
    assert last_output(lab.sent_to(REASONER)[1]) == "42"


def test_three_replies_in_a_row_without_code_fail_the_episode(lab):
    record = lab.solve(agent("Hm.", "Hm.", code("1"), "Hm."))
    assert (record.status, record.answer, record.turns) == ("failed", None, 6)
    assert lab.rows()[0]["score"] == 0


@pytest.mark.parametrize("last", ["red", "FINAL ANSWER: red", "SUBMIT('red')", code("SUBMIT(found)")])
def test_when_the_turns_run_out_one_last_call_asks_for_the_answer(lab, last):
    record = lab.solve(agent(code("found = 'red'"), last=last), "solver.max_iterations=2")
    assert (record.status, record.exhausted, record.answer) == ("forced", "turns", "red")
    assert [turn_of(request) for request in lab.server.requests] == [1, 2, None]


def test_the_last_call_cannot_look(lab):
    record = lab.solve(agent(code("1"), last=LOOK), "solver.max_iterations=1")
    assert (record.status, lab.sent_to(EYES)) == ("failed", [])
    assert "The turns or another budget ran out" in str(record.error)


@pytest.mark.parametrize(
    ("limits", "budget", "turns"),
    [
        (["budget.looks=3"], "looks", 3),
        (["budget.tokens=400"], "tokens", 2),
        (
            [
                "budget.cost=1.5",
                "lm.input_price=10000",
                "lm.output_price=0",
                "vlm.input_price=0",
                "vlm.output_price=0",
            ],
            "cost",
            2,
        ),
        (["budget.seconds=0.000001"], "seconds", 1),
    ],
)
def test_each_budget_is_enforced(lab, limits, budget, turns):
    record = lab.solve(agent(LOOK, last="red"), *limits)
    assert (record.status, record.exhausted, record.turns) == ("forced", budget, turns + 1)


def test_a_cell_cannot_loop_past_the_token_budget(lab):
    record = lab.solve(agent(code("while True: batch_look(pages[0], 'x')"), last="red"), "budget.tokens=500")
    assert (record.exhausted, len(lab.sent_to(EYES))) == ("tokens", 4)


@pytest.mark.parametrize(("pages", "turns"), [(1, 25), (9, 25), (10, 26), (13, 28), (36, 34), (281, 35)])
def test_long_documents_get_more_turns(pages, turns):
    assert turn_cap(25, 10, pages) == turns


def test_a_crash_costs_the_variables_and_not_the_episode(lab):
    crash = code("import ctypes; ctypes.string_at(0)")
    record = lab.solve(
        agent(code("x = 1"), crash, code("print('x' in globals(), len(pages))"), submit_output)
    )
    assert events(record, "observation")[1].restarted
    assert record.answer == "False 1"


def test_each_digest_request_begins_with_the_last_one(lab):
    lab.solve(agent(LOOK, LOOK, LOOK, submit_output))
    requests = lab.sent_to(REASONER)
    for earlier, later in zip(requests, requests[1:], strict=False):  # noqa: RUF007
        assert [message["role"] for message in later.messages] == ["system", "user"]
        assert later.text.startswith(earlier.text)


def test_on_overflow_the_digest_folds_its_oldest_outputs_and_the_record_keeps_them(lab):
    script = agent(*[code(f"print('{letter}' * 1000)") for letter in "ABCD"], code("SUBMIT(1)"))
    record = lab.solve(lambda r: OVERFLOW if r.text.count("Output:") > 3 else script(r))
    last = lab.sent_to(REASONER)[-1].text
    assert [letter * 1000 in last for letter in "ABCD"] == [False, False, True, True]
    assert "print('A' * 1000)" in last
    assert record.status == "answered" and "A" * 1000 in outputs(record)[0]


@pytest.mark.parametrize("solver", ["rvlm", "codeact_chat"])
def test_overflow_fails_only_its_own_question(lab, solver):
    lab.numbered_questions(4)

    def second_turn(request):
        return OVERFLOW if question_of(request) == "Say 2" else code("SUBMIT(question[4:])")

    lab.run(f"solver={solver}", respond=agent(code("1"), second_turn))
    assert [(row["status"], row["score"]) for row in lab.rows()] == [
        ("answered", 1), ("answered", 1), ("failed", 0), ("answered", 1),
    ]  # fmt: skip


def test_worked_examples_come_as_earlier_turns(lab):
    lab.solve(lambda r: code("SUBMIT(1)"), "solver=codeact_chat", "solver.examples=examples/search_then_look")
    messages = lab.server.requests[0].messages
    assert [message["role"] for message in messages] == ["system", *["user", "assistant"] * 4, "user"]
    assert "Walnut Barge" in messages[1]["content"] and "T294" in messages[3]["content"]
    assert "Which colour is top left?" in messages[-1]["content"]
