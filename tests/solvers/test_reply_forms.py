"""A right answer counts in whichever usual form a model writes it."""

import json

import pytest

from docvqa.answers.forms import FORMS
from docvqa.core.models import Choice
from docvqa.core.questions import AnswerRules
from docvqa.scoring.choice import read_choice
from docvqa.solvers.replies import answer_text, bare_answer, first_code_block
from tests.support.lab import agent, code

OPTIONS = ("kite", "ball", "drum")


def xml_call(*arguments):
    parameters = "".join(f"<parameter=p{n}>\n{text}\n</parameter>\n" for n, text in enumerate(arguments))
    return f"<tool_call>\n<function=python>\n{parameters}</function>\n</tool_call>"


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.example)
def test_each_form_reads_its_example(form):
    if form.kind == "choice":
        assert read_choice(form.example, OPTIONS) == "B"
    elif form.kind in ("fence", "call"):
        assert first_code_block(form.example).code == "f()"
    else:
        assert bare_answer(Choice(form.example)) == "42"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"FINAL ANSWER: \boxed{48250}", "48250"),
        ("It adds up.\n<answer>48250</answer>", "48250"),
        ("The total is <|begin_of_box|>48250<|end_of_box|>.", "48250"),
        ("FINAL ANSWER：48250", "48250"),
        ("FINAL ANSWER: 48250\nThis is the sum of both rows.", "48250"),
        ("**FINAL ANSWER: 48250**\n\n- I hope that helps!", "48250"),
        ("**Final Answer:**\n\n48250\n\nIt is on page 3.", "48250"),
        ("FINAL ANSWER:\n$$\n\\boxed{48250}\n$$", "48250"),
        ("FINAL ANSWER:\n```\n48250\n```\nDone.", "48250"),
        (r"Final answer: $\boxed{48250}$.", "48250"),
        (r"Final Answer: The final answer is $\boxed{48250}$. I hope it is correct.", "48250"),
        (r"FINAL ANSWER: \boxed{48250}. It is the sum of both rows.", "48250"),
        ("FINAL ANSWER: <|begin_of_box|>48250<|end_of_box|>。", "48250"),
        ("FINAL ANSWER: \\boxed{48250}.\r\nDone.", "48250"),
        ("FINAL ANSWER: 48250\nOne part is \\boxed{1}.", "48250"),
        (r"FINAL ANSWER: \boxed{48}.25", "48.25"),
        (r"<answer>\boxed{48250}</answer>", "48250"),
        ("<answer>FINAL ANSWER: 48250</answer>", "48250"),
        (r"First \boxed{1}, but then \(\boxed{48250}\)", "48250"),
        ("A part is \\boxed{1}.\nFINAL ANSWER: 48250", "48250"),
        (r"\boxed{\$48{,}250\,\text{net}}", "$48,250 net"),
        (r"FINAL ANSWER: \boxed{35} km", "35 km"),
        (r"FINAL ANSWER: $\boxed{35}", "$35"),
        (r"FINAL ANSWER: \boxed{3}, \boxed{8.5\%}", "3, 8.5%"),
        (r"\boxed{\frac{1}{2}}", r"\frac{1}{2}"),
        ("FINAL ANSWER: North,\nEast\nThose two.", "North,\nEast"),
        ("FINAL ANSWER: 1. North\n2. East\nThose two.", "1. North\n2. East"),
        ('FINAL ANSWER: [\n"a",\n"b"\n]\nThose two.', '[\n"a",\n"b"\n]'),
        ("FINAL ANSWER:\n12 Quay Road\nLeith", "12 Quay Road\nLeith"),
        ("12 Quay Road\nLeith", "12 Quay Road\nLeith"),
        ("FINAL ANSWER: Acme Inc.", "Acme Inc."),
    ],
)
def test_an_answer_is_taken_out_of_its_wrapping(reply, answer):
    assert bare_answer(Choice(reply)) == answer


@pytest.mark.parametrize(
    ("reply", "source"),
    [
        (xml_call("if a < b:\n    f('</x>')"), "if a < b:\n    f('</x>')"),
        ('<invoke name="run">\n<parameter name="code">f()</parameter>\n</invoke>', "f()"),
        (f"{xml_call('f()')}\n{code('g()')}", "f()"),
        (f"{code('g()')}\n{xml_call('f()')}", "g()"),
        (xml_call(code("f()")), "f()"),
        (xml_call("f()", "g()"), None),
        (xml_call("total revenue"), None),
        (xml_call("f()").partition("</parameter>")[0], None),
        ("```tool_output\nf()\n```", None),
    ],
)
def test_code_is_the_one_argument_of_a_written_call(reply, source):
    block = first_code_block(reply)
    assert (block and block.code) == source


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("答案：Ｂ", "B"),
        ("风筝不对，故选B。", "B"),
        ('{"answer": "B"}', "B"),
        ('```json\n{"reason": "A kite flies", "answer": "ball"}\n```', "B"),
        ("The kite is not it, so (B)", "B"),
        ("It cannot be (A), and therefore B.", "B"),
        ("<|begin_of_box|>B<|end_of_box|>", "B"),
        ("The kite is red, so not (B)", None),
        ("It is round, so (B) or (C)", None),
        ("It is round, so (B)?", None),
        ("不应选B。", None),
        ("答案：A、B", None),
        ("答案：A和B", None),
        ('{"answer": "A or B"}', None),
    ],
)
def test_choices(reply, letter):
    assert read_choice(reply, OPTIONS) == letter


@pytest.mark.parametrize(
    "piece", ["\\boxed{", "<answer>", "$ ", " ", "<function=a><parameter=b>", "<tool_call>", "\\boxed{1}"]
)
def test_a_reply_that_repeats_itself_to_the_length_limit_is_read(piece):
    reply = piece * 20_000
    assert first_code_block(reply + code("f()")).code == "f()"
    assert bare_answer(Choice(reply + "\nFINAL ANSWER: 42")) == "42"


@pytest.mark.parametrize("lists", ["comma", "literal"])
def test_mappings_are_written_as_json(lists):
    rows = [{"é": (0.1 + 0.2, float("nan"), True), (1, 2): None}]
    assert answer_text(rows, AnswerRules(lists=lists)) == '[{"é": [0.3, null, true], "1, 2": null}]'


def test_a_one_call_solver_scores_with_a_boxed_answer(lab):
    reply = "I looked.\nFINAL ANSWER: \\boxed{\\text{red}}\nAsk if you need more."
    assert lab.run("solver=official_baseline", respond=lambda request: reply).summary.score == 1


def test_code_in_other_forms_runs_and_a_mapping_is_submitted_as_json(lab):
    steps = [
        "```tool_code\ntotal = 12.5\n```",
        xml_call('SUBMIT({"vendor": "Acme", "total": total})'),
    ]
    assert json.loads(lab.solve(agent(*steps)).answer) == {"vendor": "Acme", "total": 12.5}


def test_a_draft_in_the_thought_channel_is_never_run_and_one_cell_is_its_value(lab):
    draft = f"<|channel>thought\n{code('SUBMIT(1)')}<channel|>"
    cell = code("import pandas as pd\nSUBMIT(pd.DataFrame({'total': [48250]}))")
    assert lab.solve(agent(draft + cell)).answer == "48250"


def test_a_table_is_submitted_as_its_values(lab):
    cell = """
import pandas as pd
table = pd.DataFrame({"vendor": ["Acme", "Bolt"], "total": [48250, 7]})
SUBMIT({"cell": table[["total"]].head(1), "column": table[["vendor"]], "all": table})"""
    assert json.loads(lab.solve(agent(code(cell))).answer) == {
        "cell": 48250,
        "column": ["Acme", "Bolt"],
        "all": [{"vendor": "Acme", "total": 48250}, {"vendor": "Bolt", "total": 7}],
    }
