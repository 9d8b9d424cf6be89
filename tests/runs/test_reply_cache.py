"""Whole runs with the reply cache, against a model that never says the same thing twice."""

import itertools
import json
import random
import shutil
import threading
import time
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from docvqa.api.dry_run import dry_run
from docvqa.api.submit import SubmitOptions, vote_and_write
from docvqa.cli.main import application
from docvqa.cli.output.summary import print_summary
from docvqa.core.errors import SetupError
from docvqa.core.models import Choice, Reply, Usage
from docvqa.models import ModelPool, reply_cache
from docvqa.runner.runtime import Runtime
from tests.release import scenario
from tests.support.lab import (
    EYES,
    REASONER,
    agent,
    code,
    quadrants,
    question_of,
    solver_names,
    submit_output,
)
from tests.support.server import Fail, Raw, Say, completion, in_turn

BOTH = ("lm.cache=true", "vlm.cache=true")
# A call of 100 tokens in and 10 out costs one dollar.
PRICES = [f"{role}.{price}" for role in ("lm", "vlm") for price in ("input_price=10000", "output_price=0")]
LOOK = code("print(batch_look(pages[0], 'What is it?'))")
ONE_CALL = "solver=raw_vlm_multi_baseline"


def counting():
    numbers = itertools.count()
    return lambda request: f"reading {next(numbers)}"


def answers(lab, run_id="run"):
    return [row["answer"] for row in lab.rows(run_id)]


def again(lab, *overrides, run_id="again"):
    """The requests that another run sends."""
    lab.server.requests.clear()
    lab.run(*overrides, f"run_id={run_id}")
    return list(lab.server.requests)


def scores_table(lab, *run_ids):
    paths = [str(lab.saved(run_id).path) for run_id in run_ids]
    reported = CliRunner().invoke(application(), ["report", *paths, "--format", "json"])
    return json.loads(reported.stdout)["tables"][0]["rows"]


def never_the_same():
    numbers = itertools.count(1000)

    def respond(request):
        said, number = scenario.respond(request), next(numbers)
        if isinstance(said, str):
            return said.replace(scenario.ANSWER, str(number))
        return replace(said, text="Yes" if number % 3 else "No") if said.logprobs else said

    return respond


QUICK = ("rvlm", "crop_mcmc", "ensemble")


@pytest.mark.parametrize(
    "solver",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.real) for name in solver_names()],
)
def test_a_repeated_run_makes_no_call_and_gives_the_same_three_answers(lab, solver):
    scenario.prepare(lab)
    settings = (f"solver={solver}", "ocr=text-layer", *scenario.RUNS.get(solver, ()), "trials=3", *BOTH)
    first = lab.run(*settings, respond=never_the_same()).summary
    assert len(set(answers(lab))) == 3 and first.complete
    assert not again(lab, *settings)
    assert answers(lab, "again") == answers(lab)
    for trial in (1, 2, 3):
        old, new = (lab.saved(name).episodes.read(("q", trial)) for name in ("run", "again"))
        assert (scenario.counts(new), new.usage) == (scenario.counts(old), old.usage)


def test_after_a_reasoner_prompt_is_edited_only_new_requests_are_sent(lab):
    def step(request):
        pairs = [("pages[0]", "Old?")]
        pairs[:0] = [("pages[0]", "New?")] * ("Be brief" in request.text)
        return code(f"print(batch_look([{', '.join(f'({page}, {query!r})' for page, query in pairs)}])[-1])")

    lab.run("trials=3", *BOTH, respond=agent(step, submit_output, eyes=counting()))
    edited = lab.folder / "prompts/sections/grounding.md"
    edited.parent.mkdir(parents=True)
    edited.write_text("Be brief.")
    sent = again(lab, "trials=3", *BOTH, f"prompt_dir={lab.folder}/prompts")
    assert [request.text[-4:] for request in sent if request.model == EYES] == ["New?"] * 3
    assert len(sent) == 9 and answers(lab, "again") == answers(lab)


def test_a_second_reading_is_a_second_call_and_the_two_keep_their_order(lab):
    script = agent(code("SUBMIT([batch_look(pages[0], 'It?') for _ in 'ab'])"), eyes=counting())
    lab.run("vlm.cache=true", respond=script)
    assert [request.model for request in again(lab, "vlm.cache=true")] == [REASONER]
    assert answers(lab) == answers(lab, "again") == ["reading 0, reading 1"]


def slow_and_quick_children():
    """The first child is held until the second has looked, which no replay will repeat."""
    looked, eyes = threading.Event(), counting()
    parent = agent(code("SUBMIT(batch_subagent([('Slow', pages[0]), ('Quick', pages[0])]))"))
    child = agent(LOOK, submit_output)

    def respond(request):
        if request.model == EYES:
            return eyes(request)
        if question_of(request) == "Quick" and "reading 0" in request.text:
            looked.set()
        if question_of(request) == "Slow":
            assert looked.wait(60)
        return (child if question_of(request) in ("Slow", "Quick") else parent)(request)

    return respond


def test_children_that_ran_in_another_order_get_their_own_replies_again(lab):
    lab.run("solver=rvlm_recursive", *BOTH, respond=slow_and_quick_children())
    assert not again(lab, "solver=rvlm_recursive", *BOTH)
    assert answers(lab) == answers(lab, "again") == ["reading 1, reading 0"]
    poorer = again(lab, "solver=rvlm_recursive", *BOTH, "budget.looks=9", run_id="poorer")
    assert sum("Question: Quick" in request.text for request in poorer) == 2


def test_a_printed_memory_address_does_not_make_a_request_new(lab):
    cell = code("import os; print(f'<Thing at {0x7f0000 + os.getpid():#x}>')")
    lab.run("lm.cache=true", respond=agent(cell, code("SUBMIT(1)")))
    assert not again(lab, "lm.cache=true")


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ("vlm.temperature=0.9", 1),
        ("vlm.model=hosted_vllm/other", 1),
        ("vlm.images.quality=50", 1),
        ("trials=2", 1),
        ("vlm.api_base=URL/", 0),
        ("vlm.max_in_flight=3", 0),
    ],
)
def test_what_is_in_the_key(lab, change, calls):
    lab.run(ONE_CALL, *BOTH, respond=counting())
    assert len(again(lab, ONE_CALL, *BOTH, change.replace("URL", lab.server.url))) == calls


def test_other_pixels_under_the_same_name_are_another_request(lab):
    lab.run(ONE_CALL, *BOTH, respond=counting())
    quadrants().rotate(180).save(lab.folder / "page.png")
    assert len(again(lab, ONE_CALL, *BOTH)) == 1


def test_a_named_model_has_a_cache_of_its_own_choice(lab):
    named = [
        "+vlm@models.big=custom-openai",
        "models.big.model=hosted_vllm/big",
        f"models.big.api_base={lab.server.url}",
        "models.big.cache=true",
        "+solver.tools.batch_look.role=big",
    ]
    lab.run(*named, respond=agent(LOOK, submit_output, eyes=counting()))
    assert {request.model for request in again(lab, *named)} == {REASONER}
    assert answers(lab, "again") == ["reading 0"]


@pytest.mark.parametrize("refusal", [Fail(400), Say(None, finish_reason="content_filter")])
def test_errors_and_blocked_replies_are_not_stored(lab, refusal):
    assert lab.run(ONE_CALL, *BOTH, respond=in_turn(refusal, "red")).summary.errors == 1
    assert lab.run(ONE_CALL, *BOTH).summary.score == 1


FAULTY = [Say(""), Say(" \n"), Raw(completion([Say("blue")]) | {"usage": None}), Say("blue", prompt_tokens=0)]


@pytest.mark.parametrize("faulty", FAULTY)
@pytest.mark.parametrize("already_stored", [False, True])
def test_an_empty_or_uncounted_reply_is_never_replayed(lab, monkeypatch, faulty, already_stored):
    with monkeypatch.context() as patch:
        if already_stored:
            patch.setattr(reply_cache, "_is_worth_keeping", lambda reply: True)
        assert lab.run(ONE_CALL, *BOTH, respond=lambda request: faulty).summary.score == 0
    lab.server.respond = lambda request: "red"
    assert len(again(lab, ONE_CALL, *BOTH)) == 1
    assert not again(lab, ONE_CALL, *BOTH, run_id="third") and answers(lab, "third") == ["red"]


def test_redo_asks_the_model_each_time(lab):
    lab.run(ONE_CALL, *BOTH, respond=counting())
    for expected in ("reading 1", "reading 2"):
        lab.run(ONE_CALL, *BOTH, "redo=[q]")
        assert answers(lab) == [expected]


def test_an_ensemble_whose_questions_make_the_same_look_replays_whole(lab):
    lab.numbered_questions(10)
    latency, script = random.Random(1), agent(LOOK, submit_output, eyes=counting())

    def respond(request):
        time.sleep(latency.random() / 20)
        return script(request) if "Turn " in request.text or request.model == EYES else "VERDICT: 2"

    assert lab.run("solver=ensemble", *BOTH, respond=respond).summary.complete
    for run_id in ("again", "third"):
        assert not again(lab, "solver=ensemble", *BOTH, run_id=run_id)
        assert answers(lab, run_id) == answers(lab)


def test_the_count_of_looks_is_left_out_of_the_key_however_the_cue_words_it(lab):
    (cue := lab.folder / "prompts/loop/turn.md").parent.mkdir(parents=True)
    cue.write_text("Turn {{ turn }} of {{ turn_cap }}. You may see {{ looks_left }} more pictures.")
    settings = ("solver=rvlm_recursive", *BOTH, f"prompt_dir={cue.parents[1]}")
    lab.run(*settings, respond=slow_and_quick_children())
    assert "more pictures" in lab.sent_to(REASONER)[-1].text
    assert not again(lab, *settings)


def test_long_replies_are_kept_in_the_smallest_cache(lab):
    lab.numbered_questions(30)
    settings = (ONE_CALL, *BOTH, "reply_cache_mb=16")
    lab.run(*settings, respond=lambda request: "word " * 14_000 + "\nFINAL ANSWER: 1")
    assert not again(lab, *settings)


def test_damaged_entries_are_misses_and_are_mended(lab):
    lab.run(ONE_CALL, *BOTH, respond=counting())
    for entry in (lab.folder / "cache/replies").glob("*/*"):
        entry.write_bytes(entry.read_bytes().replace(b"reading 0", b"reading 7"))
    assert len(again(lab, ONE_CALL, *BOTH)) == 1
    assert not again(lab, ONE_CALL, *BOTH, run_id="third")
    assert answers(lab, "third") == ["reading 1"]


def test_questions_that_make_the_same_look_at_once_pay_for_one(lab):
    lab.numbered_questions(4)
    lab.run(*BOTH, respond=agent(LOOK, submit_output, eyes=counting()))
    assert len(lab.sent_to(EYES)) == 1 and answers(lab) == ["reading 0"] * 4


@pytest.mark.real
def test_two_processes_that_miss_at_once_agree_on_one_reply_and_each_records_its_payment(lab):
    both_asked, reading = threading.Barrier(2), counting()
    lab.server.respond = lambda request: (both_asked.wait(120), reading(request))[1]
    started = [lab.start("eval", *lab.overrides(ONE_CALL, *BOTH, *PRICES, f"run_id={name}")) for name in "ab"]
    assert [process.wait(240) for process in started] == [0, 0]
    assert answers(lab, "a") == answers(lab, "b")
    assert [lab.saved(name).spent().cost for name in "ab"] == [1, 1]
    assert len(scores_table(lab, "a", "b")) == 2


def test_reports_give_the_cost_of_the_method_and_what_was_paid(lab, capsys):
    lab.run("vlm.cache=true", *PRICES, respond=agent(LOOK, submit_output))
    summary = lab.run("vlm.cache=true", *PRICES, "run_id=again").summary
    assert (summary.usage["vlm"].cost, summary.spent.cost, summary.cached_calls) == (1, 2, 1)
    assert [(row["cost"], row["paid"]) for row in lab.rows("again")] == [(3, 2)]
    assert [(row["cost"], row["paid"]) for row in scores_table(lab, "run", "again")] == [(3, 3), (3, 2)]
    print_summary(summary, [], str)
    assert "answered 1 of these calls. The method costs $3.00, and $2.00 was paid." in capsys.readouterr().out


def test_max_cost_counts_only_money_paid(lab):
    lab.numbered_questions(4)
    lab.run(ONE_CALL, *BOTH, *PRICES, "data.limit=3", respond=counting())
    limited = (ONE_CALL, *BOTH, *PRICES, "max_cost=1.5", "run_id=again")
    assert lab.run(*limited, "data.limit=3").stop is None
    report = lab.run(*limited)
    assert (report.stop, report.summary.complete, report.summary.spent.cost) == (None, True, 1)


@pytest.mark.parametrize("budget", ["looks=2", "tokens=400", "cost=4"])
def test_a_budget_counts_cached_replies_as_if_paid(lab, budget):
    script = agent(LOOK, last="forced")
    uncached = lab.solve(script, *PRICES, f"budget.{budget}", "run_id=uncached")
    lab.run(*PRICES, *BOTH, f"budget.{budget}")
    assert not again(lab, *PRICES, *BOTH, f"budget.{budget}")
    cached = lab.saved("again").episodes.read(("q", 1))
    assert cached.exhausted == budget.partition("=")[0]
    assert (scenario.counts(cached), cached.usage) == (scenario.counts(uncached), uncached.usage)


@pytest.mark.parametrize("earlier", [(), ("lm.input_price=1", "lm.output_price=1")])
def test_a_cached_reply_costs_what_it_would_at_the_present_prices(lab, earlier):
    lab.run(*earlier, *BOTH, "solver.max_iterations=6", respond=agent(LOOK, last="forced"))
    limited = (*PRICES, "budget.cost=4", "solver.max_iterations=6")
    uncached = lab.solve(None, *limited, "run_id=uncached")
    cached = lab.solve(None, *limited, *BOTH, "run_id=again")
    assert (cached.exhausted, cached.usage, cached.cached_calls) == ("cost", uncached.usage, 4)


class Slow:
    """A model whose replies claim to have taken 100 seconds."""

    priced, boxes = True, "xyxy_1000"

    def __init__(self, images, text):
        self.images, self.text, self.calls = images, text, 0

    async def complete(self, request):
        self.calls += 1
        return Reply([Choice(self.text)], Usage(1, 100, 10), seconds=100)


async def test_cached_seconds_count_as_if_waited_for_and_a_batch_counts_once(lab, monkeypatch):
    config = lab.job(*BOTH, "budget.seconds=150").config
    batch = code(
        "batch_look([(pages[0], query) for query in 'abc']); SUBMIT(1) if 'x' in dir() else 0; x = 1"
    )
    models = {"lm": Slow(config.lm.images, batch), "vlm": Slow(config.vlm.images, "red")}
    monkeypatch.setattr(ModelPool, "connect", lambda self, model, role: models[role])
    async with Runtime(config) as runtime:
        first, second = [await runtime.run_episode(runtime.selection.samples[0]) for _ in range(2)]
    assert scenario.counts(second) == scenario.counts(first) and second.exhausted == first.exhausted
    assert (models["lm"].calls, models["vlm"].calls) == (3, 3) and second.working_seconds >= 300
    assert (first.cache.seconds_saved, second.cache.seconds_saved) == (0, 400)


def test_runs_that_share_replies_are_never_pooled(lab):
    lab.numbered_questions(2)
    lab.run(ONE_CALL, *BOTH, respond=counting())
    for name in ("again", "third"):
        again(lab, ONE_CALL, *BOTH, run_id=name)
    for pair in [("run", "again"), ("again", "run"), ("again", "third")]:
        rows = scores_table(lab, *pair)
        assert [row["trials"] for row in rows] == [1, 1]
        assert all("shares cached replies" in str(row["flags"]) for row in rows)

    lab.run(ONE_CALL, "run_id=uncached")
    lab.run(ONE_CALL, *BOTH, f"cache_dir={lab.folder}/other", "run_id=apart")
    shutil.copytree(lab.saved().path, lab.saved("copy").path)
    [row] = scores_table(lab, "run", "copy", "uncached", "apart")
    assert (row["trials"], "paid" in row) == (3, False)


def test_runs_on_other_questions_pool_though_they_share_a_look(lab):
    lab.numbered_questions(2)
    for index in (0, 1):
        lab.run(*BOTH, f"data.indices=[{index}]", f"run_id=r{index}", respond=agent(LOOK, submit_output))
    assert len(lab.sent_to(EYES)) == 1
    assert [row["questions"] for row in scores_table(lab, "r0", "r1")] == [2]


def test_runs_that_share_replies_cannot_both_vote(lab):
    lab.run(ONE_CALL, *BOTH, respond=counting())
    again(lab, ONE_CALL, *BOTH)
    for run in (lab.saved(), lab.saved("again")):
        grading = run.manifest.grading.model_copy(update={"submission": "docvqa2026"})
        (run.path / "manifest.json").write_text(
            run.manifest.model_copy(update={"grading": grading}).model_dump_json()
        )
    with pytest.raises(SetupError, match="share cached replies"):
        vote_and_write(SubmitOptions([str(lab.folder / "runs")]), lab.folder / "out.json")


async def test_a_dry_run_neither_reads_nor_writes_the_cache(lab):
    assert (await dry_run(lab.job(ONE_CALL, *BOTH).config)).first
    assert not (lab.folder / "cache/replies").exists()


@pytest.mark.parametrize("name", ["model", "adapter"])
async def test_a_local_model_is_known_by_its_files(lab, monkeypatch, name):
    (weights := lab.folder / "model/weights.bin").parent.mkdir()
    (adapter := lab.folder / "adapter/adapter_config.json").parent.mkdir()
    adapter.write_text(json.dumps({"base_model_name_or_path": str(weights.parent)}))
    config = lab.job(ONE_CALL, *BOTH, f"vlm.model=embedded/{lab.folder / name}").config
    model, calls = Slow(config.vlm.images, "red"), []
    monkeypatch.setattr(ModelPool, "connect", lambda self, config, role: model)
    for content in (b"first", b"first", b"other"):
        weights.write_bytes(content)
        async with Runtime(config) as runtime:
            await runtime.run_episode(runtime.selection.samples[0])
        calls.append(model.calls)
    assert calls == [1, 1, 2]


def test_a_judge_cannot_be_given_a_cache_that_it_would_not_use(lab):
    with pytest.raises(SetupError, match=r"leave out judge\.cache"):
        lab.job("judge=qwen-3_5-4b-vllm-local", "judge.cache=true")
