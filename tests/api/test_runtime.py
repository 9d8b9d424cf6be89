"""Episodes without a run folder, models with names, and parts that open themselves."""

import asyncio
import json
from dataclasses import replace

import pytest
from PIL import ImageOps

import docvqa
from docvqa.api.doctor import Doctor
from docvqa.config.schema import RuntimeConfig
from docvqa.core.concurrency import SharedState
from docvqa.core.errors import SetupError
from docvqa.core.models import Choice, ImageLimits, Reply, Usage
from docvqa.core.questions import Item, Sample
from docvqa.pages import FileDocument
from docvqa.reports.viewer.episode import EpisodeView
from tests.solvers.own_parts import Opening
from tests.support.lab import (
    EYES,
    REASONER,
    ROOT,
    agent,
    answer_at_once,
    code,
    colour_of,
    quadrants,
    submit_output,
)
from tests.support.server import Fail, Say

LOOK = code("print(batch_look(pages[0].crop((0, 0, 200, 150)), 'Colour?'))")
OWN = "tests.solvers.own_parts"


def named(lab, name, group="vlm"):
    return [
        f"+{group}@models.{name}=qwen-3_5-9b-vllm-local",
        f"models.{name}.model=hosted_vllm/{name}",
        f"models.{name}.api_base={lab.server.url}",
    ]


async def test_a_runtime_runs_episodes_with_prompts_from_memory_and_writes_no_run(lab):
    lab.server.respond = agent(LOOK, submit_output)
    async with docvqa.Runtime(lab.job().config, prompts={"sections/shape": "For all."}) as runtime:
        [sample] = runtime.selection.samples
        own = runtime.run_episode(sample, 2, prompts={"sections/approach": "For {{ question.id }} alone."})
        records = await asyncio.gather(runtime.run_episode(sample), own)
    assert [(record.trial, record.answer, record.looks) for record in records] == [
        (1, "red", 1),
        (2, "red", 1),
    ]
    prompts = [record.events[0].messages[0].text for record in records]
    assert [("For all." in text, "For q alone." in text) for text in prompts] == [(True, False), (True, True)]
    assert not (lab.folder / "runs").exists()


async def test_a_model_can_be_the_callers_own_and_a_fault_of_the_setup_is_raised(lab):
    class Reasoner:
        images, boxes, priced = ImageLimits(), "xyxy_1000", False

        async def complete(self, request):
            return Reply([Choice(code("SUBMIT(batch_look(pages[0], 'Colour?'))"))], Usage(calls=1))

    settings = {"data.path": lab.folder / "questions.jsonl", "+vlm@models.second": "qwen-3_5-9b-vllm-local"}
    settings |= {"models.second.api_base": lab.server.url, "solver.tools.batch_look.role": "second"}
    config = docvqa.load_config(data="local", lm="gpt-5_2-openai", settings=settings)
    async with docvqa.Runtime(config, models={"lm": Reasoner()}) as runtime:
        [sample] = runtime.selection.samples
        assert (await runtime.run_episode(sample)).answer == "ok"
        lab.server.respond = lambda request: Fail(400, "rejected")
        assert (await runtime.run_episode(sample)).status == "error"
        lab.server.respond = lambda request: Fail(401)
        with pytest.raises(SetupError, match=r"models\.second\.api_key"):
            await runtime.run_episode(sample)


def test_named_models_take_the_places_of_lm_and_vlm_and_get_the_same_requests(lab):
    script = agent(LOOK, submit_output)
    lab.solve(script, "run_id=usual")
    usual = [request.messages for request in lab.server.requests]
    lab.server.requests.clear()

    def respond(request):
        return colour_of(request.images[0]) if request.images else next(replies)

    replies = iter([LOOK, code("SUBMIT('red')")])
    models = [*named(lab, "big", "lm"), *named(lab, "second"), "models.second.images.max_pixels=30000"]
    prices = ["models.second.input_price=2", "models.second.output_price=0"]
    record = lab.solve(respond, *models, *prices, "solver.role=big", "solver.tools.batch_look.role=second")
    assert [request.model for request in lab.server.requests] == ["big", "second", "big"]
    assert [request.messages for request in lab.server.requests] == usual
    assert {role: used.cost for role, used in record.usage.items()} == {"big": None, "second": 0.0002}
    run = lab.saved()
    assert (run.manifest.setup["lm"], run.manifest.labels["second"]) == (None, "qwen-3_5-9b-vllm-local")
    assert [shown.role for shown in EpisodeView(run, run.results()[0]).pictures] == ["second"]
    with pytest.raises(SetupError, match=r"models\.second\.temperature was 0.3"):
        lab.run(
            *models, "solver.role=big", "solver.tools.batch_look.role=second", "models.second.temperature=1"
        )


def test_a_crop_agent_and_its_probe_take_named_models(lab):
    def respond(request):
        if request.model == "second":
            return "Yes"
        called = any(message["role"] == "tool" for message in request.messages)
        return "red" if called else Say(tool_calls=[("crop", {"image": "page_0", "box": [0, 0, 400, 400]})])

    roles = ["solver=crop_boed", "solver.role=big", "probe.role=second"]
    record = lab.solve(respond, *named(lab, "big"), *named(lab, "second"), *roles)
    looks = {(event.role, event.purpose) for event in record.events if event.kind == "look"}
    assert record.answer == "red" and looks == {("big", "shown"), ("big", "crop"), ("second", "probe")}


@pytest.mark.parametrize(("diagnostic", "model"), [("text_only", "big"), ("no_tool", "second")])
def test_a_diagnostic_asks_the_named_model(lab, diagnostic, model):
    roles = ["solver.role=big", "solver.tools.batch_look.role=second", f"diagnostic={diagnostic}"]
    lab.solve(lambda request: "red", *named(lab, "big"), *named(lab, "second"), *roles)
    assert [request.model for request in lab.server.requests] == [model]


def test_a_sweep_over_a_named_model_gives_a_row_for_each(lab):
    lab.server.respond = answer_at_once("red")
    sweep = "+vlm@models.second=qwen-3_5-4b-vllm-local,qwen-3_5-9b-vllm-local"
    solver = [
        "solver=raw_vlm_multi_baseline",
        "solver.role=second",
        f"models.second.api_base={lab.server.url}",
    ]
    assert lab.eval(sweep, *solver, "--multirun").returncode == 0
    assert lab.saved("run/models.second=qwen-3_5-4b-vllm-local").exists
    rows = json.loads(lab.command("report", "runs", "-f", "json").stdout)["tables"][0]["rows"]
    assert [row["configuration"] for row in rows] == [
        f"raw_vlm_multi_baseline second=qwen-3_5-{size}-vllm-local" for size in ("4b", "9b")
    ]


def test_a_model_that_nothing_uses_is_named_and_changes_no_result(lab, caplog):
    lab.run(respond=answer_at_once("red"))
    assert lab.run(*named(lab, "spare")).summary.complete and len(lab.server.requests) == 1
    assert "The model spare is not used" in caplog.text


async def test_doctor_tries_a_named_model_for_what_it_must_do(lab):
    found = []
    roles = ["solver=crop_boed", "solver.role=big", "probe=logprob", "probe.role=second"]
    await Doctor(lab.job(*named(lab, "big"), *named(lab, "second"), *roles).config, found.append).examine()
    assert [finding.part for finding in found][:8] == [
        "big", "big vision", "big tool calls", "big context",
        "second", "second vision", "second log-probabilities", "second context",
    ]  # fmt: skip
    assert not lab.sent_to(REASONER) and not lab.sent_to(EYES)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["solver.tools.batch_look.role=secnod"], "+vlm@models.secnod=CONFIG"),
        (["+lm@models.judge=qwen-3_5-9b-vllm-local"], "'judge' cannot name a model"),
        (["~solver", f"+solver={{_target_: {OWN}.Chatty, role: critic}}"], "add it to `uses`"),
    ],
)
def test_an_unknown_name_is_one_line_before_any_call(lab, overrides, message):
    done = lab.eval(*overrides, env={"PYTHONPATH": str(ROOT)})
    [line] = [
        line for line in done.stderr.splitlines() if "episode to run" not in line and "Stopped" not in line
    ]
    assert done.returncode == 2 and message in line and not lab.server.requests


def test_parts_are_opened_once_and_closed_also_when_a_later_one_fails(lab):
    lab.numbered_questions(3)
    tools = [f"+solver.tools.{name}={{_target_: {OWN}.Opening, name: {name}}}" for name in "ab"]
    Opening.log.clear()
    lab.run(*tools, respond=answer_at_once("1"))
    assert Opening.log == ["open a", "open b", "close b", "close a"]
    with pytest.raises(SetupError, match=r"Cannot use glossary\.db"):
        lab.run(*tools, "+solver.tools.b.broken=true", "run_id=other")
    assert Opening.log[4:] == ["open a", "close a"]


async def test_shared_state_is_computed_again_only_after_a_failure():
    state, calls = SharedState(), []

    async def compute():
        calls.append(1)
        await asyncio.sleep(0)
        if len(calls) == 1:
            raise ValueError("out of luck")

    first, *rest = await asyncio.gather(
        *(state.get("key", compute) for _ in range(5)), return_exceptions=True
    )
    assert isinstance(first, ValueError) and rest == [None] * 4 and len(calls) == 2


def test_a_faulty_scorer_stops_the_run_and_loses_no_answer(lab):
    with pytest.raises(SetupError, match="it gave 100"):
        lab.run(f"data.scorer={OWN}.Percent", respond=answer_at_once("red"))
    assert lab.run().summary.score == 1 and len(lab.server.requests) == 1
    with pytest.raises(SetupError, match="no subclass"):
        lab.run("data.scorer=os.getcwd")


async def test_a_runtime_needs_neither_a_run_id_nor_a_dataset(lab):
    whole = lab.job("solver=raw_vlm_multi_baseline").config
    config = RuntimeConfig(lm=whole.lm, vlm=whole.vlm, solver=whole.solver, ocr=whole.ocr, cache_dir=lab.tmp)
    document = FileDocument("page", [lab.folder / "page.png"])
    sample = Sample(Item(id="q", doc_id="page", text="Colour?"), document)
    lab.server.respond = lambda request: "red"
    async with docvqa.Runtime(config) as runtime:
        assert (await runtime.run_episode(sample)).answer == "red"
        with pytest.raises(docvqa.DocvqaError, match="names no dataset"):
            _ = runtime.selection
    assert not (lab.folder / "runs").exists()


async def test_a_runtime_answers_questions_about_any_document_as_ask_does(lab):
    lab.server.respond = agent(LOOK, submit_output)
    models = {f"{role}.api_base": lab.server.url for role in ("lm", "vlm")}
    models |= {"lm.model": f"hosted_vllm/{REASONER}", "vlm.model": f"hosted_vllm/{EYES}"}
    settings = models | {"cache_dir": lab.folder / "cache", "output_dir": lab.folder / "runs"}
    async with docvqa.Runtime(docvqa.load_config(settings=settings)) as runtime:
        red, green = await asyncio.gather(
            runtime.ask(lab.folder / "page.png", "Which colour?"),
            runtime.ask(ImageOps.mirror(quadrants()), "Which colour?", trials=3),
        )
        with pytest.raises(docvqa.DocvqaError, match="no file"):
            await runtime.ask(lab.folder / "absent.pdf", "Which colour?")
        with pytest.raises(docvqa.DocvqaError, match=r"no answer\. Cannot read"):
            await runtime.ask(lab.folder / "questions.jsonl", "Which colour?")
    assert (green.votes, green.run) == ({"green": 3}, None) and not (lab.folder / "runs").exists()
    alone = docvqa.ask(lab.folder / "page.png", "Which colour?", settings=settings)
    assert replace(red, caveats=()) == replace(alone, run=None, caveats=()) and red.evidence
