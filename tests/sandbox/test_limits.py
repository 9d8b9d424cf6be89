import asyncio
import os
import signal
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
import pytest

from docvqa.sandbox import ProcessSandbox, SandboxConfig

pytestmark = pytest.mark.own_processes

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or an enforced memory limit")


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time\nwhile True:\n    try: time.sleep(1e9)\n    except: pass",
        "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()",
        "def spin(_):\n    while True: pass\n"
        "from concurrent.futures import ThreadPoolExecutor as P\nwith P() as p: list(p.map(spin, range(2)))",
    ],
)
def test_a_timeout_keeps_the_variables(strict, code):
    cell = strict.run(f"kept = 1; print('so far')\n{code}")
    assert cell.failed and not cell.restarted and cell.seconds >= 0.4
    assert cell.output.startswith("so far\n") and "timed out after 0.4 s" in cell.output
    assert strict.ok("echo(kept)") == "1"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("sum(range(10**15))", "timed out"),
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault"),
        ("import os; os._exit(3)", "status 3"),
        ("for n in range(3): open(str(n), 'wb').write(bytes(10**6))", "sandbox.max_scratch_mb"),
        pytest.param(
            "import _thread, time\nfor n in range(40): _thread.start_new_thread(time.sleep, (99,))\n"
            "time.sleep(99)",
            "sandbox.max_threads",
            marks=linux,
        ),
    ],
)
def test_a_lost_worker_is_replaced_and_its_neighbour_does_not_notice(
    strict, open_session, strict_sandbox, code, reason
):
    neighbour = open_session(strict_sandbox, None)
    neighbour.ok("mine = 2")
    strict.ok("total = 1")
    cell = strict.run(f"print('so far')\n{code}")
    assert cell.failed and cell.restarted
    assert cell.output.startswith("so far\n") and reason in cell.output and "lost (total)" in cell.output
    assert strict.ok("'total' in dir(), echo(len(pages))") == "(False, 2)"
    assert neighbour.ok("mine") == "2"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        pytest.param("bytearray(50 * 10**9)", "sandbox.max_memory_mb", marks=linux),
        ("with open('big', 'wb') as f: f.write(bytes(2 * 10**6))", "File too large"),
        ("import os\nif os.fork() == 0: os._exit(0)", "PermissionError"),
        ("import subprocess; subprocess.run(['true'])", "PermissionError"),
        (
            "import threading as t, time\nfor n in range(9): t.Thread(target=time.sleep, args=[99]).start()",
            "max_threads",
        ),
        ("for n in range(3): echo(pages[0].rotate(n + 1))", "sandbox.max_edited_pixels"),
    ],
)
def test_passing_a_limit_is_an_ordinary_error(strict, code, error):
    cell = strict.run(code)
    assert cell.failed and not cell.restarted and error in cell.output
    assert strict.ok("echo(1)") == "1"


def test_waiting_on_tools_and_pixels_is_not_the_cells_time(open_session, strict_sandbox, pages):
    class Slow(type(pages)):
        async def pixels(self, picture):
            return await asyncio.sleep(0.7, self.render(picture))

    async def slow():
        await asyncio.sleep(0.7)

    assert (
        not open_session(strict_sandbox, Slow(pages.images), slow=slow).run("slow(); pages[0].load()").failed
    )


@linux
def test_computing_beside_a_waiting_thread_is_the_cells_time(open_session, strict_sandbox):
    async def never():
        await asyncio.Event().wait()

    session = open_session(strict_sandbox, None, never=never)
    assert (
        "timed out"
        in session.run("import threading\nthreading.Thread(target=never).start()\nwhile 1: 0").output
    )


@linux
def test_waiting_for_a_core_is_not_the_cells_time(on_loop, open_session, strict_sandbox):
    sessions = [open_session(strict_sandbox, None) for _ in range(5)]
    core = min(os.sched_getaffinity(0))
    for session in sessions:
        os.sched_setaffinity(int(session.ok("import os, time; os.getpid()")), {core})
    code = "end = time.process_time() + 0.2\nwhile time.process_time() < end: pass"

    async def together():
        return await asyncio.gather(*(session.repl.run(code, 500) for session in sessions))

    assert [cell.output for cell in on_loop(together())] == [""] * 5


def test_a_worker_killed_between_cells_is_replaced(session):
    os.kill(int(session.ok("import os; os.getpid()")), signal.SIGKILL)
    cell = session.run("1")
    assert cell.restarted and "lost (os)" in cell.output
    assert session.ok("2") == "2"


def test_cancelling_ends_the_worker_and_its_calls(on_loop, open_session, sandbox):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def hang():
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    session = open_session(sandbox, None, hang=hang)
    pid, folder = session.ok("import os; print(os.getpid(), os.getcwd())").split(maxsplit=1)

    async def cancel():
        task = asyncio.create_task(session.repl.run("hang()", 100))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    on_loop(cancel())
    assert cancelled.is_set() and not psutil.pid_exists(int(pid)) and not Path(folder).exists()
    assert session.run("1").restarted


def test_256_repls_at_once_leave_nothing_open(on_loop, sandbox):
    async def crowd():
        async with AsyncExitStack() as stack:
            opening = (stack.enter_async_context(sandbox.repl({"n": n}, {}, None)) for n in range(256))
            return await asyncio.gather(*(repl.run("n", 100) for repl in await asyncio.gather(*opening)))

    before = psutil.Process().num_fds()
    assert [int(cell.output) for cell in on_loop(crowd())] == list(range(256))
    assert psutil.Process().num_fds() <= before


async def test_without_isolation_limits_hold_and_a_dead_template_is_restarted(caplog):
    async with ProcessSandbox(SandboxConfig(isolation="none", max_output_mb=1)) as sandbox:
        assert not sandbox.in_force["landlock"] and not sandbox.in_force["seccomp"] and not caplog.records
        async with sandbox.repl({}, {}, None) as repl:
            assert (
                "PermissionError" in (await repl.run("import os\nif os.fork() == 0: os._exit(0)", 500)).output
            )
            assert "printing more than 1 MB" in (await repl.run("while True: print('x' * 999)", 500)).output
            template, folder = (await repl.run("print(os.getppid(), os.getcwd())", 500)).output.split()
            os.kill(int(template), signal.SIGKILL)
            assert (await repl.run("import time; time.sleep(1)", 500)).restarted
            assert (await repl.run("1", 500)).output == "1\n"
            assert not Path(folder).parent.exists()
