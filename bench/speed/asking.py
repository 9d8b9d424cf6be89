"""How long a question takes to reach its first model call, from the command and on an open `Runtime`."""

import asyncio
import time

from reportlab.pdfgen.canvas import Canvas

from bench.speed.measure import measure, module
from docvqa import Runtime
from tests.support.lab import REASONER, Lab, agent, code
from tests.support.server import ScriptedServer

PAGES, QUESTIONS = 72, 6
TARGET = 0.3


def report(folder):
    pdf = Canvas(str(document := folder / "report.pdf"))
    for page in range(PAGES):
        for line in range(45):
            pdf.drawString(
                50, 790 - 16 * line, f"Berth {page}-{line} took {page * line} ships in the year, as planned."
            )
        pdf.showPage()
    pdf.save()
    return document


def first_call(folder, document, solver):
    """The seconds from starting `docvqa ask` to its first model call."""
    with ScriptedServer(agent(code("SUBMIT(1)"))) as server:
        settings = [f"cache_dir='{folder}/cache'", f"output_dir='{folder}/runs'"]
        settings += [f"lm.model=hosted_vllm/{REASONER}", f"lm.api_base={server.url}"]
        cost = measure(module("docvqa", "ask", document, "How many?", "--solver", solver, *settings))
        return server.requests[0].time - cost.started


def waits(folder, solver):
    document = report(folder)
    step = "search(question); SUBMIT(1)" if solver == "navigator" else "SUBMIT(1)"
    with ScriptedServer(agent(code(step))) as server:
        config = Lab(folder, server).job(f"solver={solver}").config
        # An earlier runtime fills the caches on disk.
        asyncio.run(_ask(config, server, document, 1))
        return asyncio.run(_ask(config, server, document, QUESTIONS))


async def _ask(config, server, document, questions):
    seconds = []
    async with Runtime(config) as runtime:
        for number in range(questions):
            server.requests.clear()
            start = time.monotonic()
            await runtime.ask(document, f"How many ships did berth {number}-3 take?")
            seconds.append(server.requests[0].time - start)
    return seconds
