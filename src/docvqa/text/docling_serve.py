"""docling-serve, through its asynchronous API: the synchronous one gives up on a page after two minutes."""

import asyncio
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from docvqa.core.errors import EndpointDown, SetupError
from docvqa.pages import OpenDocument
from docvqa.text.docling import page_png, page_text
from docvqa.text.engines import PageText, TextEngine

if TYPE_CHECKING:
    from aiohttp import ClientSession

_TRANSIENT = (408, 429, 500, 502, 503, 504)
_REQUEST_SECONDS = 120


class _TaskLost(Exception):
    """The server no longer knows the task, as after a restart."""


class _Task(BaseModel, defer_build=True):
    task_id: str
    task_status: str
    error_message: str | None = None


class _Export(BaseModel, defer_build=True):
    json_content: dict[str, Any]


class DoclingServe(TextEngine):
    name = "docling-serve"
    revision = 1
    operational = frozenset({"url", "api_key_env", "max_in_flight", "retries", "retry_wait", "timeout"})

    pipeline: Literal["standard", "vlm"] = "standard"
    url: str = Field("http://localhost:5001", pattern=r"^https?://[^\s/]")
    api_key_env: str = "DOCLING_SERVE_API_KEY"
    max_in_flight: PositiveInt = Field(4, le=256)
    retries: NonNegativeInt = 5
    retry_wait: PositiveFloat = 1
    timeout: PositiveFloat = 1800

    @property
    def pages_at_once(self) -> int:  # type: ignore[override]
        return self.max_in_flight

    async def read(self, document: OpenDocument, page: int) -> PageText:
        import aiohttp

        png = await page_png(document, page)
        key = os.environ.get(self.api_key_env, "").strip()
        limit = aiohttp.ClientTimeout(total=_REQUEST_SECONDS)
        try:
            async with (
                aiohttp.ClientSession(headers={"X-Api-Key": key} if key else {}, timeout=limit) as session,
                asyncio.timeout(self.timeout),
            ):
                export: _Export = await self._retrying(_TaskLost)(self._convert, session, png)
        except TimeoutError:
            raise TimeoutError(f"docling-serve took over {self.timeout:g} s. Raise ocr.timeout") from None
        return page_text(export.json_content, document.views[page].size)

    async def _convert(self, session: "ClientSession", png: bytes) -> _Export:
        async def call(route: str, form: Callable[[], Any] | None = None) -> Any:
            return await self._retrying(EndpointDown)(self._request, session, route, form)

        task = _Task.model_validate(await call("convert/file/async", lambda: self._form(png)))
        name, pause = quote(task.task_id, safe=""), 0.05
        while task.task_status in ("pending", "started"):
            pause = min(2, pause * 1.5)
            await asyncio.sleep(pause)
            task = _Task.model_validate(await call(f"status/poll/{name}"))
        if task.task_status == "failure":
            raise RuntimeError(f"docling-serve failed: {task.error_message or 'see its log'}")
        result = await call(f"result/{name}")
        if result.get("status") != "success":
            causes = result.get("errors") or result.get("failure") or "see its log"
            raise RuntimeError(f"docling-serve ended with {result.get('status', 'failure')}: {causes}")
        return _Export.model_validate(result["document"])

    def _form(self, png: bytes) -> Any:
        import aiohttp

        form = aiohttp.FormData(
            [
                ("to_formats", "json"),
                ("do_ocr", "true"),
                ("image_export_mode", "placeholder"),
                ("pipeline", self.pipeline),
                ("target_type", "inbody"),
            ]
        )
        form.add_field("files", png, filename="page.png", content_type="image/png")
        return form

    async def _request(self, session: "ClientSession", route: str, form: Callable[[], Any] | None) -> Any:
        import aiohttp

        method, url = "POST" if form else "GET", f"{self.url.rstrip('/')}/v1/{route}"
        try:
            # A redirect would carry the key to a host that the user did not choose.
            async with session.request(method, url, data=form and form(), allow_redirects=False) as reply:
                if reply.status == 200:
                    return await reply.json()
                status, said = reply.status, (await reply.text(errors="replace"))[:300]
        except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError) as error:
            cause = str(error) or "no reply"
            raise EndpointDown(f"cannot reach docling-serve ({cause}). Start it, or set ocr.url") from error
        problem = f"docling-serve answered {status} to {method} {url}: {said}"
        if status in _TRANSIENT:
            raise EndpointDown(problem)
        if status in (401, 403):
            raise SetupError(f"{problem}. Put its key in {self.api_key_env}.")
        if status == 404 and not form:
            raise _TaskLost(problem)
        if status < 400 or status in (404, 405):
            raise SetupError(f"{problem}. Set ocr.url to the server's own address, without /v1.")
        raise RuntimeError(problem)

    def _retrying(self, fault: type[Exception]) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception_type(fault),
            stop=stop_after_attempt(self.retries + 1),
            wait=wait_exponential(self.retry_wait, max=60),
            reraise=True,
        )
