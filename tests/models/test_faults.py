"""Retries, permanent errors, limits and replicas, alike through both clients."""

import asyncio
import threading
import time
from email.utils import formatdate

import pytest

from docvqa.core.errors import ContextOverflow, EndpointDown, RequestRejected, SetupError
from tests.models.chat import ask
from tests.support.server import Drop, Fail, Raw, Say, ScriptedServer, completion, in_turn
from tests.support.waiting import until

KEY = "sk-test-0123456789"
LM_STUDIO_OVERFLOW = "The number of tokens to keep from the initial prompt is greater than the context length"
ALIBABA_THROTTLE = "You exceeded your current quota. See https://example.invalid/error-code#token-limit"


def quota(name):
    """Gemini's answer when the quota of that name is used up."""
    details = [{"violations": [{"quotaId": name}]}]
    return Raw({"error": {"code": 429, "message": "You exceeded your quota", "details": details}}, 429)


async def test_passing_faults_are_retried_with_one_warning(connect, server, caplog, capfd):
    faults = {
        **{str(status): Fail(status) for status in (408, 409, 429, 500, 502, 503, 529)},
        "rate": Fail(429, "You exceeded your current quota, please check your plan and billing details."),
        "in flight": Raw(
            {"error": {"message": "Wait", "code": 402, "metadata": {"reason": "in_flight_budget_exhausted"}}},
            402,
            {"Retry-After": "0"},
        ),
        "alibaba": Fail(429, ALIBABA_THROTTLE, code="insufficient_quota"),
        "per minute": quota("GenerateRequestsPerMinutePerProjectPerModel"),
        "drop": Drop(),
        "half": Drop(midway=True),
        "html": Raw(),
        "empty": Raw(b""),
        "list": Raw([1]),
        "gateway": Raw(b"<html>Bad Gateway</html>", 502),
        "error": Raw({"error": {"message": "Provider returned error", "code": 502}}),
        "error without code": Raw({"error": "overloaded"}),
        "no choices": Raw({**completion([Say()]), "choices": []}),
        "no message": Raw({**completion([Say()]), "choices": [{"index": 0}]}),
        "aborted": Raw(completion([Say("half an ans", finish_reason="abort")])),
        "failed": Raw(completion([Say("half an ans", finish_reason="error")])),
    }
    scripts = {name: in_turn(fault, name) for name, fault in faults.items()}
    server.respond = lambda request: scripts[request.text](request)
    model = connect()
    replies = await asyncio.gather(*(model.complete(ask(name)) for name in faults), return_exceptions=True)
    assert [getattr(reply, "first", None) and reply.first.text for reply in replies] == list(faults), replies
    assert {reply.usage.calls for reply in replies} == {1}
    assert len(server.requests) == 2 * len(faults)
    assert ["Retrying" in record.message for record in caplog.records] == [True]
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("fault", "kind", "advice"),
    [
        (Fail(401, f"Incorrect API key provided: {KEY}"), SetupError, "HOSTED_VLLM_API_KEY or vlm.api_key"),
        (Fail(403), SetupError, "api_key"),
        (Fail(400, "API key not valid. Please pass a valid API key."), SetupError, "api_key"),
        (Fail(404, "The model `org/m` does not exist.\nSorry."), SetupError, "vlm.model"),
        (Fail(400, "org/m is not a valid model ID"), SetupError, "vlm.model"),
        (Fail(402), SetupError, "credit"),
        (Fail(429, "You exceeded your current quota", code="insufficient_quota"), SetupError, "credit"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'), SetupError, "tool-choice"),
        (Fail(400, "This model's maximum context length is 8192 tokens."), ContextOverflow, "8192"),
        (Fail(400, "This endpoint's maximum context length is 16384 tokens"), ContextOverflow, "16384"),
        (Fail(400, "Too long.", code="context_length_exceeded"), ContextOverflow, "Too long"),
        (Fail(500, "The decoder prompt is longer than the maximum model length of 8"), ContextOverflow, "8"),
        (Fail(400, "At most 4 image(s) may be provided in one prompt."), ContextOverflow, "4 image"),
        (
            Fail(400, "The input token count exceeds the maximum number of tokens allowed"),
            ContextOverflow,
            "",
        ),
        (Raw(b"<html>Request Entity Too Large</html>", 413), ContextOverflow, "413"),
        (Raw({"error": {"message": "maximum context length is 9", "code": 400}}), ContextOverflow, "9"),
        (Fail(429, "Request too large for gpt-5 on tokens per min"), RequestRejected, "too large"),
        (Fail(400, LM_STUDIO_OVERFLOW), ContextOverflow, "greater"),
        (Fail(400, "the prompt is longer than the context length currently available"), ContextOverflow, ""),
        (Fail(400, "Image count 3 exceeds limit 2 per request."), ContextOverflow, "limit 2"),
        (Fail(400, "Image count 1 exceeds limit 0 per request."), SetupError, "takes images as vlm"),
        (Fail(500, "image input is not supported - hint: provide the mmproj"), SetupError, "takes images"),
        (Fail(400, "registry.ollama.ai/library/m:latest does not support tools"), SetupError, "tools"),
        (quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), SetupError, "daily quota"),
        (Fail(400, "cannot identify image file"), RequestRejected, "cannot identify image file"),
        (Fail(422), RequestRejected, "422"),
    ],
)
async def test_lasting_faults_fail_at_once_in_one_line(connect, server, fault, kind, advice):
    server.respond = lambda request: fault
    with pytest.raises(kind) as raised:
        await connect("vlm", api_key=KEY, retry_seconds=1).complete(ask())
    message = str(raised.value)
    assert advice in message
    assert "\n" not in message
    assert KEY not in message
    assert len(server.requests) == 1


async def test_retry_after_is_obeyed_and_frees_the_slot(connect, server):
    script = in_turn(Fail(429, headers={"Retry-After": "1"}), "ok")
    server.respond = script
    model = connect(max_in_flight=1)
    await asyncio.gather(model.complete(ask("first")), model.complete(ask("second")))
    first, second, again = server.requests
    assert again.text == first.text != second.text
    assert again.time - first.time >= 1


@pytest.mark.parametrize(
    "fault",
    [
        Fail(429, headers={"Retry-After": "3600"}),
        Fail(503, headers={"Retry-After": formatdate(time.time() + 86400, usegmt=True)}),
        Raw({"error": {"message": "Quota", "details": [{"retryDelay": "3600s"}]}}, 429),
    ],
)
async def test_a_wait_beyond_our_patience_is_not_begun(connect, server, fault):
    server.respond = lambda request: fault
    with pytest.raises(EndpointDown):
        await connect().complete(ask())
    assert len(server.requests) == 1


async def test_an_endpoint_that_stays_down(connect, server, caplog):
    server.respond = lambda request: Fail(500, f"no luck for {KEY}")
    with pytest.raises(EndpointDown, match=r"HTTP 500: no luck for \[redacted\]"):
        await connect(api_key=KEY, retry_seconds=0.2).complete(ask())
    assert len(server.requests) >= 2
    assert KEY not in caplog.text


async def test_a_server_that_is_not_up_yet_is_named_and_awaited(connect, server, caplog):
    server.stop()
    call = asyncio.create_task(connect().complete(ask()))
    await until(lambda: caplog.records)
    assert "Is the server running?" in caplog.text
    assert "HOSTED_VLLM_API_BASE" in caplog.text
    server.start()
    assert (await call).first.text == "ok"


async def test_a_silent_server_times_out(connect, server):
    release = threading.Event()
    server.respond = lambda request: str(release.wait(30))
    with pytest.raises(EndpointDown, match=r"lm\.timeout=0\.1"):
        await connect(timeout=0.1, retry_seconds=0).complete(ask())
    release.set()


async def test_roles_on_one_endpoint_share_the_smaller_limit(connect, server):
    three = threading.Barrier(3, timeout=30)

    def respond(request):
        three.wait()
        time.sleep(0.05)
        return "ok"

    server.respond = respond
    models = [connect("lm", max_in_flight=8), connect("vlm", max_in_flight=3, api_base=server.url + "/")]
    await asyncio.gather(*(model.complete(ask()) for model in models * 6))
    assert server.peak_in_flight == 3


async def test_a_cancelled_request_gives_its_slot_back(connect, server):
    release = threading.Event()
    server.respond = lambda request: str(request.text == "quick" or release.wait(30))
    model = connect(max_in_flight=1)
    calls = [asyncio.create_task(model.complete(ask())) for _ in range(2)]
    await until(lambda: server.requests)
    for call in calls:
        call.cancel()
    assert (await model.complete(ask("quick"))).first.text == "True"
    assert len(server.requests) == 2
    release.set()


async def test_an_affinity_sticks_to_a_replica_and_moves_when_it_fails(connect):
    with ScriptedServer(lambda request: "a") as a, ScriptedServer(lambda request: "b") as b:
        model = connect(api_base=[a.url, b.url])

        async def homes(affinities):
            return "".join([(await model.complete(ask(affinity=name))).first.text for name in affinities])

        assert await homes("1234" + "4321") == "abab" + "baba"
        a.stop()
        assert await homes("15") == "bb"
        a.start()
        assert await homes("13") == "ba"
