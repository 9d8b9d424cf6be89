"""A transformers model in a process of its own.

A thread could not be stopped in the middle of a download, an import or a forward pass. A process can,
its memory goes with it, and its crash costs one request.
"""

import asyncio
import base64
import itertools
import logging
import os
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docvqa.core.errors import DocvqaError, EndpointDown, SetupError
from docvqa.core.models import Reply, Request
from docvqa.models.config import ModelConfig
from docvqa.models.endpoints import RateLimit

log = logging.getLogger(__name__)

MAX_LINE_BYTES = 2**28
_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
    # Threads that spin while they wait make a call several times slower once the cores are shared.
    "OMP_WAIT_POLICY": "PASSIVE",
}


@dataclass(frozen=True)
class GenerationRequest:
    number: int
    config: ModelConfig
    request: Request


def pack(value: object) -> bytes:
    """Pickles a value into one line. That is safe, since no model-written code runs at either end."""
    return base64.b64encode(pickle.dumps(value)) + b"\n"


def unpack(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))


class ModelProcess:
    """The process that holds a model. It starts on first use, and does one job at a time."""

    def __init__(self) -> None:
        self._started: asyncio.Task[asyncio.subprocess.Process] | None = None
        self._turn = asyncio.Lock()
        self._numbers = itertools.count()
        self._setup_error: SetupError | None = None

    async def run(self, config: ModelConfig, request: Request) -> Reply:
        async with self._turn:
            if self._setup_error:
                raise SetupError(*self._setup_error.args)
            result = await self._exchange(GenerationRequest(next(self._numbers), config, request))
            if isinstance(result, SetupError):
                self._setup_error = result
            if isinstance(result, DocvqaError):
                raise result
            return result

    async def close(self) -> None:
        self._setup_error = SetupError("The embedded model was used after its pool had closed.")
        if self._started is not None:
            process = await self._started
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _exchange(self, job: GenerationRequest) -> Reply | DocvqaError:
        # A task of its own, so that `close` finds the process even if this request is cancelled.
        self._started = self._started or asyncio.create_task(self._start(job.config))
        process = await asyncio.shield(self._started)
        assert process.stdin is not None and process.stdout is not None
        process.stdin.write(pack(job))
        while (line := await process.stdout.readline()).endswith(b"\n"):
            answer: tuple[int, Reply | DocvqaError] = unpack(line)
            number, result = answer
            # Any other number answers a job that was cancelled.
            if number == job.number:
                return result
        status = await process.wait()
        self._started = None
        hint = " It may have run out of memory." if status == -9 else ""
        return EndpointDown(f"{job.config.model}: its process ended with status {status}.{hint}")

    async def _start(self, config: ModelConfig) -> asyncio.subprocess.Process:
        log.info("Loading %s, after downloading it if need be.", config.name)
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "docvqa.models.embedded_worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={**_ENVIRONMENT, **os.environ},
            limit=MAX_LINE_BYTES,
            # The terminal's Ctrl-C is for the host, which then ends this process.
            start_new_session=True,
        )


class EmbeddedModel:
    priced = True

    def __init__(self, config: ModelConfig, process: ModelProcess, rate: RateLimit) -> None:
        self.images = config.images
        self.boxes = config.boxes
        self._config = config
        self._process = process
        self._rate = rate

    async def complete(self, request: Request) -> Reply:
        if request.pdfs:
            raise SetupError("The embedded model takes no PDF. Use solver=full_document_baseline.")
        if request.options.tools:
            raise SetupError(
                f"{self._config.model} cannot make tool calls. Use a solver that writes code, or serve the"
                " model with vLLM."
            )
        async with self._rate.turn():
            pass
        return await self._process.run(self._config, request)
