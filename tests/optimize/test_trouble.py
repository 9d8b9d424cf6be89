"""A search that cannot give a verdict stops with the cause, and the same command goes on with it."""

import pytest

from docvqa.cli.output import dollars
from docvqa.core.errors import SetupError
from docvqa.storage.find import runs_under
from tests.optimize import world
from tests.optimize.test_search import held_out_scores, optimize, parcels  # noqa: F401
from tests.optimize.world import REFLECTOR
from tests.support.server import Fail, Say


@pytest.mark.parametrize(
    ("reply", "cause", "repair"),
    [
        (Say("", finish_reason="content_filter"), "blocked by a content filter", []),
        ("Bananas.", "no text between <new_section>", ["models.reflector.temperature=0.25"]),
    ],
)
def test_a_broken_reflector_stops_the_search_and_a_repaired_one_is_asked(lab, reply, cause, repair):
    lab.server.respond = world.world(lambda request: reply)
    done = optimize(lab)
    assert done.exit_code == 1 and "4 unusable answers in a row" in done.stderr and cause in done.stderr
    assert len(lab.sent_to(REFLECTOR)) == 4 and "No candidate beat" not in done.output
    lab.server.respond = world.world()
    assert optimize(lab, *repair).exit_code == 0
    assert held_out_scores(lab) == {"origi": {0}, "tuned": {1}}
    assert len(list(lab.saved().path.rglob("reflections/**/*.json"))) == len(lab.sent_to(REFLECTOR))


def test_errors_on_held_out_questions_give_no_verdict_until_they_are_finished(lab):
    respond = world.world()

    def down_for_one_held_out_question(request):
        started = runs_under(lab.saved().path)
        is_down = started and f"q{world.number_of(request)}" == started[0].manifest.wanted[0]
        return Fail(400, "busted") if is_down else respond(request)

    lab.server.respond = down_for_one_held_out_question
    done = optimize(lab)
    assert done.exit_code == 1 and "no verdict yet, since 1 of the" in done.stderr and "busted" in done.stderr
    assert "noise" not in done.output and not list(lab.saved().path.glob("*/comparison.md"))
    lab.server.respond, reflections = respond, len(lab.sent_to(REFLECTOR))
    done = optimize(lab)
    assert done.exit_code == 0 and "That is more than noise." in done.stdout
    assert held_out_scores(lab) == {"origi": {0}, "tuned": {1}} and len(lab.sent_to(REFLECTOR)) == reflections


@pytest.mark.parametrize("name", ["search.json", "notes.txt"])
def test_a_folder_of_the_users_is_not_searched_in(lab, name):
    lab.saved().path.mkdir(parents=True)
    (lab.saved().path / name).write_text("{}")
    assert isinstance(optimize(lab).exception, SetupError) and not lab.server.requests
    assert [(path.name, path.read_text()) for path in lab.saved().path.iterdir()] == [(name, "{}")]


def prices(*models):
    return [f"{model}.{side}_price=100" for model in models for side in ("input", "output")]


def test_every_call_is_counted_once_whether_it_solves_judges_or_reflects(lab):
    respond = world.world()
    lab.server.respond = lambda request: "No" if request.model.endswith("judge") else respond(request)
    judge = [
        "judge=qwen-3_5-9b-vllm-local",
        "judge.model=hosted_vllm/judge",
        f"judge.api_base={lab.server.url}",
    ]
    done = optimize(lab, *judge, *prices("lm", "vlm", "judge", "models.reflector"), "max_cost=50")
    assert done.exit_code == 0 and lab.sent_to("judge") and lab.sent_to(REFLECTOR), done.output
    assert f"episodes, {dollars(len(lab.server.requests) * 0.011)}, and is saved" in done.stdout


def test_a_reflector_whose_cost_is_not_reported_cannot_run_under_max_cost(lab):
    lab.server.respond = world.world(
        lambda request: Say(world.learning(request), prompt_tokens=0, completion_tokens=0)
    )
    error = optimize(lab, *prices("lm", "vlm", "models.reflector"), "max_cost=50").exception
    assert isinstance(error, SetupError) and "max_cost cannot be kept" in str(error)
    assert len(lab.sent_to(REFLECTOR)) == 1


def test_a_search_keeps_the_scorer_that_it_began_with(lab):
    own = ["data=local", f"data.path={lab.folder / 'questions.jsonl'}"]
    assert optimize(lab, *own, "data.scorer=anls").exit_code == 0
    lab.server.requests.clear()
    assert optimize(lab, *own).exit_code == 0 and not lab.server.requests
    runs = [*runs_under(lab.saved().path), *runs_under(lab.saved().path / ".candidates")]
    assert {run.manifest.grading.scorer for run in runs} == {"anls"}
