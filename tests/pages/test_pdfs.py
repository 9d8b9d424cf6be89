import asyncio

import numpy as np
import pypdfium2
import pytest
from reportlab.lib.utils import ImageReader

from docvqa.core.geometry import Box
from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument
from tests.pages.samples import decoded, ink, noise, pdf, pdf_workers, same

PNG = ImageLimits(format="png")


def stripes(canvas):
    """Forty lines that blur into grey at 144 dpi, within page pixels 200 to 240."""
    for n in range(40):
        canvas.rect(100 + n / 2, 680, 0.25, 20, stroke=0, fill=1)


def dark_bands(image):
    dark = np.asarray(image.convert("L"))[image.height // 2] < 128
    return int(dark[0]) + int((dark[1:] & ~dark[:-1]).sum())


async def test_code_reads_144_dpi_and_a_whole_page_is_sent_so(tmp_path, opened):
    document = await opened(pdf(tmp_path / "a.pdf", [(50, 60, "Hello")]))
    page = document.views[0]
    pixels = await document.pixels(page)
    assert pixels.size == (1200, 1600) and ink(pixels) == pytest.approx((101, 105, 145, 120), abs=2)
    assert same(decoded(await document.encode(page, PNG)), pixels)
    assert same(await document.pixels(page.crop(Box(90, 90, 150, 130))), pixels.crop((90, 90, 150, 130)))
    assert (await document.encode(page.resize((300, 400)), PNG)).size == (300, 400)


async def test_a_look_at_part_of_a_page_shows_what_page_pixels_cannot(tmp_path, opened):
    document = await opened(pdf(tmp_path / "a.pdf", stripes))
    crop = document.views[0].crop(Box(195, 195, 245, 245))
    assert dark_bands((await document.pixels(crop)).resize((400, 400))) < 5
    for view, side in [(crop, 400), (crop.resize((100, 100)), 400), (crop.resize((1000, 1000)), 1000)]:
        look = decoded(await document.encode(view, PNG))
        assert (look.size, dark_bands(look)) == ((side, side), 40)
        assert ink(look) == pytest.approx([side * edge for edge in (0.1, 0.1, 0.89, 0.9)], abs=2)


async def test_a_look_stays_within_the_configured_size_the_models_limits_and_a_shrink(tmp_path, opened):
    document = await opened(pdf(tmp_path / "a.pdf", stripes))
    quarter = document.views[0].crop(Box(0, 0, 600, 600))
    assert (await document.encode(quarter, PNG)).size == (1414, 1414)
    assert (await document.encode(quarter, ImageLimits(max_side=900))).size == (900, 900)
    assert (await document.encode(quarter.resize((200, 200)), PNG)).size == (200, 200)
    speck = quarter.crop(Box(0, 0, 1, 1)).resize((9000, 9000)).crop(Box(0, 0, 1, 1)).resize((99, 99))
    assert decoded(await document.encode(speck, PNG)).getextrema() == ((255, 255),) * 3


async def test_padding_from_a_crop_off_the_page_is_kept(tmp_path, opened):
    document = await opened(pdf(tmp_path / "a.pdf", stripes))
    page = document.views[0]
    assert decoded(await document.encode(page.crop(Box(-20, -10, 30, 40)), PNG)).getbbox() == (
        160,
        80,
        400,
        400,
    )
    assert decoded(await document.encode(page.crop(Box(-90, -90, -9, -9)), PNG)).getbbox() is None


@pytest.mark.parametrize("in_form", [False, True])
async def test_a_scan_is_not_enlarged_past_its_own_resolution(tmp_path, opened, in_form):
    def scan(canvas):
        if in_form:
            canvas.beginForm("scan")
        canvas.drawImage(ImageReader(noise((400, 400), "L")), 0, 0, 100, 100)
        if in_form:
            canvas.endForm()
            canvas.doForm("scan")
        hidden = canvas.beginText(10, 10)
        hidden.setTextRenderMode(3)
        hidden.textOut("recognised")
        canvas.drawText(hidden)

    document = await opened(pdf(tmp_path / "scan.pdf", scan, size=(100, 100)))
    assert (await document.encode(document.views[0].crop(Box(0, 0, 50, 50)), PNG)).size == (100, 100)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("slant", [0, 90, 270])
async def test_text_boxes_match_what_is_seen_under_rotation_and_a_crop_box(tmp_path, store, rotation, slant):
    def write(canvas):
        canvas.translate(200, 500)
        canvas.rotate(slant)
        canvas.drawString(0, 0, "Pump gauge reading")
        canvas.drawString(0, -12, "is high today")
        canvas.rotate(-slant)
        canvas.drawString(-195, -495, "cut")

    with pypdfium2.PdfDocument(pdf(tmp_path / "plain.pdf", write)) as source:
        page = source[0]
        page.set_cropbox(60, 90, 460, 690)
        page.set_rotation(rotation)
        source.save(tmp_path / "turned.pdf")
    document = await store.open(FileDocument("doc", [tmp_path / "turned.pdf"]))
    page = document.views[0]
    assert page.size == ((1200, 800) if rotation % 180 else (800, 1200))
    [(text, box)] = (await document.layer(0)).blocks
    assert text == "Pump gauge reading\nis high today"
    seen = Box(*ink(await document.pixels(page)))
    assert box == pytest.approx(seen, abs=6)
    look = decoded(await document.encode(page.crop(seen.scaled(2)), PNG))
    assert ink(look) == pytest.approx(Box.of(look.size).scaled(0.5), abs=14)


async def test_a_filled_form_field_is_drawn(tmp_path, opened):
    def form(canvas):
        canvas.acroForm.textfield(
            name="name", value="WWWWWW", x=100, y=600, width=200, height=30, borderWidth=0
        )

    document = await opened(pdf(tmp_path / "form.pdf", form))
    field = document.views[0].crop(Box(200, 340, 600, 400))
    assert ink(await document.pixels(field)) and ink(decoded(await document.encode(field, PNG)))


@pytest.mark.own_processes
async def test_many_pdfs_at_once_keep_few_files_open(tmp_path, store):
    paths = [pdf(tmp_path / f"{n}.pdf", [(9, 20, f"number {n}")], size=(99, 99)) for n in range(30)]

    async def read(path):
        document = await store.open(FileDocument(path.name, [path]))
        await document.encode(document.views[0].crop(Box(0, 0, 20, 20)), PNG)
        return (await document.layer(0)).blocks[0].text

    assert await asyncio.gather(*map(read, paths)) == [f"number {n}" for n in range(30)]
    held = [sum(f.path.startswith(str(tmp_path)) for f in worker.open_files()) for worker in pdf_workers()]
    assert 0 < max(held) <= 8
