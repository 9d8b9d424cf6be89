"""The solver of `docvqa mcp`: an MCP client takes the steps, and each of its calls is a turn."""

import asyncio
import itertools
import secrets
import signal
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

from pydantic import Field

from docvqa.core.episode import Episode
from docvqa.core.errors import DocvqaError, SetupError, require_extra
from docvqa.core.events import Observation, Prompt, Step
from docvqa.core.messages import ChatMessage, Message, ToolCall, system
from docvqa.core.settings import Resources
from docvqa.core.solver import Answer, Solver
from docvqa.tools import served

if TYPE_CHECKING:
    from mcp.server import Server


class McpClient(Solver):
    """A solver that serves the tools until its client leaves or a signal comes, and gives no answer.

    It serves over stdio, or over HTTP on a loopback `port`, where 0 is any that is free.
    """

    operational = frozenset({"port"})
    uses: ClassVar = served.USES

    port: int | None = Field(None, ge=0, le=65535)

    async def open_resources(self, resources: Resources) -> None:
        require_extra("Serving tools", "mcp", "mcp")

    async def solve(self, episode: Episode) -> Answer:
        from docvqa.tools.served.server import mcp_server

        instructions = system(served.render(episode, "mcp/instructions"))
        episode.record(Prompt(messages=(instructions,), tools=await served.schemas(episode)))
        server = await mcp_server(episode, partial(_take_turn, episode))
        stopped = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        await (_over_stdio(server, stopped) if self.port is None else _over_http(server, self.port, stopped))
        return Answer("")


async def _take_turn(episode: Episode, call: ToolCall) -> served.ToolReply:
    episode.turn += 1
    # A copy keeps its turn while other calls arrive.
    episode = replace(episode)
    message: Message = ChatMessage("assistant", (), tool_calls=(call,))
    episode.record(Step(raw="", message=message, code=f"{call.name}({call.arguments})"))
    try:
        reply = await served.answer_call(episode, call)
    except DocvqaError as error:
        reply = served.ToolReply(str(error), failed=True)
    episode.record(Observation(messages=(reply.message(call),), failed=reply.failed))
    return reply


async def _over_stdio(server: "Server", stopped: asyncio.Event) -> None:
    from mcp.server.stdio import stdio_server

    async with stdio_server(cast(Any, _lines_of_stdin(stopped))) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _lines_of_stdin(stopped: asyncio.Event) -> AsyncIterator[str]:
    """Yields lines until the input ends or `stopped` is set. The SDK's own reader cannot be stopped."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        # The loop may have closed by the time that a line comes.
        with suppress(RuntimeError), open(0, encoding="utf-8", errors="replace", closefd=False) as stdin:
            for line in itertools.chain(stdin, [""]):
                loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, name="stdin", daemon=True).start()
    stopping = asyncio.create_task(stopped.wait())
    stopping.add_done_callback(lambda _: lines.put_nowait(""))
    while line := await lines.get():
        yield line
    stopping.cancel()


async def _over_http(server: "Server", port: int, stopped: asyncio.Event) -> None:
    from docvqa.tools.served.server import http_app
    from docvqa.util.http import serving

    # Other users of the machine can reach the port too.
    path = f"/{secrets.token_urlsafe(16)}/mcp"
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise SetupError(f"Cannot serve on port {port}: {error.strerror}. Choose another, or 0.") from error
    async with serving(http_app(server, path), listener):
        print(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", flush=True)
        await stopped.wait()
