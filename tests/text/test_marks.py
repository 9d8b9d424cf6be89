"""What a person sees on a PDF's page besides its letters is in its text, and what is no word stays apart."""

import io

import pikepdf
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import stringWidth

from docvqa.pages.pdf import pdfium, visibility
from tests.pages.samples import noise, pdf
from tests.text.scans import FILES, PROSE, words_on


def width(text):
    return stringWidth(text, "Helvetica", 10)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("checkboxes", "[ ] Owner [x] Tenant [ ] Lodger"),
        ("struck-out", "is [struck out: 60] 85 pounds. [struck out: Bonfires are allowed on Sundays.] Hoses"),
        ("line-numbers", "over that period we counted newts in every pond"),
        ("line-numbers", "[line numbers: 41 42 43 44 45 46 47 48]"),
        ("links", "use this form. [link: https://hall.example/book/spring] Send"),
        ("links", "the warden. [link: mailto:warden@hall.example]"),
    ],
)
async def test_the_text_says_what_the_page_shows(text_of, name, wanted):
    assert wanted in await words_on(await text_of(FILES / f"{name}.pdf"))


async def test_radio_buttons_have_their_state(tmp_path, text_of):
    def page(canvas):
        for n, label in enumerate(["Cash", "Card"]):
            canvas.acroForm.radio(name="pay", value=label, selected=n == 1, x=50 + 150 * n, y=697, size=12)
            canvas.drawString(68 + 150 * n, 700, label)

    assert await words_on(await text_of(pdf(tmp_path / "a.pdf", page))) == "[ ] Cash [x] Card"


async def test_a_strike_out_may_end_within_a_word_and_other_lines_strike_nothing(tmp_path, text_of):
    def page(canvas):
        canvas.drawString(50, 700, "due within 3045 days")
        canvas.line(50 + width("due within "), 703, 50 + width("due within 30"), 703)
        canvas.drawString(50, 600, "underlined")
        canvas.line(50, 598.5, 50 + width("underlined"), 598.5)
        canvas.drawString(200, 500, "target")
        canvas.line(50, 503, 500, 503)

    text = await text_of(pdf(tmp_path / "a.pdf", page))
    assert await words_on(text) == "due within [struck out: 30] 45 days underlined target"


async def test_a_reviewers_strike_out_counts(tmp_path, text_of):
    path = pdf(tmp_path / "a.pdf", [(50, 100, "Rent is 60 pounds")])
    x1, x2 = 50 + width("Rent is "), 50 + width("Rent is 60")
    with pikepdf.open(path, allow_overwriting_input=True) as file:
        quad = [x1, 709, x2, 709, x1, 698, x2, 698]
        mark = pikepdf.Dictionary(Subtype=pikepdf.Name.StrikeOut, Rect=[x1, 698, x2, 709], QuadPoints=quad)
        file.pages[0].Annots = [file.make_indirect(mark)]
        file.save()
    assert await words_on(await text_of(path)) == "Rent is [struck out: 60] pounds"


async def test_a_link_that_spells_out_its_target_is_not_repeated(tmp_path, text_of):
    def page(canvas):
        canvas.drawString(50, 700, "See www.hall.example/book")
        canvas.linkURL("https://www.hall.example/book/", (50 + width("See "), 697, 300, 710))

    assert await words_on(await text_of(pdf(tmp_path / "a.pdf", page))) == "See www.hall.example/book"


async def test_a_numbered_table_keeps_its_numbers(tmp_path, text_of):
    items = [f"Inspection of the berth number {n} and of its fenders" for n in range(6)]
    cells = [
        one
        for n, item in enumerate(items)
        for one in ((50, 100 + 14 * n, str(n + 1)), (80, 100 + 14 * n, item))
    ]
    text = await words_on(await text_of(pdf(tmp_path / "a.pdf", cells)))
    assert f"3 | {items[2]}" in text and "line numbers" not in text


async def test_a_slanted_watermark_breaks_no_sentence(tmp_path, text_of):
    words = PROSE.split()

    def page(canvas):
        for n in range(0, len(words), 12):
            canvas.drawString(50, 700 - n, " ".join(words[n : n + 12]))
        canvas.setFont("Helvetica", 16)
        canvas.translate(100, 640)
        canvas.rotate(30)
        canvas.drawString(0, 0, "CONFIDENTIAL")

    assert await words_on(await text_of(pdf(tmp_path / "a.pdf", page))) == f"{PROSE} CONFIDENTIAL"


async def test_a_word_that_is_drawn_in_two_goes_is_whole(tmp_path, text_of):
    parts = [(50, 100, "Balance Shee"), (50, 200, "Assets"), (50 + width("Balance Shee"), 100, "t")]
    assert await words_on(await text_of(pdf(tmp_path / "a.pdf", parts))) == "Balance Sheet Assets"


@pytest.mark.parametrize("name", ["lam-alef", "lam-alef-chromium"])
async def test_arabic_words_with_the_ligature_of_lam_and_alef_are_found(text_of, name):
    text = await text_of(FILES / f"{name}.pdf")
    assert "السلام عليكم لا يمكن الاتصال بالإدارة خلال الأسبوع الآن" in await words_on(text)
    assert [len(await text.search(word, 5)) for word in ("السلام", "الاتصال", "خلال")] == [1, 1, 1]


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG")
    return ImageReader(file)


def shaded(canvas):
    canvas.setFillGray(0.9)
    canvas.rect(40, 690, 200, 30, stroke=0, fill=1)


def clipped(canvas):
    path = canvas.beginPath()
    path.rect(0, 0, 20, 20)
    canvas.clipPath(path, stroke=0)


@pytest.mark.parametrize(
    ("before", "after", "is_shown", "is_drawn"),
    [
        (None, None, True, False),
        (shaded, None, True, False),
        (None, lambda c: c.line(40, 699, 200, 699), True, False),
        (lambda c: c.drawImage(jpeg(noise((300, 300))), 40, 600, 200, 200), None, True, False),
        (lambda c: c.drawImage(jpeg(Image.new("RGB", (2000, 2000))), 40, 600, 200, 200), None, False, True),
        (lambda c: c.rect(40, 690, 200, 30, fill=1), None, False, True),
        (lambda c: c.setFillAlpha(0), None, False, True),
        (clipped, None, False, True),
        (None, shaded, False, True),
        (None, lambda c: c.drawImage(jpeg(noise((300, 300))), 40, 600, 200, 200), False, True),
        (None, lambda c: [c.rect(40, y, 200, 2, fill=1) for y in range(690, 720, 2)], False, True),
    ],
)
def test_a_page_is_drawn_only_if_something_could_hide_a_word(
    tmp_path, monkeypatch, before, after, is_shown, is_drawn
):
    def page(canvas):
        if before:
            before(canvas)
        canvas.setFillGray(0)
        canvas.drawString(50, 700, "Morgana")
        if after:
            after(canvas)

    drawings, drawn = [], visibility._drawn
    monkeypatch.setattr(visibility, "_drawn", lambda *arguments: drawings.append(1) or drawn(*arguments))
    path = pdf(tmp_path / "a.pdf", page)
    layer = pdfium.text_layer(pdfium.open_page(path, str(path), 0), 0, (1200, 1600))
    assert ([word.text for word in layer.shown], bool(drawings)) == (["Morgana"] * is_shown, is_drawn)
