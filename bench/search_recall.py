"""How often a search for the whole question hits one of its evidence pages, on MMLongBench-Doc.

python bench/search_recall.py FOLDER    (it holds samples.json and documents/)
"""

import argparse
import asyncio
import json
from pathlib import Path

from docvqa.core.questions import Item
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.reports.intervals import difference
from docvqa.scoring import Scored
from docvqa.scoring.metrics import mean
from docvqa.text import Auto, OpenText, TextEngine, TextLayer, TextStore


async def measure(engine: TextEngine, folder: Path, cache: Path, k: int, misses: bool) -> None:
    samples = json.loads((folder / "samples.json").read_text())
    store, found = TextStore(engine, cache), {"chunks": {}, "pages": {}}
    with PageStore(PagesConfig(), cache, cache / "images") as pages:
        for number, sample in enumerate(samples):
            if not (wanted := {page - 1 for page in json.loads(sample["evidence_pages"])}):
                continue
            item = Item(id=str(number), doc_id=sample["doc_id"], text=sample["question"])
            text = OpenText(
                store, await pages.open(FileDocument(item.doc_id, [folder / "documents" / item.doc_id]))
            )
            for kind, search in (("chunks", text.search), ("pages", text.search_pages)):
                hits = [hit.page for hit in await search(item.text, k)]
                found[kind][item.id, item.text] = [Scored(item, None, float(not wanted.isdisjoint(hits)))]
                if misses and wanted.isdisjoint(hits):
                    print(
                        f"  {kind} miss: {item.doc_id[:12]} wants {sorted(wanted)}, got {hits}: {item.text}"
                    )
    chunks, by_page = (round(sum(rows[0].score for rows in own.values())) for own in found.values())
    gap = difference(found["pages"], found["chunks"], mean)
    print(
        f"{type(engine).__name__}, k={k}, {gap.questions} questions on {gap.clusters} documents: by chunk "
        f"{chunks}, by page {by_page}. Difference {100 * gap.value:+.1f} "
        f"({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("data/search-recall"))
    parser.add_argument("-k", type=int, default=5)
    parser.add_argument("--misses", action="store_true", help="list them")
    arguments = parser.parse_args()
    for engine in (TextLayer(), Auto()):
        asyncio.run(measure(engine, arguments.folder, arguments.cache, arguments.k, arguments.misses))
