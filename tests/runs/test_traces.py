import base64
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.lab import agent, code, submit_output
from tests.support.server import Say, in_turn
from tests.tools.servers import over_stdio

pytestmark = pytest.mark.real
SCRIPT = agent(code("print(batch_look(pages[0].crop((0, 0, 99, 99)), 'Colour?'))"), submit_output)


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts.append((self.path, self.headers["authorization"], body))
        self.server.answering.wait()
        self.server.headers.append(dict(self.headers.items()))
        self.send_response(self.server.status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def collecting():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.posts, server.answering = [], threading.Event()
        server.headers, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def collector():
    with collecting() as server:
        yield server


def spans_of(collector):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    sent = [ExportTraceServiceRequest.FromString(body) for *_, body in collector.posts]
    return [
        span
        for one in sent
        for source in one.resource_spans
        for scope in source.scope_spans
        for span in scope.spans
    ]


def test_a_span_for_the_episode_each_step_and_each_call(lab, collector, monkeypatch):
    collector.answering.set()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    lab.solve(SCRIPT)
    spans = spans_of(collector)
    names = {span.span_id: span.name for span in spans}
    assert sorted((span.name, names.get(span.parent_span_id, "")) for span in spans) == [
        *[("call", "step")] * 3, ("episode", ""), *[("step", "episode")] * 2,
    ]  # fmt: skip
    assert collector.posts[0][0] == "/v1/traces" and b"hosted_vllm/eyes" in collector.posts[0][2]


@pytest.mark.parametrize(("settings", "has_text"), [((), False), (("trace_text=[otlp]",), True)])
def test_text_goes_only_to_a_collector_that_the_config_names(lab, collector, monkeypatch, settings, has_text):
    collector.answering.set()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    lab.solve(
        agent(code("print(batch_look(pages[0], 'Sum?'))"), submit_output, eyes=lambda r: "Owed 912"),
        *settings,
    )
    sent = b"".join(body for *_, body in collector.posts)
    assert b"hosted_vllm/eyes" in sent
    assert [text in sent for text in (b"Which colour", b"Sum?", b"Owed 912")] == [has_text] * 3


def test_langfuse_from_its_three_variables(lab, collector, monkeypatch):
    collector.answering.set()
    for name, value in {
        "HOST": collector.url,
        "PUBLIC_KEY": "pk-lf-1",
        "SECRET_KEY": "sk-lf-22222222",
    }.items():
        monkeypatch.setenv(f"LANGFUSE_{name}", value)
    lab.solve(lambda request: code("SUBMIT('sk-lf-22222222')"), "trace_text=[langfuse]")
    path, authorization, body = collector.posts[0]
    assert path == "/api/public/otel/v1/traces" and b"SUBMIT" in body and b"sk-lf-2" not in body
    assert base64.b64decode(authorization.removeprefix("Basic ")) == b"pk-lf-1:sk-lf-22222222"


def test_a_collector_that_never_answers_does_not_hold_up_the_run(lab, collector):
    lab.server.respond = SCRIPT
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "100000"}
    done = lab.eval(env=env)
    assert done.returncode == 0 and "collector is slow or down" in done.stderr


def test_an_mcp_tool_is_traced_under_a_solver_with_no_vision_model(lab, collector):
    collector.answering.set()
    lab.server.respond = in_turn(Say(tool_calls=[("ocr", {"image": "page_0"})]), "FINAL ANSWER: red")
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    done = lab.eval("solver=crop_react", "+tool=ocr", *over_stdio(lab), env=env)
    assert done.returncode == 0 and "Traceback" not in done.stderr
    spans = [{a.key: a.value.string_value for a in span.attributes} for span in spans_of(collector)]
    assert [span["docvqa.purpose"] for span in spans if "docvqa.purpose" in span] == [
        "step",
        "mcp:ocr",
        "step",
    ]


def test_a_call_to_a_named_model_is_traced_under_its_name(lab, collector, monkeypatch):
    collector.answering.set()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    second = ["+vlm@models.second=gemma-4-31b-vllm-local", f"models.second.api_base={lab.server.url}"]
    lab.solve(SCRIPT, *second, "solver.tools.batch_look.role=second")
    calls = [{a.key: a.value.string_value for a in span.attributes} for span in spans_of(collector)]
    [look] = [call for call in calls if call.get("docvqa.role") == "second"]
    assert look["gen_ai.request.model"] == "hosted_vllm/google/gemma-4-31B-it"


def test_each_collector_gets_its_own_headers_and_a_refusal_is_said_once(lab, collector):
    lab.numbered_questions(3)
    lab.server.respond = lambda request: code("SUBMIT(1)")
    with collecting() as langfuse:
        for server in (collector, langfuse):
            server.answering.set()
        langfuse.status = 401
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "x-team=team-0123456789",
            "OTEL_SERVICE_NAME": "nightly",
            "OTEL_RESOURCE_ATTRIBUTES": "site=cellar",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2",
            "LANGFUSE_HOST": langfuse.url,
            "LANGFUSE_PUBLIC_KEY": "pk-lf-1",
            "LANGFUSE_SECRET_KEY": "sk-lf-22222222",
        }
        done = lab.eval(env=env)

    def credentials(server):
        return {name.lower() for headers in server.headers for name in headers} & {"x-team", "authorization"}

    assert (credentials(collector), credentials(langfuse)) == ({"x-team"}, {"authorization"})
    [warning] = [line for line in done.stderr.splitlines() if "are lost" in line]
    assert len(langfuse.posts) > 1 and "langfuse" in warning and "401" in warning and done.returncode == 0
    assert b"nightly" in collector.posts[0][2] and b"cellar" in collector.posts[0][2]


@pytest.mark.parametrize(
    "setting", ["OTEL_TRACES_EXPORTER=none", "OTEL_SDK_DISABLED=true", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"]
)
def test_the_standard_switches_are_obeyed(lab, collector, monkeypatch, setting):
    collector.answering.set()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv(*setting.split("="))
    assert lab.solve(SCRIPT).answer == "red" and not collector.posts
