"""How often a search of a collection for the whole question finds its file and one of its evidence pages.

python -m bench.collection_recall data=NAME data.collection=FOLDER [KEY=VALUE ...]
"""

import asyncio
import sys
from collections import Counter

from docvqa.api.ocr import open_for_reading
from docvqa.config.compose import job_from
from docvqa.core.settings import Resources
from docvqa.text import OpenText


async def measure(config):
    samples, found = [one for one in config.load_data().samples if one.item.evidence], Counter()
    async with Resources() as resources:
        pages, store = await open_for_reading(config, resources)
        text = OpenText(store, document := await pages.open(samples[0].document))
        for item in (sample.item for sample in samples):
            gold = {place.page for place in item.evidence}
            files = set(map(document.position_of, gold))
            for k in (5, 20):
                hits = {hit.page for hit in await text.search_pages(item.text, k)}
                ranked = {document.position_of(file.first_page) for file in await text.files(item.text, k)}
                found[f"The right file among {k} of files()"] += bool(files & ranked)
                found[f"The right file among {k} hits"] += not files.isdisjoint(
                    map(document.position_of, hits)
                )
                found[f"An evidence page among {k} hits"] += bool(gold & hits)
    print(f"{len(samples)} questions on {len(document.files)} files of {len(document.views):,} pages")
    for what, count in found.items():
        print(f"{what}: {count} ({count / len(samples):.0%})")


if __name__ == "__main__":
    asyncio.run(measure(job_from(sys.argv[1:], None).config))
