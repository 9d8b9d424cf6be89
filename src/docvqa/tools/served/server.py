"""The served tools on the official MCP SDK's server."""

import base64
import itertools
import json
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from starlette.applications import Starlette

from docvqa.core.episode import Episode
from docvqa.core.messages import ToolCall
from docvqa.tools import served

_MOST_REQUEST_BYTES = 64_000
_READS_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


async def mcp_server(episode: Episode, answer: Callable[[ToolCall], Awaitable[served.ToolReply]]) -> Server:
    """Makes a server that lists the episode's tools, and has `answer` run each call."""
    tools = [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=dict(tool.parameters),
            annotations=_READS_ONLY,
        )
        for tool in await served.schemas(episode)
    ]
    numbers = itertools.count(1)

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = json.dumps(params.arguments or {}, ensure_ascii=False)
        if len(params.name) + len(arguments) > served.MOST_CHARACTERS:
            reply = served.ToolReply(f"A call may have {served.MOST_CHARACTERS:,} characters.", failed=True)
        else:
            reply = await answer(ToolCall(f"mcp-{next(numbers)}", params.name, arguments))
        content: list[types.ContentBlock] = [types.TextContent(text=reply.text)]
        if reply.shown:
            image = reply.shown.image
            content.append(
                types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.mime)
            )
        return types.CallToolResult(content=content, is_error=reply.failed)

    return Server(
        "docvqa",
        version=version("docvqa"),
        instructions=served.render(episode, "mcp/instructions"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def http_app(server: Server, path: str) -> Starlette:
    """Serves each call as one POST with a JSON reply, so that a plain HTTP client can make it too."""
    return server.streamable_http_app(
        streamable_http_path=path,
        stateless_http=True,
        json_response=True,
        max_request_body_size=_MOST_REQUEST_BYTES,
    )
