import asyncio
from pathlib import Path
from typing import ClassVar

import pytest

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.text import PageText, TextEngine
from docvqa.text.cache import TextCache
from tests.pages.samples import pdf
from tests.text.scans import text_folder


@pytest.fixture
def reads():
    return []


@pytest.fixture
def engine(reads):
    class Numbering(TextEngine):
        name: ClassVar[None] = None
        pages_at_once: ClassVar[int] = 1
        word: str = "page"
        broken: int | None = None

        def identity(self):
            return self.word

        async def read(self, document, page):
            if page == self.broken:
                raise PageError(f"Cannot read page {page}.")
            reads.append(page)
            return PageText.of([Block(f"{self.word} {page}", Box(1, 2, 30, 40))])

    return Numbering


async def test_pages_are_read_on_first_use_and_once(tmp_path, text_of, engine, reads):
    path = pdf(tmp_path / "a.pdf", [], [])
    text = await text_of(path, engine())
    assert not reads
    texts, hits, _ = await asyncio.gather(text.page_texts(), text.search("1", 5), text.search("0", 5))
    assert texts == ["page 0", "page 1"] and [hit.box for hit in hits] == [Box(1, 2, 30, 40)]
    assert await (await text_of(path, engine())).search("1", 5) == hits
    assert reads == [0, 1]
    assert (text_folder(tmp_path, path) / "page_1.md").read_text() == "page 1"
    assert len(list(tmp_path.glob("cache/text-v2/bm25/*/*"))) == 1


async def test_a_changed_page_is_noticed(tmp_path, text_of):
    for word in ("before", "later"):
        text = await text_of(pdf(tmp_path / "a.pdf", [(50, 50, f"pump {word}")]))
        assert [hit.text for hit in await text.search("pump", 5)] == [f"pump {word}"]
    assert sorted(path.name for path in (tmp_path / "cache/text-v2").iterdir()) == [
        "bm25-text-layer",
        "ocr-text-layer",
    ]
    assert len(list(tmp_path.glob("cache/text-v2/bm25-text-layer/*/*"))) == 1


async def test_a_changed_engine_is_noticed(tmp_path, text_of, engine):
    path = pdf(tmp_path / "a.pdf", [])
    for word in ("page", "leaf"):
        assert await (await text_of(path, engine(word=word))).page_texts() == [f"{word} 0"]


async def test_the_users_markdown_is_used_as_it_is_and_never_overwritten(tmp_path, text_of, engine, reads):
    path = pdf(tmp_path / "a.pdf", [], [])
    folder = text_folder(tmp_path, path)
    folder.mkdir(parents=True)
    (folder / "page_0.md").write_text("# Supplied\n")
    await (await text_of(path, engine())).page_texts()
    (folder / "page_1.md").write_text("corrected")
    text = await text_of(path, engine(word="changed"))
    assert await text.page_texts() == ["# Supplied\n", "corrected"]
    assert [hit.box for hit in await text.search("supplied corrected", 5)] == [Box(0, 0, 1200, 1600)] * 2
    assert reads == [1]


async def test_markdown_that_is_not_utf8_is_named(tmp_path, text_of, engine):
    folder = text_folder(tmp_path, path := pdf(tmp_path / "a.pdf", []))
    folder.mkdir(parents=True)
    (folder / "page_0.md").write_bytes(b"caf\xe9")
    with pytest.raises(PageError, match=r"page_0\.md as UTF-8"):
        await (await text_of(path, engine())).page_texts()


async def test_a_failed_page_is_left_out_and_the_next_run_reads_it(tmp_path, text_of, engine, reads):
    path = pdf(tmp_path / "a.pdf", [], [], [])
    text = await text_of(path, engine(broken=1))
    assert [hit.page for hit in await text.search("page", 5)] == [0, 2] and text.unread == [1]
    assert text.within([text.document.views[n] for n in (2, 0, 1)]).unread == [2]
    with pytest.raises(PageError, match="page 1"):
        await text.page_texts([1])
    assert len(await (await text_of(path, engine())).search("page", 5)) == 3
    assert reads == [0, 2, 1]


async def test_a_document_with_no_readable_page_is_an_error(tmp_path, text_of, engine):
    with pytest.raises(PageError, match="page 0"):
        await (await text_of(pdf(tmp_path / "a.pdf", []), engine(broken=0))).search("page", 5)


async def test_a_file_that_changes_under_the_engine_is_an_error_and_no_missing_page(tmp_path, text_of):
    text = await text_of(pdf(tmp_path / "a.pdf", [], []))
    await text.page_texts([0])
    pdf(tmp_path / "a.pdf", [(9, 9, "changed")], [])
    with pytest.raises(PageError, match="the file changed"):
        await text.search("page", 5)


async def test_a_damaged_index_is_built_again(tmp_path, text_of):
    path = pdf(tmp_path / "a.pdf", [(50, 50, "pump")])
    [hit] = await (await text_of(path)).search("pump", 5)
    for pattern in ("data*", "vocab*", "params*"):
        next((tmp_path / "cache/text-v2/bm25-text-layer").rglob(pattern)).write_bytes(b"")
        assert await (await text_of(path)).search("pump", 5) == [hit]


@pytest.mark.parametrize("id", ["../../outside", "/a/b", "..", "", "文" * 200])
async def test_no_document_id_leads_outside_the_cache(tmp_path, text_of, id):
    text = await text_of(pdf(tmp_path / "a.pdf", [(50, 50, "pump")]), id=id, cache_key=Path("set/val"))
    assert await text.search("pump", 5)
    assert len(list(tmp_path.glob("cache/text-v2/ocr-text-layer/*/page_0.md"))) == 1
    assert len(list(tmp_path.glob("cache/text-v2/bm25-text-layer/*/*/vocab*"))) == 1


def test_of_two_writers_of_a_page_the_first_stands(tmp_path):
    first, second = (PageText.of([Block(text, Box(0, 0, 9, 9))]) for text in ("first", "second"))
    TextCache(tmp_path).save(Path("a/page_0.md"), "source", first)
    assert TextCache(tmp_path).save(Path("a/page_0.md"), "source", second) == first
    assert TextCache(tmp_path).load(Path("a/page_0.md"), "source") == first


def test_a_page_that_is_saved_while_it_is_loaded_is_not_taken_for_the_users(tmp_path, monkeypatch):
    name, text = Path("a/page_0.md"), PageText.of([Block("read", Box(0, 0, 9, 9))], "ocr")
    read_bytes = Path.read_bytes

    def after_another_writer(path):
        if path.suffix == ".md":
            monkeypatch.setattr(Path, "read_bytes", read_bytes)
            TextCache(tmp_path).save(name, "source", text)
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", after_another_writer)
    assert TextCache(tmp_path).load(name, "source") == text


def test_a_sidecar_that_cannot_be_read_is_named_and_makes_no_correction(tmp_path):
    (tmp_path / "a/page_0.json").mkdir(parents=True)
    (tmp_path / "a/page_0.md").write_text("read")
    with pytest.raises(PageError, match=r"Cannot read .*page_0\.json"):
        TextCache(tmp_path).load(Path("a/page_0.md"), "source")
