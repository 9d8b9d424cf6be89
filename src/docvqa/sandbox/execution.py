"""One cell, on the host: answer the worker's requests and hold it to its limits.

A request that our own worker code could have made is answered, if need be with an error for the
cell. Any other ends the worker.
"""

import asyncio
import inspect
import signal
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from docvqa.core.concurrency import charged
from docvqa.core.errors import ToolError
from docvqa.core.repl import HostFunction, SubmitCall
from docvqa.core.views import Picture
from docvqa.sandbox import pixels, wire
from docvqa.sandbox.config import MB, SandboxConfig
from docvqa.sandbox.connection import Dropped, WorkerConnection
from docvqa.sandbox.meter import MAX_SCRATCH_FILES, Meter, overfull
from docvqa.sandbox.validation import PictureValidator

T = TypeVar("T")

# Seconds of its own time that a cell has to unwind in, once told to stop.
GRACE = 1.0
WORKER_THREADS = 2


@dataclass(frozen=True)
class CellReport:
    error: str
    restored: list[str]
    names: list[str]


class Execution:
    def __init__(
        self,
        worker: WorkerConnection,
        validator: PictureValidator,
        functions: Mapping[str, HostFunction],
        config: SandboxConfig,
    ) -> None:
        self.submission: SubmitCall | None = None
        self.overrun = ""
        self.meter = Meter(worker.pid)
        self._worker, self._validator, self._functions, self._config = worker, validator, functions, config
        self._interval = min(0.25, config.cell_timeout / 5)
        self._stopped_at: float | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._outcome: asyncio.Future[CellReport] = asyncio.get_running_loop().create_future()
        self._one_image = asyncio.Lock()

    async def run(self, code: str, number: int) -> CellReport:
        """Runs a cell to its end, and raises `Dropped` for the worker's faults."""
        self._worker.signal(signal.SIGCONT)
        self._worker.send({"code": code, "number": number})
        self._start(self._listen)
        self._start(self._watch)
        try:
            report = await self._outcome
        finally:
            # Threads that a cell leaves behind would otherwise run unmetered between cells.
            self._worker.signal(signal.SIGSTOP)
            self.meter.sample(0 if self.meter.threads else self._interval)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            self._worker.collect_output()
        await self._check_scratch()
        return report

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await job()
            except wire.ProtocolError as error:
                self._fail(Dropped(f"The cell broke the REPL's connection: {error}."))
            except (Exception, asyncio.CancelledError) as error:
                self._fail(error)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _fail(self, error: BaseException) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)

    async def _listen(self) -> None:
        while True:
            message, _ = await self._worker.receive()
            match message:
                case {"type": "done", "error": str(), "restored": list(restored), "names": list(names)}:
                    error = wire.decode(message["error"], self._validator.admit)
                    if not self._outcome.done():
                        self._outcome.set_result(CellReport(error, _names(restored), _names(names)))
                    return
                case {"type": "keep" | "submit", "id": int()}:
                    await self._answer(message)
                case {"id": int()} if len(self._tasks) <= 2 * (self._config.max_threads + WORKER_THREADS):
                    self._start(partial(self._answer, message))
                case _:
                    raise wire.ProtocolError("a message is unexpected")
            # Neither a flood of requests nor unread replies may hold up or fill the host.
            await self._worker.drain()
            await asyncio.sleep(0)

    async def _answer(self, message: wire.Message) -> None:
        try:
            reply = {"value": await self._serve(message)}
        except ToolError as error:
            reply = {"error": str(error)}
        self._worker.send({"id": message["id"], **reply})

    async def _serve(self, message: wire.Message) -> Any:
        if message.get("type") == "keep":
            return await self._keep(message)
        if self._stopped_at is not None:
            raise ToolError("The cell has ended.")
        match message:
            case {"type": "call", "name": str(name), "arguments": arguments} if name in self._functions:
                return await self._call(name, wire.decode(arguments, self._validator.admit))
            case {"type": "submit", "answer": answer, "evidence": evidence} if answer is not None:
                return self._submit(
                    wire.decode(answer, _refuse), wire.decode(evidence, self._validator.admit)
                )
            case {"type": "pixels", "picture": picture}:
                return await self._send_pixels(
                    message["id"], self._validator.admit(wire.decode_picture(picture))
                )
            case {"type": "checksum", "picture": picture}:
                return await self._checksum(self._validator.admit(wire.decode_picture(picture)))
        raise wire.ProtocolError("a request is malformed")

    async def _call(self, name: str, arguments: Any) -> Any:
        match arguments:
            case [tuple(args), dict(kwargs)]:
                function = self._functions[name]
                try:
                    inspect.signature(function).bind(*args, **kwargs)
                    if not all(isinstance(key, str) for key in kwargs):
                        raise TypeError("keywords must be strings")
                except TypeError as error:
                    raise ToolError(f"{name}(): {error}") from error
                with self.meter.waiting():
                    return self._validator.export(await function(*args, **kwargs))
        raise wire.ProtocolError("a call is malformed")

    def _submit(self, answer: Any, evidence: Any) -> None:
        pictures = () if evidence is None else evidence if isinstance(evidence, list | tuple) else (evidence,)
        if not all(isinstance(picture, Picture) for picture in pictures):
            raise ToolError(
                "SUBMIT takes one answer (a list, if it has several parts). "
                "Its `evidence` must be an image or a list of images."
            )
        self.submission = SubmitCall(answer, tuple(pictures))
        self._stopped_at = self.meter.seconds

    async def _compute(self, job: Callable[..., T], *arguments: Any) -> T:
        with self.meter.computing():
            return await asyncio.to_thread(charged(partial(job, *arguments)))

    async def _pixels(self, picture: Picture) -> Any:
        with self.meter.computing():
            return await self._validator.pages.pixels(picture)

    async def _send_pixels(self, number: int, picture: Picture) -> None:
        async with self._one_image:
            image = await self._pixels(picture)
            self._worker.send({"id": number, **await self._compute(pixels.describe, image)})
            for strip in pixels.strips(image.size):
                self._worker.send({"id": number}, await self._compute(pixels.read, image, strip))
                await self._worker.drain()

    async def _checksum(self, picture: Picture) -> int:
        async with self._one_image:
            return await self._compute(pixels.checksum, await self._pixels(picture))

    async def _keep(self, message: wire.Message) -> Any:
        size = wire.decode_size(message.get("size"))
        if not 0 <= min(size) <= max(size) <= pixels.STRIP_PIXELS:
            raise wire.ProtocolError("an image's size is out of range")
        origin = None if message.get("origin") is None else wire.decode_view(message["origin"])
        try:
            self._validator.admit_pixels(size)
        except ToolError:
            for _ in pixels.strips(size):
                await self._worker.receive()
            raise
        image = await self._compute(pixels.blank, message)
        for strip in pixels.strips(size):
            _, data = await self._worker.receive()
            await self._compute(pixels.write, image, strip, data)
        if origin is not None:
            self._validator.admit(origin)
        if not min(size):
            raise ToolError(f"The image is empty: its size is {size[0]}x{size[1]}.")
        with self.meter.computing():
            return self._validator.export(await self._validator.pages.keep(image, origin))

    async def _watch(self) -> None:
        config = self._config
        while True:
            await asyncio.sleep(self._interval)
            self.meter.sample(self._interval * 1.5)
            if self.meter.threads > 2 * (config.max_threads + WORKER_THREADS):
                raise Dropped(f"The cell ran more than {config.max_threads} threads (sandbox.max_threads).")
            if self._stopped_at is None and (overrun := self._overrun()):
                self.overrun, self._stopped_at = overrun, self.meter.seconds
            if self._stopped_at is not None:
                if self.meter.seconds > self._stopped_at + GRACE:
                    raise Dropped(self.overrun or "The cell did not stop after SUBMIT.")
                self._worker.signal(signal.SIGINT)
            await self._check_scratch()

    def _overrun(self) -> str:
        if self.meter.seconds > self._config.cell_timeout:
            return f"The cell timed out after {self._config.cell_timeout:g} s of its own time."
        if self._worker.output.size > self._config.max_output_mb * MB:
            return f"The cell was stopped for printing more than {self._config.max_output_mb} MB."
        return ""

    async def _check_scratch(self) -> None:
        folder, limit = self._worker.scratch, self._config.max_scratch_mb
        # Most cells write nothing, and need not queue for a thread.
        with suppress(OSError):
            if not any(folder.iterdir()):
                return
        if await asyncio.to_thread(overfull, folder, limit * MB):
            raise Dropped(
                f"The REPL's folder held more than {limit} MB (sandbox.max_scratch_mb) "
                f"or {MAX_SCRATCH_FILES:,} files, or could not be read."
            )


def _names(names: list[Any]) -> list[str]:
    return [name[:80] for name in names[:100] if isinstance(name, str) and name.isidentifier()]


def _refuse(picture: Picture) -> None:
    raise ToolError("An image is not an answer.")
