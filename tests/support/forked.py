"""Runs `docvqa` in a fork of a process that has already done the imports, which are most of a short command.

A fork has its own folder, environment, output and exit status, and runs its exit handlers.
Its sandbox is a warm one, as in `warm.py`.
"""

import atexit
import gc
import json
import logging
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from docvqa.config.compose import compose_config
from docvqa.config.schema import Job
from tests.support import warm
from tests.support.composing import compose_quickly

ROOT = Path(__file__).parents[2]
PRELOADED = """
    docvqa.cli.main docvqa.cli.job docvqa.cli.launching docvqa.api.public docvqa.benchmarks docvqa.solvers
    docvqa.tools docvqa.text docvqa.sandbox docvqa.models.openai_client docvqa.cli.commands.ask
    docvqa.cli.commands.report docvqa.cli.commands.runs docvqa.cli.commands.score docvqa.cli.commands.submit
    docvqa.pages.pdf.page docvqa.text.find.search aiohttp numpy pyarrow.parquet scipy.special
    pandas httpx fsspec typer babel.numbers text_to_num
"""
# Python and the C library read these as a process starts, so a fork cannot be given others.
# LD_LIBRARY_PATH is left out, since importing OpenCV changes it for all later tests.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ")


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


def can_run(program, env):
    is_ours = tuple(program) == ("-m", "docvqa") or Path(program[0]).parent in (ROOT, ROOT / "scripts")
    return is_ours and _read_at_start(env) == _read_at_start(first_environment())


@cache
def first_environment():
    """The server's environment. conftest.py asks for it before any test can change it."""
    return dict(os.environ)


@cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        # Python chooses how to buffer by what its output is at the start.
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            cwd=ROOT,
            env=first_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(process.communicate)
    atexit.register(ours.close)
    return ours


def run(program, arguments, cwd, env, timeout):
    """Like `subprocess.run` of `python PROGRAM ARGUMENTS`, where the program is `-m NAME` or a script."""
    request = {"program": list(map(str, program)), "arguments": arguments, "cwd": str(cwd), "env": env}
    ours, theirs = socket.socketpair()
    (out, their_out), (err, their_err) = os.pipe(), os.pipe()
    with theirs:
        socket.send_fds(_server(), [b"."], [theirs.fileno(), their_out, their_err])
    os.close(their_out)
    os.close(their_err)
    ours.settimeout(timeout)
    with ours, ours.makefile() as replies, open(out) as stdout, open(err) as stderr:  # noqa: PTH123
        ours.sendall(json.dumps(request).encode() + b"\n")
        pid = int(replies.readline())
        with ThreadPoolExecutor() as readers:
            outputs = [readers.submit(stream.read) for stream in (stdout, stderr)]
            try:
                status = int(replies.readline())
            except BaseException:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                raise
    return subprocess.CompletedProcess([*program, *arguments], status, *(text.result() for text in outputs))


def _serve(control, sandbox):
    """Runs one command at a time. It returns only in a fork, with that fork's request."""
    while descriptors := socket.recv_fds(control, 1, 3)[1]:
        channel, stdout, stderr = descriptors
        warm.LentServer(sandbox).close()
        with socket.socket(fileno=channel) as client, client.makefile() as lines:
            request = json.loads(lines.readline())
            if (pid := os.fork()) == 0:
                control.close()
                for source, target in ((stdout, 1), (stderr, 2)):
                    os.dup2(source, target)
                    os.close(source)
                return request
            os.close(stdout)
            os.close(stderr)
            client.sendall(b"%d\n" % pid)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if status not in (0, 1, 2):  # It may have stopped in the middle of a request to the sandbox.
                warm.end_all()
            with suppress(OSError):  # The test has stopped waiting.
                client.sendall(b"%d\n" % status)
    sys.exit()


def _become(program, arguments, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = [program[-1], *arguments]
    if program[0] == "-m":
        sys.path.insert(0, cwd)
        runpy.run_module(program[1], run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, str(Path(program[0]).resolve().parent))
        runpy.run_path(program[0], run_name="__main__")


def _exit_without_teardown(statuses):
    """Freeing every module would copy all the memory that a fork shares, which costs more than the fork."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    statuses = []
    atexit.register(_exit_without_teardown, statuses)
    # The exit handlers run in reverse, and these were registered on import.
    atexit.register(logging.shutdown)
    atexit.register(warm.end_all)
    del sys.path[0]
    gc.disable()
    for module in PRELOADED.split():
        import_module(module)
    # Hydra finds its plugins and builds its parser on first use.
    compose_quickly(pytest.MonkeyPatch())
    usual = Job.of(*compose_config(["data=local", "data.path=none"])).config
    warm.keep_warm(pytest.MonkeyPatch())
    assert "huggingface_hub.constants" not in sys.modules, "it reads its variables on import"
    gc.freeze()
    gc.enable()
    request = _serve(socket.socket(fileno=int(sys.argv[1])), usual.sandbox)
    try:
        _become(**request)
    except SystemExit as ending:
        if isinstance(ending.code, int):
            statuses.append(ending.code)
        raise
    statuses.append(0)
