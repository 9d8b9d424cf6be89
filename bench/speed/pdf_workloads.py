"""Workloads of PDFs: real ones from samples of MMLongBench-Doc, or generated ones where there is no sample.

$MMLONGBENCH is a glob of folders that each hold the dataset's `samples.json` and some of its `documents/`.
"""

import glob
import io
import json
import math
import os
from functools import cache
from pathlib import Path
from random import Random

import pypdfium2
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from bench.speed import script
from bench.speed.measure import CACHE
from bench.speed.workloads import WORDS, page

SAMPLES = sorted(map(Path, glob.glob(os.environ.get("MMLONGBENCH", ""))))  # noqa: PTH207
QUESTIONS = 80


@cache
def files():
    """The PDFs that have a text layer, and those that hold only images."""
    paths = [
        path.absolute() for folder in SAMPLES for path in sorted(folder.glob("documents/*.pdf"))
    ] or generated()
    scans = [
        path
        for path in paths
        if not any(one.get_textpage().count_chars() for one in pypdfium2.PdfDocument(path))
    ]
    return [path for path in paths if path not in scans], scans


def generated():
    if not (folder := CACHE / "generated-pdfs").exists():
        folder.mkdir(parents=True)
        for number in range(16):
            random, pdf = Random(number), Canvas(str(folder / f"text-{number}.pdf"), pagesize=(612, 792))
            for _ in range(28):
                for y in range(60, 740, 16):
                    pdf.drawString(50, y, " ".join(random.choices(WORDS.split(), k=14)))
                pdf.showPage()
            pdf.save()
        first, *rest = (Image.open(io.BytesIO(page((1024, 576), seed))) for seed in range(20))
        first.save(folder / "scan.pdf", save_all=True, append_images=rest, resolution=96)
    return sorted(folder.glob("*.pdf"))


def page_count(paths):
    return sum(len(pypdfium2.PdfDocument(path)) for path in paths)


def write_questions(paths, folder, count=QUESTIONS):
    """The script's questions, dealt out over the files. Each fits its boxes to its file's smallest page."""
    rows = []
    for number in range(count):
        pdf = pypdfium2.PdfDocument(path := paths[number * len(paths) // count])
        sizes = zip(*map(pdf.get_page_size, range(len(pdf))), strict=True)
        text = script.question(number, len(pdf), [math.floor(2 * min(sides)) for sides in sizes])
        rows.append({"question": text, "document": str(path), "answer": script.answer(text)})
    (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "questions.jsonl"


def cited_pages(path):
    """The file's real questions that cite a page, each with those pages."""
    rows = [row for folder in SAMPLES for row in json.loads((folder / "samples.json").read_bytes())]
    cited = [
        (row["question"], json.loads(row["evidence_pages"])) for row in rows if row["doc_id"] == path.name
    ]
    return [(question, {page - 1 for page in pages}) for question, pages in cited if pages]
