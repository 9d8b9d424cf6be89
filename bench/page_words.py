"""How well the words of each page's text layer agree with Poppler's `pdftotext`.

python bench/page_words.py PDF...    (needs poppler-utils)

Agreement is twice the words in common, over the words of both. Order is compared by pairs of neighbours.
"""

import argparse
import asyncio
import re
import subprocess
import tempfile
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.text import OpenText, TextLayer, TextStore


@dataclass(frozen=True)
class Comparison:
    path: Path
    page: int
    ours: Counter[str]
    theirs: Counter[str]
    pairs: int
    pairs_kept: int

    @property
    def agreement(self) -> float:
        words = self.ours.total() + self.theirs.total()
        return 2 * (self.ours & self.theirs).total() / words if words else 1


def words(text: str) -> list[str]:
    # pdftotext gives no link's address, and joins a word that is broken over two lines.
    whole = re.sub(r"\[link: [^]]*]|(?<=\w)-\n(?=\w)", "", unicodedata.normalize("NFKC", text))
    return re.findall(r"\w+(?:[.,]\d+)*", whole)


def compared(path: Path, page: int, ours: list[str], theirs: list[str]) -> Comparison:
    own, wanted = Counter(pairwise(ours)), Counter(pairwise(theirs))
    return Comparison(path, page, Counter(ours), Counter(theirs), wanted.total(), (own & wanted).total())


async def compare(path: Path, cache: Path) -> list[Comparison]:
    with PageStore(PagesConfig(), cache, cache / "images") as store:
        document = await store.open(FileDocument(path.name, [path]))
        ours = await OpenText(TextStore(TextLayer(), cache), document).page_texts()
    theirs = (await asyncio.to_thread(subprocess.check_output, ["pdftotext", "-q", path, "-"])).decode()
    pages = re.split(r"(?:^|(?<=[\n\f]))\f", theirs)[:-1]
    pairs = enumerate(zip(ours, pages, strict=True))
    return [compared(path, page, words(a), words(b)) for page, (a, b) in pairs]


def report(pages: list[Comparison], worst: int) -> None:
    written = sorted((page for page in pages if page.ours or page.theirs), key=lambda page: page.agreement)
    common = sum((page.ours & page.theirs).total() for page in written)
    ours, theirs = (sum(page.ours.total() for page in written), sum(page.theirs.total() for page in written))
    print(f"{len(pages)} pages, {len(written)} with words. {common:,} words in common,", end=" ")
    print(f"of our {ours:,} and pdftotext's {theirs:,}.")
    kept = sum(page.pairs_kept for page in written) / sum(page.pairs for page in written)
    print(f"Of pdftotext's pairs of neighbouring words, {kept:.1%} are neighbours here.")
    for least in (0.99, 0.95, 0.9):
        print(f"Agreement of {least} or more: {sum(page.agreement >= least for page in written)} pages")
    for page in written[:worst]:
        print(f"{page.agreement:.3f} {page.path.name}, page {page.page + 1}")
        print("  only ours:  ", *list(page.ours - page.theirs)[:15])
        print("  only theirs:", *list(page.theirs - page.ours)[:15])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", type=Path, nargs="+")
    parser.add_argument("--worst", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [page for path in arguments.pdfs for page in asyncio.run(compare(path, Path(folder)))]
    report(results, arguments.worst)
