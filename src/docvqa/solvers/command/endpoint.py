"""The one server that a program can reach: an OpenAI-compatible endpoint, and the served tools."""

import asyncio
import json
from collections.abc import Iterable
from functools import partial

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from docvqa.core.errors import ContextOverflow, ReplyBlocked
from docvqa.solvers.command.bridge import Bridge
from docvqa.solvers.command.chat import ChatRequest
from docvqa.solvers.command.responses import ResponsesRequest
from docvqa.solvers.command.wire import BadRequest, Json
from docvqa.tools.served.server import http_app, mcp_server

_MOST_REQUEST_MB = 64
_MOST_AT_ONCE = 8


async def application(bridge: Bridge, with_tools: bool) -> Starlette:
    app = http_app(await mcp_server(bridge.episode, bridge.call_tool), "/mcp") if with_tools else Starlette()
    slots = asyncio.Semaphore(_MOST_AT_ONCE)
    for path, protocol in (("chat/completions", ChatRequest), ("responses", ResponsesRequest)):
        app.add_route(f"/v1/{path}", partial(_answer, bridge, slots, protocol), ["POST"])
    models = [{"id": role, "object": "model", "owned_by": "docvqa"} for role in bridge.episode.models]
    app.add_route("/v1/models", lambda request: JSONResponse({"object": "list", "data": models}))
    return app


async def _answer(
    bridge: Bridge, slots: asyncio.Semaphore, protocol: type[ChatRequest | ResponsesRequest], http: Request
) -> Response:
    try:
        async with slots:
            request = protocol.model_validate_json(await _body(http))
            reply = await bridge.complete(request.read())
    except ValidationError as error:
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
        return _refusal(f"{'.'.join(map(str, problem['loc'])) or 'The body'}: {problem['msg']}.")
    except (BadRequest, ClientDisconnect) as error:
        return _refusal(str(error))
    # The provider's own words may name its address.
    except ContextOverflow:
        return _refusal("This exceeds the model's maximum context length.", "context_length_exceeded")
    except ReplyBlocked:
        return _refusal("The provider's content filter blocked the reply.", "content_filter")
    if request.stream:
        return Response(_stream(request.events(reply)), media_type="text/event-stream")
    return JSONResponse(request.body(reply))


async def _body(http: Request) -> bytearray:
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > _MOST_REQUEST_MB * 2**20:
            raise BadRequest(f"A request may have {_MOST_REQUEST_MB} MB.")
    return body


def _stream(events: Iterable[Json | str]) -> str:
    lines = []
    for event in events:
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return "".join(lines)


def _refusal(message: str, code: str = "invalid_request") -> Response:
    return JSONResponse({"error": {"message": message, "type": "invalid_request_error", "code": code}}, 400)
