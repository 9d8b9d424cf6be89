import asyncio
import contextlib
import gc
import json
import subprocess
import sys

import psutil
import pytest

import docvqa
from docvqa.reports.tables.rows import rows_of
from tests.reports.test_export import CROPPING, LOOK
from tests.support.lab import EYES, REASONER, agent, code, submit_output
from tests.support.server import Fail, Say, completion, in_turn
from tests.support.waiting import until

pytestmark = pytest.mark.own_processes


def env_of(lab, *overrides, **arguments):
    settings = dict(override.split("=", 1) for override in lab.overrides(*overrides))
    del settings["run_id"]
    return docvqa.Env(data=settings.pop("data"), settings=settings, **arguments)


def repls():
    """The fork server's children."""
    return [worker for child in psutil.Process().children() for worker in child.children()]


@pytest.mark.parametrize("solver", ["rvlm", "codeact_chat", "crop_react"])
async def test_a_replay_gives_the_same_requests_answer_and_score(lab, solver):
    record = lab.solve(
        in_turn(*CROPPING) if solver == "crop_react" else agent(LOOK, submit_output), f"solver={solver}"
    )
    sent, looks = lab.sent_to(REASONER), [request.data for request in lab.sent_to(EYES)]
    lab.server.requests.clear()
    async with env_of(lab, solver=solver) as env:
        assert env.question_ids == ["q"]
        rollout = await env.reset("q")
        for request, step in zip(sent, [e for e in record.events if e.kind == "step"], strict=True):
            assert (rollout.messages, rollout.tools) == (request.messages, request.body.get("tools", []))
            calls = [
                {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
                for call in step.message.tool_calls
            ]
            await rollout.step({"content": step.raw, "tool_calls": calls} if calls else step.raw)
    assert (rollout.done, rollout.record.answer, rollout.reward) == (True, record.answer, 1)
    assert lab.rows()[0]["score"] == 1 and [request.data for request in lab.server.requests] == looks


async def test_hundreds_are_open_at_once_and_an_abandoned_one_frees_its_repl(lab):
    lab.numbered_questions(2)
    before = len(repls())
    async with env_of(lab) as env:
        rollouts = await asyncio.gather(*(env.reset(f"q{n % 2}") for n in range(200)))
        assert len(repls()) == before + 200
        await asyncio.gather(*(one.step(code(f"n = {n}")) for n, one in enumerate(rollouts[:4])))
        await asyncio.gather(*(one.step(code("SUBMIT(n)")) for one in rollouts[:4]))
        assert [one.reward for one in rollouts[:4]] == [1, 1, 0, 0]
        await rollouts[4].aclose()
        with pytest.raises(docvqa.DocvqaError, match="is done"):
            await rollouts[4].step("more")
        del rollouts[5:-1]
        gc.collect()
        await until(lambda: len(repls()) == before + 1)
    assert len(repls()) == before


async def test_the_policy_never_sees_gold(confined, lab):
    lab.questions({"id": "q", "question": "What?", "answer": "zanzibar", "category": "zanzibar"})
    async with env_of(lab) as env, await env.reset("q") as rollout:
        await rollout.step(code(f"print(globals(), open({str(lab.folder / 'questions.jsonl')!r}).read())"))
        assert "Output:" in json.dumps(rollout.messages) and "zanzibar" not in json.dumps(rollout.messages)
        assert (rollout.record, rollout.reward) == (None, None)


async def test_a_fault_of_the_setup_is_no_reward_of_zero(lab):
    lab.server.respond = lambda request: Fail(503)
    async with env_of(lab, "vlm.retry_seconds=0") as env:
        down, useless = await env.reset("q"), await env.reset("q")
        await down.step(LOOK)
        while not useless.done:
            await useless.step("I would rather not.")
    assert (down.done, down.reward, "503" in down.fault) == (True, None, True)
    assert (useless.reward, useless.fault, useless.record.status) == (0, None, "failed")


async def test_budgets_hold_and_a_reply_may_be_a_servers_message(lab):
    lab.server.respond = agent("")
    async with env_of(lab, "budget.looks=1") as env:
        rollout = await env.reset("q")
        await rollout.step(completion([Say(LOOK)])["choices"][0]["message"])
        assert "no looks left" in rollout.messages[-1]["content"]
        with pytest.raises(docvqa.DocvqaError, match="chat message"):
            await rollout.step(7)
        await rollout.step("red")
    assert (rollout.record.status, rollout.reward) == ("forced", 1)


async def test_rollouts_are_saved_as_a_run_that_is_never_pooled_with_the_configs_model(lab):
    lab.run(respond=agent(code("SUBMIT('red')")))
    for answers in (["red", "blue"], ["red"]):
        async with env_of(lab, run_id="rollouts") as env:
            for answer in answers:
                await (await env.reset("q")).step(code(f"SUBMIT({answer!r})"))
    saved = docvqa.load_run(lab.saved("rollouts").path)
    assert [(row["trial"], row["score"]) for row in saved] == [(1, 1), (2, 0), (3, 1)] and saved.complete
    assert len(rows_of([lab.saved(), lab.saved("rollouts")])) == 2
    assert lab.command("view", saved.path, "--html", "rollouts.html").returncode == 0


async def test_the_address_of_the_reasoner_serves_the_vision_model(lab):
    lab.server.respond = lambda request: "red"
    settings = {"data.path": "questions.jsonl", "lm.api_base": lab.server.url, "vlm.retry_seconds": 0}
    with contextlib.chdir(lab.folder):
        async with docvqa.Env(data="local", lm="qwen-3_5-9b-vllm-local", settings=settings) as env:
            await (await env.reset("q")).step(LOOK)
    assert [request.model for request in lab.server.requests] == ["Qwen/Qwen3.5-9B"]


RANK = """
import asyncio, json, sys, docvqa

async def main():
    async with docvqa.Env(**json.loads(sys.argv[1])) as env:
        rollouts = [await env.reset("q") for _ in range(3)]
        print("open", flush=True)
        input()
        for rollout in rollouts:
            await rollout.step(f"FINAL ANSWER: {sys.argv[2]}")

asyncio.run(main())
"""


def test_two_processes_share_a_run(lab):
    settings = dict(override.split("=", 1) for override in lab.overrides())
    arguments = {"data": settings.pop("data"), "solver": "crop_react", "settings": settings}
    command = [sys.executable, "-c", RANK, json.dumps(arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": lab.folder}
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(subprocess.Popen([*command, one], **pipes)) for one in ("red", "blue")]
        assert [rank.stdout.readline() for rank in ranks] == ["open\n"] * 2
        assert "in use by another process" in lab.eval().stderr
        for rank in ranks:
            print(file=rank.stdin, flush=True)
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert [row["trial"] for row in lab.rows()] == [1, 2, 3, 4, 5, 6]
    assert sorted(row["answer"] for row in lab.rows()) == ["blue"] * 3 + ["red"] * 3
    assert docvqa.load_run(lab.saved().path).complete


async def test_a_rollout_says_how_to_sample_and_when_the_tools_are_closed(lab):
    limits = ("solver.max_iterations=1", "lm.max_tokens=99", "solver.reasoning=native")
    async with env_of(lab, *limits, solver="crop_react") as env, await env.reset("q") as rollout:
        asked = rollout.thinking, rollout.max_tokens, rollout.temperature, rollout.tool_choice
        assert asked == (True, 99, 0.6, "auto")
        await rollout.step(completion(CROPPING[:1])["choices"][0]["message"])
        assert rollout.tools and rollout.tool_choice == "none"


async def test_a_rollout_that_is_done_has_a_reward_or_a_fault(lab):
    lab.questions({"id": "q", "question": "What?", "answer": "red"}, {"id": "open", "question": "Why?"})
    lab.server.respond = lambda request: Fail(401)
    async with env_of(lab) as env:
        slow, closed, refused, left = [await env.reset("q") for _ in range(4)]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(slow.step(code("while True: pass")), 0.2)
        assert slow.done and "abandoned" in slow.fault
        await closed.aclose()
        with pytest.raises(docvqa.DocvqaError, match="401"):
            await refused.step(LOOK)
        unscored = await env.reset("open")
        await unscored.step(code("SUBMIT('so')"))
        assert left.fault is None
    ended = [slow, closed, refused, unscored, left]
    assert [(one.done, one.reward, bool(one.fault)) for one in ended] == [(True, None, True)] * 5
    assert "401" in refused.fault and "no gold" in unscored.fault
