import shutil

import pytest
from PIL import Image

from docvqa.core.errors import PageError
from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument, PagesConfig, PageStore
from tests.pages.samples import noise, pdf, same, saved


async def test_a_folder_is_read_in_natural_order_without_its_other_files(tmp_path, opened):
    folder = tmp_path / "doc"
    (folder / "thumbs").mkdir(parents=True)
    for n in range(1, 13):
        saved(Image.new("L", (n, 5)), folder / (f"page_{n}" if n % 2 else f"Page_{n}.PNG"), "PNG")
    saved(Image.new("L", (99, 5)), folder / "._page_1.png")
    (folder / "notes.txt").write_text("BMW, P1 and %PDF- are not pages")
    assert [view.size[0] for view in (await opened(folder)).views] == list(range(1, 13))


async def test_files_of_any_kind_and_name_make_one_document(tmp_path, opened):
    frames = [noise((20 + n, 30), seed=n) for n in range(3)]
    tiff = saved(frames[0], tmp_path / "a[0].pdf", "TIFF", save_all=True, append_images=frames[1:])
    paths = [tiff, pdf(tmp_path / "b.png", [], []), saved(noise((7, 8)), tmp_path / "é c", "WEBP")]
    document = await opened(*paths)
    assert [view.size for view in document.views] == [
        (20, 30),
        (21, 30),
        (22, 30),
        *[(1200, 1600)] * 2,
        (7, 8),
    ]
    for frame, view in zip(frames, document.views, strict=False):
        assert same(await document.pixels(view), frame)
    assert len({document.page_key(n) for n in range(6)}) == 6
    (tmp_path / "damaged").write_text("no page")
    assert len((await opened(*paths, tmp_path / "damaged", max_pages=4)).views) == 4


async def test_an_animation_is_one_page(tmp_path, opened):
    gif = saved(noise((9, 9)), tmp_path / "a.gif", save_all=True, append_images=[noise((9, 9), seed=1)])
    assert len((await opened(gif)).views) == 1


def test_the_digest_follows_content_and_order_not_location(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    a.write_bytes(b"one")
    b.write_bytes(b"two")
    before = FileDocument("x", [a, b]).snapshot().digest
    assert FileDocument("y", [shutil.copy(a, tmp_path / "c"), b]).snapshot().digest == before
    assert FileDocument("x", [b, a]).snapshot().digest != before
    assert FileDocument("x", [a, b], max_pages=1).snapshot().digest != before
    a.write_bytes(b"three")
    assert FileDocument("x", [a, b]).snapshot().digest != before


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "no PDF or image"),
        (lambda path: path.touch(), "neither a PDF nor an image"),
        (lambda path: path.write_text("<html>Not found</html>"), "neither a PDF nor an image"),
        (lambda path: pdf(path, [], encrypt="secret"), "encrypted"),
        (lambda path: halved(pdf(path, [(9, 9, "text")])), "truncated"),
        (lambda path: halved(saved(noise((200, 200)), path, "PNG")), "truncated"),
        (lambda path: halved(saved(noise((200, 200)), path, "JPEG")), "truncated"),
        (lambda path: halved(saved(noise((200, 200)), path, "TIFF")), "truncated"),
    ],
)
async def test_an_unreadable_file_is_named_with_its_cause_and_others_still_work(
    tmp_path, opened, make, cause
):
    make(tmp_path / "report-7")
    with pytest.raises(PageError, match=f"report-7: .*{cause}"):
        document = await opened(tmp_path / "report-7")
        await document.encode(document.views[0], ImageLimits())
    good = await opened(pdf(tmp_path / "good.pdf", []))
    assert (await good.encode(good.views[0], ImageLimits())).size == (1200, 1600)


async def test_a_failure_is_not_remembered(tmp_path, opened):
    with pytest.raises(PageError):
        await opened(tmp_path / "late.png")
    assert (await opened(saved(noise((3, 3)), tmp_path / "late.png"))).views


async def test_a_page_over_the_ceiling_is_refused_from_its_header(tmp_path, store):
    huge = tmp_path / "huge.ppm"
    huge.write_bytes(b"P6 30000 20000 255\n")
    with pytest.raises(PageError, match=r"huge\.ppm .*30000x20000.*pages\.max_megapixels"):
        await store.open(FileDocument("huge", [huge]))
    with PageStore(PagesConfig(max_megapixels=600), tmp_path, tmp_path) as roomy:
        assert (await roomy.open(FileDocument("huge", [huge]))).views[0].size == (30000, 20000)
