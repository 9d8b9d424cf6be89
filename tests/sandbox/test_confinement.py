"""Each guard is tried on a file, server or process that the test itself makes."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import alive, wait_until

pytestmark = pytest.mark.own_processes

HOST = [sys.executable, str(Path(__file__).with_name("host_program.py"))]
ROOT = Path(__file__).parents[2]


@pytest.fixture
def temp():
    """Unlike `tmp_path`, within reach of any user, and short enough for a socket's name."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def run_host(temp, *arguments):
    environment = {**os.environ, "TMPDIR": str(temp), "SOME_API_KEY": "dummy-key"}
    done = subprocess.run([*HOST, *arguments], env=environment, capture_output=True, text=True, timeout=90)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def assert_denied(session, code):
    cell = session.run(f"import os, resource, socket\n{code}")
    assert "PermissionError" in cell.output and not cell.restarted, (code, cell.output)


def test_outside_files_can_be_neither_read_nor_changed(confined, session, temp):
    secret = temp / ".env"
    secret.write_text("KEY=dummy")
    before = secret.stat()
    session.ok(f"path = {str(secret)!r}")
    for code in (
        "open(path)",
        "open(path, 'a')",
        "open(path + '.new', 'w')",
        "os.listdir(os.path.dirname(path))",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(path, 0)",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.link(path, 'mine')",
        "os.symlink(path, 'mine'); open('mine')",
        "os.chmod(path, 0o777)",
        "os.chown(path, os.getuid(), -1)",
        "os.utime(path, (0, 0))",
    ):
        assert_denied(session, code)
    assert secret.stat() == before and list(temp.iterdir()) == [secret]


def test_the_project_is_unreadable_though_it_holds_the_code(confined, session):
    for path in (ROOT / "pyproject.toml", ROOT / "src/docvqa/core/views.py", Path(__file__)):
        assert_denied(session, f"open({str(path)!r})")


def test_one_repl_cannot_read_anothers_folder(confined, session, open_session, sandbox):
    path = open_session(sandbox, None).ok("import os; open('note', 'w').close(); os.path.abspath('note')")
    assert_denied(session, f"open({path})")


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_no_socket_reaches_a_server(confined, session, temp, family, kind):
    with socket.socket(family, kind) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(temp / "server"))
        if kind == socket.SOCK_STREAM:
            server.listen()
        address = repr(server.getsockname())
        assert_denied(session, f"socket.socket({int(family)}, {int(kind)}).connect({address})")
        if family == socket.AF_UNIX:
            assert_denied(session, f"socket.socketpair(type={int(kind)})[0].connect({address})")


def test_other_processes_are_out_of_reach(confined, session, open_session, sandbox):
    other = open_session(sandbox, None).ok("import os; os.getpid()")
    for code in (
        f"os.kill({other}, 0)",
        "os.kill(os.getppid(), 0)",
        f"open('/proc/{other}/environ')",
        f"open('/proc/{other}/mem')",
        f"open('/proc/{os.getpid()}/cmdline')",
        f"resource.prlimit({other}, resource.RLIMIT_CORE, (0, 0))",
        f"os.setpriority(os.PRIO_PROCESS, {other}, 5)",
        f"import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {other})",
        "os.setsid()",
    ):
        assert_denied(session, code)
    assert session.ok(f"import ctypes; ctypes.CDLL(None).ptrace(0x4206, {other}, 0, 0)") == "-1"  # SEIZE
    assert session.run("resource.setrlimit(resource.RLIMIT_AS, (-1, -1))").failed


def test_ordinary_work_is_not_hindered(session):
    session.ok(
        "import asyncio, csv, dataclasses, difflib, fractions, hashlib, os, random, shutil, tempfile, uuid\n"
        "import numpy.fft, numpy.ma, numpy.polynomial, numpy.random, unicodedata, datetime, xml.dom.minidom\n"
        "from PIL import ImageChops, ImageDraw, ImageFont, ImageMorph, ImageStat\n"
        "assert np.linalg.inv(np.random.default_rng().random((99, 99))).shape == (99, 99)\n"
        "assert asyncio.run(asyncio.sleep(0, 'é'.encode('cp1252'))) == b'\\xe9'\n"
        "ImageDraw.Draw(pages[0]).text((0, 0), 'x', font=ImageFont.load_default(20))\n"
        "for kind in ('png', 'jpg', 'webp', 'tiff'):\n"
        "    pages[0].save(f'page.{kind}'); Image.open(f'page.{kind}').load()\n"
        "with tempfile.TemporaryDirectory() as folder: shutil.copyfile('page.png', f'{folder}/copy')\n"
        "datetime.datetime.strptime('3 May 2020', '%d %B %Y'); pages[0].show"
    )


def test_an_ordinary_user_is_confined_and_leaves_nothing(confined, temp):
    secret = temp / "gold"
    secret.write_text("42")
    code = (
        "import ctypes, os; libc = ctypes.CDLL(None)\n"
        "print(os.getuid() > 0, dict(os.environ), libc.getenv(b'SOME_API_KEY'))\n"
        f"os.mkdir('locked', 0o500); open('note', 'w').close(); open({str(secret)!r})"
    )
    told, errors = run_host(temp, "required", code, *["nobody"] * (os.getuid() == 0))
    assert len(told) == 3, errors
    assert told[1].startswith("True {} 0\n") and f"Permission denied: {str(secret)!r}" in told[1]
    assert list(temp.iterdir()) == [secret]


@pytest.mark.parametrize(
    ("hidden", "missing", "left"),
    [("landlock_create_ruleset", "landlock", "seccomp"), ("seccomp", "seccomp", "landlock")],
)
def test_auto_uses_the_layer_that_is_left(confined, temp, hidden, missing, left):
    (in_force, *outputs), _ = run_host(temp, "auto", "6 * 7", hidden)
    assert in_force[left] and not in_force[missing] and outputs == ["42\n"] * 2


def test_a_refusal_leaves_no_folder(confined, temp):
    told, errors = run_host(temp, "required", "1", "landlock_create_ruleset")
    assert not told and "SetupError" in errors and "Landlock" in errors
    assert not list(temp.iterdir())


@pytest.mark.parametrize(
    ("hidden", "risk"), [("landlock_create_ruleset", "API keys"), ("seccomp", "network")]
)
def test_by_default_a_solver_that_runs_code_is_refused_without_a_layer(
    confined, lab, monkeypatch, hidden, risk
):
    monkeypatch.delenv("DOCVQA_SANDBOX_ISOLATION")
    hide = f"from tests.sandbox.host_program import hide; hide([{hidden!r}]); import docvqa.__main__"
    options = {"program": ("-c", hide), "env": {"PYTHONPATH": str(ROOT)}}
    done = lab.eval(**options)
    assert done.returncode == 2 and risk in done.stderr and "sandbox.isolation=auto" in done.stderr
    assert not lab.server.requests
    assert lab.eval("solver=raw_vlm_multi_baseline", **options).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_everything_goes_when_the_hosts_group_does(temp, number):
    code = "import os; open('note', 'w').close(); tell([os.getpid(), os.getppid()]); sum(range(10**15))"
    environment = {**os.environ, "TMPDIR": str(temp)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen([*HOST, "auto", code], env=environment, **options) as host:
        host.stdout.readline()
        processes = [psutil.Process(pid) for pid in json.loads(host.stdout.readline())]
        assert list(temp.glob("*/*/note"))
        os.killpg(host.pid, number)
    wait_until(lambda: not alive(processes))
    assert not list(temp.iterdir())
