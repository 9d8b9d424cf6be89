"""One connection to an MCP server, shared by all episodes and made again when it breaks.

The SDK's contexts must be entered and left by one task, and cancel that task when they fail. So a task
of its own holds them, and no episode is cancelled by a server's fault.
"""

import asyncio
import logging
import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS, CallToolResult, TextContent
from mcp.types import Tool as RemoteTool
from tenacity import (
    AsyncRetrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_random_exponential,
)

from docvqa.core.errors import DocvqaError, EndpointDown, SetupError
from docvqa.models.s3_links import LOOPBACK
from docvqa.tools.mcp.server import McpServer
from docvqa.util.secrets import without_signatures

if TYPE_CHECKING:
    from mcp.client._transport import Transport

T = TypeVar("T")

log = logging.getLogger(__name__)
# Without a handler, the SDK's tracebacks would be printed, with the messages and links that they quote.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_MAX_EVENT_BYTES = 256 * 2**20
_MAX_LISTING_PAGES = 100
_PROTOCOL_CODES = range(-32768, -31999)
_QUOTED = 300


class _AttemptError(Exception):
    """One attempt failed."""


class McpConnection:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._slots = asyncio.Semaphore(server.max_in_flight)
        self._stderr = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self._current: _Held | None = None
        self._holders: set[asyncio.Task[None]] = set()
        self._has_answered = False
        self._status = 200

    async def tools(self) -> dict[str, RemoteTool]:
        return await self._retried(_listed)

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        """Calls a tool. Refused arguments give a result with `is_error`, however the server said so."""

        async def called(client: Client) -> CallToolResult:
            try:
                return await client.call_tool(name, arguments)
            except MCPError as error:
                if error.code in _PROTOCOL_CODES and error.code != INVALID_PARAMS:
                    raise
                return CallToolResult(content=[TextContent(text=error.message)], is_error=True)

        return await self._retried(called)

    async def aclose(self) -> None:
        self._drop(self._current)
        await asyncio.gather(*self._holders)
        self._stderr.close()

    async def _retried(self, request: Callable[[Client], Awaitable[T]]) -> T:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_AttemptError),
            wait=wait_random_exponential(multiplier=0.25, max=10),
            stop=stop_after_attempt(2) & stop_after_delay(self._server.retry_seconds),
            reraise=True,
        )
        try:
            return await retrying(self._attempt, request)
        except _AttemptError as fault:
            attempts = retrying.statistics["attempt_number"]
            raise EndpointDown(f"{fault} Gave up after attempt {attempts}.") from None

    async def _attempt(self, request: Callable[[Client], Awaitable[T]]) -> T:
        async with self._slots:
            held = self._current = self._current or self._connect()
            try:
                async with asyncio.timeout(self._server.timeout):
                    result = await request(await held.client())
            except Exception as error:  # The SDK passes on its transports' errors, alone or in groups.
                still_answers = isinstance(error, MCPError) and error.code == INTERNAL_ERROR
                if not (still_answers and held.is_open):
                    self._drop(held)
                raise self._explained(error) from None
        self._has_answered = True
        return result

    def _connect(self) -> "_Held":
        held = _Held()
        task = asyncio.create_task(held.hold(self._transport))
        self._holders.add(task)
        task.add_done_callback(self._holders.discard)
        return held

    def _drop(self, held: "_Held | None") -> None:
        if held:
            held.release()
        if held is self._current:
            self._current = None

    async def _transport(self, stack: AsyncExitStack) -> "Transport":
        server = self._server
        if server.command:
            # The SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER to `env`.
            program, *arguments = server.command
            started = StdioServerParameters(command=program, args=arguments, env=dict(server.env))
            return stdio_client(started, self._stderr)
        url = str(server.server_url)
        http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {server.api_key}"} if server.api_key else None,
            timeout=httpx2.Timeout(None, connect=20),
            trust_env=urlsplit(url).hostname not in LOOPBACK,
            event_hooks={"response": [self._note_status]},
        )
        await stack.enter_async_context(http)
        return streamable_http_client(url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES)

    async def _note_status(self, response: httpx2.Response) -> None:
        """Keeps the last HTTP status, which the SDK's errors leave out."""
        if response.request.method == "POST":
            self._status = response.status_code

    def _explained(self, error: BaseException) -> DocvqaError | _AttemptError:
        server = self._server
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = _one_line(str(error))[:_QUOTED].rstrip(".") or type(error).__name__
        if isinstance(error, TimeoutError):
            cause = f"no reply within timeout={server.timeout:g} s"
        elif isinstance(error, MCPError) and self._status >= 400:
            cause = f"HTTP {self._status}"
        said = f"{server.label}: {cause}.{self._last_words()}"
        if cause in ("HTTP 401", "HTTP 403"):
            return SetupError(f"{said} Check the tool's api_key.")
        if cause == "HTTP 413":
            return SetupError(f"{said} Lower the tool's images.max_request_bytes.")
        if not self._has_answered:
            if server.command:
                return SetupError(f"{said} Check the tool's command.")
            if cause in ("HTTP 404", "HTTP 405"):
                return SetupError(f"{said} Check the tool's server_url, which usually ends in /mcp.")
            said += " Is it running?"
        log.info("%s", said)
        return _AttemptError(said)

    def _last_words(self) -> str:
        file = self._stderr.fileno()
        tail = os.pread(file, 4096, max(0, os.fstat(file).st_size - 4096)).decode(errors="replace")
        return f" It last wrote: {_one_line(tail)[-_QUOTED:]}" if tail.strip() else ""


class _Held:
    """A client for as long as `hold` runs."""

    def __init__(self) -> None:
        self._scope = anyio.CancelScope()
        self._settled = asyncio.Event()
        self._state: Client | Exception = ConnectionError("the connection was closed")

    @property
    def is_open(self) -> bool:
        return isinstance(self._state, Client)

    async def hold(self, transport: Callable[[AsyncExitStack], Awaitable["Transport"]]) -> None:
        ending = self._state
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    client = Client(await transport(stack), cache=None, validate_tool_results=False)
                    self._state = await stack.enter_async_context(client)
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            ending = error
        finally:
            self._state = ending
            self._settled.set()

    async def client(self) -> Client:
        await self._settled.wait()
        if isinstance(self._state, Exception):
            raise self._state
        return self._state

    def release(self) -> None:
        """Ends `hold` by its scope. Cancelling its task would cut short the stopping of the server."""
        self._scope.cancel()


async def _listed(client: Client) -> dict[str, RemoteTool]:
    tools: dict[str, RemoteTool] = {}
    cursor = None
    for _ in range(_MAX_LISTING_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools


def _one_line(text: str) -> str:
    return " ".join(without_signatures(text).split())
