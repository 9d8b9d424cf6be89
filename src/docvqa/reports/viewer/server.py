"""`docvqa view`: read-only, on loopback, and only for who has its token. Episodes are read on demand."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import ValidationError
from pydantic_core import to_json

from docvqa.core.errors import DocvqaError, PageError, SetupError
from docvqa.pages import PageStore
from docvqa.reports.viewer.episode import EpisodeView
from docvqa.reports.viewer.images import stored_images
from docvqa.reports.viewer.listing import episode_name, first_screen, prefix, reason_of
from docvqa.reports.viewer.metadata import pixels_only
from docvqa.reports.viewer.page import page
from docvqa.reports.viewer.pictures import Originals, pages_config
from docvqa.storage import Result, Run

_Reason = dict[str, str]
_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OPEN_EPISODES = 16
_FRESH_SECONDS = 2


@asynccontextmanager
async def serving(
    runs: Run | Sequence[Run], port: int = 0, find: Callable[[], Sequence[Run]] | None = None
) -> AsyncIterator[str]:
    """Serves the runs, and yields the address with a new token in it. Port 0 is any free one.

    `find` lists the runs again at each refresh, so that those which start later appear.
    """
    first = [runs] if isinstance(runs, Run) else runs
    with ExitStack() as stack:
        cache = Path(
            stack.enter_context(TemporaryDirectory(prefix="docvqa-view-", ignore_cleanup_errors=True))
        )

        def opened(run: Run) -> _ServedRun:
            store = stack.enter_context(PageStore(pages_config(run.manifest), cache, run.images))
            return _ServedRun(run, Originals(run, store))

        site = _Site(find or (lambda: first), opened)
        token = secrets.token_hex(24)
        runner = web.AppRunner(site.application(token), access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, _LOOPBACK, port).start()
            except OSError as error:
                raise SetupError(f"Cannot use port {port}: {error.strerror}. Leave out --port.") from error
            yield f"http://{_LOOPBACK}:{runner.addresses[0][1]}/?token={token}"
        finally:
            await runner.cleanup()


def _requiring(token: str) -> Middleware:
    @web.middleware
    async def checked(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.query.get("token", "")
        if not (given.isascii() and secrets.compare_digest(given, token)):
            return web.Response(status=403, text="Open the address that docvqa view printed, with its token.")
        return await handler(request)

    return checked


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Another site's name can be made to resolve to loopback. The port is free to differ, for tunnels.
    if request.headers.get("Host", "").partition(":")[0] not in (_LOOPBACK, "localhost"):
        return web.Response(status=403, text=f"Open this viewer as {_LOOPBACK} or localhost.")
    try:
        response = await handler(request)
    except DocvqaError as error:
        response = web.Response(status=409, text=str(error))
    except (OSError, ValidationError):
        response = web.Response(status=404, text="This record cannot be read.")
    response.headers.update(_HEADERS)
    return response


class _Site:
    def __init__(self, find: Callable[[], Sequence[Run]], opened: Callable[[Run], "_ServedRun"]) -> None:
        self._find, self._opened = find, opened
        self._prefixes: dict[Path, str] = {}
        self._served: dict[str, _ServedRun] = {}
        self._listed, self._listed_at = self._survey(), time.monotonic()
        self._surveying = asyncio.Lock()

    def application(self, token: str) -> web.Application:
        application = web.Application(middlewares=[_guarded, _requiring(token)])
        application.router.add_get("/", self._page)
        application.router.add_get("/run", self._listing)
        application.router.add_get("/reasons", self._reasons)
        for path, handler in (
            ("images/{name}", _ServedRun.image),
            ("episodes/{key}/{trial}", _ServedRun.episode),
            (r"episodes/{key}/{trial}/pictures/{index:\d{1,9}}", _ServedRun.picture),
        ):
            application.router.add_get(r"/{prefix:(?:runs/\d+/)?}" + path, self._for_its_run(handler))
        return application

    def _for_its_run(
        self, handler: Callable[["_ServedRun", web.Request], Awaitable[web.Response]]
    ) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if (served := self._served.get(request.match_info["prefix"])) is None:
                raise web.HTTPNotFound(text="There is no such run.")
            return await handler(served, request)

        return handle

    def _survey(self) -> bytes:
        """Lists the runs as they are now. Only records that are new or changed are read."""
        served = {}
        for run in self._find():
            key = self._prefixes.setdefault(run.path, prefix(len(self._prefixes)))
            served[key] = self._served.get(key) or self._opened(run)
        runs = {key: one.reopened() for key, one in served.items()}
        listed, results = first_screen(runs)
        for key, one in served.items():
            one.adopt(runs[key], results[key])
        self._served = served
        return to_json(listed, inf_nan_mode="null")

    async def _page(self, _: web.Request) -> web.Response:
        return web.Response(text=page(served=True), content_type="text/html")

    async def _listing(self, _: web.Request) -> web.Response:
        async with self._surveying:
            # The survey with which a sweep was opened serves its first screen too.
            if len(self._served) == 1 or time.monotonic() - self._listed_at > _FRESH_SECONDS:
                self._listed, self._listed_at = await asyncio.to_thread(self._survey), time.monotonic()
        return web.Response(body=self._listed, content_type="application/json")

    async def _reasons(self, _: web.Request) -> web.Response:
        reasons: dict[str, _Reason] = {}
        for key, served in self._served.items():
            reasons |= {key + name: why for name, why in (await asyncio.to_thread(served.reasons)).items()}
        return _json(reasons)


class _ServedRun:
    def __init__(self, run: Run, originals: Originals) -> None:
        self.run, self._originals = run, originals
        self._results: dict[str, Result] = {}
        self._images: dict[str, Path] = {}
        self._reasons: dict[tuple[str, datetime, float | None], _Reason | None] = {}
        self._episode_view = lru_cache(_OPEN_EPISODES)(self._read)

    def reopened(self) -> Run:
        run = Run(self.run.path)
        run.episodes, run.set_aside = self.run.episodes, self.run.set_aside
        return run

    def adopt(self, run: Run, results: Sequence[Result]) -> None:
        self.run, self._results = run, {episode_name(result): result for result in results}
        self._episode_view.cache_clear()

    def reasons(self) -> dict[str, _Reason]:
        found = {}
        for name, result in self._results.items():
            if (key := (name, result.outcome.started, result.score)) not in self._reasons:
                self._reasons[key] = reason_of(self.run, result)
            if reason := self._reasons[key]:
                found[name] = reason
        return found

    def _read(self, key: str, trial: str) -> EpisodeView:
        result = self._results.get(f"episodes/{key}/{trial}")
        if result is None:
            raise web.HTTPNotFound(text="This run has no such episode.")
        return EpisodeView(self.run, result)

    async def _episode_view_of(self, request: web.Request) -> EpisodeView:
        return await asyncio.to_thread(
            self._episode_view, request.match_info["key"], request.match_info["trial"]
        )

    async def episode(self, request: web.Request) -> web.Response:
        episode = await self._episode_view_of(request)
        try:
            await self._originals.check(episode.record, episode.result.item)
        except PageError as error:
            return _json(episode.described | {"inexact": str(error)})
        return _json(episode.described | {"exact": True})

    async def picture(self, request: web.Request) -> web.Response:
        episode, index = await self._episode_view_of(request), int(request.match_info["index"])
        if index >= len(episode.pictures):
            raise web.HTTPNotFound(text="This episode has no such picture.")
        shown = episode.pictures[index]
        digest, among = episode.sent.get((shown.picture, shown.role), (None, 1))
        image = await self._originals.picture(
            episode.record, episode.result.item, shown.picture, shown.role, among
        )
        match = "unknown" if digest is None else "same" if digest == image.digest else "differs"
        return web.Response(body=image.data, content_type=image.mime, headers={"As-Sent": match})

    async def image(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        if name not in self._images:
            self._images = await asyncio.to_thread(stored_images, self.run)
        if (path := self._images.get(name)) is None:
            raise web.HTTPNotFound(text="This run has no such image.")
        data, mime = await asyncio.to_thread(lambda: pixels_only(path.read_bytes()))
        return web.Response(body=data, content_type=mime, headers={"Cache-Control": "private, max-age=3600"})


def _json(content: object) -> web.Response:
    return web.Response(body=to_json(content, inf_nan_mode="null"), content_type="application/json")
