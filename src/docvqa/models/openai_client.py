"""OpenAI-compatible servers over aiohttp, at a small part of litellm's cost per call and at start."""

import base64
import io
import json
import secrets
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from docvqa.core.models import EncodedImage, Reply, Request, RetrievalRequest
from docvqa.models.http_errors import AttemptError, Unreachable, within_limit
from docvqa.models.payloads import dialect_fields, standard_fields
from docvqa.models.providers import ResolvedModel
from docvqa.models.replies import read_reply
from docvqa.models.retrieval import read_numbers, retrieval_body, route_of
from docvqa.models.s3_links import LOOPBACK

CONNECT_SECONDS = 20
# Below the 5 s after which uvicorn, and so vLLM, closes an idle connection under the next request.
KEEP_ALIVE_SECONDS = 4
# It is never sent, so no text can come to hold it.
_MARKER = secrets.token_hex(16)


class OpenAiClient:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        # aiohttp's `trust_env` would look this up for each request, in a thread.
        self._proxy_for = cache(_proxy_for)

    async def prepare(self) -> None:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def knows_cost(self, model: ResolvedModel) -> bool:
        return False

    async def send(self, model: ResolvedModel, address: str | None, request: Request) -> Reply:
        if isinstance(request, RetrievalRequest):
            content = json.dumps(retrieval_body(model.config, request)).encode()
            return read_numbers(await self._post(model, f"{address}/{route_of(request)}", content), request)
        parsed = await self._post(model, f"{address}/chat/completions", _encode(model, request))
        return read_reply(parsed, model.config.thinks(request.options))

    async def _post(self, model: ResolvedModel, url: str, content: bytes) -> Any:
        assert self._session is not None, "prepare() comes first"
        headers = {"content-type": "application/json"}
        if model.key and urlsplit(url).username is None:
            headers["authorization"] = f"Bearer {model.key}"
        headers |= {name.lower(): value for name, value in model.config.extra_headers.items()}
        body = io.BytesIO(content)
        try:
            async with self._session.post(
                url, data=body, headers=headers, proxy=self._proxy_for(url), allow_redirects=False
            ) as response:
                data = b"".join([chunk async for chunk in within_limit(response.content.iter_any())])
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreachable(f"cannot connect to {urlsplit(url).netloc} ({_cause(error)})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise AttemptError(f"the connection broke ({type(error).__name__}: {error})") from None
        if response.status != 200:
            text = data.decode(errors="replace") or response.reason or ""
            raise AttemptError(text, response.status, response.headers)
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            raise AttemptError(f"the reply is not JSON: {data.decode(errors='replace')}") from None

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()


def _encode(model: ResolvedModel, request: Request) -> bytes:
    """Writes a request's body. Images are spliced in last: base64 needs no escaping, and is most of it."""
    images: list[EncodedImage] = []

    def placeholder(image: EncodedImage) -> str:
        images.append(image)
        return f"data:{image.mime};base64,{_MARKER}"

    body = {
        "model": model.config.name,
        **standard_fields(model, request, placeholder),
        **dialect_fields(model, request.options),
    }
    first, *rest = json.dumps(body).encode().split(_MARKER.encode())
    pieces = [first]
    for image, following in zip(images, rest, strict=True):
        pieces += base64.b64encode(image.data), following
    return b"".join(pieces)


def _cause(error: OSError) -> str:
    cause = error.__cause__ or error
    return "refused" if isinstance(cause, ConnectionRefusedError) else str(cause) or "timed out"


def _proxy_for(url: str) -> str | None:
    """Returns the proxy for a URL, and none for this machine, which clusters often fail to exempt."""
    parts = urlsplit(url)
    if parts.hostname in LOOPBACK or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxy = getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
