import textwrap

import pytest

from docvqa.core.errors import SetupError
from docvqa.runner.blocking import run_blocking
from docvqa.sandbox import SandboxConfig
from docvqa.sandbox.program import Program, ProgramSandbox

PRELUDE = """
import json, os, sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

def post(path, body):
    connection = HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    connection.request("POST", path, body if isinstance(body, str) else json.dumps(body), headers)
    return json.load(connection.getresponse())

def chat(*content, **fields):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    reply = post("/v1/chat/completions", {"messages": [{"role": "user", "content": parts}], **fields})
    return reply["error"]["message"] if "error" in reply else reply["choices"][0]["message"]["content"]

def image(data):
    return {"type": "image_url", "image_url": {"url": "data:image/png;base64," + data}}

def tool(name, **arguments):
    call = {"name": name, "arguments": arguments}
    return post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})["result"]
"""


@pytest.fixture(scope="session")
def confinable():
    try:
        run_blocking(ProgramSandbox(SandboxConfig()).check(Program(["true"])))
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture
def script(lab, confinable):
    """Saves a Python program that can `post`, `chat` and use a `tool`, and returns its overrides."""

    def saved(source, tools=False):
        (path := lab.folder / "program.py").write_text(PRELUDE + textwrap.dedent(source))
        return (
            "solver=command",
            f"solver.command=[python,{path}]",
            "ocr=text-layer" if tools else "+without=mcp",
        )

    return saved
