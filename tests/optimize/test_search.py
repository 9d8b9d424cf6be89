"""`docvqa optimize`, with the real GEPA."""

import threading
from collections import Counter

import pytest
from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.core.errors import SetupError
from docvqa.storage.find import runs_under
from tests.optimize import world
from tests.optimize.world import HINT, REFLECTOR, arguments
from tests.support.lab import EYES, REASONER, caveats_of
from tests.support.server import Fail


@pytest.fixture(autouse=True)
def parcels(lab):
    world.write_questions(lab)
    lab.server.respond = world.world()


def optimize(lab, *more, **options):
    return CliRunner().invoke(application(["optimize"]), list(map(str, arguments(lab, *more, **options))))


def held_out_scores(lab):
    runs = runs_under(lab.saved().path)
    return {run.path.parent.name[:5]: {result.score for result in run.results()} for run in runs}


def test_the_hint_is_found_from_the_feedback_and_the_held_out_score_rises(lab):
    done = optimize(lab)
    assert done.exit_code == 0, done.output
    assert f"+{HINT}" in done.stdout and "That is more than noise." in done.stdout
    assert held_out_scores(lab) == {"origi": {0}, "tuned": {1}}
    held_out = {int(key[1:]) for key in runs_under(lab.saved().path)[0].items}
    reflections = "".join(request.text for request in lab.sent_to(REFLECTOR))
    assert "Why it missed" in reflections and not any(f"parcel {n}?" in reflections for n in held_out)

    [prompt_dir] = lab.saved().path.glob("tuned-*/prompts")
    report = lab.run("run_id=all", f"prompt_dir={prompt_dir}")
    assert report.summary.score == 1 and "tuned on" in caveats_of(report.summary)[0]


def test_the_vision_models_prompt_is_tuned_too(lab):
    assert optimize(lab, sections=["vlm/look"]).exit_code == 0
    assert held_out_scores(lab) == {"origi": {0}, "tuned": {1}}
    assert not any(HINT in request.messages[0]["content"] for request in lab.sent_to(REASONER))


def test_a_candidate_that_memorises_answers_is_never_run(lab):
    lab.server.respond = world.world(world.memorising)
    done = optimize(lab)
    assert "was rejected, because it holds" in done.stderr and "no prompt_dir" in done.stdout
    assert not any("Likely codes" in request.text for request in lab.sent_to(REASONER))


def test_a_gain_on_few_documents_is_said_to_be_within_noise(lab):
    done = optimize(lab, "data.ids=[q0,q1,q2,q3,q4,q5,q6]")
    assert "within noise" in done.stdout, done.output


def test_a_killed_search_resumes_without_repeating_a_paid_episode(lab):
    respond, hinted, waiting = world.world(), [], threading.Event()

    def until_the_third_hinted_episode(request):
        if request.model == REASONER and HINT in request.messages[0]["content"]:
            hinted.append(request)
        if len(hinted) > 4:
            waiting.set()
            process.wait()
        return respond(request)

    command = arguments(lab, "max_concurrency=1", "lm.cache=false", "vlm.cache=false")
    lab.server.respond = until_the_third_hinted_episode
    process = lab.start(*command)
    assert waiting.wait(200)
    process.kill()
    process.wait()
    lab.server.respond = respond
    assert lab.command(*command).returncode == 0
    assert held_out_scores(lab) == {"origi": {0}, "tuned": {1}}
    times = Counter(request.data for request in lab.server.requests)
    assert [data for data, count in times.items() if count > 1] == [hinted[4].data]


def test_an_error_is_not_taken_for_a_bad_prompt(lab):
    respond = world.world()
    lab.server.respond = lambda request: Fail(400, "busted") if request.model == EYES else respond(request)
    done = optimize(lab)
    assert "ended in an error twice" in done.stderr and "To resume" in done.stderr
    assert not lab.sent_to(REFLECTOR)
    lab.server.respond = respond
    assert optimize(lab).exit_code == 0 and held_out_scores(lab)["tuned"] == {1}


def test_a_budget_in_dollars_holds(lab):
    lab.server.respond = world.world(
        lambda request: world.revised(request, f"Try {len(lab.server.requests)}.")
    )
    prices = [
        f"{m}.{side}_price=100" for m in ("lm", "vlm", "models.reflector") for side in ("input", "output")
    ]
    done = optimize(lab, "max_cost=1.5", *prices, budget=())
    assert "might pass max_cost" in done.stderr, done.output
    assert lab.sent_to(REFLECTOR) and len(lab.server.requests) * 0.011 <= 1.5


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sections": ["loop/task"]}, "varies with the question"),
        ({"sections": ["aproach"]}, "role, tools, approach, grounding"),
        ({"budget": ()}, "needs a budget"),
        ({"budget": ("--max-episodes", 3)}, "must be at least"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(lab, options, said):
    error = optimize(lab, **options).exception
    assert isinstance(error, SetupError) and said in str(error) and not lab.server.requests


def test_a_dry_run_needs_no_key(lab):
    world.write_questions(lab)
    data = [one for one in lab.overrides() if not one.startswith(("lm.", "vlm."))]
    models = [
        "lm=gpt-5_2-openai",
        "vlm=gemini-3-flash-openrouter",
        "--reflector",
        "claude-opus-5_5-anthropic",
    ]
    done = lab.command(
        "optimize", "--section", "approach", "--max-episodes", 60, *data, *models, "dry_run=true"
    )
    assert done.returncode == 0 and "sections/approach starts as:" in done.stdout, done.stderr
