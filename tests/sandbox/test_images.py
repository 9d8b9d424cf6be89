from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from docvqa.core.views import Crop, Edited, View
from tests.sandbox.memory_pages import MemoryPages, noise

MODULES = {module.__name__[4:]: module for module in (Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps)}
IMPORTS = "from PIL import ImageDraw, ImageEnhance, ImageFilter, ImageOps\n"
CROP = View(1, (200, 100), (Crop((10, 20, 90, 80)),))


def assert_same_as_pillow(session, code):
    """`code` changes `im`, here and in the REPL. Returns the picture that the host was sent."""
    names = {**MODULES, "np": np, "pages": [image.copy() for image in session.pages.images]}
    exec(code, names)
    expected = names["im"]
    session.ok(f"{IMPORTS}{code}\necho(im)\necho((im.mode, im.size, im.tobytes().hex()))")
    picture, local = session.seen[-2:]
    assert local == (expected.mode, expected.size, expected.tobytes().hex())
    sent = session.pages.render(picture)
    assert (sent.mode, sent.size, sent.tobytes()) == (expected.mode, expected.size, expected.tobytes())
    assert sent.convert("RGBA").tobytes() == expected.convert("RGBA").tobytes()
    return picture


@pytest.mark.parametrize(
    "edit",
    [
        "im = im.rotate(90, expand=True)",
        "im = im.rotate(17)",
        "im = im.convert('L')",
        "im = im.convert('1')",
        "im = im.convert('F')",
        "im = im.quantize(8)",
        "im = im.quantize(8); im.info['transparency'] = 2",
        "im = im.filter(ImageFilter.SHARPEN)",
        "im = ImageOps.autocontrast(ImageOps.invert(im))",
        "im = ImageOps.expand(im, 4, 'red')",
        "im = ImageOps.pad(im, (80, 80))",
        "im = ImageEnhance.Contrast(im).enhance(2)",
        "ImageDraw.Draw(im).text((2, 2), 'here', fill='red')",
        "im.load()[3, 3] = (1, 2, 3)",
        "im.putalpha(9)",
        "im.paste(pages[0], (40, 40))",
        "im.frombytes(bytes(80 * 60 * 3))",
    ],
)
def test_an_edit_travels_as_pixels_with_its_origin(session, edit):
    picture = assert_same_as_pillow(session, f"im = pages[1].crop((10, 20, 90, 80))\n{edit}")
    assert isinstance(picture, Edited) and picture.origin == CROP


@pytest.mark.parametrize(
    "code",
    [
        "im = Image.new('RGB', (300, 150)); im.paste(pages[0], (5, 5))",
        "im = Image.fromarray(np.array(pages[0])[::2, ::-1])",
        "im = pages[0]\nfor n in range(80): im = im.crop((1, 0, im.width, im.height))",
        "import pickle; im = pickle.loads(pickle.dumps(pages[0])).crop((1, 1, 9, 9))",
        "pages[0].save(file := __import__('io').BytesIO(), 'TIFF'); im = Image.open(file)",
    ],
)
def test_other_images_travel_as_pixels(session, code):
    assert isinstance(assert_same_as_pillow(session, code), Edited)


def test_a_crop_of_an_edit_narrows_its_origin(session):
    session.ok("echo(pages[1].convert('L').crop((10, 20, 90, 80)))")
    assert session.seen[0].origin == CROP


@pytest.mark.parametrize("seed", range(30))
def test_a_crop_of_a_turned_image_is_traced_to_the_pixels_that_it_holds(session, seed):
    random, code = Random(seed), "im = pages[1].crop((10, 20, 90, 80)).convert('RGBA')"
    for _ in range(3):
        turns = [f"transpose({random.randrange(7)})", "rotate(-90, expand=True)", "copy().point(lambda v: v)"]
        left, top, right, bottom = (random.randrange(7) for _ in range(4))
        code += f"\nim = im.{random.choice(turns)}"
        code += f"\nim = im.crop(({left}, {top}, im.width - {right}, im.height - {bottom}))"
    box = assert_same_as_pillow(session, code).origin.box.rounded()
    session.ok(
        f"assert sorted(im.getcolors(9999)) == sorted(pages[1].crop({box}).convert('RGBA').getcolors(9999))"
    )


@pytest.mark.parametrize(
    ("edit", "box"),
    [
        ("rotate(90, expand=True).resize((30, 40)).crop((0, 0, 15, 10))", (70, 20, 90, 50)),
        ("reduce(2).crop((0, 0, 10, 10))", (10, 20, 30, 40)),
        ("rotate(90)", (20, 20, 80, 80)),
        ("rotate(45).crop((30, 20, 50, 40))", (36, 36, 64, 64)),
        ("transform((9, 9), Image.Transform.EXTENT, (0, 0, 20, 20))", (10, 20, 30, 40)),
        ("transform((9, 9), Image.Transform.QUAD, (0, 0, 0, 9, 9, 9, 9, 0))", None),
        ("rotate(180).crop((100, 100, 120, 120))", None),
    ],
)
def test_a_moved_image_has_its_true_box_or_none(session, edit, box):
    origin = assert_same_as_pillow(session, f"im = pages[1].crop((10, 20, 90, 80)).{edit}").origin
    assert (origin and origin.box.rounded()) == box


def test_a_crop_of_a_padded_image_is_untraced(session):
    assert (
        assert_same_as_pillow(session, "im = ImageOps.expand(pages[1], 30).crop((0, 0, 40, 40))").origin
        is None
    )


def test_views_need_no_pixels(session):
    session.ok(
        "import copy\nim = copy.deepcopy(pages[1]).convert('RGB').crop((9.6, 20.4, np.int8(90), 80)).copy()\n"
        "assert isinstance(im, Image.Image) and im.mode == 'RGB' and pages.index(pages[1].copy()) == 1\n"
        "echo(im); im.thumbnail((40, 40)); echo(im)"
    )
    assert session.seen[0] == CROP and session.seen[1].size == (40, 30)
    assert not session.pages.fetched


def test_an_image_that_was_only_read_is_still_a_view(session):
    session.ok("np.array(pages[1]); im = pages[1].crop((10, 20, 90, 80)); im.getpixel((0, 0)); echo(im)")
    assert session.seen == [CROP]


def test_drawing_on_a_page_leaves_earlier_crops_alone(session):
    session.ok("im = pages[1].crop((10, 20, 90, 80)); pages[1].paste('red', (0, 0, 99, 99))")
    session.ok("echo(im); echo(pages[1].crop((10, 20, 90, 80)))")
    assert session.seen[0] == CROP
    assert session.pages.render(session.seen[1]).getcolors() == [(4800, (255, 0, 0))]


def test_a_page_of_many_strips_goes_both_ways(open_session, sandbox):
    session = open_session(sandbox, MemoryPages([noise((1500, 1100))]))
    session.ok("echo(Image.fromarray(255 - np.array(pages[0])))")
    assert session.pages.render(session.seen[0]) == ImageOps.invert(session.pages.images[0])


@pytest.mark.parametrize(
    "call",
    [
        "resize((10**6, 10**6))",
        "crop((0, 0, 10**5, 10**5))",
        "crop((0, 0, 1, 400_000)).resize((400_000, 1))",
        "crop((2**40, 0, 2**40 + 1, 1))",
        "resize((0, 5))",
        "resize((5, 5), box=(0, 0, 999, 5))",
        "resize((5, 5), 99)",
        "crop((0, 0, 0, 50)).resize((2, 2), reducing_gap=1)",
        "crop((0, 0, float('nan'), 5))",
    ],
)
def test_an_impossible_view_is_an_error_in_the_cell(session, call):
    assert "ValueError" in session.run(f"echo(pages[0].{call})").output
    assert not session.seen and not session.pages.fetched


edges = st.integers(-20, 120) | st.floats(-20, 120)
sides = st.integers(2, 60) | st.floats(2, 60)
sizes = st.tuples(st.integers(1, 70), st.integers(1, 70))
filters = st.sampled_from([None, *map(int, Image.Resampling)])
steps = st.one_of(
    st.builds(lambda x, y, w, h: f"im = im.crop({(x, y, x + w, y + h)})", edges, edges, sides, sides),
    st.builds(
        "im = im.resize({}, {}, reducing_gap={})".format, sizes, filters, st.sampled_from([None, 1, 2.5])
    ),
    st.builds("im = im.resize({}, {}, (0.5, 0, im.width, im.height * 0.8))".format, sizes, filters),
    st.builds("im.thumbnail({})".format, sizes),
    st.sampled_from(
        [
            "im = im.copy()",
            "im = im.convert('RGB')",
            "im = im.convert('RGBA')",
            "im = im.convert('L')",
            "im = im.rotate(90, expand=True)",
            "np.array(im)",
            "im.putpixel((0, 0), 7)",
        ]
    ),
)


@settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(steps, max_size=6))
def test_any_chain_gives_pillows_pixels(session, chain):
    assert_same_as_pillow(session, "\n".join(["im = pages[0].copy()", *chain]))
