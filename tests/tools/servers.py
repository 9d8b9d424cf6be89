"""Real servers on loopback, and the overrides that reach them."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from docvqa.core.events import Observation
from tests.support.lab import agent, code
from tests.support.waiting import wait_until

SCRIPT = Path(__file__).with_name("vision_server.py")
KEY = "vision-key-1"


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, seconds=120, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        wait_until(lambda: process.poll() is not None or listens(port), seconds)
        assert process.poll() is None, f"{command[0]} ended at once"
        yield process
    finally:
        process.kill()
        process.wait()


def vision_over_http(port):
    return serving([sys.executable, SCRIPT, port], port)


def settings(tool, **values):
    return [f"++solver.tools.{tool}.{key}={value}" for key, value in values.items()]


def over_http(port, tool="ocr", **values):
    return settings(tool, **{"server_url": f"http://127.0.0.1:{port}/mcp", "api_key": KEY, **values})


def over_stdio(lab, tool="ocr", **values):
    own = {"command": f"['{sys.executable}','{SCRIPT}']", "env.STARTS": lab.folder / "starts"}
    return settings(tool, **own | values)


def started(lab):
    """The ids of the stdio servers that the lab's runs have started."""
    file = lab.folder / "starts"
    return [int(line) for line in file.read_text().split()] if file.exists() else []


def submitting(expression):
    return agent(code(f"SUBMIT(str({expression}))"))


def observed(record):
    return [event.messages[0].text for event in record.events if isinstance(event, Observation)]


def written(lab):
    """All that the lab's runs have stored."""
    return b"".join(path.read_bytes() for path in (lab.folder / "runs").rglob("*") if path.is_file())
