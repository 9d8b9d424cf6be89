import asyncio
import threading
from contextlib import ExitStack

import pytest

from docvqa.core.errors import ToolError
from docvqa.sandbox import ProcessSandbox, SandboxConfig
from tests.sandbox.memory_pages import MemoryPages, noise


class Loop:
    """An event loop off the main thread, so that plain tests can share one sandbox."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def __call__(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(100)

    def enter(self, stack, manager):
        value = self(manager.__aenter__())
        stack.callback(lambda: self(manager.__aexit__(None, None, None)))
        return value


class Session:
    """A REPL over two pages. `echo` returns its argument, and notes it in `seen`."""

    def __init__(self, loop, stack, sandbox, pages, functions):
        self.loop, self.pages, self.seen = loop, pages, []
        variables = {"pages": pages.views if pages else [], "question": "What?"}
        functions = {"echo": self.echo, "refuse": self.refuse, **functions}
        self.repl = loop.enter(stack, sandbox.repl(variables, functions, pages))

    async def echo(self, value):
        self.seen.append(value)
        return value

    async def refuse(self, message):
        raise ToolError(message)

    def run(self, code, max_output=4000):
        return self.loop(self.repl.run(code, max_output))

    def ok(self, code):
        cell = self.run(code)
        assert not cell.failed, cell.output
        return cell.output.strip()


@pytest.fixture(scope="session")
def on_loop():
    loop = Loop()
    yield loop
    loop.loop.call_soon_threadsafe(loop.loop.stop)
    loop.thread.join()
    loop.loop.close()


@pytest.fixture(scope="session")
def sandbox(on_loop):
    with ExitStack() as stack:
        yield on_loop.enter(stack, ProcessSandbox(SandboxConfig(isolation="auto")))


@pytest.fixture(scope="session")
def strict_sandbox(on_loop):
    config = SandboxConfig(
        isolation="auto",
        cell_timeout=0.4,
        max_threads=8,
        max_file_mb=1,
        max_scratch_mb=2,
        max_message_mb=1,
        max_edited_pixels=50_000,
    )
    with ExitStack() as stack:
        yield on_loop.enter(stack, ProcessSandbox(config))


@pytest.fixture
def pages():
    return MemoryPages([noise((200, 100)), noise((200, 100), seed=1)])


@pytest.fixture
def open_session(on_loop):
    with ExitStack() as stack:
        yield lambda sandbox, pages, **functions: Session(on_loop, stack, sandbox, pages, functions)


@pytest.fixture
def session(open_session, sandbox, pages):
    return open_session(sandbox, pages)


@pytest.fixture
def strict(open_session, strict_sandbox, pages):
    return open_session(strict_sandbox, pages)
