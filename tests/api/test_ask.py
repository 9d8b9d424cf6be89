import json

import pytest

import docvqa
from tests.support.lab import EYES, REASONER, agent, code, question_of, submit_output, write_pdf
from tests.support.server import Fail, in_turn

LOOKS = (
    "r = batch_look([(pages[0].crop(b), 'Total?') for b in [(0, 0, 200, 150), (200, 0, 400, 150)]]); print(r)"
)


@pytest.fixture
def settings(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    return {
        "lm.model": f"hosted_vllm/{REASONER}",
        "vlm.model": f"hosted_vllm/{EYES}",
        "lm.api_base": lab.server.url,
        "vlm.api_base": lab.server.url,
    }


def command(lab, settings, *arguments):
    return lab.command("ask", "page.png", *arguments, *(f"{key}={value}" for key, value in settings.items()))


def totals(request):
    return "It is $1,200." if request.images[0].getpixel((5, 5))[0] > 200 else "It is 11200 or 1200.5"


def test_a_step_names_a_page_by_its_file(lab, settings):
    (lab.folder / "scans").mkdir()
    for name in "ab":
        write_pdf(lab.folder / f"scans/{name}.pdf", name)
    lab.server.respond = agent(code("batch_look(pages[1], 'Colour?')"), code("SUBMIT(1)"))
    done = lab.command("ask", "scans", "Colour?", *(f"{key}={value}" for key, value in settings.items()))
    assert "look at b.pdf, page 1" in done.stderr


def test_the_steps_then_the_answer_with_the_looks_that_hold_it(lab, settings):
    lab.server.respond = agent(f"First a [red]look.\n{code(LOOKS)}", code("SUBMIT(1200)"), eyes=totals)
    done = command(lab, settings, "What is ${the} total, a=b?")
    assert question_of(lab.server.requests[0]) == "What is ${the} total, a=b?"
    assert "First a [red]look." in done.stderr and "Total? → It is $1,200." in done.stderr
    assert done.stdout.splitlines()[1:4] == [
        "Answer: 1200",
        "Evidence (not cited: the looks whose replies hold the answer):",
        "  page 1, box (0, 0, 200, 150)",
    ]
    assert done.stdout.count("page 1") == 1
    assert docvqa.load_run(lab.folder / done.stdout.split()[-1]).rows[0]["answer"] == "1200"


def test_json_is_only_the_result_and_trials_vote(lab, settings):
    cited = code("SUBMIT(3.5, evidence=[pages[0].crop((1, 2, 30, 40)), pages[0]])")
    lab.server.respond = in_turn(code("SUBMIT(9)"), cited, code("SUBMIT('3.50')"), cited)
    done = command(lab, settings, "How much?", "--json", "--trials", "4")
    result = json.loads(done.stdout)
    assert (done.stderr, result["answer"], result["votes"], result["agreement"]) == (
        "",
        "3.5",
        {"3.5": 3, "9": 1},
        0.75,
    )
    assert result["evidence"] == [
        {"page": 1, "box": [1, 2, 30, 40], "source": "cited"},
        {"page": 1, "box": None, "source": "cited"},
    ]


def test_without_a_model_it_says_how_to_choose_one(lab):
    done = lab.command("ask", "page.png", "Colour?")
    assert (
        done.returncode == 2
        and "smolvlm2-500m-embedded" in done.stderr
        and "OPENROUTER_API_KEY" in done.stderr
    )


async def test_python_calls_work_inside_a_running_loop(lab, settings):
    lab.server.respond = agent(
        code("print(batch_look(pages[1].crop((0, 0, 9, 9)), 'Colour?'))"), submit_output
    )
    asked = docvqa.ask(["page.png", lab.folder / "page.png"], "Colour?", settings=settings)
    assert (asked.answer, asked.evidence) == ("red", (docvqa.Place(2, (0, 0, 9, 9), "look"),))


@pytest.mark.parametrize(
    ("document", "reply", "message"),
    [
        ("nope.pdf", "", "There is no file"),
        ("page.png", Fail(401), "key"),
        ("page.png", "Hm.", "There is no answer"),
    ],
)
def test_no_answer_is_an_error_that_names_the_cause(lab, settings, document, reply, message):
    lab.server.respond = lambda request: reply
    with pytest.raises(docvqa.DocvqaError, match=message):
        docvqa.ask(document, "Colour?", settings=settings)


async def test_evaluate_resumes_and_its_rows_suit_pandas(lab, settings):
    import pandas

    lab.numbered_questions(3)
    odd = (lab.folder / "questions.jsonl").rename(lab.folder / r"it's \${a} ${b}, [c].jsonl")
    lab.server.respond = lambda request: "1"
    seen = []
    for _ in range(2):
        results = docvqa.evaluate(
            data="local",
            solver="raw_vlm_multi_baseline",
            run_id="007",
            trials=2,
            settings=settings | {"data.path": odd, "data.indices": (0, 1), "vlm.temperature": 0},
            on_row=seen.append,
        )
    assert (results.score, results.complete, len(seen), len(lab.server.requests)) == (0.5, True, 4, 4)
    assert lab.server.requests[0].body["temperature"] == 0
    assert pandas.DataFrame(docvqa.load_run("007")).groupby("question_id").score.mean().to_dict() == {
        "q0": 0,
        "q1": 1,
    }


def test_a_misspelt_setting_is_named(settings):
    with pytest.raises(docvqa.DocvqaError, match=r"Did you mean lm\.temperature"):
        docvqa.ask("page.png", "Colour?", settings=settings | {"lm.tempreture": 1})


def test_it_works_inside_the_callers_own_hydra_application(lab, settings):
    from hydra import compose, initialize_config_dir

    (lab.folder / "mine.yaml").write_text("a: 1")
    lab.server.respond = lambda request: code("SUBMIT(1)")
    with initialize_config_dir(str(lab.folder), version_base="1.3"):
        assert docvqa.ask("page.png", "Colour?", settings=settings).answer == "1"
        assert compose("mine").a == 1


def test_the_public_names_are_those_in_the_manual():
    from tests.support.lab import ROOT

    manual = (ROOT / "docs" / "python.md").read_text()
    assert all(getattr(docvqa, name) and f"`docvqa.{name}" in manual for name in docvqa.__all__)
