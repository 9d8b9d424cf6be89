"""Every figure of the viewer is that of `docvqa report`, in the same words."""

import json
import re
from collections import Counter
from random import Random

import pytest
from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.core.geometry import Box
from docvqa.core.models import Usage
from docvqa.core.questions import Evidence, Grading, Reviewer
from docvqa.reports.viewer.report import write_report
from docvqa.storage.find import runs_under
from docvqa.storage.results import Review
from tests.runs.test_judging import reviewer
from tests.support.lab import EYES, answer_at_once
from tests.support.runs import ERROR, FAILED, item, look, write_run
from tests.support.server import Fail
from tests.viewer.screen import both_ways
from tests.viewer.test_report import QUICK, unpacked

JUDGED = Grading(scorer="exact", judge=Reviewer(model="a judge", id="judge-1"))
UNPRICED = {"lm": Usage(1, 900, 100, cost=0.05 / 16), "vlm": Usage(1, 500, 20)}


def printed(*arguments):
    """The tables of `docvqa report` by their titles, each as its lines of cells, and the whole text."""
    text = CliRunner().invoke(application(), ["report", *map(str, arguments), "-f", "markdown"]).stdout
    text, tables = re.sub(r"\\(.)", r"\1", text), {}
    for title, body in re.findall(r"### (.*)\n\n((?:\|.*\n)+)", text):
        headings, _, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in body.splitlines())
        tables[title] = [dict(zip(headings, line, strict=True)) for line in lines]
    return tables, text


def generated_sweep(folder, random):
    """Runs with errors, failures, gaps, unpriced models and unjudged answers. Some of them pool."""
    evidence = (Evidence(page=0, box=Box(100, 100, 200, 150)),)
    items = [
        item(f"q{n}", category=f"kind {n % 2}", doc_id=f"d{n // 2}", evidence=evidence)
        for n in range(random.choice([3, 8, 16]))
    ]

    def episode(prices):
        usage = {
            role: Usage(
                1, random.randrange(5000), random.randrange(300), cost=price and price * random.random()
            )
            for role, price in prices.items()
        }
        events = [look(random.choice([None, (0, 0, 300, 300), (900, 900, 999, 999)]))]
        ending = random.choices(
            [{"answer": "yes"}, {"answer": "no"}, {"answer": "maybe"}, ERROR, FAILED], [6, 3, 2, 1, 1]
        )
        own = {"usage": usage, "events": events, "seconds": 9 * random.random()}
        return None if random.random() < 0.05 else ending[0] | own

    runs, grading = [], random.choice([JUDGED, Grading(scorer="exact")])
    for number in range(random.randint(2, 4)):
        prices = {role: random.choice([None, 0.02, 3.0]) for role in ("lm", "vlm")}
        trials, labels = random.randint(1, 3), {"solver": random.choice("abc")}
        episodes = {one.id: [episode(prices) for _ in range(trials)] for one in items}
        runs.append(run := write_run(folder / str(number), episodes, items, labels=labels, grading=grading))
        for one in items if grading.judge else ():
            review = Review(question_id=one.id, answer="no", reply="", verdict=random.random() < 0.3)
            run.grader().reviews["judge"].put(one, review)
    return runs


@pytest.mark.parametrize("seed", range(12))
def test_the_figures_of_a_generated_sweep_are_those_of_the_report(tmp_path, seed):
    runs = generated_sweep(tmp_path / "sweep", Random(seed))
    write_report(runs, file := tmp_path / "report.html")
    shown, (tables, text) = unpacked(file, "run"), printed(tmp_path / "sweep")
    [table] = shown["tables"]
    headings = [heading.removesuffix(" per episode") for heading in table["headings"]]
    for line, reported in zip(table["lines"], tables[table["title"]], strict=True):
        name, *cells = line["cells"]
        assert dict(zip(headings, [name + " †" * bool(line["flags"]), *cells], strict=True)) == reported
        assert not line["flags"] or f"† {name}: {'; '.join(line['flags'])}." in text

    reasons = unpacked(file, "reasons")
    for run, own in zip(runs, shown["runs"], strict=True):
        tables, text = printed(run.path, "--only", "scores", "--only", "category", "--only", "missed")
        [reported], [by_category], figures = *list(tables.values())[:2], own["figures"]
        assert figures["score"] == reported["avg@1"].split()[0]
        assert (
            reported["95% interval"] == "-"
            or f"95% interval {reported['95% interval']}" in figures["caption"]
        )
        values = {label.removesuffix(" per episode"): value for label, value in figures["figures"]}
        for heading in reported.keys() - {"configuration", "avg@1", "95% interval"}:
            unsaid = {"failed": "0", "errors": "0", "trials": "1"}.get(heading, "-")
            assert values.get(heading, unsaid) == reported[heading]
        assert values.get("spent in all", "-").startswith("≥") == reported["cost"].startswith("≥")
        assert [one["score"] for one in figures["categories"]] == list(by_category.values())[1:]
        flags = re.search(r"^.*† \S+: (.*)\.$", text, re.M)
        notes = {note.lower().rstrip(".") for note in own["notes"][own["stopped"] :]}
        assert notes == set(flags[1].lower().split("; ") if flags else ())
        missed = [line for line in tables.get("Missed on local/val", ()) if line["why"] != "-"]
        names = (f"{own['prefix']}episodes/{line['id']}/{line['trial']}" for line in missed)
        assert [reasons[name]["words"] for name in names] == [line["why"] for line in missed]
        verdicts = Counter(trial["verdict"] for question in own["questions"] for trial in question["trials"])
        assert (verdicts["wrong"] + verdicts["failed"], str(verdicts["error"])) == (
            len(missed),
            reported["errors"],
        )


def test_an_interrupted_resume_leaves_no_stale_report(lab):
    report = lab.run(QUICK, respond=answer_at_once("red")).html
    assert report.exists()
    assert lab.run(QUICK, "trials=2", respond=lambda _: Fail(401)).stop
    assert not report.exists()


def figure(page, label):
    return page.locator(".figure", has=page.get_by_text(label, exact=True)).locator("b")


@pytest.mark.real
@both_ways
def test_a_score_is_rounded_and_a_cost_bounded_as_in_the_report(show, expect, lab, hand):
    episodes = {f"q{n}": [{"answer": "no" if n else "yes", "usage": UNPRICED}] for n in range(16)}
    page = show(run := write_run(lab.folder / "run", episodes))
    [reported] = printed(run.path)[0]["Scores on local/val"]
    assert (reported["avg@1"], reported["cost"]) == ("6.2", "≥$0.0031")
    expect(page.locator(".score b, .home b")).to_have_text(["6.2%"] * 2)
    expect(figure(page, "cost per episode")).to_have_text("≥$0.0031")
    expect(figure(page, "spent in all")).to_have_text("≥$0.0500")
    expect(page.locator("dd", has_text="8,000 tokens in")).to_contain_text("no price")


@pytest.mark.real
@both_ways
def test_what_was_not_measured_stands_apart_from_what_was_missed(show, expect, use, lab):
    episodes = {
        "a": {"down": [ERROR, ERROR], "half": ["yes", ERROR], "open": ["no", "no"], "late": [None, None]},
        "b": {key: [FAILED, FAILED] for key in ("down", "half", "open", "late")},
    }
    runs = [
        write_run(lab.folder / "sweep" / name, own, labels={"solver": name}, grading=JUDGED)
        for name, own in episodes.items()
    ]
    page = show(*runs)
    expect(page.locator(".runs thead")).to_contain_text("tokens per episodecost per episode")
    expect(page.locator(".runs tbody").first).to_contain_text("3 errors, counted as 0")
    own = page.locator(".grid tbody td:nth-child(2) .cell")
    expect(own).to_have_text(["", "100", "", ""])
    assert [mark.get_attribute("title") for mark in own.locator(".mark").all()] == [
        "Error",
        "Error",
        "Unjudged",
        "Not run",
    ]
    expect(page.locator(".grid tbody td:nth-child(3)")).to_have_text(["0"] * 4)
    use(page.locator(".runs a").first)
    expect(page.locator(".segments a")).to_have_text(["All4", "Errors2", "Unjudged1", "Not run1"])
    use(page.locator(".segments a", has_text="Not run"))
    expect(page.locator(".row .id")).to_have_text(["late"])


def compared(lab):
    """One of our runs with a judge and labels, under a protocol that it overrides, and an imported file."""
    (lab.folder / "configs/protocol").mkdir(parents=True)
    (lab.folder / "configs/protocol/first-20.yaml").write_text(
        "# @package _global_\nprotocol:\n  name: first-20\n  reviewers: [judge]\n"
        "  sets: &sets\n    data: {max_pages: 20}\n<<: *sets\n"
    )
    lab.numbered_questions(2)
    lab.server.respond = lambda request: "FINAL ANSWER: nought" if request.model == EYES else "yes"
    settings = [QUICK, "protocol=first-20", "data.max_pages=50", *reviewer(lab, "judge"), "run_id=ours"]
    (lab.folder / "labels.csv").write_text("id,label\nq0,correct\nq1,incorrect\n")
    rows = [{"id": "q0", "pred": "0", "pages": [1]}, {"id": "q1", "pred": "2"}]
    (lab.folder / "theirs.json").write_text(json.dumps(rows))
    data = [one for one in lab.overrides() if one.startswith(("data", "output_dir"))]
    for command in [
        ["eval", "--config-dir", "configs", *lab.overrides(*settings)],
        ["score", "runs/ours", "--labels", "labels.csv"],
        ["score", "theirs.json", "--name", "Their model", *data],
    ]:
        done = lab.command(*command)
        assert done.returncode == 0, done.stderr
    return runs_under(lab.folder / "runs")


@pytest.mark.real
@both_ways
def test_an_imported_row_stands_beside_ours_under_each_ones_protocol(show, expect, use, once):
    page = show(*(runs := once(compared)))
    titles = [
        title
        for title in printed(*(run.path for run in runs))[0]
        if title.startswith(("Scores", "Agreement"))
    ]
    assert "under first-20 with data.max_pages=50" in titles[0] and len(titles) == 3
    expect(page.locator(".panel h3")).to_have_text([*titles, "Questions by runs"])
    theirs = page.locator(".runs tr", has_text="Their model")
    expect(theirs.locator(".tag")).to_have_text("imported")
    expect(theirs.locator("td").last).to_have_text("-")
    use(page.locator(".row").first)
    expect(page.locator(".answer")).to_have_text(["nought", "0"])
    right = page.locator(".half").last
    expect(right.locator(".outcome")).to_contain_text("imported from a file of predictions")
    expect(right.locator(".places.found")).to_contain_text("page 1")
    expect(right.locator(".spent")).to_have_count(0)


@pytest.mark.real
@both_ways
def test_a_label_stands_beside_the_judges_verdict_and_setup_names_what_ran(show, expect, use, once):
    page = show(once(compared)[0])
    setup = dict(
        zip(
            *(
                page.locator(".panel", has_text="Setup").locator(tag).all_inner_texts()
                for tag in ("dt", "dd")
            ),
            strict=True,
        )
    )
    assert (setup["vlm"], setup["protocol"]) == ("hosted_vllm/eyes", "first-20 with data.max_pages=50")
    expect(page.locator(".runs tbody th")).to_have_count(2)
    use(page.locator(".segments a", has_text="Label differs"))
    expect(page.locator(".row .id")).to_have_text(["q1"])
    use(page.locator(".row"))
    expect(page.locator(".outcome")).to_contain_text("The judge accepted it. A person labelled it wrong.")
