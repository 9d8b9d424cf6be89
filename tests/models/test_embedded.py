import asyncio

import pytest
from PIL import Image, ImageDraw, ImageFont

from docvqa.core.errors import ContextOverflow, EndpointDown, SetupError
from docvqa.core.messages import assistant, system, user
from docvqa.core.models import Options, Request
from docvqa.models import ModelPool
from tests.models.chat import CROP, ask, encoded
from tests.models.shipped import shipped
from tests.support.waiting import started_by, until

pytestmark = [pytest.mark.real, pytest.mark.own_processes]

NAME = "smolvlm2-500m-embedded"


def workers():
    return started_by(None, "docvqa.models.embedded_worker")


async def a_worker():
    return (await until(workers))[0]


def code_for(label):
    return f'hit = search("{label}")[0]\nprint(hit["box"])'


def chat_about(label):
    turns = [system("Answer with Python code.")]
    for example in ("invoice number", "total weight"):
        turns += user(f"Find the {example}."), assistant(code_for(example))
    return Request([*turns, user(f"Find the {label}.")], Options(max_tokens=40))


async def test_one_loaded_model_serves_both_roles(pool):
    lm, vlm = (pool.connect(shipped(role, NAME), role) for role in ("lm", "vlm"))
    image = Image.new("RGB", (400, 120), "white")
    ImageDraw.Draw(image).text((20, 30), "Code: 48213", fill="black", font=ImageFont.load_default(48))

    look = await vlm.complete(ask(encoded(image), "What is the code in this <image>?"))
    assert "48213" in look.first.text
    assert not look.first.cut_off
    assert look.usage.input_tokens > 64

    abandoned = asyncio.create_task(lm.complete(ask("Tell a long story.")))
    await asyncio.sleep(0.1)
    abandoned.cancel()

    first, second = [await lm.complete(chat_about(label)) for label in ("due date", "serial number")]
    assert (first.first.text, second.first.text) == (code_for("due date"), code_for("serial number"))

    verdict = await lm.complete(ask("Is ice cold? Yes or No.", logprobs=True, max_tokens=1))
    logprobs = verdict.first.first_token_logprobs
    assert max(logprobs, key=logprobs.get).strip() == verdict.first.text
    assert (verdict.first.cut_off, verdict.usage.output_tokens) == (True, 1)

    draws = await lm.complete(ask("Say anything.", n=4, temperature=2, max_tokens=4))
    assert len(draws.choices) == 4
    assert len({choice.text for choice in draws.choices}) > 1

    with pytest.raises(ContextOverflow):
        await lm.complete(ask("word " * 20_000))
    with pytest.raises(SetupError, match="tool calls"):
        await lm.complete(ask(tools=[CROP]))
    assert len(workers()) == 1


async def test_a_crash_costs_one_request_and_no_process_outlives_the_pool(tmp_path):
    async with ModelPool() as pool:
        model = pool.connect(shipped("lm", NAME, f"model=embedded/{tmp_path}"), "lm")
        call = asyncio.create_task(model.complete(ask()))
        (await a_worker()).kill()
        with pytest.raises(EndpointDown, match="memory"):
            await call
        call = asyncio.create_task(model.complete(ask()))
        worker = await a_worker()
        call.cancel()
    assert not worker.is_running()


async def test_a_folder_without_a_model_is_a_setup_error(pool, tmp_path):
    model = pool.connect(shipped("lm", NAME, f"model=embedded/{tmp_path}"), "lm")
    with pytest.raises(SetupError, match=f"Cannot load embedded/{tmp_path}"):
        await model.complete(ask())
