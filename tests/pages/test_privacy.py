"""What is derived from a document holds its pixels alone, for its owner alone, wherever it can be written."""

import base64
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument, PagesConfig, PageStore
from tests.pages.samples import noise, same
from tests.support.datasets import write_docvqa2026
from tests.support.lab import agent, code, write_pdf

SECRET = b"Harbour Street 12"
LOOK = agent(code("batch_look([(pages[0], 'Where?')])\nSUBMIT('x', evidence=[pages[0]])"))
MEMO = Path(__file__).parents[1] / "benchmarks/office/memo.docx"


def photo(path, kind, size=(64, 48)):
    """Its position, comment, XMP and colour profile hold the secret, and so do bytes after its end."""
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = SECRET.decode()
    text.add_text("Location", SECRET.decode())
    extras = {
        "exif": exif.tobytes(),
        "comment": SECRET,
        "xmp": SECRET,
        "icc_profile": SECRET,
        "pnginfo": text,
    }
    noise(size).save(path, kind, **extras)
    path.write_bytes(path.read_bytes() + SECRET * (kind != "AVIF"))
    assert SECRET in path.read_bytes()
    return path


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "JPEG2000", "AVIF", "BMP", "PPM"])
@pytest.mark.parametrize("streamed", [False, True])
async def test_previews_looks_and_kept_images_hold_pixels_only(tmp_path, kind, streamed):
    config = PagesConfig(stream_megapixels=0.001 if streamed else 24)
    with PageStore(config, tmp_path, images := tmp_path / "images") as store:
        document = await store.open(FileDocument("photo", [photo(tmp_path / "photo", kind)]))
        [view] = document.views
        preview = await document.preview(0)
        await document.keep(Image.open(tmp_path / "photo"), view)
        for form in ("jpeg", "png"):
            (images / form).write_bytes((await document.encode(view, ImageLimits(format=form))).data)
    for path in images.iterdir():
        with Image.open(path) as image:
            assert SECRET not in path.read_bytes() and not image.getexif() and "icc_profile" not in image.info
    if kind == "PNG" and not streamed:
        assert same(Image.open(images / preview), noise((64, 48)))


def test_a_photos_position_is_in_no_request_report_or_export(lab):
    photo(lab.folder / "page.png", "JPEG")
    lab.run(respond=LOOK)
    assert lab.command("export", "runs/run", "-o", "exported", "--min-score", "0").returncode == 0
    texts = [(lab.saved().path / "report.html").read_text(), *(str(one.body) for one in lab.server.requests)]
    embedded = [base64.b64decode(data) for text in texts for data in re.findall(r"/9j/[\w+/]+=*", text)]
    files = [path.read_bytes() for name in ("runs", "exported") for path in (lab.folder / name).rglob("*.*")]
    assert len(embedded) >= 2 and not any(SECRET in data for data in (*embedded, *files))


def is_open_to_others(path, top):
    folders = [folder for folder in path.parents if folder.is_relative_to(top)]
    return path.stat().st_mode & 0o044 and all(folder.stat().st_mode & 0o011 for folder in folders)


@pytest.fixture
def memo(lab):
    if not shutil.which("soffice") and not os.environ.get("CI"):
        pytest.skip("needs LibreOffice")
    return Path(shutil.copy(MEMO, lab.folder))


@pytest.mark.real
def test_what_is_derived_from_a_private_document_is_private(lab, memo):
    memo.chmod(0o600)
    # As an earlier release left them.
    for folder in (cache := lab.folder / "cache", cache / "converted"):
        folder.mkdir()
        folder.chmod(0o755)
    lab.questions({"id": "q", "question": "What?", "document": "memo.docx"})
    cell = code("search('dredging')\nSUBMIT(pages[0].getpixel((0, 0)))")
    record = lab.solve(agent(cell), "solver=navigator", "ocr=text-layer", "pages.stream_megapixels=0.1")
    files = [path for path in cache.rglob("*") if path.is_file()]
    assert record.status == "answered" and {".pdf", ".md", ".npy"} <= {path.suffix for path in files}
    assert [path for path in files if is_open_to_others(path, cache)] == []


async def test_a_page_that_is_decoded_to_disk_has_no_name_and_is_private(tmp_path):
    with PageStore(PagesConfig(stream_megapixels=0.001), cache := tmp_path / "cache", tmp_path) as store:
        document = await store.open(FileDocument("photo", [photo(tmp_path / "photo", "PNG")]))
        await document.pixels(document.views[0])
        links = [link for link in Path("/proc/self/fd").iterdir() if link.resolve().parent == cache]
        assert [stat.S_IMODE(link.stat().st_mode) for link in links] == [0o600]
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700 and not list(cache.iterdir())


def with_read_only_cache(lab, *overrides):
    """Modes bind root too once it has given up its capabilities."""
    (cache := lab.folder / "cache").mkdir(exist_ok=True)
    before = sorted(cache.rglob("*"))
    for path in (cache, *before):
        path.chmod(path.stat().st_mode & ~0o222)
    bound = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    variables = os.environ | {"XDG_CACHE_HOME": str(lab.folder / "own"), "TMPDIR": str(lab.tmp)}
    command = [*bound, sys.executable, "-m", "docvqa", "eval", *lab.overrides(*overrides, "run_id=second")]
    done = subprocess.run(command, cwd=lab.folder, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(cache.rglob("*")) == before
    return [row["answer"] for row in lab.rows("second")]


def own_files(lab, pattern):
    return list((lab.folder / "own/docvqa").rglob(pattern))


def test_a_read_only_cache_gives_its_text_and_corrections_and_the_rest_is_kept_apart(lab):
    write_pdf(lab.folder / "a.pdf", "First", "Second", "Third")
    lab.questions({"id": "a", "question": "What?", "document": "a.pdf"})
    text = ("solver=rvlm_full", "ocr=text-layer", "pages.stream_megapixels=0.1")
    cell = code("pages[0].getpixel((0, 0))\nSUBMIT([*page_texts, search('third')[0]['page']])")
    lab.run(*text, respond=agent(cell))
    first, _, third = sorted(lab.folder.glob("cache/**/page_*.md"))
    first.write_text("Corrected")
    third.unlink()
    assert with_read_only_cache(lab, *text) == ["Corrected, Second, Third, 2"]
    assert [path.name for path in own_files(lab, "page_*.md")] == ["page_2.md"]


def test_a_read_only_cache_gives_its_dataset_pages(lab):
    documents = [
        {"doc_id": name, "category": "maps", "pages": [noise((side, 9))], "questions": [(name, "?", "1")]}
        for name, side in (("a", 11), ("b", 12))
    ]
    write_docvqa2026(lab.folder / "set", documents, "val")
    data = ("data=docvqa-2026", f"data.dataset={lab.folder / 'set'}")
    lab.run(*data, "data.limit=1", respond=agent(code("SUBMIT(pages[0].width)")))
    assert with_read_only_cache(lab, *data) == ["11", "12"] and len(own_files(lab, "page-1")) == 1


def test_needles_are_generated_beside_a_read_only_cache(lab):
    lab.server.respond = agent(code("SUBMIT(len(pages))"))
    assert with_read_only_cache(lab, "data=needles", "data.count=1") == ["1"] and own_files(lab, "*.pdf")


@pytest.mark.real
def test_a_read_only_cache_gives_its_conversions(lab, memo):
    shutil.copy(MEMO.with_name("deck.pptx"), lab.folder)
    lab.questions(*({"question": "What?", "document": name} for name in ("memo.docx", "deck.pptx")))
    lab.run("data.limit=1", respond=agent(code("SUBMIT('read')")))
    assert with_read_only_cache(lab) == ["read", "read"] and len(own_files(lab, "*.pdf")) == 1
