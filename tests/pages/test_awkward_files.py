"""Files that are not stored as they are meant to be seen, cannot be shown, or change during a run."""

import pikepdf
import pypdfium2
import pytest
from PIL import ExifTags

from docvqa.core.errors import PageError
from docvqa.core.geometry import Box
from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument
from docvqa.pages.files import file_digest
from docvqa.pages.pdf import pdfium
from tests.pages.samples import FILES, decoded, ink, noise, pdf, saved
from tests.support.lab import agent, code, quadrants, question_of, write_pdf

PNG = ImageLimits(format="png")


async def test_fields_are_drawn_though_the_file_lists_no_form(opened):
    document = await opened(FILES / "form-without-acroform.pdf")
    for top in (372, 452):
        field = document.views[0].crop(Box(280, top, 640, top + 40))
        assert ink(await document.pixels(field)) and ink(decoded(await document.encode(field, PNG)))


async def test_a_fax_is_a_portrait_page_on_which_a_circle_is_round(opened):
    document = await opened(FILES / "fax.tif")
    assert [view.size for view in document.views] == [(1728, 2290)] * 2
    circle = Box(*ink(await document.pixels(document.views[0].crop(Box(0, 700, 1728, 1700)))))
    assert circle.width == pytest.approx(circle.height, rel=0.02)


@pytest.mark.parametrize(
    ("dpi", "orientation", "size"),
    [
        ((100, 200), 1, (80, 30)),
        ((200, 100), 6, (60, 40)),
        ((204, 196), 1, (40, 30)),
        ((300, 1), 1, (40, 30)),
        ((0, 0), 1, (40, 30)),
    ],
)
async def test_only_a_credible_difference_in_resolution_stretches_a_tiff(
    tmp_path, opened, dpi, orientation, size
):
    tags = {ExifTags.Base.Orientation: orientation}
    document = await opened(saved(noise((40, 30)), tmp_path / "a.tif", dpi=dpi, tiffinfo=tags))
    assert (await document.pixels(document.views[0])).size == document.views[0].size == size


async def test_a_user_unit_scales_the_page_and_its_text_boxes(opened):
    document = await opened(FILES / "user-unit.pdf")
    assert document.views[0].size == (1224, 1584)
    [block] = (await document.layer(0)).blocks
    assert block.box == pytest.approx(ink(await document.pixels(document.views[0])), abs=8)


async def test_each_page_has_its_own_unit_also_in_a_compressed_and_encrypted_file(tmp_path, store):
    with pikepdf.new() as made:
        for unit in (2.5, 1, -3, pikepdf.Name.Wrong, 75_000):
            made.add_blank_page(page_size=(100, 50)).UserUnit = unit
        options = {"object_stream_mode": pikepdf.ObjectStreamMode.generate}
        made.save(tmp_path / "a.pdf", encryption=pikepdf.Encryption(owner="x", user=""), **options)
    document = await store.open(FileDocument("doc", [tmp_path / "a.pdf"]))
    assert [view.size for view in document.views] == [(500, 250), *[(200, 100)] * 3, (16_384, 8192)]


async def test_text_cached_for_the_stored_size_is_kept_only_where_that_is_still_the_size(store):
    paths = [FILES / name for name in ("slide.pdf", "user-unit.pdf", "fax.tif")]
    document = await store.open(FileDocument("doc", paths))
    released_keys = [f"{file_digest(path)[:32]}-0" for path in paths]
    assert [document.page_key(n) == key for n, key in enumerate(released_keys)] == [True, False, False]


async def test_a_dynamic_form_is_an_error_and_the_file_beside_it_is_shown(store):
    form, cause = FILES / "xfa-form.pdf", r"xfa-form\.pdf is a dynamic XFA form.*print it"
    with pytest.raises(PageError, match=cause):
        await store.open(FileDocument("form", [form]))
    document = await store.open(FileDocument("both", [form, FILES / "slide.pdf"]))
    assert (await document.encode(document.views[-1], PNG)).data
    for use in (document.encode(document.views[0], PNG), document.layer(0)):
        with pytest.raises(PageError, match=cause):
            await use


async def test_a_page_is_an_error_if_and_only_if_its_font_is_missing(store):
    document = await store.open(FileDocument("doc", [FILES / "missing-font.pdf"]))
    blocks = (await document.layer(0)).blocks
    korean = next(block.box for block in blocks if "\uac00" <= block.text[0] <= "\ud7a3")
    drawn = pdfium.draw(
        pypdfium2.PdfDocument(FILES / "missing-font.pdf")[0], document.views[0].size, korean.rounded()
    )
    if ink(drawn):
        assert "'Dotum'" not in (await document.problem(0) or "")
    else:
        with pytest.raises(PageError, match=r"page 1 of .*missing-font\.pdf .*'Dotum'.*fonts-noto-cjk"):
            await document.encode(document.views[0], PNG)


@pytest.mark.parametrize("suffix", [".pdf", ".png"])
async def test_a_file_that_is_overwritten_is_an_error_until_it_is_put_back(tmp_path, opened, suffix):
    path = tmp_path / f"a{suffix}"

    def write(n):
        return (
            pdf(path, [(9, 20, f"text {n}")]) if suffix == ".pdf" else saved(noise((600, 600), seed=n), path)
        )

    write(1)
    document, original = await opened(path), path.read_bytes()
    await document.layer(0)
    write(2)
    for use in (document.encode(document.views[0], PNG), document.preview(0)):
        with pytest.raises(PageError, match=f"a{suffix}: the file changed while it was in use"):
            await use
    assert (await opened(path)).snapshot != document.snapshot
    path.write_bytes(original)
    assert ink(decoded(await document.encode(document.views[0], PNG)))


def test_questions_that_start_after_a_document_was_saved_over_get_the_new_one(lab):
    write_pdf(lab.folder / "a.pdf", "first")
    names = [("a.pdf", "look"), ("a.pdf", "again"), ("page.png", "look"), ("page.png", "again")]
    lab.questions(*({"id": f"{name} {n}", "question": name, "document": name} for name, n in names))

    def look_then_overwrite(request):
        if question_of(request) == "a.pdf":
            write_pdf(lab.folder / "a.pdf", "second")
        else:
            quadrants().rotate(180).save(lab.folder / "page.png")
        return code("SUBMIT('seen')")

    look = code("batch_look(pages[0], 'Colour?')")
    lab.run("max_concurrency=1", respond=agent(look, look_then_overwrite))
    for name in ("a.pdf", "page.png"):
        first, second = (lab.saved().episodes.read((f"{name} {n}", 1)) for n in ("look", "again"))
        assert first.status == second.status == "answered"
        assert first.document != second.document == FileDocument(name, [lab.folder / name]).snapshot().digest
