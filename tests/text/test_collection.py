"""A collection's index: what it finds, what it reads, and that updating it is as good as building it."""

import asyncio
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from PIL import Image

from docvqa.core.errors import PageError, ToolError
from docvqa.pages import FileDocument, PagesConfig, PageStore, catalog, files, opener
from docvqa.text import OpenText, TextLayer, TextStore, collection
from docvqa.text.collection import IndexUpdate
from docvqa.text.find.dates import dates_in, year_of
from docvqa.text.find.index import IndexFolder
from tests.support.lab import write_pdf

FILES = Path(__file__).with_name("files")
WORDS = "berth cargo crane dredge ferry harbour jetty pilot quay tariff tide towage".split()  # noqa: SIM905


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder"


def write_files(folder, texts):
    for name, pages in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_pdf(folder / name, *([pages] if isinstance(pages, str) else pages))


async def places(text, query, k=5, files=None):
    return [text.file_of(hit.page) for hit in await text.search_pages(query, k, files)]


async def test_a_word_that_is_only_in_a_files_name_puts_that_file_first(text_of):
    text = await text_of(FILES / "file-names")
    assert (await places(text, "Eastgate deposit"))[0] == ("Eastgate lease.pdf", 2)
    assert (await text.files("eastgate deposit", 5))[0] == ("Eastgate lease.pdf", 8, 2)
    assert await places(text, "Eastgate") == [("Eastgate lease.pdf", 1)]
    assert await places(text, "zeppelin") == [] == await text.files("zeppelin", 5)


async def test_identical_files_give_one_hit_that_names_them_all(text_of):
    text = await text_of(FILES / "copies")
    for hits in (await text.search_pages("parking fee", 5), await text.grep("parking fee")):
        assert [text.file_of(hit.page)[0] for hit in hits] == ["tariff.pdf", "update.pdf"]
        assert text.copies_of(hits[0].page) == [f"tariff ({n}).pdf" for n in range(1, 5)]
    assert await places(text, "parking fee", files="tariff (3).pdf") == [("tariff (3).pdf", 1)]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("What was Blue Harbour's FY2019 revenue?", "BLUEHARBOUR_2019_annual.pdf"),
        ("Blue Harbour's revenue from FY18 to FY20", "BLUEHARBOUR_2020_annual.pdf"),
        ("Blue Harbour's revenue in the second quarter of 2020", "BLUEHARBOUR_2020Q2.pdf"),
        ("What did Blue Harbour announce on 3 March 2020?", "BLUEHARBOUR_2020-03-03.pdf"),
        ("What is the revenue of Northwind?", "NorthwindTraders/2021.pdf"),
        ("NORTH revenue 2019", "NorthwindTraders/2019.pdf"),
        ("Revenue of Okafor Shipping in 2017", "scan_2.pdf"),
        ("Who bought a zeppelin?", "NorthwindTraders/2019.pdf"),
    ],
)
async def test_a_file_is_found_by_its_name_its_first_page_its_date_or_its_text(
    folder, text_of, query, wanted
):
    names = ["2018_annual", "2019_annual", "2020_annual", "2020Q2", "2020-03-03"]
    write_files(
        folder, {f"BLUEHARBOUR_{name}.pdf": ["Report", f"Revenue {100 + n}"] for n, name in enumerate(names)}
    )
    write_files(
        folder,
        {
            "NorthwindTraders/2019.pdf": ["Report", "Revenue and a zeppelin"],
            "NorthwindTraders/2021.pdf": ["Report", "Revenue and a ship"],
            "scan_1.pdf": ["Okafor Shipping, Act of 1934, 31 May 2018", "Revenue 2017 2018"],
            "scan_2.pdf": ["Okafor Shipping, Act of 1934, 31 May 2017", "Revenue 2016 2017"],
        },
    )
    assert (await (await text_of(folder)).files(query, 1))[0].name == wanted


def test_dates():
    assert dates_in("FY22, Q3 and Aug. 30, 2023 or 20240105")[:2] == (
        [2022, 2023, 2024],
        {"q3", "08", "08-30", "01", "01-05"},
    )
    assert dates_in("Invoice 1234567, 2019-2020")[:2] == ([2019, 2020], set())
    assert year_of("Notes due 2031. 2018 against 2017 and 2018") == 2018 and year_of("None") is None


async def test_files_are_chosen_by_name_folder_or_glob(folder, text_of):
    write_files(
        folder, {f"{name}.pdf": f"Fee of {name}" for name in ("a/one", "a/two [2]", "b/one", "three")}
    )
    text = await text_of(folder)
    choices = {
        "a": ["a/one.pdf", "a/two [2].pdf"],
        "A/*": ["a/one.pdf", "a/two [2].pdf"],
        "one.pdf": ["a/one.pdf", "b/one.pdf"],
        "**/t*.pdf": ["a/two [2].pdf", "three.pdf"],
        ("two [2]", "three.pdf"): ["a/two [2].pdf", "three.pdf"],
    }
    for choice, wanted in choices.items():
        assert sorted(name for name, _ in await places(text, "fee", files=choice)) == wanted
        assert [text.file_of(hit.page)[0] for hit in await text.grep("fee", choice)] == wanted
    with pytest.raises(ToolError, match=r"No file matches 'tree.pdf'. The closest names are: three.pdf"):
        await text.grep("fee", "tree.pdf")
    with pytest.raises(ToolError, match="matches 2 files"):
        await text.outline("one.pdf")
    with pytest.raises(ToolError, match="no look-arounds"):
        await text.grep("(?<=a)b")


async def test_a_named_page_is_that_of_the_best_file_and_a_restriction_holds(folder, text_of):
    write_files(folder, {"alder.pdf": ["Fee", "Rent", "Tax"], "brook.pdf": ["Fee", "Table 1. Rent", "Levy"]})
    text = await text_of(folder)
    assert (await places(text, "page 3 of Brook"))[0] == ("brook.pdf", 3)
    assert (await places(text, "Table 1"))[0] == ("brook.pdf", 2)
    shown = text.within(text.document.views[4:])
    assert [hit.page for hit in await shown.search_pages("rent fee", 5)] == [0]
    assert [hit.page for hit in await shown.grep("rent|fee")] == [0]
    assert await shown.files("rent", 5) == [("brook.pdf", 0, 2)]


async def test_a_corrected_page_is_found(folder, text_of, tmp_path):
    write_files(folder, {"a.pdf": "Towage 86O", "b.pdf": "Pilotage"})
    assert await places(await text_of(folder), "860") == []
    [page] = (path for path in tmp_path.glob("cache/text-v2/ocr*/*/*.md") if "Towage" in path.read_text())
    page.write_text("Towage 860 pounds")
    assert await places(await text_of(folder), "860") == [("a.pdf", 1)]


@pytest.mark.parametrize("pattern", ["index*/*/meta.json", "index*/*/*.idx", "../catalogs-v1/*"])
async def test_a_damaged_index_is_built_again(folder, text_of, tmp_path, pattern):
    write_files(folder, {"a.pdf": "Towage", "b.pdf": "Pilotage"})
    await places(await text_of(folder), "towage")
    [damaged] = tmp_path.glob(f"cache/text-v2/{pattern}")
    damaged.write_bytes(b"broken")
    assert await places(await text_of(folder), "towage") == [("a.pdf", 1)]


async def test_an_indexed_collection_is_searched_without_opening_a_file(folder, text_of, monkeypatch):
    monkeypatch.setattr(catalog, "_SETTLED_NS", 0)
    write_files(folder, {f"{n}.pdf": [f"Berth {word}"] * 10 for n, word in enumerate(WORDS)})
    await places(await text_of(folder), "towage")
    files._digests.clear()
    opened, path_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path) or path_open(path, *a, **k))
    monkeypatch.setattr("docvqa.pages.pdf.pool.PdfPool.run", lambda _, target, *a: opened.append(target.path))
    text = await text_of(folder)
    assert len((await text.outline()).files) == 12 and len(await text.grep("towage")) == 10
    assert (await places(text, "towage"))[0] == ("11.pdf", 1) and await text.page_texts([0]) == [
        "Berth berth"
    ]
    assert opened and not [path for path in opened if path.suffix == ".pdf"]


async def test_past_its_limits_a_collection_is_refused(folder, text_of, monkeypatch):
    write_files(folder, {"a.pdf": ["1", "2"], "b.pdf": ["3", "4"]})
    monkeypatch.setattr(opener, "MOST_PAGES", 3)
    with pytest.raises(PageError, match="over 3 pages, which is the limit"):
        await text_of(folder)
    monkeypatch.setattr(files, "MOST_FILES", 1)
    with pytest.raises(PageError, match="has 2 files, and the limit is 1"):
        await text_of(folder)


async def answers_of(pages, folder, cache):
    text = OpenText(TextStore(TextLayer(), cache), await pages.open(FileDocument("all", [folder])))
    queries = [*WORDS[:4], "quay tide towage 2019", "Alder ferry"]
    found = [(await text.search_pages(query, 3), await text.files(query, 9)) for query in queries]
    return found, await text.grep("pilot|crane")


@pytest.mark.parametrize("seed", range(2))
async def test_after_any_changes_the_index_answers_as_a_fresh_one(seed, folder, tmp_path, monkeypatch):
    """A kill is an update that stops at a random commit, before or after it. The next test kills for real."""
    draw, cache = random.Random(seed), tmp_path / "cache"
    monkeypatch.setattr(collection, "_PAGES_OF_A_COMMIT", 1)

    def write(path):
        write_pdf(
            path, *(" ".join(draw.choices(WORDS, k=draw.randint(0, 7))) for _ in range(draw.randint(1, 4)))
        )

    def new_path():
        return folder / f"{draw.choice(['alder', 'brook'])} {draw.randint(2018, 2020)} {draw.random()}.pdf"

    def stop(index, records, add=IndexFolder.add):
        if draw.random() < 0.5:
            add(index, records)
        raise InterruptedError

    changes = [
        lambda path: write(new_path()),
        write,
        lambda path: path.rename(new_path()),
        lambda path: shutil.copy(path, new_path()),
        lambda path: path.unlink() if len(list(folder.iterdir())) > 2 else None,
    ]
    for _ in range(5):
        write(new_path())
    with PageStore(PagesConfig(), cache, tmp_path) as pages:
        for step in range(5):
            for change in draw.choices(changes, k=3):
                change(draw.choice(sorted(folder.iterdir())))
            if step % 2 == 0:
                write(new_path())
                with monkeypatch.context() as patch, pytest.raises(InterruptedError):
                    patch.setattr(IndexFolder, "add", stop)
                    await answers_of(pages, folder, cache)
                continue
            assert await answers_of(pages, folder, cache) == await answers_of(
                pages, folder, tmp_path / str(step)
            )
        updated = await answers_of(pages, folder, cache)
        assert updated == await answers_of(pages, folder, tmp_path / "fresh") and updated[1]


async def test_an_update_that_another_undoes_goes_on_and_each_keeps_its_own_view(folder, text_of):
    write_files(folder, {"a.pdf": "Towage", "b.pdf": "Pilotage"})
    before = await text_of(folder)
    write_files(folder, {"c.pdf": "Ferry"})
    after = await text_of(folder)
    update = IndexUpdate(after.store, after.document)
    add = update._add

    async def add_and_lose(stale):
        await add(stale)
        update._add = add
        await places(before, "towage")

    update._add = add_and_lose
    assert [hit.page for hit in (await update.run()).pages("ferry", 5, None, None)] == [2]
    assert await places(before, "ferry towage") == [("a.pdf", 1)]


def index(lab, folder, start=False):
    arguments = "index", folder, "ocr=text-layer", f"cache_dir={lab.folder / 'cache'}"
    return lab.start(*arguments) if start else lab.command(*arguments)


def test_the_command_goes_on_past_bad_files_and_reads_only_what_changed(lab, folder):
    write_files(folder, {"a.pdf": ["Towage", "Quay"], "b.pdf": "Pilotage", "c.pdf": "Ferry"})
    (folder / "cut.pdf").write_bytes((folder / "a.pdf").read_bytes()[:200])
    (folder / "empty.png").touch()
    (folder / "gone.pdf").symlink_to("nowhere")
    first = index(lab, folder)
    assert first.returncode == 1 and all(
        name in first.stderr for name in ("cut.pdf", "empty.png", "gone.pdf")
    )
    assert (
        "4 pages of 3 files" in first.stdout and "Read 3 new or changed files, and forgot 0" in first.stdout
    )
    for name in ("cut.pdf", "empty.png", "gone.pdf", "c.pdf"):
        (folder / name).unlink()
    (folder / "a.pdf").rename(folder / "renamed.pdf")
    Image.new("RGB", (30, 30)).save(folder / "photo.png")
    second = index(lab, "folder" if folder.parent == lab.folder else folder)
    assert second.returncode == 0 and "Read 1 new or changed file, and forgot 1" in second.stdout
    missing = index(lab, "nothing")
    assert missing.returncode == 2 and "There is no folder" in missing.stderr


async def test_after_a_real_kill_two_processes_finish_the_index_together(lab, folder, tmp_path):
    write_files(folder, {f"{n}.pdf": [f"{word} {n} {WORDS[n % 12]}" for word in WORDS] for n in range(8)})
    killed = index(lab, folder, start=True)
    while len(list(lab.folder.glob("cache/text-v2/ocr*/*/*.md"))) < 15 and killed.poll() is None:
        time.sleep(0.01)  # noqa: ASYNC251
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    both = await asyncio.gather(
        *(asyncio.to_thread(index(lab, folder, start=True).communicate) for _ in "12")
    )
    assert all("96 pages of 8 files" in output for output, _ in both), both
    with PageStore(PagesConfig(), tmp_path / "fresh", tmp_path) as pages:
        fresh = await answers_of(pages, folder, tmp_path / "fresh")
        assert await answers_of(pages, folder, lab.folder / "cache") == fresh


async def test_no_query_breaks_a_search(text_of):
    text = await text_of(FILES / "file-names")
    wanted = {"": 0, "the": 0, '"deposit" OR (zz:* #9': 7, "\ud800 deposit\0": 7, "Deposit " * 50_000: 7}
    for query, count in wanted.items():
        assert len(await text.search_pages(query, 10**30)) == count, query[:20]
        assert len(await text.files(query, 10**30)) == count
    with pytest.raises(ToolError):
        await text.grep("\ud800")
