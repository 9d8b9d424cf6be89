"""A generated collection of reports: building its index, asking, searching, and adding a file.

Its PDFs are blank, and generated text is put into the cache as if it had been read from them, since reading
50,000 pages takes far longer than all that is measured here. The file that is added has real text.
"""

import asyncio
import hashlib
import json
import random
import shutil
import subprocess
import sys
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

from reportlab.pdfgen.canvas import Canvas

from bench.speed.measure import ROOT, measure, module
from docvqa.core.geometry import Box
from docvqa.pages import Block, FileDocument, PagesConfig, PageStore
from docvqa.pages.files import file_digest, page_key
from docvqa.text import OpenText, PageText, TextLayer, TextStore
from docvqa.text.cache import Sidecar, page_name
from tests.support.lab import Lab, agent, code, write_pdf
from tests.support.server import ScriptedServer

FILES, PAGES = 500, 100
BLOCKS, WORDS_OF_A_BLOCK = 30, 16
PATTERNS = (r"berth B-\d+9\b", r"(quay|jetty)\s+\d{4}", "no such words", r"\d{3},\d{3}\.\d\d%")
COMMON = "the of and to in a for is on that by with as are from at or be this was"


def vocabulary():
    """Returns 50,000 words and their cumulative weights, which follow Zipf's law."""
    draw = random.Random(0)
    syllables = [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]
    made = ["".join(draw.choices(syllables, k=draw.randint(2, 5))) for _ in range(50_000)]
    words = [
        *COMMON.split(),
        *(f"{draw.randrange(10**5):,}" if n % 9 == 8 else w for n, w in enumerate(made)),
    ]
    return words, list(accumulate(1 / rank for rank in range(2, len(words) + 2)))


WORDS, WEIGHTS = vocabulary()
COMPANIES = list(dict.fromkeys(word.upper() for word in WORDS[9000:] if len(word) > 7))


def name_of(number):
    return f"{COMPANIES[number // 10]}_{2015 + number % 10}_report.pdf"


def lines_of(draw):
    words = draw.choices(WORDS, cum_weights=WEIGHTS, k=BLOCKS * WORDS_OF_A_BLOCK)
    return [" ".join(words[at : at + WORDS_OF_A_BLOCK]) for at in range(0, len(words), WORDS_OF_A_BLOCK)]


def write_report(path, pages, draw=None):
    pdf = Canvas(str(path), invariant=True)
    pdf.setTitle(path.name)
    for _ in range(pages):
        pdf.setFont("Helvetica", 8)
        for row, line in enumerate(lines_of(draw) if draw else ()):
            pdf.drawString(40, 800 - 24 * row, line)
        pdf.showPage()
    pdf.save()


def generate(folder, files, pages):
    (folder / "reports").mkdir(parents=True)
    store = TextStore(TextLayer(), folder / "cache")
    boxes = [Box(80, 60 + 48 * row, 1100, 76 + 48 * row) for row in range(BLOCKS)]
    for number in range(files):
        write_report(path := folder / "reports" / name_of(number), pages)
        digest, draw = file_digest(path), random.Random(number)
        (store.cache.folder / page_name(digest, 0)).parent.mkdir(parents=True)
        for page in range(pages):
            lines = lines_of(draw)
            lines[9] += f" berth B-{number}" if page == pages // 2 else ""
            text = PageText("\n\n".join(lines), tuple(map(Block, lines, boxes)), "layer")
            sidecar = Sidecar.model_construct(
                source=f"{page_key(digest[:32], page, None)} {store.identity}",
                markdown_sha256=hashlib.sha256(text.markdown.encode()).hexdigest(),
                blocks=text.blocks,
                origin=text.origin,
            )
            place = store.cache.folder / page_name(digest, page)
            place.with_suffix(".json").write_text(sidecar.model_dump_json())
            place.write_text(text.markdown)


def settings(folder):
    return "ocr=text-layer", f"cache_dir='{folder / 'cache'}'"


def index(folder):
    return measure(module("docvqa", "index", folder / "reports", *settings(folder)))


def ask(folder, document, wanted):
    """Returns the seconds to the first call, and the cost of an `ask` that searches and greps."""
    cell = code("grep('no such words')\nSUBMIT(search(question)[0]['text'])")
    with ScriptedServer(agent(cell)) as server:
        shutil.rmtree(folder / "tmp", ignore_errors=True)
        lab = Lab(folder, server)
        shutil.rmtree(folder / "runs", ignore_errors=True)
        overrides = [one for one in lab.overrides("solver=navigator") if not one.startswith("data")]
        cost = measure(module("docvqa", "ask", document, f"berth B-{wanted}", *overrides, "ocr=text-layer"))
    if f"berth B-{wanted}" not in (answer := lab.rows()[0]["answer"]):
        sys.exit(f"The search found {answer!r}, and not berth B-{wanted}.")
    return server.requests[0].time - cost.started, cost


async def searches(folder):
    """Times whole questions of some twenty words, alone and with a file, and patterns."""

    async def timed(job):
        wall, cpu = time.monotonic(), time.process_time()
        await job
        return time.monotonic() - wall, time.process_time() - cpu

    draw = random.Random(1)
    with PageStore(PagesConfig(), folder / "cache", folder / "images") as pages:
        document = await pages.open(FileDocument("reports", [folder / "reports"]))
        text = OpenText(TextStore(TextLayer(), folder / "cache"), document)
        first = await timed(text.search_pages("berth", 5))
        names = [draw.choice(document.names).name for _ in range(50)]
        words = (draw.choices(WORDS, cum_weights=WEIGHTS, k=20) for _ in names)
        queries = {
            name: " ".join([*name.split("_")[:2], *own]) for name, own in zip(names, words, strict=True)
        }
        return {
            "The first search of a process, which checks the index": [first],
            "`search`": [await timed(text.search_pages(query, 5)) for query in queries.values()],
            "`search` in one file": [await timed(text.search_pages(q, 5, n)) for n, q in queries.items()],
            "`files`": [await timed(text.files(query, 5)) for query in queries.values()],
            "`grep`": [await timed(text.grep(pattern)) for pattern in PATTERNS],
        }


def megabytes(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file()) / 1e6


def built(folder, files, pages):
    generate(folder, files, pages)
    cost = index(folder)
    size = megabytes(folder, "cache/text-v2/index*/*/*")
    figures = f"{cost.cpu:.0f} CPU s, {cost.memory:.0f} MB in use, {size:.0f} MB on disk"
    return f"Indexing {files:,} files of {files * pages:,} pages, from cached text", figures


def rows(scratch, files=FILES, pages=PAGES):
    yield built(scratch / "tenth", files // 10, pages)
    yield built(folder := scratch / "whole", files, pages)
    yield from in_use(folder, files, pages)


def in_use(folder, files, pages):
    yield "`docvqa index` when nothing has changed", f"{index(folder).cpu:.1f} CPU s"
    write_pdf(folder / "letter.pdf", "berth B-7")
    documents = {
        "a file of one page": folder / "letter.pdf",
        "one of its files": folder / "reports" / name_of(7),
        "the collection": folder / "reports",
    }
    turns = [{who: ask(folder, document, 7) for who, document in documents.items()} for _ in range(5)]
    for who in documents:
        wait, memory = median(turn[who][0] for turn in turns), max(turn[who][1].memory for turn in turns)
        yield f"`ask` on {who}", f"first call after {wait:.2f} s; {memory:.0f} MB with a search and a grep"
    timings = json.loads(subprocess.check_output(module("bench.speed.collection", folder), cwd=ROOT))
    for label, own in timings.items():
        wall, cpu = ([1000 * one[part] for one in own] for part in (0, 1))
        yield (
            label,
            f"{median(wall):.0f} ms ({median(cpu):.0f} CPU ms), at most {max(wall):.0f} ({max(cpu):.0f})",
        )
    write_report(new := folder / "reports" / name_of(files), pages, random.Random(files))
    (questions := folder / "new.jsonl").write_text(json.dumps({"question": "?", "document": str(new)}))
    alone = measure(
        module("docvqa", "ocr", "data=local", f"data.path='{questions}'", *settings(folder / "alone"))
    )
    added = index(folder)
    new.unlink()
    yield (
        f"Adding a file of {pages} pages",
        f"{added.cpu:.1f} CPU s, against {alone.cpu:.1f} to read it alone",
    )


if __name__ == "__main__":
    print(json.dumps(asyncio.run(searches(Path(sys.argv[1])))))
