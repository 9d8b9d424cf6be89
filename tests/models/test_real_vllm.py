"""Against vLLM's own front end, which takes or refuses a request as the server does. See `make test-vllm`.

It needs no GPU, and generates nothing. It is started with the manual's flags, on SmolVLM under the names
of the shipped models, so their own chat templates and image processors are not tested.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from PIL import Image

from docvqa.core.errors import ContextOverflow
from docvqa.core.messages import ChatMessage, ToolCall, user
from docvqa.core.models import Options, Request
from tests.models.chat import CROP, ask, encoded, square
from tests.models.shipped import CONFIGS, shipped
from tests.support.lab import ROOT, answer_at_once, solver_names, write_pdf
from tests.support.server import Raw, Say
from tests.tools.servers import free_ports, serving

VLLM = os.environ.get("VLLM_PROGRAM")
if not VLLM:
    # It takes 9 GB, so CI leaves it out.
    pytest.skip("run by `make test-vllm`", allow_module_level=True)

NAMES = sorted(path.stem for path in CONFIGS.glob("lm/*-vllm-local.yaml"))
QWEN, GEMMA = "qwen-3_5-27b-vllm-local", "gemma-4-31b-vllm-local"
MOST_TOKENS, MOST_IMAGES = 20_000, 100
MANUAL = (ROOT / "docs/models.md").read_text().replace("\\\n", "")
COMMANDS = dict(re.findall(r"^vllm serve (\S+) (.*)", MANUAL, re.M))


def flags_of(config):
    return re.sub(r"--port \d+", "", COMMANDS[shipped("lm", config).name])


@contextmanager
def front_end(flags, home):
    from huggingface_hub.constants import HF_HUB_CACHE

    [port] = free_ports(1)
    command = [
        Path(VLLM).absolute(),
        "launch",
        "render",
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        *shlex.split(flags),
    ]
    command += ["--host", "127.0.0.1", "--port", port, "--max-model-len", MOST_TOKENS]
    command += ["--limit-mm-per-prompt", f'{{"image": {MOST_IMAGES}}}']
    # In tiles, a page's pixels would come back as 65 MB.
    command += ["--mm-processor-kwargs", '{"do_image_splitting": false}']
    command += ["--served-model-name", "reasoner", "eyes", *(shipped("lm", name).name for name in NAMES)]
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "1",
        "VLLM_NO_USAGE_STATS": "1",
        # SmolVLM's own context is shorter than the max_tokens of the shipped configs.
        "VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_TARGET_DEVICE": "cpu",
        "CUDA_VISIBLE_DEVICES": "",
    }
    with serving(command, port, seconds=600, cwd=home, env=variables, stderr=subprocess.STDOUT):
        yield port


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    with front_end(flags_of(QWEN), tmp_path_factory.mktemp("vllm")) as port:
        yield port


@pytest.fixture(scope="module")
def gemma(tmp_path_factory):
    with front_end(flags_of(GEMMA), tmp_path_factory.mktemp("vllm")) as port:
        yield port


@pytest.fixture(scope="module")
def qwen_vl(tmp_path_factory):
    assert "--tool-call-parser hermes" in MANUAL
    flags = re.sub(r"--(reasoning|tool-call)-parser \S+", "", flags_of(QWEN)) + " --tool-call-parser hermes"
    with front_end(flags, tmp_path_factory.mktemp("vllm")) as port:
        yield port


class Forwarder:
    """A `respond` that passes on the front end's refusal, and answers whatever it has taken."""

    def __init__(self, port):
        self.port, self.taken, self.refusals = port, 0, []

    def __call__(self, request):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(
            "POST", f"{request.path}/render", request.data, {"Content-Type": "application/json"}
        )
        with connection.getresponse() as response:
            body = response.read()
        connection.close()
        if response.status != 200:
            self.refusals.append(body.decode())
            return Raw(body, response.status)
        self.taken += 1
        return self.answer(request, body)

    def answer(self, request, rendered):
        return answer_at_once("412")(request)


class Rambler(Forwarder):
    """Writes as many tokens as the front end allows."""

    def answer(self, request, rendered):
        task = json.loads(rendered)
        read, written = len(task["token_ids"]), task["sampling_params"]["max_tokens"]
        return Say("and so", finish_reason="length", prompt_tokens=read, completion_tokens=written)


@pytest.fixture
def report(lab):
    write_pdf(lab.folder / "report.pdf", "The yearly report of Acme", "Sales rose to 412 units in the year")
    rows = [
        {"id": key, "question": "What were the sales?", "answer": "412", "document": "report.pdf"}
        for key in "qrs"
    ]
    lab.questions(*rows[:1])
    return rows


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("role", ["lm", "vlm"])
async def test_every_kind_of_request_of_a_shipped_config_is_taken(request, pool, server, name, role):
    family = "qwen_vl" if "-vl-" in name else name.partition("-")[0]
    server.respond = vllm = Forwarder(request.getfixturevalue(family))
    model = pool.connect(shipped(role, name, f"api_base={server.url}"), role)
    called = ChatMessage("assistant", (), "Closer.", (ToolCall("c1", "crop", '{"x": 1}'),))
    history = [user("Look.", square("red")), called, ChatMessage("tool", ("crop_1",), tool_call_id="c1")]
    for sent in (
        ask("What?", square("red")),
        ask(thinking=True),
        ask(n=2, temperature=1, max_tokens=512),
        ask(n=2, temperature=0),
        ask(logprobs=True, max_tokens=1, thinking=False),
        Request(history, Options(tools=[CROP])),
        Request([*history, user(square("blue"))], Options(tools=[CROP], use_tools=False)),
    ):
        await model.complete(sent)
    assert (len(server.requests), vllm.refusals) == (8, [])


@pytest.mark.parametrize("solver", sorted(set(solver_names()) - {"native_pdf_baseline"}))
def test_every_solvers_requests_are_taken(lab, report, qwen, solver):
    record = lab.solve(vllm := Forwarder(qwen), f"solver={solver}", "ocr=text-layer")
    assert (vllm.refusals, record.answer) == ([], "412")


@pytest.mark.parametrize("solver", ["command", "mini_swe_agent", "codex"])
def test_an_outside_programs_requests_are_taken(lab, report, qwen, solver):
    program = {"command": "bwrap", "mini_swe_agent": "mini", "codex": "codex"}[solver]
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    example = f"solver.command=[python,{ROOT}/examples/own_program/first_pages.py]"
    own = [example] if solver == "command" else []
    lab.questions({"id": "q", "question": "What were the sales?", "answer": "412"})
    lab.solve(vllm := Forwarder(qwen), f"solver={solver}", "ocr=text-layer", "budget.tokens=100", *own)
    assert vllm.taken and not vllm.refusals


def test_vllm_takes_no_pdf_so_that_baseline_stops_and_names_another(lab, report, qwen):
    lab.questions(*report)
    stop = lab.run("solver=native_pdf_baseline", "max_concurrency=1", respond=(vllm := Forwarder(qwen))).stop
    assert len(vllm.refusals) == 1 and "full_document_baseline" in stop.message, vllm.refusals


def test_gemma_on_a_server_without_its_flag_stops_at_once(lab, report, qwen):
    lab.questions(*report)
    stop = lab.run(f"lm={GEMMA}", "max_concurrency=1", respond=(vllm := Forwarder(qwen))).stop
    assert (stop.cause, len(vllm.refusals)) == ("setup", 1) and "--trust-request-mm-kwargs" in stop.message


def blank(width, height):
    return encoded(Image.new("1", (width, height)))


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        (lambda: ["word " * MOST_TOKENS], "input tokens"),
        (lambda: ["word " * 10**6], "characters"),
        (lambda: ["word " * (MOST_TOKENS - 200), *[square("red")] * 9], "maximum (model|context) length"),
        (lambda: [square("red")] * (MOST_IMAGES + 1), f"most {MOST_IMAGES} image"),
        (lambda: [blank(1275 + page, 1650) for page in range(95)], "decoded media"),
        (lambda: [blank(13_400, 13_400)], "pixels"),
    ],
    ids=["tokens", "characters", "image tokens", "images", "pages", "pixels"],
)
async def test_too_much_is_an_overflow(pool, server, qwen, parts, said):
    server.respond = Forwarder(qwen)
    with pytest.raises(ContextOverflow, match=said):
        await pool.connect(shipped("vlm", QWEN, f"api_base={server.url}"), "vlm").complete(ask(*parts()))


async def test_a_limit_lowered_to_fit_the_context_is_an_overflow_and_ones_own_is_not(pool, server, qwen):
    server.respond = Rambler(qwen)
    model = pool.connect(shipped("lm", QWEN, f"api_base={server.url}"), "lm")
    reply = await model.complete(ask())
    assert reply.first.cut_off and reply.usage.output_tokens == 16_384
    with pytest.raises(ContextOverflow, match="left room for only"):
        await model.complete(ask("word " * (MOST_TOKENS - 200)))


async def test_a_context_shorter_than_the_fallback_limit_still_serves(pool, server, qwen):
    server.respond = vllm = Forwarder(qwen)
    config = shipped("lm", QWEN, f"api_base={server.url}", f"fallback_max_tokens={2 * MOST_TOKENS}")
    await pool.connect(config, "lm").complete(ask())
    assert vllm.taken == 1
