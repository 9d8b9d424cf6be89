import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docvqa.core.questions import Gold, Item
from docvqa.scoring import scorer
from docvqa.scoring.choice import read_choice, with_options

OFFICIAL = [
    json.loads(line) for line in Path(__file__).with_name("mmlongbench.jsonl").read_text().splitlines()
]
OPTIONS = ("A van", "A red bus", "No", "7")


def item(*answers, options=(), **gold):
    return Item(id="q", doc_id="d", text="?", options=options, gold=Gold(answers=answers, **gold))


def test_mmlongbench_gives_the_official_scores():
    rule = scorer("mmlongbench")
    scores = [
        rule.score(row["prediction"], item(row["gold"], format=row["answer_format"])) for row in OFFICIAL
    ]
    assert len(scores) == 82
    assert scores == pytest.approx([row["score"] for row in OFFICIAL], abs=1e-6)


@pytest.mark.parametrize(
    ("answer", "gold", "kind", "score"),
    [
        ("[]", "[]", "List", 1),
        ("[1 + 1]", "[2]", "List", 0),
        ("['a", "['a']", "List", 0),
        ("inf", "3", "Int", 0),
        ("nan", "3.5", "Float", 0),
        ("12.0", "12", None, 1),
        ("0.456", "45.6%", None, 1),
        ("['b', 'a']", "['a', 'b']", None, 1),
    ],
)
def test_mmlongbench_beyond_the_official_values(answer, gold, kind, score):
    assert scorer("mmlongbench").score(answer, item(gold, format=kind)) == score


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Based on the sign, the answer is (D).", "D"),
        ("Answer: **C**", "C"),
        ("The answer is C. Option A shows a van.", "C"),
        ("", None),
        ("E", None),
        ("b", "B"),
        ("(b).", "B"),
        ("B) A red bus", "B"),
        ("A. A van", "A"),
        ("(C) No", "C"),
        ("a red bus.", "B"),
        ("7", "D"),
        ("The answer is A red bus", "B"),
        ("The answer is A because it is boxy.", "A"),
        ("The answer is A. Wait, no: the answer is B.", "B"),
        ("Final answer:\n\nD", "D"),
        ("So $\\boxed{B}$", "B"),
        ("<answer>B</answer>", "B"),
        ("答案是B。", "B"),
        ("(A) is small.\n(B) is long.\nB", "B"),
        ("B\nIt is long and red.", "B"),
        ("Option B is correct.", "B"),
        ("It is not a van. It matches (B).", "B"),
        ("I think it's B.", "B"),
        ("B, because it is long.", "B"),
        ("It is long, so B", "B"),
        ("C\n\nOption A shows a van.", "C"),
        ("**C**\nThe vehicle is a bus; (A) would be smaller.", "C"),
        ("C is correct. Option A shows a van.", "C"),
        ("The sign shows a bus, so C. Option A shows a van.", "C"),
        ("B is correct.", "B"),
        ("B\n\nExplanation: (A) is wrong", "B"),
        ("(B) is the right answer, and (A) is a van.", "B"),
        ("C\nOn reflection, it is D.", None),
        ("Either A or B is correct.", None),
        ("B is right of the van.", None),
        ("I lean to C here. Option A shows a van.", None),
        ("I don't think it is B.", None),
        ("A bus is parked there.", None),
        ("The answer is a bicycle", None),
        ("The answer is A large truck", None),
        ("The answer is A or B.", None),
        ("Answer: A, B", None),
        ("Answer: (A)/(C)", None),
        ("The answer is not (A).", None),
        ("Option A is wrong.", None),
        ("The answer is E. Option A shows a van.", None),
        ("(A) A red bus", None),
        ("(A) A van\n(B) A red bus", None),
        ("A\nB", None),
        ("I cannot tell.", None),
        ("Answer: Cannot tell", None),
        ("D.C. is the city", None),
        ("red", None),
    ],
)
def test_the_choice_reader(reply, letter):
    assert read_choice(reply, OPTIONS) == letter


def test_choice_scores_letters_and_never_matches_two_unread_texts():
    rule = scorer("choice")
    assert [rule.score(reply, item("B", options=OPTIONS)) for reply in ("(B)", "a red bus", "A")] == [1, 1, 0]
    assert rule.score("what", item("what", options=OPTIONS)) == 0
    assert read_choice("same", ("same", "Same", "other")) is None
    assert read_choice("A", ("B", "A")) == "A"
    assert with_options("Which?", ["x", "y"]) == "Which?\n(A) x\n(B) y"


@pytest.mark.parametrize(
    ("answer", "gold", "score"),
    [
        ("The Red-Cross.", "red cross", 1),
        ("“红 色”。", "红色", 1),
        ("\uff21\uff22\uff11\uff12", "ab 12", 1),
        ("three", "3", 1),
        ("三", "3", 1),
        ("1,200", "1200", 1),
        ("1.5", "15", 0),
        (".5", "5", 0),
        ("-5", "5", 0),
        ("1, 2", "12", 0),
        ("A 12", "12", 0),
        ("深红色", "红色", 0),
        ("not red", "red", 0),
        ("", "?", 0),
    ],
)
def test_visualneedle_match(answer, gold, score):
    assert scorer("visualneedle").score(answer, item(gold)) == score


def test_visualneedle_accepts_alternatives_and_never_a_negative():
    question = item("red", "红色", "crimson", wrong=("Crimson",))
    assert [scorer("visualneedle").score(one, question) for one in ("红色", "crimson")] == [1, 0]


@pytest.mark.parametrize(
    ("name", "same", "other", "abstention"),
    [
        ("mmlongbench", ["12", "12.0", "12%", "[12]"], "13", "Not answerable"),
        ("mmlongbench", ["['a', 'B']", '["b", "a"]'], "['a']", ""),
        ("choice", ["B", "Answer: (B)", "a red bus"], "A", "Unknown"),
        ("visualneedle", ["红色。", "红 色"], "蓝色", "无法确定。"),
    ],
)
def test_votes_and_abstentions(name, same, other, abstention):
    rule, question = scorer(name), Item(id="q", doc_id="d", text="?", options=OPTIONS)
    [key] = {rule.vote_key(answer, question) for answer in same}
    assert rule.vote_key(other, question) != key
    assert rule.abstains(abstention)
    assert not rule.abstains(other)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text() | st.lists(st.sampled_from([*"[](),'A\n1eſı.", "Answer: ", "option ", "\0"])).map("".join))
def test_no_answer_makes_a_scorer_raise(answer):
    for name in ("mmlongbench", "choice", "visualneedle"):
        for kind in ("Int", "Float", "Str", "List"):
            question = item("1", options=OPTIONS, format=kind)
            assert 0 <= scorer(name).score(answer, question) <= 1
        assert isinstance(scorer(name).vote_key(answer, question), str)


def test_longdocurl_gives_the_official_scores():
    rows = [
        json.loads(line) for line in Path(__file__).with_name("longdocurl.jsonl").read_text().splitlines()
    ]
    golds = [item(str(row["gold"]), format=row["answer_format"]) for row in rows]
    scores = [
        scorer("longdocurl").score(row["prediction"], gold) for row, gold in zip(rows, golds, strict=True)
    ]
    assert len(scores) == 122
    assert scores == pytest.approx([row["score"] for row in rows], abs=1e-6)
