"""The request that each provider family is sent, from its shipped config."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from docvqa.core.errors import ContextOverflow, SetupError
from docvqa.core.messages import ChatMessage, user
from docvqa.core.models import Options, Request
from docvqa.models import ModelConfig
from tests.models.chat import CROP, ask, square
from tests.models.shipped import CONFIGS, shipped
from tests.support.server import Fail, Raw, Say, ScriptedServer, completion, in_turn

KEY = "dummy-key-0123456789"


@pytest.fixture
def use(pool, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    for name in ("OPENAI", "OPENROUTER", "GEMINI", "VERTEXAI"):
        monkeypatch.setenv(f"{name}_BASE_URL" if name == "OPENAI" else f"{name}_API_BASE", server.url)
    monkeypatch.setenv("AWS_BEDROCK_RUNTIME_ENDPOINT", server.url)

    def use(name, *overrides, role="lm"):
        return pool.connect(
            shipped(role, name, f"api_base={server.url}", "retry_seconds=2", *overrides), role
        )

    return use


def gemini_says(*parts, finish="STOP"):
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 40, "thoughtsTokenCount": 60}
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}
    return Raw({"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": 1100}})


async def answer_a_call(model):
    choice = (await model.complete(ask(tools=[CROP]))).first
    turn = ChatMessage("assistant", (), tool_calls=choice.tool_calls, replay=choice.replay)
    result = ChatMessage("tool", ("done",), tool_call_id=choice.tool_calls[0].id)
    await model.complete(Request([user("hello"), turn, result], Options(tools=[CROP])))


def settings(request):
    return {name: value for name, value in request.body.items() if name != "messages"}


async def test_vllm(pool, server, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
    await pool.connect(shipped("vlm", "qwen-3_5-27b-vllm-local"), "vlm").complete(ask())
    assert "authorization" not in server.requests[0].headers
    assert settings(server.requests[0]) == {
        "model": "Qwen/Qwen3.5-27B",
        "temperature": 0.3,
        "top_k": 20,
        "max_tokens": 16384,
        "chat_template_kwargs": {"enable_thinking": False},
    }


@pytest.mark.parametrize("client", ["auto", "litellm"])
async def test_custom(use, server, client):
    await use("custom-openai", "model=custom_openai/org/m", f"client={client}").complete(ask())
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert settings(server.requests[0]) == {"model": "org/m"}


@pytest.mark.parametrize(("name", "least"), [("gpt-5", "minimal"), ("gpt-5.2", "none")])
async def test_openai(use, server, name, least):
    model = use("gpt-5_2-openai", f"model=openai/{name}", f"least_effort={least}")
    reply = await model.complete(ask("a", square("red"), max_tokens=64, temperature=0, thinking=False))
    [sent] = server.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    expected = {"model": name, "max_completion_tokens": 64, "reasoning_effort": least}
    assert settings(sent) == expected
    assert model.priced
    assert reply.usage.cost > 0


async def test_openai_out_of_credit_is_not_retried(use, server):
    server.respond = lambda request: Fail(429, "You exceeded your current quota", code="insufficient_quota")
    with pytest.raises(SetupError, match="out of credit"):
        await use("gpt-5_2-openai").complete(ask())
    assert len(server.requests) == 1


async def test_a_key_that_the_provider_lacks_is_named(use, server):
    with pytest.raises(SetupError, match="top_p"):
        await use("gpt-5_2-openai", "model=openai/gpt-5", "top_p=0.5").complete(ask())
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gemini-3_1-pro", {"model": "google/gemini-3.1-pro-preview", "reasoning": {"effort": "high"}}),
        ("qwen-3_5-27b", {"model": "qwen/qwen3.5-27b", "top_k": 20, "reasoning": {"enabled": False}}),
    ],
)
async def test_openrouter(use, server, name, expected):
    body = completion([Say("A", reasoning="hm")])
    body["usage"]["cost"] = 0.125
    server.respond = lambda request: Raw(body)
    model = use(f"{name}-openrouter")
    reply = await model.complete(ask("a", square("red")))
    [sent] = server.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert expected.items() <= sent.body.items()
    assert len(sent.images) == 1
    assert (reply.first.reasoning, reply.usage.cost, model.priced) == ("hm", 0.125, True)


async def test_openrouter_gets_its_reasoning_details_back(use, server):
    details = [{"type": "reasoning.encrypted", "data": "c2lnbmVk", "id": "r1"}]
    body = completion([Say(None, tool_calls=[("crop", {"x": 1})])])
    body["choices"][0]["message"]["reasoning_details"] = details
    server.respond = in_turn(Raw(body), "ok")
    await answer_a_call(use("gemini-3-flash-openrouter"))
    assert server.requests[1].messages[1]["reasoning_details"] == details


async def test_gemini_studio(use, server):
    server.respond = lambda request: gemini_says({"text": "hm", "thought": True}, {"text": "A"})
    model = use("gemini-3_1-pro-studio")
    reply = await model.complete(ask("a", square("red")))
    [sent] = server.requests
    assert sent.path == "/v1/models/gemini-3.1-pro-preview:generateContent"
    assert sent.headers["x-goog-api-key"] == KEY
    assert sent.body["generationConfig"]["temperature"] == 1
    assert sent.body["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "high"
    assert sent.body["contents"][0]["parts"][1]["inline_data"]["mime_type"] == "image/png"
    assert (reply.first.text, reply.first.reasoning) == ("A", "hm")
    assert (reply.usage.output_tokens, reply.usage.reasoning_tokens) == (100, 60)
    assert model.priced
    assert reply.usage.cost > 0


@pytest.mark.parametrize("name", sorted(path.stem for path in CONFIGS.glob("lm/gemini-*-studio.yaml")))
@pytest.mark.parametrize("thinking", [None, False])
async def test_every_gemini_takes_its_efforts(use, server, name, thinking):
    server.respond = lambda request: gemini_says(finish="MAX_TOKENS")
    model = use(name)
    reply = await model.complete(ask(thinking=thinking))
    assert "thinkingConfig" in server.requests[0].body["generationConfig"]
    assert (reply.first.text, reply.first.cut_off) == ("", True)
    assert model.priced == (reply.usage.cost is not None)


async def test_gemini_gets_its_thought_signature_back(use, server):
    call = {"functionCall": {"name": "crop", "args": {"x": 1}}, "thoughtSignature": "c2lnbmVk"}
    server.respond = in_turn(gemini_says(call), gemini_says({"text": "A"}))
    await answer_a_call(use("gemini-3-flash-studio"))
    assert [part.get("thoughtSignature") for part in server.requests[1].body["contents"][1]["parts"]][-1] == (
        "c2lnbmVk"
    )


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("API key not valid. Please pass a valid API key.", SetupError),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8).", ContextOverflow),
    ],
)
async def test_gemini_errors(use, server, message, kind):
    server.respond = lambda request: Fail(400, message)
    with pytest.raises(kind, match=message[:15]):
        await use("gemini-3-flash-studio").complete(ask())


@pytest.fixture
def token_server(monkeypatch, tmp_path):
    """A service account, made up here, whose tokens come from loopback."""
    with ScriptedServer(lambda request: Raw({"access_token": "dummy-token", "expires_in": 3600})) as server:
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {"type": "service_account", "client_email": "a@b.invalid", "private_key": key.decode()}
        (tmp_path / "account.json").write_text(json.dumps({**account, "token_uri": f"{server.url}/token"}))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        # litellm keeps tokens by project.
        monkeypatch.setenv("VERTEXAI_PROJECT", f"p{server.port}")
        monkeypatch.setenv("VERTEXAI_LOCATION", "global")
        yield server


async def test_vertex(use, server, token_server):
    server.respond = lambda request: gemini_says({"text": "A"})
    model = use("gemini-3-flash-vertex", role="vlm")
    reply = await model.complete(ask("a", square("red")))
    [sent] = server.requests
    assert sent.path == (
        f"/v1/projects/p{token_server.port}/locations/global"
        "/publishers/google/models/gemini-3-flash-preview:generateContent"
    )
    assert sent.headers["authorization"] == "Bearer dummy-token"
    assert (reply.first.text, model.priced) == ("A", True)
    assert reply.usage.cost > 0


async def test_vertex_with_revoked_credentials(use, server, token_server):
    token_server.respond = lambda request: Raw({"error": "invalid_grant"}, 400)
    with pytest.raises(SetupError, match="gcloud auth application-default login"):
        await use("gemini-3-flash-vertex").complete(ask())


@pytest.mark.parametrize(
    ("name", "overrides", "needed"),
    [
        ("gemini-3-flash-openrouter", [], "OPENROUTER_API_KEY"),
        ("gemini-3-flash-studio", [], "GEMINI_API_KEY"),
        ("gemini-3-flash-vertex", [], "VERTEXAI_PROJECT and VERTEXAI_LOCATION"),
        ("gpt-5_2-openai", [], "OPENAI_API_KEY"),
        ("gpt-5_2-openai", ["api_key='sk-abc…'"], "stray character"),
        ("custom-openai", [], "vlm.model=custom_openai/NAME"),
        ("custom-openai", ["model=custom_openai/m"], "OPENAI_BASE_URL"),
    ],
)
def test_what_is_missing_is_named_before_any_call(pool, name, overrides, needed):
    with pytest.raises(SetupError, match=needed) as raised:
        pool.connect(shipped("vlm", name, *overrides), "vlm")
    assert "\n" not in str(raised.value)


async def test_an_unknown_provider_is_named(use, server):
    with pytest.raises(SetupError, match="no provider 'Qwen'"):
        await use("qwen-3_5-27b-vllm-local", "model=Qwen/Qwen3.5-27B").complete(ask())


def test_secrets_are_the_keys_in_use_but_no_placeholders(use, pool, server):
    use("gemini-3-flash-openrouter")
    use("qwen-3_5-4b-vllm-local", "api_key=EMPTY")
    use("qwen-3_5-4b-vllm-local", "api_key=12345678")
    pool.connect(
        ModelConfig(model="hosted_vllm/m", api_base=server.url.replace("//", "//me:hunter22@")), "lm"
    )
    assert pool.secrets() == {KEY, "12345678", "hunter22", "bWU6aHVudGVyMjI"}


async def test_a_proxy_serves_other_hosts_but_not_this_one(pool, server, monkeypatch):
    with ScriptedServer(lambda request: "by proxy") as proxy:
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.port}")
        urls = ["http://gpu.invalid/v1", server.url]
        models = [pool.connect(ModelConfig(model="hosted_vllm/m", api_base=url), "lm") for url in urls]
        assert [(await model.complete(ask())).first.text for model in models] == ["by proxy", "ok"]


async def test_more_than_a_hundred_requests_can_be_in_flight(use, server):
    everyone = threading.Barrier(120, timeout=30)
    server.respond = lambda request: str(everyone.wait())
    model = use("qwen-3_5-4b-vllm-local", "max_in_flight=120")
    await asyncio.gather(*(model.complete(ask()) for _ in range(120)))
    assert server.peak_in_flight == 120


def test_vllm_needs_no_large_library(server):
    command = [sys.executable, "-m", "tests.models.call_once", server.url]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert len(server.requests) == 1
    assert "aiohttp" in done.stdout.split()
    assert not {"litellm", "openai", "torch"} & set(done.stdout.split())
