import unicodedata
from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from docvqa.answers.values import tokens_in, values_in
from docvqa.core.questions import Gold, Item
from docvqa.scoring import scorer
from docvqa.scoring.voting import tally

VALUE = scorer("value")
NAMES = ["value", "exact", "judge", "anls", "docvqa2026", "mmlongbench", "visualneedle", "choice"]


def item(*answers, wrong=(), options=()):
    return Item(id="q", doc_id="d", text="?", options=options, gold=Gold(answers=answers, wrong=wrong))


def votes(answers, name="value"):
    return {group.answer: group.votes for group in tally(answers, item("x"), scorer(name))}


def test_a_near_miss_scores_nothing_and_another_spelling_scores_fully():
    pairs = [("1260", "1250"), ("decrease", "increase"), ("$1,250.00", "1250")]
    assert [VALUE.score(answer, item(gold)) for answer, gold in pairs] == [0, 0, 1]


SAME = [
    ["1250", "1,250", "1 250", "1\u202f250", "1'250", "1.250,00 €", "1.250 €", "EUR 1250.0", "1,250 euros"],
    ["1250", "١٢٥٠", "１２５０", "+1250", "**1,250**.", '"1250"', "1.25k", "[1250]", "1.25 thousand"],
    ["-120", "−120", "(120)", "-$120", "$-120", "($120)", "$(120.00)", "120-", "minus 120", "–120 USD"],
    ["12%", "12 %", "12.0 percent", "12 per cent", "twelve percent", "12"],
    ["65.4%", "0.654"],
    ["-5.2%", "(5.2)%", "(5.2%)", "−5,2 %"],
    [
        "$1.2 billion",
        "1,200 million",
        "$1.2bn",
        "US$1.2B",
        "1200000000",
        "USD 1,200M",
        "1.2B",
        "1200M",
        "12亿",
    ],
    ["₹12,50,000", "12.5 lakh", "Rs. 1250000", "INR 1,250,000"],
    ["0.5", ".5", "0,5", "0.50", "$.50"],
    ["-0.000025", "-2.5e-05"],
    ["1,250,000", "1.25E+06"],
    ["0", "-0", "0.00", "zero"],
    ["21", "twenty-one", "Twenty one."],
    ["105", "one hundred and five"],
    ["30 days", "thirty days", "30"],
    ["5 kg", "5KG", "5.0 kilograms"],
    ["5 m", "5 metres", "5 meters"],
    ["£85", "85 pounds"],
    ["85 lb", "85 pounds"],
    ["12B", "12b"],
    ["1,250 ships", "1250 Ships"],
    ["$3.50 per share", "3.5 per share"],
    ["2021-03-03", "3 March 2021", "March 3rd, 2021", "the 3rd of Mar. 2021", "03/03/2021", "3-Mar-21"],
    ["2021-03-15", "15.03.2021", "3/15/21", "15. März 2021", "2021年3月15日", "2021-03-15 00:00:00"],
    ["Monday, March 15, 2021", "15 de marzo de 2021"],
    ["01/02/2024", "1/2/2024", "01-02-2024", "01.02.2024"],
    ["1 February 2024", "01.02.2024"],
    ["March 2021", "Mar. 2021", "2021-03", "03/2021"],
    ["3 March", "March 3rd"],
    ["a, b, c", "C; B; A", "b, c, and a", "['a', 'c', 'b']", "- a\n- b\n- c", "1. c\n2. a\n3. b", "a,b,c"],
    ["1,250, 980", "$980 and $1250"],
    ["1,2,3", "3, 2, 1", "[2, 1, 3]"],
    ["March 3, 2021 and April 5, 2022", "2022-04-05, 2021-03-03"],
    ["The North Gate", "north  gate.", "“North Gate”", "a north gate", "NorthGate"],
    ["O’Brien", "o'brien"],
    ["class a shares", "Class A shares"],
    ['Form "W2"', "form w2"],
    ["+44 20 7946 0958", "+44 2079 460958"],
    ["020 7946 0958", "02079460958"],
    ["Unknown", "Not answerable"],
]


@pytest.mark.parametrize("spellings", SAME, ids=lambda spellings: ascii(spellings[0]))
def test_spellings_of_one_value_pass_for_each_other_and_vote_together(spellings):
    assert [(a, b) for a in spellings for b in spellings if not VALUE.score(a, item(b))] == []
    assert list(votes(spellings).values()) == [len(spellings)]


DIFFERENT = [
    ["7", "007", "07", "70", "0.7", "-7", "7M", "7 ships", "7 or 8", "about 7", "Top 7", "A 7"],
    ["$5", "€5", "£5", "5 kg", "5 lb", "5%", "5 cents", "5 days", "5 months", "$5m"],
    ["USD 5", "CAD 5", "MX$5"],
    ["5", "5 m", "5 Main Street", "<5", "5+", "--5", "5th", "5-6", "5/6", "5:00", "INR-5"],
    ["5'", '5"'],
    ["12%", "0.12%", "1.2", "1200"],
    ["102", "10²", "1 2", "12", "1, 2", "1½", "11/2"],
    ["1.2.3", "1.2.30", "1.23", "12.3", "1.2.03"],
    ["1E3", "1000", "1e-3", "1e+4"],
    ["v1.1", "v1.10"],
    ["12345678901234567890123456789012345", "12345678901234567890123456789012346"],
    ["555-0142", "555-0143", "5550142"],
    ["3 March 2021", "3 March 1921", "March 2021", "3 March", "2021", "3 May 2021", "3 March 2021 14:00"],
    ["01/02/2024", "02/01/2024", "01/02/2025"],
    ["Monday, 15 March 2021", "Tuesday, 15 March 2021"],
    ["a, b", "a", "a, b, c", "a, a, b", "a or b"],
    ["$5, $5", "$5, €5", "$5"],
    ["-5, 7", "5, 7", "5, -7"],
    ["March 3, 2021, April 5, 2022", "March 3, 2022, April 5, 2021"],
    ["Vitamin A", "Vitamin", "A", "the", "C", "C++", "C#", ".", "$"],
    ["résumé", "resume"],
]


@pytest.mark.parametrize("texts", DIFFERENT, ids=lambda texts: ascii(texts[0]))
def test_different_values_fail_for_each_other_and_vote_apart(texts):
    assert [(a, b) for a in texts for b in texts if a != b and VALUE.score(a, item(b))] == []
    assert len(votes(texts)) == len(texts)


def test_any_gold_passes_and_no_listed_wrong_answer_does():
    question = item("$5", "five dollars", "6", wrong=("€6", "7"))
    assert [VALUE.score(one, question) for one in ("5.00", "6", "6 EUR", "7", "")] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    "asked", ["(in USD millions)", "in $ millions", "in millions of euros", "In €million"]
)
def test_a_bare_amount_is_in_the_scale_that_the_question_asks_for(asked):
    def question(gold, text=f"What was the capex {asked}?"):
        return Item(id="q", doc_id="d", text=text, gold=Gold(answers=(gold,)))

    right = ["1577", "$1,577 million", "1.577 billion", "$1577m", "1,577 USD"]
    assert [(a, b) for a in right for b in right if not VALUE.score(a, question(b))] == []
    assert len(tally(right, question("x"), VALUE)) == 1
    wrong = ["$1,578 million", "1,577 billion", "1,577 thousand", "($1,577 million)", "1.577", "1577000000"]
    assert [one for one in wrong if VALUE.score(one, question("1577"))] == []
    assert VALUE.score("-$5 million", question("(5)")) == VALUE.score("5 million", question("5000000")) == 1
    for text in ("What was the capex?", "Is it one in a million?", "In millions or in billions?"):
        assert VALUE.score("$1,577 million", question("1577", text)) == 0


def test_a_question_with_options_is_scored_as_choice():
    question = item("B", options=("red", "It is a long way to the sea."))
    assert [VALUE.score(one, question) for one in ("The answer is (B)", "A", "A or B")] == [1, 0, 0]
    assert len(tally(["B", "(B)"], question, VALUE)) == 1 and not VALUE.needs_judge("A", question)


@pytest.mark.parametrize(
    ("answer", "gold", "unjudged"),
    [
        ("It shrank", "The segment shrank by 0.9% last year.", True),
        ("None", "There are none", True),
        ("Two", "3 of them were late", True),
        ("Ja", "Der Vertrag endet im März.", True),
        ("是", "合同将于明年三月到期。", True),
        ("Costs", "Higher freight costs drove margins down sharply", True),
        ("there are none.", "There are none", False),
        ("", "There are none", False),
        ("x", "Bank of New York Mellon Corp.", False),
        ("x", "red, green, light blue, yellow, pink and white.", False),
        ("x", "$3.50 per share.", False),
        ("x", "the 3rd of March 2021.", False),
        ("1260", "1250", False),
        ("01/02/2024", "1 February 2024", True),
        ("2 January 2024", "01/02/2024", True),
        ("01/02/2024", "2 March 2024", False),
        ("2024-01-02", "2024-02-01", False),
        ("02/01/2024", "01/02/2024", True),
        ("1.250", "1250", True),
        ("3, 4", "3,4", True),
    ],
)
def test_a_miss_is_unjudged_where_the_rule_cannot_tell(answer, gold, unjudged):
    assert VALUE.needs_judge(answer, item(gold)) == unjudged


@pytest.mark.parametrize("name", ["value", "exact", "judge", "anls", "docvqa2026", "mmlongbench"])
def test_spellings_of_an_amount_outvote_a_repeated_one(name):
    assert list(votes(["1,250", "1250", "1250.00", "980", "980"], name).items()) == [("1,250", 3), ("980", 2)]


@pytest.mark.parametrize("name", NAMES)
def test_a_positive_amount_votes_apart_from_negative_ones(name):
    assert votes(["-$120", "$120", "(120)"], name)["$120"] == 1


def test_an_amount_without_a_currency_joins_only_an_unrivalled_one():
    assert votes(["-$120", "$120", "(120)"]) == {"(120)": 2, "$120": 1}
    assert votes(["$5", "€5", "5"]) == {"$5": 1, "€5": 1, "5": 1}
    assert votes(["$5", "5"], "docvqa2026") == {"$5": 1, "5": 1}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("text", ["서울특별시", "Nguyễn Việt"])
def test_decomposed_unicode_is_the_same_text(name, text):
    decomposed = unicodedata.normalize("NFD", text)
    options = (text, "other") if name == "choice" else ()
    assert scorer(name).score(decomposed, item(text, options=options)) == 1
    assert scorer(name).score(text, item(decomposed, options=options)) == 1


def test_a_decomposed_answer_that_is_byte_for_byte_its_gold_scores_in_a_run(lab):
    decomposed = unicodedata.normalize("NFD", "서울특별시")
    lab.questions({"id": "q", "question": "Where?", "answer": decomposed})
    lab.run("solver=raw_vlm_multi_baseline", "data.scorer=value", respond=lambda request: decomposed)
    assert lab.rows()[0]["score"] == 1


def test_visualneedle_folds_traditional_and_simplified_chinese():
    rule = scorer("visualneedle")
    assert [rule.score(answer, item("開運")) for answer in ("开运", "開運", "开远")] == [1, 1, 0]
    assert rule.score("開運", item("开运")) == 1 and rule.abstains("無法確定")


def test_a_gold_that_looks_like_python_prints_no_warning(recwarn):
    assert scorer("docvqa2026").score("x", item("[1if 2else 3]")) == 0
    assert not recwarn.list


def amount_spellings(amount):
    """As Babel writes the amount in several countries, which is independent of how it is read."""
    spelled = [str(amount), f"{amount:,}".replace("-", "−"), f"{amount:,} EUR".replace(",", "’")]
    spelled += [format_decimal(amount, locale=one) for one in ("en_US", "en_IN", "fr_FR", "sv_SE")]
    for locale in ("en_US", "de_DE", "fr_FR", "nl_NL", "pt_BR"):
        spelled += [
            format_currency(amount, "EUR", locale=locale, format_type=kind)
            for kind in ("standard", "accounting")
        ]
    return spelled


def date_spellings(day):
    spelled = [day.isoformat(), f"{day:%d.%m.%Y}", f"{day:%Y/%m/%d}", f"{day:%d-%b-%Y}"]
    spelled += [format_date(day, length, "en_US") for length in ("medium", "long", "full")]
    locales = ("en_GB", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_BR", "pl_PL", "ru_RU", "zh_CN", "ko_KR")
    return spelled + [format_date(day, "long", locale) for locale in locales]


def with_one_digit_changed(text, step):
    for at, character in enumerate(text):
        if character.isdecimal():
            yield f"{text[:at]}{(int(character) + step) % 10}{text[at + 1 :]}"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(-(10**13), 10**13).filter(bool), st.integers(1, 9), st.data())
def test_an_amount_passes_in_any_spelling_and_never_with_another_digit_or_sign(cents, step, data):
    amount = Decimal(cents).scaleb(-2)
    spellings = amount_spellings(amount)
    question = item(data.draw(st.sampled_from(spellings)))
    assert [one for one in spellings if not VALUE.score(one, question)] == []
    wrong = amount_spellings(-amount)
    wrong += [changed for one in spellings for changed in with_one_digit_changed(one, step)]
    assert [one for one in wrong if VALUE.score(one, question)] == []


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.integers(1, 9), st.data())
def test_a_date_passes_in_any_spelling_and_never_with_another_digit(day, step, data):
    spellings = date_spellings(day)
    question = item(data.draw(st.sampled_from(spellings)))
    assert [one for one in spellings if not VALUE.score(one, question)] == []
    wrong = [changed for one in spellings for changed in with_one_digit_changed(one, step)]
    assert [one for one in wrong if VALUE.score(one, question)] == []


PIECES = [*"0199.,-+()$€%' \n/[]\"²٣\ud800\0\x1f", "May", "million", "one", "and", "m", "the", "Monday", "年"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(*[st.text() | st.lists(st.sampled_from(PIECES)).map("".join)] * 2)
def test_any_text_is_read_and_is_its_own_value(answer, gold):
    assert VALUE.score(answer, item(gold)) in (0, 1)
    assert VALUE.score(answer, item(answer)) == bool(answer.strip())
    assert not (VALUE.score(answer, item(gold)) and VALUE.needs_judge(answer, item(gold)))
    assert all(mention.written for mention in (*tokens_in(answer), *values_in(answer)))


@pytest.mark.parametrize(
    "piece", ["9", "1 ", "1,", "(", '"', "a, ", "\u0301\u0323", "\ud800", "開"], ids=ascii
)
def test_a_long_answer_is_simply_wrong(piece):
    answer, question = piece * 20_000, item("2024-01-05", "1")
    assert VALUE.score(answer, question) == scorer("visualneedle").score(answer, question) == 0
