"""No verdict rests on different scoring, or on what was not measured."""

import random
import shutil
from itertools import product

import pytest

from docvqa.core.errors import SetupError
from docvqa.core.questions import Evidence, Gold, Grading
from docvqa.reports.intervals import difference
from docvqa.reports.standing import Standing
from docvqa.reports.tables.groups import RunGroup
from docvqa.reports.trials import average
from docvqa.reports.viewer.listing import listing
from docvqa.scoring import Scored, metric
from tests.reports.test_tables import right, say, tables
from tests.support.runs import ERROR, FAILED, item, write_run

JUDGED = Grading(scorer="exact", judge={"model": "m", "id": "judge-1"})
OTHER = {"labels": {"solver": "direct"}}


def verdict(a, b):
    return tables("compare", a, b)["difference"][0]["verdict"]


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"items": [item(f"q{n}", "no") for n in range(15)]}, r"gold answers of 15 questions \(q0"),
        ({"grading": Grading(scorer="anls")}, r"scorer \(anls against exact\)"),
        ({"grading": Grading(scorer="exact", metric="answerable_f1")}, "metric"),
        ({"grading": JUDGED}, r"judge \(m .* against none\)"),
        ({"grading": Grading(scorer="exact", extractor={"model": "m", "id": "e"})}, "extractor"),
    ],
)
def test_runs_that_are_scored_differently_are_not_compared(here, other, named):
    write_run(here / "a", right(20, of=20))
    write_run(here / "b", right(20, of=20), **OTHER, **other)
    with pytest.raises(SetupError, match=named) as refusal:
        say("compare", "b", "a")
    _, row = tables("report", "a", "b", "--baseline", "a")["scores"]
    assert (row["difference"], row["p_value"]) == (None, None)
    assert row["flags"].partition("since they differ in ")[2] in str(refusal.value)
    assert "not compared with the baseline" in row["flags"]
    bold = say("report", "a", "b", "--only", "scores", "--columns", "avg@1", "--bold", "-f", "markdown")
    assert "**" not in bold and "not scored alike" in bold


def test_runs_with_different_gold_answers_do_not_pool(here):
    write_run(here / "t1", right(2, of=2), [item("q0", Gold(answers=("yes", "yep")))])
    write_run(here / "t2", right(2, of=2), [item("q0", Gold(answers=("yep", "yes")))])
    write_run(here / "t3", right(2, of=2), [item("q0", "no")])
    rows = tables("report", "t*")["scores"]
    assert [(row["trials"], row["avg@1"]) for row in rows] == [(2, 1), (1, 0.5)]
    assert {row["flags"] for row in rows} == {"another row has other gold answers for 1 question"}


@pytest.mark.parametrize("unmeasured", [ERROR, None, "perhaps"], ids=["error", "not run", "unjudged"])
def test_no_verdict_that_finishing_a_run_could_overturn(here, unmeasured):
    write_run(here / "a", right(8, of=8) | {f"q{n}": [unmeasured] for n in range(8, 20)}, grading=JUDGED)
    write_run(here / "b", right(20, of=20), grading=JUDGED, **OTHER)
    for sides in ("ab", "ba"):
        assert "cannot tell A from B" in verdict(*sides) and "12 questions" in verdict(*sides)
    found = tables("compare", "a", "b")
    assert found["flipped"] == [] and found["difference"][0]["p_value"] == 1
    row, _ = tables("report", "a", "b", "--baseline", "b")["scores"]
    assert row["p_value"] == 1 and row["difference:low"] < -0.6 and row["difference:high"] > 0
    assert row["low"] < 0.4 and row["high"] == 1 and "from 40.0 to 100.0" in row["flags"]
    assert tables("report", "a", "--only", "missed")["missed"] == []
    bold = say("report", "a", "b", "--only", "scores", "--columns", "avg@1", "--bold", "-f", "markdown")
    assert "**" not in bold


def test_no_score_is_the_best_among_rows_with_different_questions(here):
    write_run(here / "a", right(5, of=5))
    write_run(here / "b", right(15, of=20), **OTHER)
    bold = say("report", "a", "b", "--only", "scores", "--columns", "avg@1", "--bold", "-f", "markdown")
    assert "**" not in bold and "not in bold where the rows cover different questions" in bold


def test_a_lead_on_the_questions_that_have_run_is_no_verdict(here):
    write_run(here / "a", right(10) | {f"q{n}": [None] for n in range(10, 30)})
    write_run(here / "b", {f"q{n}": ["yes" if n >= 10 else "no"] for n in range(30)}, **OTHER)
    assert "cannot tell A from B" in verdict("a", "b")


def test_a_verdict_stands_if_no_outcome_can_change_it_and_a_failure_is_a_miss(here):
    write_run(here / "a", right(2, of=30) | {"q29": [ERROR]} | {f"q{n}": [FAILED] for n in range(2, 20)})
    write_run(here / "b", right(30, of=30), **OTHER)
    assert verdict("a", "b").startswith("B is better than A") and "whatever" in verdict("a", "b")
    assert "**100.0**" in say("report", "a", "b", "--only", "scores", "--bold", "-f", "markdown")


def test_an_outage_in_one_of_the_pooled_runs_gives_no_verdict(here):
    write_run(here / "a1", right(20, of=20))
    write_run(here / "a2", {f"q{n}": [ERROR] for n in range(20)})
    write_run(here / "b", right(20, of=20), **OTHER)
    assert "cannot tell A from B" in verdict("a?", "b")
    row, _ = tables("report", "a?", "b", "--baseline", "b")["scores"]
    assert (row["trials"], row["avg@1"], row["p_value"]) == (2, 0.5, 1)


def test_an_earlier_copy_of_a_run_leaves_nothing_open(here):
    run = write_run(here / "a", right(5))
    shutil.copytree(run.path, here / "copy")
    (here / "copy" / "episodes" / "q0.t1.json").unlink()
    assert tables("report", "a", "copy")["scores"][0]["high"] == tables("report", "a")["scores"][0]["high"]


def test_a_vote_that_lacks_trials_gives_no_verdict(here):
    write_run(here / "a", {f"q{n}": ["no", ERROR, ERROR] for n in range(20)}, early_stop="certain")
    write_run(here / "b", {f"q{n}": ["yes"] * 3 for n in range(20)}, **OTHER)
    write_run(here / "c", {f"q{n}": ["no", ERROR, ERROR] for n in range(20)}, **OTHER)
    write_run(here / "d", {f"q{n}": ["yes", "yes", None] for n in range(20)}, early_stop="certain")
    assert "cannot tell A from B" in verdict("a", "b") and "cannot tell A from B" in verdict("c", "d")


@pytest.mark.parametrize("name", ["mean", "answerable_f1"])
def test_every_way_to_finish_lies_within_the_bounds(tmp_path, name):
    headline, draw, verdicts = metric(name), random.Random(0), 0
    items = [item(f"q{n}", "Not answerable" if n % 5 == 0 else "yes", doc_id=f"d{n // 2}") for n in range(24)]
    for case in range(15):
        sides = []
        for side, skill in enumerate([draw.uniform(0.6, 1), draw.uniform(0, 0.6)]):
            answers = {i.id: [i.gold.answers[0] if draw.random() < skill else "no"] for i in items}
            run = write_run(
                tmp_path / f"{case}-{side}", answers | {draw.choice(items).id: [ERROR] for _ in "12"}, items
            )
            sides.append(Standing.of([(run, run.results())]))
        gap = sides[0].minus(sides[1], headline)
        verdicts += gap.clear
        for first, second in product(*map(finishes, sides)):
            lowest, highest = sides[0].reach(headline)
            assert lowest - 1e-9 <= average(first, headline) <= highest + 1e-9
            final = difference(first, second, headline)
            assert gap.low <= final.value <= gap.high and (final.clear or not gap.clear)
    assert 0 < verdicts < 15


def finishes(standing):
    keys = sorted(standing.unsettled)
    for answers in product(["yes", "no", "Not answerable"], repeat=len(keys)):
        items = (standing.now[key][0].item for key in keys)
        rows = [
            [Scored(i, said, float(said in i.gold.answers))] for i, said in zip(items, answers, strict=True)
        ]
        yield {**standing.now, **dict(zip(keys, rows, strict=True))}


@pytest.mark.parametrize(
    ("sandbox", "gold", "risk"),
    [
        ({"landlock": False, "seccomp": False}, "yes", "read the gold answers or reached the network"),
        ({"landlock": False, "seccomp": True}, None, "read the user's files"),
        ({"landlock": True, "seccomp": False}, "yes", "reached the network"),
        ({"landlock": True, "seccomp": True}, "yes", ""),
        ({}, "yes", ""),
    ],
)
def test_a_score_says_if_the_models_code_was_not_confined(here, sandbox, gold, risk):
    write_run(here / "a", {"q": ["yes"]}, [item("q", gold)], environments=[{"sandbox": sandbox}])
    flags = tables("report", "a")["scores"][0]["flags"]
    assert flags.partition("ran unconfined, and could have ")[2] == risk


@pytest.mark.parametrize(
    ("left_out", "evidence", "said"),
    [
        (("r", "s"), (Evidence(page=0),), "the oracle left out 2 questions with no gold evidence"),
        ((), (), "it includes 1 question for which the oracle had no evidence to give"),
    ],
)
def test_an_oracle_counts_the_questions_without_evidence(here, left_out, evidence, said):
    asked, setup = [item("q", evidence=evidence)], {"diagnostic": "oracle"}
    run = write_run(here / "a", {"q": ["yes"]}, asked, setup=setup, without_evidence=left_out)
    assert tables("report", "a")["scores"][0]["flags"] == said
    assert listing(RunGroup.of(run))["notes"] == [f"{said.capitalize()}."]


@pytest.mark.parametrize(
    ("scorer", "final", "remedy"),
    [("value", "25.0% to 100.0%", "judge=NAME"), ("theirs.Rule", "0.0% to 100.0%", "runs its scorer")],
)
def test_an_answer_that_nothing_here_can_rule_on_is_no_miss(here, monkeypatch, scorer, final, remedy):
    monkeypatch.setenv("COLUMNS", "300")
    gold = "The company sold its shipping arm to pay down its debt."
    items, grading = [item(f"q{n}", gold) for n in range(20)], Grading(scorer=scorer)
    answers = {f"q{n}": [gold if n < 5 else "It divested to repay loans."] for n in range(20)}
    run = write_run(here / "a", answers, items, grading=grading)
    write_run(here / "b", {key: [gold] for key in answers}, items, grading=grading, **OTHER)
    assert "cannot tell A from B" in verdict("a", "b")
    assert remedy in tables("report", "a")["scores"][0]["flags"]
    assert tables("report", "a", "--only", "missed")["missed"] == []
    assert final in say("runs", "a") and remedy in say("runs", "a")
    shown = listing(RunGroup.of(run))
    [last] = shown["questions"][-1]["trials"]
    assert (last["verdict"], last["score"]) == ("unjudged", None)
    assert remedy in shown["notes"][0] and final.replace("%", "") in shown["notes"][1]
