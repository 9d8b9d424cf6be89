"""A run's sandbox, on the host: one fork server, and a REPL for each episode that asks."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self

from docvqa.core.documents import Pages
from docvqa.core.errors import EpisodeError, SetupError, ToolError
from docvqa.core.repl import CellResult, Deferred, HostFunction, Repl
from docvqa.sandbox.config import SandboxConfig
from docvqa.sandbox.connection import Dropped, Output, WorkerConnection
from docvqa.sandbox.execution import CellReport, Execution
from docvqa.sandbox.launcher import Launcher, Layers
from docvqa.sandbox.validation import PictureValidator
from docvqa.util.exhaustion import allow_open_files

START_TIMEOUT = 120
START_ATTEMPTS = 3


class ProcessSandbox:
    def __init__(self, config: SandboxConfig) -> None:
        self._config = config
        self._launcher = Launcher(config)
        self._layers = Layers(landlock=0, seccomp=False)

    async def __aenter__(self) -> Self:
        allow_open_files()
        self._thread = ThreadPoolExecutor(1, "sandbox")
        try:
            self._layers = await asyncio.wrap_future(self._thread.submit(self._launcher.start))
            self._refuse_gaps()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        closing = self._thread.submit(self._launcher.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closing))

    @property
    def in_force(self) -> dict[str, bool | int | str]:
        """The confinement, as a run's manifest stores it. `landlock_abi` is 0 without Landlock."""
        return {
            "isolation": self._config.isolation,
            "landlock": bool(self._layers.landlock),
            "landlock_abi": self._layers.landlock,
            "seccomp": self._layers.seccomp,
            "memory_limit": sys.platform == "linux",
        }

    @asynccontextmanager
    async def repl(
        self, variables: Mapping[str, Any], functions: Mapping[str, HostFunction], pages: Pages | None
    ) -> AsyncIterator[Repl]:
        connect = partial(WorkerConnection, self._launcher, self._thread, self._config)
        repl = ProcessRepl(connect, PictureValidator(pages, self._config), variables, functions, self._config)
        try:
            await repl.start()
            yield repl
        finally:
            await repl.close()

    def _refuse_gaps(self) -> None:
        gaps = []
        if not self._layers.landlock:
            gaps.append(
                "without Landlock (Linux 5.13+), model code can read and change your files, "
                "API keys and gold answers included"
            )
        if not self._layers.seccomp:
            gaps.append(
                "without seccomp (Linux with libseccomp), model code can use the network, "
                "start and signal processes, and change files' permissions"
            )
        if sys.platform != "linux":
            gaps.append("its memory is not limited")
        if gaps and self._config.isolation == "required":
            raise SetupError(
                f"This solver runs model code, which this machine cannot confine: {'; '.join(gaps)}. "
                "Use a machine that can, or a solver that runs no code. "
                "To accept the risk, set sandbox.isolation=auto."
            )


class ProcessRepl:
    def __init__(
        self,
        connect: Callable[[], WorkerConnection],
        validator: PictureValidator,
        variables: Mapping[str, Any],
        functions: Mapping[str, HostFunction],
        config: SandboxConfig,
    ) -> None:
        lists = {name: value for name, value in variables.items() if isinstance(value, Deferred)}
        self._functions: dict[str, HostFunction] = {
            **functions,
            **{f"{name}[]": partial(_items, one) for name, one in lists.items()},
        }
        self._connect, self._validator, self._config = connect, validator, config
        self._start = {
            "variables": validator.export(
                {name: one for name, one in variables.items() if name not in lists}
            ),
            "lists": {name: one.length for name, one in lists.items()},
            "functions": list(functions),
        }
        self._worker: WorkerConnection | None = None
        self._lock = asyncio.Lock()
        self._cells = 0
        self._defined: list[str] = []
        self._loss_untold = False

    async def start(self) -> WorkerConnection:
        for _ in range(START_ATTEMPTS):
            worker = self._worker = self._connect()
            try:
                await worker.open()
                worker.send(self._start)
                async with asyncio.timeout(START_TIMEOUT):
                    await worker.receive()
                return worker
            except (Dropped, TimeoutError):
                worker.collect_output()
                await self.close()
        raise EpisodeError(f"The REPL did not start. Check the sandbox's limits. {worker.output.text()}")

    async def close(self) -> int:
        worker, self._worker = self._worker, None
        return 0 if worker is None else await worker.close()

    async def run(self, code: str, max_output: int) -> CellResult:
        async with self._lock:
            try:
                return await self._run(code, max_output)
            except BaseException:
                self._loss_untold = True
                await self.close()
                raise

    async def _run(self, code: str, max_output: int) -> CellResult:
        if self._worker is not None and self._worker.lost:
            self._loss_untold = True
            await self.close()
        worker = self._worker or await self.start()
        restarted, self._loss_untold = self._loss_untold, False
        notes = [f"The REPL's process ended before this cell. {self._losses()}"] if restarted else []

        self._cells += 1
        output = worker.output = Output(max_output)
        execution = Execution(worker, self._validator, self._functions, self._config)
        try:
            report = await execution.run(code, self._cells)
        except Dropped as fault:
            restarted = failed = True
            notes.append(f"{await self._drop(fault)} {self._losses()}")
        else:
            failed = bool(report.error or execution.overrun)
            self._defined = report.names
            output.add_lines("" if execution.submission else report.error)
            notes += _notes(report, execution.overrun)

        text = output.text()
        if notes:
            if text and not text.endswith("\n"):
                text += "\n"
            text += "".join(f"[{note}]\n" for note in notes)
        submission = execution.submission
        seconds = execution.meter.seconds
        return CellResult(text, submission, failed and not submission, restarted, seconds, output.clipped())

    async def _drop(self, fault: Dropped) -> str:
        code = await self.close()
        if str(fault):
            return str(fault)
        if code < 0:
            return f"The REPL's process died ({signal.strsignal(-code)})."
        return f"The REPL's process exited with status {code}."

    def _losses(self) -> str:
        names, self._defined = self._defined, []
        listed = f" ({', '.join(names)})" if names else ""
        return (
            f"The REPL was restarted: your variables, imports and files are lost{listed}. "
            "The names that it began with are back."
        )


async def _items(deferred: Deferred, indexes: Any) -> list[Any]:
    known = range(deferred.length)
    if indexes is None or (isinstance(indexes, list) and all(type(n) is int and n in known for n in indexes)):
        return await deferred.fetch(indexes)
    raise ToolError("The list has no such items.")


def _notes(report: CellReport, overrun: str) -> list[str]:
    notes = [f"{overrun} Your variables are kept."] if overrun else []
    if report.restored:
        names = ", ".join(f"`{name}`" for name in report.restored)
        notes.append(
            f"This cell overwrote or deleted {names}, now restored. Use other names for your own values."
        )
    return notes
