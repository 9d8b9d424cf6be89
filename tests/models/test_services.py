"""What is particular to each service, as its documentation or source gives it."""

import asyncio
import itertools
import json
import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
from PIL import Image

import docvqa
from docvqa.core.errors import ContextOverflow, RequestRejected
from docvqa.core.messages import assistant, system, user
from docvqa.core.models import Request
from docvqa.pages import encode_image
from tests.models.chat import ask, square
from tests.models.shipped import shipped
from tests.models.test_providers import KEY, gemini_says, settings, use  # noqa: F401
from tests.support.lab import EYES, agent, answer_at_once, code, write_pdf
from tests.support.server import Fail, Raw, Say, completion, in_turn

# ruff: noqa: F811
GEMMA = {"max_soft_tokens": 1120}


def with_usage(usage, text="FINAL ANSWER: red"):
    return Raw(completion([Say(text)]) | {"usage": usage})


def claude_says(request):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 990, "output_tokens": 5}
    content = [{"type": "text", "text": "A"}]
    head = {"id": "m", "type": "message", "role": "assistant", "model": request.model}
    return Raw(head | {"content": content, "stop_reason": "end_turn", "usage": usage})


@pytest.mark.parametrize(
    "reply",
    [
        gemini_says(finish="RECITATION"),
        gemini_says(finish="SAFETY"),
        Raw({"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": {"promptTokenCount": 9}}),
    ],
)
async def test_geminis_own_forms_of_a_block(use, server, reply):
    server.respond = lambda request: reply
    assert (await use("gemini-3-flash-studio").complete(ask())).first.blocked


def test_without_usage_the_cost_is_unknown_and_a_ceiling_stops_the_run(lab):
    prices = ("solver=raw_vlm_multi_baseline", "vlm.input_price=1", "vlm.output_price=1")
    assert lab.run(*prices, respond=lambda request: with_usage(None)).summary.spent.cost is None
    stop = lab.run(*prices, "run_id=capped", "max_cost=5").stop
    assert stop.cause == "setup" and "max_cost cannot be kept" in stop.message


def test_with_the_users_own_key_on_openrouter_both_parts_count(lab):
    lab.numbered_questions(6)
    usage = {
        "prompt_tokens": 9,
        "cost": 0.01,
        "is_byok": True,
        "cost_details": {"upstream_inference_cost": 0.5},
    }
    router = ("vlm.model=openrouter/org/m", f"vlm.api_key={KEY}", "max_cost=0.6", "max_concurrency=1")
    report = lab.run("solver=raw_vlm_multi_baseline", *router, respond=lambda request: with_usage(usage))
    assert (report.stop.cause, len(lab.server.requests), report.summary.spent.cost) == ("cost", 2, 1.02)


@pytest.mark.parametrize(
    "said",
    [
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "the prompt is longer than the context length",
        "Image count 3 exceeds limit 2 per request.",
        "The prompt has 40009 tokens, but the model takes at most 8192, prompt and answer",
        "The prompt has 900 tokens, but the KV cache holds at most 512 tokens for a single request",
    ],
)
def test_an_overflow_in_any_wording_folds_the_history(lab, said):
    def last(request):
        return code("SUBMIT('red')") if "left out to save room" in request.text else Fail(400, said)

    assert lab.solve(agent(code("print(1)"), last)).answer == "red"


async def test_ollama_is_told_not_to_think_by_an_effort(use, server):
    await use("custom-ollama", "model=ollama/qwen3", "enable_thinking=false").complete(ask())
    assert settings(server.requests[0]) == {"model": "qwen3", "reasoning_effort": "none"}


async def test_a_server_that_refuses_n_gets_several_requests(connect, server):
    refusal = Fail(400, "n_cmpl cannot be greater than the number of slots, please increase -np")
    server.respond = lambda request: refusal if request.body.get("n") else "Yes"
    model = connect()
    assert [len((await model.complete(ask(n=3))).choices) for _ in range(2)] == [3, 3]
    assert len(server.requests) == 7


async def test_claude_gets_thinking_caching_and_no_n(use, server):
    server.respond = claude_says
    model = use("claude-sonnet-5_5-anthropic", f"api_key={KEY}", "enable_thinking=true", "supports_n=true")
    assert len((await model.complete(ask(n=2))).choices) == len(server.requests) == 2
    reply = await model.complete(
        Request([system("Rules"), user("a", square("red")), assistant("b"), user("c")])
    )
    sent = server.requests[-1].body
    assert sent["thinking"]["type"] in ("enabled", "adaptive")
    assert "cache_control" in sent["system"][-1] and "cache_control" in sent["messages"][-1]["content"][-1]
    assert reply.usage.cached_tokens == 990 and reply.usage.cost > 0
    assert max(encode_image(Image.new("RGB", (9000, 300)), model.images).size) <= 2000


async def test_bedrock_has_a_price(use, server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    usage = {"inputTokens": 1000, "outputTokens": 10, "totalTokens": 1010}
    output = {"message": {"role": "assistant", "content": [{"text": "A"}]}}
    server.respond = lambda request: Raw({"output": output, "stopReason": "end_turn", "usage": usage})
    model = use("claude-sonnet-5_5-bedrock")
    reply = await model.complete(ask("a", square("red")))
    assert server.requests[0].path.endswith("/converse")
    assert model.priced and reply.first.text == "A" and reply.usage.cost > 0


async def test_azure_takes_its_version_and_an_images_detail(use, server):
    model = use("gpt-6_2-sol-azure", f"api_key={KEY}", "api_version=2025-04-01-preview", "image_detail=high")
    await model.complete(ask("a", square("red")))
    [sent] = server.requests
    assert "/deployments/gpt-6.2-sol/" in sent.path and sent.path.endswith("api-version=2025-04-01-preview")
    assert sent.messages[0]["content"][1]["image_url"]["detail"] == "high"


def test_a_gemma_run_of_the_first_release_resumes_with_the_settings_that_it_stored(lab):
    gemma = ("solver=raw_vlm_multi_baseline", "vlm=gemma-4-31b-vllm-local")
    lab.run(*gemma, "vlm.extra_body=null", respond=answer_at_once("red"))
    # The first release had no such key.
    stored = lab.saved().path / "config.yaml"
    stored.write_text(stored.read_text().replace("  extra_body: null\n", ""))
    for trials in (2, 3):
        assert lab.run(*gemma, f"trials={trials}").summary.final == trials
    lab.run(*gemma, "run_id=new")
    assert [request.body.get("mm_processor_kwargs") for request in lab.server.requests] == [None] * 3 + [
        GEMMA
    ]


def test_the_organisers_protocol_has_high_effort_and_every_page(lab):
    write_pdf(lab.folder / "long.pdf", *"abcdefghijkl")
    lab.questions({"id": "q", "question": "What?", "document": "long.pdf"})
    gpt = ("vlm.model=openai/gpt-5.2", f"vlm.api_key={KEY}")
    lab.run("experiment=official-protocol", *gpt, respond=answer_at_once("red"))
    [sent] = lab.server.requests
    assert (sent.body["reasoning_effort"], len(sent.images)) == ("high", 12)


async def test_a_body_that_never_ends_is_refused(connect):
    def flood():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n")
            while True:
                connection.sendall(b" " * 2**20)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=flood, daemon=True).start()
        with pytest.raises(RequestRejected, match="longer than 32 MB"):
            await connect(api_base=f"http://127.0.0.1:{listener.getsockname()[1]}/v1").complete(ask())


async def test_any_option_can_be_sent_and_a_header_is_a_secret(connect, server, pool):
    extras = {"extra_body": {"provider": {"order": ["a"]}}, "extra_headers": {"X-Team": "team-secret-1"}}
    await connect(presence_penalty=1.5, **extras).complete(ask())
    [sent] = server.requests
    assert settings(sent) == {"model": "org/m", "presence_penalty": 1.5, "provider": {"order": ["a"]}}
    assert sent.headers["x-team"] == "team-secret-1" and "team-secret-1" in pool.secrets()


async def test_rpm_spaces_the_requests_of_all_roles(connect, server):
    models = [connect("lm", rpm=600), connect("vlm")]
    loop = asyncio.get_running_loop()
    start = loop.time()
    await asyncio.gather(*(model.complete(ask()) for model in itertools.islice(itertools.cycle(models), 5)))
    assert loop.time() - start >= 0.39


def test_a_model_needs_no_config_file_and_one_address_serves_both_roles(lab, monkeypatch):
    def respond(request):
        return "red" if request.images else code("SUBMIT(batch_look(pages[0], 'Colour?'))")

    lab.server.respond = respond
    address = lab.server.url.removesuffix("/v1")
    done = lab.command("ask", "page.png", "Colour?", "--lm", "ollama/qwen3-vl:8b", f"lm.api_base={address}")
    assert "Answer: red" in done.stdout, done.stderr
    assert [(request.path, request.model) for request in lab.server.requests] == [
        ("/v1/chat/completions", "qwen3-vl:8b")
    ] * 2
    monkeypatch.chdir(lab.folder)
    given = {"lm.api_base": lab.server.url}
    assert docvqa.ask("page.png", "Colour?", lm=f"sglang/org/{EYES}", settings=given).answer == "red"
    assert shipped("vlm", "gemma-4-e4b-vllm-local").extra_body == {"mm_processor_kwargs": GEMMA}


@pytest.mark.parametrize(
    "said",
    [
        "Request decoded media exceeds VLLM_MAX_MEDIA_REQUEST_DECODE_BYTES=715827880 (720000000 bytes).",
        "The decoder prompt contains a(n) image item with 16384 embedding tokens, which exceeds the "
        "pre-allocated encoder cache size 8192.",
        "The prompt's multimodal items need 9000 encoder cache tokens, more than the encoder cache size of",
        "This model's maximum context length is 8192 tokens. However, your prompt contains 9000 input tokens",
    ],
)
async def test_vllms_limits_are_overflows(use, server, said):
    server.respond = lambda request: Fail(400, said)
    with pytest.raises(ContextOverflow):
        await use("qwen-3_5-27b-vllm-local", role="vlm").complete(ask())


def test_without_vllms_flag_a_gemma_run_stops_at_once_and_names_it(lab):
    lab.numbered_questions(5)
    said = "Per-request mm_processor_kwargs are disabled. Start the server with --trust-request-mm-kwargs"
    gemma = ("lm=gemma-4-31b-vllm-local", "max_concurrency=1")
    stop = lab.run(*gemma, respond=lambda request: Fail(400, said)).stop
    assert (stop.cause, len(lab.server.requests)) == (
        "setup",
        1,
    ) and "--trust-request-mm-kwargs" in stop.message


def test_a_reply_that_a_full_context_cut_short_is_an_overflow(lab):
    def last(request):
        full = Say("I will", finish_reason="length", prompt_tokens=32_700, completion_tokens=68)
        return code("SUBMIT('red')") if "left out to save room" in request.text else full

    record = lab.solve(agent(code("print(1)"), last))
    assert (record.answer, record.turns, record.trouble.cut_off) == ("red", 2, 0)


@pytest.mark.parametrize("lm", ["qwen-3_5-27b-vllm-local", "gemma-4-31b-vllm-local"])
@pytest.mark.parametrize("context", [262_144, 8192])
def test_a_reasoner_that_repeats_itself_has_a_turn_cut_off(lab, lm, context):
    def repeat(request):
        written = min(request.body["max_tokens"], context - 2000)
        return Say("again " * 9, finish_reason="length", prompt_tokens=2000, completion_tokens=written)

    record = lab.solve(agent(repeat, code("SUBMIT('red')")), f"lm={lm}")
    assert (record.answer, record.trouble.cut_off) == ("red", 1)


@pytest.mark.parametrize("name", ["gpt-5_2-openai", "custom-azure"])
async def test_gpt_thinks_when_thinking_is_switched_on(use, server, name):
    model = use(name, f"api_key={KEY}", *(["model=azure/gpt-5.2"] if "azure" in name else []))
    await model.complete(ask(thinking=True))
    await model.complete(ask())
    assert [request.body.get("reasoning_effort") for request in server.requests] == ["medium", None]


def test_gpt_6_gets_its_reasoning_back_with_the_results_of_its_calls(lab):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    arguments = json.dumps({"image": "page_0", "box": [0, 0, 500, 500]})
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "crop", "arguments": arguments}

    def says(text, phase):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        head = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        return head | {"content": content, "phase": phase}

    def responds(*output):
        usage = {"input_tokens": 9, "output_tokens": 5, "total_tokens": 14}
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6.2-sol"}
        return Raw(head | {"status": "completed", "output": list(output), "usage": usage})

    replies = (
        responds(thought, says("Closer.", "commentary"), call),
        responds(says("FINAL ANSWER: red", "final_answer")),
    )
    gpt = ("lm=gpt-6_2-sol-openai", "lm.model=openai/gpt-6.2-sol", f"lm.api_key={KEY}", "lm.retry_seconds=0")
    # litellm takes the Responses route by itself at OpenAI, and at another address only with an effort.
    gpt += ("lm.reasoning_effort=medium",)
    assert lab.solve(in_turn(*replies), "solver=crop_react", *gpt).answer == "red"
    assert lab.server.requests[1].path == "/v1/responses"
    items = lab.server.requests[1].body["input"]
    after = items[items.index(thought) + 1 :]
    assert [item["type"] for item in after[:3]] == ["message", "function_call", "function_call_output"]
    assert after[0]["phase"] == "commentary"


async def test_bedrock_is_not_sent_over_20_images_in_a_message(use, server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    usage = {"inputTokens": 1000, "outputTokens": 10, "totalTokens": 1010}
    output = {"message": {"role": "assistant", "content": [{"text": "A"}]}}
    server.respond = lambda request: Raw({"output": output, "stopReason": "end_turn", "usage": usage})
    model, twenty, one = use("claude-sonnet-5_5-bedrock"), user(*[square("red")] * 20), user(square("red"))
    await model.complete(Request([twenty, assistant("More."), one]))
    with pytest.raises(ContextOverflow, match="20 images in a message, and this one has 21"):
        await model.complete(Request([twenty, one]))
    assert len(server.requests) == 1


async def test_under_ones_own_prices_a_cache_write_costs_a_quarter_more(use, server):
    reply = claude_says(SimpleNamespace(model="claude"))
    reply.body["usage"]["cache_creation_input_tokens"] = 2000
    server.respond = lambda request: reply
    prices = ("input_price=4", "cached_input_price=1", "output_price=10")
    usage = (await use("claude-sonnet-5_5-anthropic", f"api_key={KEY}", *prices).complete(ask())).usage
    assert usage.cost == pytest.approx((10 * 4 + 2000 * 5 + 990 * 1 + 5 * 10) / 1e6)


async def test_a_server_without_room_for_the_fallback_limit_is_asked_without_it(use, server):
    refusal = Fail(400, "maximum context length is 8192 tokens. However, you requested 16384 output tokens")
    server.respond = lambda request: refusal if "max_tokens" in request.body else "Yes"
    assert (await use("qwen-3_5-27b-vllm-local").complete(ask())).first.text == "Yes"
    with pytest.raises(docvqa.DocvqaError, match=r"lower lm\.max_tokens"):
        await use("qwen-3_5-27b-vllm-local", "max_tokens=16384").complete(ask())
