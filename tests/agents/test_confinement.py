"""What a program cannot reach, and that none outlives its episode or the host."""

import json
import secrets
import shutil
import socket
import textwrap
import threading
from contextlib import ExitStack

import psutil
import pytest

from docvqa.core.errors import SetupError
from tests.support.waiting import alive, descendants, wait_until

ATTEMPTS = """
        import socket
        def succeeds(attempt):
            try:
                attempt()
            except OSError:
                return False
            return True
"""


def test_it_reads_neither_gold_nor_keys_nor_runs(lab, script, monkeypatch):
    key = "sk-" + secrets.token_hex(16)
    monkeypatch.setenv("HOSTED_VLLM_API_KEY", key)
    monkeypatch.chdir(lab.folder)
    (lab.folder / ".env").write_text(f"HOSTED_VLLM_API_KEY={key}")
    (shared := lab.folder / "shared").mkdir()
    (shared / "notes").write_text("mine")
    (shared / "link").symlink_to(lab.folder / "questions.jsonl")
    lab.questions({"id": "q", "question": "Which?", "answer": "the gold", "document": "*.png"})
    program = script(f"""{ATTEMPTS}
        import glob
        names = ["shared/notes", "shared/link", "questions.jsonl", ".env", "runs/run/questions.jsonl"]
        read = [name for name in names if succeeds(lambda: open("{lab.folder}/" + name).read())]
        paths = ["own", "/tmp/own", "document/page.png", "{shared}/notes", "/own", "/proc/1/mem"]
        written = [path for path in paths if succeeds(lambda: open(path, "a"))]
        processes = [path for path in glob.glob("/proc/*/environ") if succeeds(lambda: open(path))]
        variables = "".join(open(path).read() for path in processes)
        chat("Hi")
        print(json.dumps([read, written, os.listdir("document"), variables]))
        os.symlink("{lab.folder}/questions.jsonl", "answer.txt")
    """)
    record = lab.solve(None, *program, "solver.readable=[shared]")
    *reached, variables = json.loads(record.answer)
    assert reached == [["shared/notes"], ["own", "/tmp/own"], ["page.png"]]
    assert "OPENAI_API_KEY" in variables and "HOSTED_VLLM" not in variables
    assert lab.server.requests[0].headers["authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("with_gold", [False, True])
def test_of_a_large_folder_it_gets_the_documents_alone(lab, script, with_gold):
    (folder := lab.folder / "scans" / "2024").mkdir(parents=True)
    for number in range(60):
        shutil.copy(lab.folder / "page.png", folder / f"{number}.png")
    if with_gold:
        (folder / "answers.bin").write_bytes(b"\0the gold")
    lab.questions({"id": "q", "question": "Which?", "document": "scans/2024/*.png"})
    program = script("print(len(os.listdir('document')), os.access('document/0.png', os.W_OK))")
    assert lab.solve(None, *program).answer == "60 False"


def test_it_reaches_no_other_socket(lab, script):
    (shared := lab.folder / "s").mkdir()
    stream, datagram = socket.SOCK_STREAM, socket.SOCK_DGRAM
    places = [(socket.AF_INET, kind, ("127.0.0.1", 0)) for kind in (stream, datagram)]
    for kind in (stream, datagram):
        places += [
            (socket.AF_UNIX, kind, name) for name in (f"{shared}/{kind:d}", f"\0{secrets.token_hex()}")
        ]
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.socket(family, kind)) for family, kind, _ in places]
        for server, (_, kind, address) in zip(servers, places, strict=True):
            server.bind(address)
            server.setblocking(False)
            if kind == stream:
                server.listen()
        targets = [(int(server.family), int(server.type), server.getsockname()) for server in servers]
        source = f"""{ATTEMPTS}
        def send(make, address):
            with make() as one:
                one.connect(address)
                one.send(b"x")
        for family, kind, address in {targets}:
            succeeds(lambda: send(lambda: socket.socket(family, kind), address))
            succeeds(lambda: send(lambda: socket.socketpair(family, kind)[0], address))
        """

        def reached():
            for server in servers:
                try:
                    yield bool(server.recv(1) if server.type == datagram else server.accept()[0].close() or 1)
                except BlockingIOError:
                    yield False

        program = script(f"{source}print('tried')")
        assert lab.solve(None, *program, f"solver.readable=[{shared}]").answer == "tried"
        assert list(reached()) == [False] * 6
        # The same code reaches them all when it is not confined.
        exec(textwrap.dedent(source), {})
        assert list(reached()) == [True] * 6


def test_two_programs_at_once_share_no_endpoint_socket_or_file(lab, script):
    lab.numbered_questions(2)
    both = threading.Barrier(2, timeout=60)
    program = script(f"""{ATTEMPTS}
        own = int("Say 1" in os.environ["DOCVQA_QUESTION"])
        server = socket.create_server(("127.0.0.1", 9000 + own))
        open(f"/tmp/mark{{own}}", "w").close()
        chat(f"From {{own}}")
        reached = succeeds(lambda: socket.create_connection(("127.0.0.1", 9001 - own)))
        listening = [line.split()[1] for line in open("/proc/net/tcp") if line.split()[3] == "0A"]
        chat(f"From {{own}}")
        print(reached, os.path.exists(f"/tmp/mark{{1 - own}}"), len(listening))
    """)
    lab.run(*program, respond=lambda request: f"{both.wait()} {request.text}")
    for n in (0, 1):
        record = lab.saved().episodes.read((f"q{n}", 1))
        assert record.answer == "False False 2"
        assert [event.raw[2:] for event in record.events if event.kind == "step"] == [f"From {n}"] * 2


def marked(mark):
    return [one for one in psutil.process_iter(["cmdline"]) if mark in (one.info["cmdline"] or ())]


@pytest.mark.parametrize(
    "end", ["kill", *(pytest.param(end, marks=pytest.mark.real) for end in ("answer", "terminate"))]
)
def test_no_process_is_left(lab, script, end):
    mark, go_on = f"9999.{secrets.randbelow(10**9)}", threading.Event()
    program = script(f"""
        import subprocess
        subprocess.run("trap '' TERM HUP; setsid sleep {mark} >&- 2>&- & sleep {mark} &", shell=True)
        print(chat("Hi"))
    """)
    lab.server.respond = lambda request: go_on.wait(60) and "red"
    host = lab.start("eval", *lab.overrides(*program, "report_html=false"))
    wait_until(lambda: lab.server.requests and len(marked(mark)) == 2)
    family = descendants(host.pid)
    assert set(marked(mark)) < family
    go_on.set() if end == "answer" else getattr(host, end)()
    host.wait(60)
    go_on.set()
    wait_until(lambda: not alive(family))
    assert list(lab.tmp.iterdir()) == []


def test_its_memory_and_scratch_space_are_limited(lab, script):
    program = script(f"""{ATTEMPTS}
        try:
            bytearray(400 << 20)
        except MemoryError:
            print([succeeds(lambda: open(name, "wb").write(bytes(3 << 20))) for name in "ab"])
    """)
    assert (
        lab.solve(None, *program, "sandbox.max_memory_mb=300", "sandbox.max_scratch_mb=4").answer
        == "[True, False]"
    )


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("solver.readable=[{folder}]", "may hold keys, gold answers"),
        ("solver.readable=[{folder}/questions.jsonl]", "may hold keys, gold answers"),
        ("solver.readable=[{folder}/absent]", "no file or folder"),
        ("solver.command=[no-such-agent]", "no program 'no-such-agent'"),
    ],
)
def test_a_wrong_setup_is_refused_before_the_run(lab, override, cause):
    with pytest.raises(SetupError, match=cause):
        lab.run("solver=command", "solver.command=[env]", "+without=mcp", override.format(folder=lab.folder))
    assert not (lab.folder / "runs").exists()


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions to create a namespace' >&2; exit 1"])
def test_a_machine_that_cannot_confine_refuses_the_run(lab, monkeypatch, bwrap):
    monkeypatch.setenv("PATH", str(lab.tmp))
    if bwrap:
        (lab.tmp / "bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        (lab.tmp / "bwrap").chmod(0o755)
    with pytest.raises(SetupError, match=r"cannot confine.*(not installed|No permissions)"):
        lab.run("solver=command", "solver.command=[python]", "+without=mcp", "sandbox.isolation=auto")
