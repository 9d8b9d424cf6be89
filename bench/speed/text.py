"""One measured reading of PDFs' text by each contender, and how much of the first release's text it has."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench.speed import pdf_workloads
from bench.speed.contenders import scratch
from bench.speed.measure import CACHE, ROOT, measure, module
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.text.find.search import Index

RELEASE, SECOND_RELEASE = "360bc9f", "e72d95a"


def released(release=RELEASE):
    """An environment in which `docvqa` is an earlier release."""
    if not (folder := CACHE / release).exists():
        folder.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", release, "src", "configs", "archive"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return os.environ | {"PYTHONPATH": str(folder / "src")}


def texts_in(folder):
    return {(path.parent.name, int(path.stem[5:])): path.read_text() for path in folder.rglob("page_*.md")}


def docvqa(paths, *more, env=None, program="docvqa"):
    with scratch() as folder:
        for path in paths:
            (folder / path.name).symlink_to(path)
        rows = (json.dumps({"question": "What?", "document": path.name}) + "\n" for path in paths)
        (folder / "questions.jsonl").write_text("".join(rows))
        data = "data=local", f"data.path='{folder}/questions.jsonl'", f"cache_dir='{folder}/cache'"
        cost = measure(module(program, "ocr", *data, *more), env)
        # A folder is named after its file's digest, or in the first release after the file.
        names = {hashlib.sha256(path.read_bytes()).hexdigest()[:32]: path.name for path in paths}
        cost.tally = {(names.get(name, name), n): text for (name, n), text in texts_in(folder).items()}
    return cost


def other(engine, paths):
    with scratch() as folder:
        cost = measure(module("bench.speed.other_ocr", engine, folder, *paths))
        cost.tally = texts_in(folder)
    return cost


def pdftotext(paths):
    each = "import subprocess, sys\nfor p in sys.argv[1:]: subprocess.run(['pdftotext', '-q', '-bbox-layout', p, '/dev/null'])"  # noqa: E501
    return measure([sys.executable, "-c", each, *map(str, paths)])


def words(texts):
    return Counter(
        (place, word) for place, text in texts.items() for word in re.findall(r"\w+", text.lower())
    )


def share_of_words(texts, reference):
    """Of the reference's words, those that stand on the same page here, spelt alike."""
    return (words(texts) & words(reference)).total() / words(reference).total()


def recall(texts, paths):
    """How many questions have an evidence page among 5 hits, and how many there are."""
    found = []
    for path in paths:
        pages = [[Block(texts[place], Box(0, 0, 1, 1))] for place in sorted(texts) if place[0] == path.name]
        with tempfile.TemporaryDirectory() as folder:
            index = Index(pages, Path(folder))
        for question, wanted in pdf_workloads.cited_pages(path):
            found.append(any(hit.page in wanted for hit in index.search(question, 5)))
    return sum(found), len(found)
