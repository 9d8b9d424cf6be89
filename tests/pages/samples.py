import io
import random
from pathlib import Path

import pikepdf
from PIL import Image, ImageOps
from reportlab.pdfgen.canvas import Canvas

from tests.support.waiting import started_by

FILES = Path(__file__).parent / "files"


def noise(size, mode="RGB", seed=0):
    length = len(Image.new(mode, size).tobytes())
    return Image.frombytes(mode, size, random.Random(seed).randbytes(length))


def saved(image, path, format=None, **options):
    image.save(path, format, **options)
    return path


def decoded(encoded):
    return Image.open(io.BytesIO(encoded.data))


def same(a, b):
    return (a.mode, a.size, a.tobytes()) == (b.mode, b.size, b.tobytes())


def ink(image):
    """The box around what is dark."""
    return ImageOps.invert(image.convert("L")).point(lambda value: 255 * (value > 100)).getbbox()


def pdf(path, *pages, size=(600, 800), **options):
    """A page is a list of (x, y, text), in points from the top left, or a function that draws it."""
    canvas = Canvas(str(path), pagesize=size, **options)
    for page in pages:
        canvas.setFont("Helvetica", 10)
        if callable(page):
            page(canvas)
        else:
            for x, y, text in page:
                canvas.drawString(x, size[1] - y, text)
        canvas.showPage()
    canvas.save()
    return path


def drawn_by(path, content, size=(600, 800)):
    """A PDF of one page with this content stream."""
    with pikepdf.new() as document:
        document.add_blank_page(page_size=size).Contents = document.make_stream(content)
        document.save(path)
    return path


def pdf_workers(pid=None):
    return started_by(pid, "docvqa.pages.pdf.worker")
