"""A look depends on the page and the view alone. `slide.pdf` is one JPEG of 1024x576."""

import io
from random import Random

import numpy as np
import pikepdf
import pytest
from PIL import Image

from docvqa.core.geometry import Box
from docvqa.core.models import ImageLimits
from docvqa.pages import FileDocument, PagesConfig, PageStore
from tests.pages.samples import FILES, decoded, noise, saved

PNG = ImageLimits(format="png")
FILL = b"768 0 0 432 0 0 cm /Slide Do"
PLACES = ("page", "group", "mask", "pattern", "stamp", "turned", "jpeg-2000", "1600x1200")


def slides(path):
    """The slide in each of `PLACES`. PDFium gives several of them a bitmap of their own."""
    name = pikepdf.Name
    with pikepdf.open(FILES / "slide.pdf") as pdf:
        [jpeg] = pdf.pages[0].Resources.XObject.values()
        original = Image.open(io.BytesIO(jpeg.read_raw_bytes()))

        def recoded(size, format, filter):
            data = saved(original.resize(size), io.BytesIO(), format).getvalue()
            keys = {"Width": size[0], "Height": size[1], "ColorSpace": name.DeviceRGB, "BitsPerComponent": 8}
            return pdf.make_stream(data, Subtype=name.Image, Filter=filter, **keys)

        def add(content, **resources):
            page = pdf.add_blank_page(page_size=(768, 432))
            page.Contents, page.Resources = pdf.make_stream(content), pikepdf.Dictionary(**resources)
            return page

        shared = {"BBox": [0, 0, 768, 432], "Resources": {"/XObject": {"/Slide": jpeg}}}
        isolated = {"/S": name.Transparency, "/I": True, "/CS": name.DeviceRGB}
        form = pdf.make_stream(FILL, Subtype=name.Form, Group=isolated, **shared)
        tiling = {"PatternType": 1, "PaintType": 1, "TilingType": 1, "XStep": 768, "YStep": 432}
        add(b"/Faint gs /Form Do", XObject={"/Form": form}, ExtGState={"/Faint": {"/ca": 0.9}})
        add(
            b"/Mask gs 0 0 768 432 re f", ExtGState={"/Mask": {"/SMask": {"/S": name.Luminosity, "/G": form}}}
        )
        add(b"/Pattern cs /P scn 0 0 768 432 re f", Pattern={"/P": pdf.make_stream(FILL, **tiling, **shared)})
        stamp = pikepdf.Dictionary(Subtype=name.Stamp, Rect=shared["BBox"], F=4, AP={"/N": form})
        add(b"").Annots = [pdf.make_indirect(stamp)]
        add(FILL, XObject={"/Slide": jpeg}).Rotate = 90
        add(FILL, XObject={"/Slide": recoded((1024, 576), "JPEG2000", name.JPXDecode)})
        add(FILL, XObject={"/Slide": recoded((1600, 1200), "JPEG", name.DCTDecode)})
        pdf.save(path)
    return path


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    return slides(tmp_path_factory.mktemp("slides") / "slides.pdf")


async def test_a_small_crop_as_the_first_look_is_that_region_of_the_whole_page(deck, store):
    document = await store.open(FileDocument("doc", [deck]))
    box, differences = (330, 420, 450, 480), {}
    for place, page in zip(PLACES, document.views, strict=True):
        look = decoded(await document.encode(page.crop(Box(*box)), PNG)).resize((120, 60))
        region = np.asarray((await document.pixels(page)).crop(box), dtype=int)
        assert region.std((0, 1)).max() > 10, f"{place} shows nothing"
        differences[place] = abs(np.asarray(look) - region).mean()
    assert {place: mean for place, mean in differences.items() if mean > 2} == {}


def random_view(random, page):
    width, height = (round(40 * (side / 40) ** random.random() ** 2) for side in page.size)
    x, y = random.randint(-10, page.size[0] - width), random.randint(-10, page.size[1] - height)
    crop = page.crop(Box(x, y, x + width, y + height))
    return random.choice([crop, crop, crop.resize((60, 40)), page.resize((120, 90))])


async def looks_in_order(folder, paths, seed, order, looks=45, **config):
    """The same views for a `seed`, in an order of its own and among other work, in a fresh store."""
    limits, found = ImageLimits(max_pixels=200_000), {}
    with PageStore(PagesConfig(**config), folder, folder) as store:
        document = await store.open(FileDocument("doc", paths))
        random, shuffler = Random(seed), Random(order)
        pages = random.sample(document.views, min(len(document.views), 12))
        views = [random_view(random, pages[n % len(pages)]) for n in range(looks)]
        shuffler.shuffle(views)
        # Mostly page by page, or a worker would forget each page before it came up again.
        views.sort(key=lambda view: view.page + 3 * shuffler.random())
        for view in views:
            if shuffler.random() < 0.2:
                await shuffler.choice([document.preview, document.layer])(view.page)
            found[view] = (await document.encode(view, limits)).data
    return found


async def test_the_bytes_of_a_look_do_not_depend_on_earlier_looks_or_on_caches(deck, tmp_path):
    image = saved(noise((700, 500)), tmp_path / "noise.jpg")
    paths = [deck, FILES / "form-without-acroform.pdf", FILES / "user-unit.pdf", image]
    first = await looks_in_order(tmp_path, paths, seed=0, order=0)
    assert len(set(first.values())) > 30
    for order, config in enumerate([{}, {"memory_cache_mb": 0, "stream_megapixels": 0.1, "threads": 1}], 1):
        again = await looks_in_order(tmp_path, paths, seed=0, order=order, **config)
        assert [view for view in first if again[view] != first[view]] == []
