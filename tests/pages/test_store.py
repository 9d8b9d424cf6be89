import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.util.caches import AsyncLruCache, LruCache
from tests.pages.samples import decoded, noise, pdf, same, saved


def test_importing_loads_no_large_library():
    code = "import sys, docvqa.pages, docvqa.text; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pyvips", "pypdfium2", "bm25s"} & set(loaded.split())


def test_only_the_size_of_a_pdf_look_belongs_in_the_fingerprint():
    assert set(PagesConfig.model_fields) ^ PagesConfig.operational == {"pdf_look_megapixels"}


async def test_concurrent_requests_share_their_work(tmp_path, opened):
    path = saved(noise((60, 60)), tmp_path / "a.png")
    first, second = await asyncio.gather(opened(path), opened(path))
    assert first is second
    looks = await asyncio.gather(*(first.encode(first.views[0], ImageLimits()) for _ in range(3)))
    assert looks[0] is looks[2] is await first.encode(first.views[0], ImageLimits())


async def test_documents_that_share_an_id_stay_apart(tmp_path, opened):
    a, b = (saved(noise((n, n)), tmp_path / f"{n}.png") for n in (5, 6))
    assert [(await opened(path)).views[0].size for path in (a, b)] == [(5, 5), (6, 6)]


@pytest.mark.parametrize(
    "config",
    [PagesConfig(memory_cache_mb=0.1), PagesConfig(disk_cache_mb=0.07, stream_megapixels=0.001)],
    ids=["memory", "disk"],
)
async def test_decoded_pages_are_kept_up_to_the_limit(tmp_path, config):
    paths = [saved(noise((100, 100), seed=n), tmp_path / f"{n}.png") for n in range(3)]
    with PageStore(config, tmp_path / "cache", tmp_path / "images") as store:
        document = await store.open(FileDocument("doc", paths))
        for view, path in zip(document.views, paths, strict=True):
            await document.pixels(view)
            path.unlink()
        assert same(await document.pixels(document.views[1]), noise((100, 100), seed=1))
        with pytest.raises(PageError, match="no such file"):
            await document.pixels(document.views[0])


async def test_an_edited_image_is_stored_once_and_losslessly(tmp_path, opened):
    document = await opened(saved(noise((60, 60)), tmp_path / "a.png"))
    origin, image = document.views[0].crop(Box(0, 0, 40, 30)), noise((40, 30), seed=5)
    edited = await document.keep(image, origin)
    assert (edited.size, edited.origin) == ((40, 30), origin)
    assert (await document.keep(image.copy(), None)).file == edited.file
    assert [path.name for path in (tmp_path / "images").iterdir()] == [edited.file]
    assert same(decoded(await document.encode(edited, ImageLimits(format="png"))), image)


async def test_previews(tmp_path):
    small, large = (
        saved(noise((50, 50)), tmp_path / "small", "PNG"),
        saved(noise((900, 600)), tmp_path / "b.tif"),
    )
    with PageStore(PagesConfig(preview_megapixels=0.15), tmp_path, tmp_path / "images") as store:
        document = await store.open(FileDocument("doc", [small, large, pdf(tmp_path / "c.pdf", [])]))
        files = [tmp_path / "images" / await document.preview(n) for n in range(3)]
    assert [path.suffix for path in files] == [".png", ".jpg", ".jpg"]
    assert files[0].read_bytes() == small.read_bytes()
    for path, size in zip(files[1:], [(450, 300), (300, 400)], strict=True):
        with Image.open(path) as preview:
            assert preview.size == size


async def test_what_a_killed_process_left_is_swept_up(tmp_path):
    old, recent = tmp_path / ".old.partial", tmp_path / ".recent.partial"
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    with PageStore(PagesConfig(threads=1), tmp_path, tmp_path) as store:
        await store.open(FileDocument("doc", [saved(noise((5, 5)), tmp_path / "a.png")]))
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize("limit", [0, 5])
def test_a_cache_keeps_its_newest_value_however_large_and_no_more_than_its_limit(limit):
    memo = LruCache(limit, len)
    for key in "ab":
        memo.get(key, lambda: "too large")
    assert (memo.get("b", lambda: "again"), memo.get("a", lambda: "again")) == ("too large", "again")


def test_threads_that_want_one_value_make_it_once():
    memo, made, start = LruCache(9), [], threading.Barrier(4)

    def make():
        threading.Event().wait(0.05)
        made.append(1)
        return "value"

    def want(_):
        start.wait()
        return memo.get("key", make)

    with ThreadPoolExecutor(4) as pool:
        assert (list(pool.map(want, range(4))), made) == (["value"] * 4, [1])


async def test_shared_work_outlives_one_cancelled_caller_but_not_all():
    memo, release, cancelled = AsyncLruCache(9), asyncio.Event(), []

    async def make():
        try:
            return await release.wait()
        except asyncio.CancelledError:
            cancelled.append(1)
            raise

    leaves, stays, alone = (asyncio.create_task(memo.get(key, make)) for key in "aab")
    await asyncio.sleep(0.01)
    leaves.cancel()
    alone.cancel()
    await asyncio.sleep(0.01)
    release.set()
    assert await stays and cancelled == [1]
