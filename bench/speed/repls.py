"""Prints as JSON how long a REPL takes to start and what it holds while idle, beside a bare fork."""

import asyncio
import json
import os
import time
from contextlib import AsyncExitStack
from statistics import median

from bench.speed.measure import megabytes, tree
from docvqa.core.views import View
from docvqa.sandbox import ProcessSandbox, SandboxConfig

COUNT = 40
PRIVATE = ("Private_Clean", "Private_Dirty")


def bare_fork():
    (ready, say_ready), (leave, say_leave) = os.pipe(), os.pipe()
    start = time.monotonic()
    if not (pid := os.fork()):
        os.write(say_ready, b".")
        os.read(leave, 1)
        os._exit(0)
    os.read(ready, 1)
    cost = time.monotonic() - start, megabytes(pid, *PRIVATE)
    os.write(say_leave, b".")
    os.waitpid(pid, 0)
    return cost


async def repls():
    """Memory is read after a first cell, since that is how a REPL waits for the model."""
    seconds, variables = [], {"pages": [View(page, (880, 1140)) for page in range(36)]}
    async with ProcessSandbox(SandboxConfig(isolation="auto")) as sandbox, AsyncExitStack() as stack:
        for _ in range(COUNT):
            start = time.monotonic()
            repl = await stack.enter_async_context(sandbox.repl(variables, {}, None))
            seconds.append(time.monotonic() - start)
            assert (await repl.run("print(pages[3].crop((0, 0, 9, 9)).size)", 100)).output.strip() == "(9, 9)"
        _, _template, *workers = tree(os.getpid())
        assert len(workers) == COUNT
        return median(seconds), median(megabytes(pid, *PRIVATE) for pid in workers)


if __name__ == "__main__":
    floor = [median(column) for column in zip(*(bare_fork() for _ in range(COUNT)), strict=True)]
    print(json.dumps({"floor": floor, "docvqa": asyncio.run(repls())}))
