"""The run that the real model of `make demo` writes, opened as its closing line says."""

import io

import numpy as np
import pytest
from PIL import Image

from docvqa.core.events import Look
from tests.viewer.samples import address_of
from tests.viewer.screen import page_pixels

pytestmark = [pytest.mark.real, pytest.mark.own_processes]


def likeness(one, other):
    """The correlation of two images, once both are small and grey."""
    pixels = (
        np.asarray(image.convert("L").resize((48, 16), Image.Resampling.BOX), float) for image in (one, other)
    )
    return np.corrcoef(*(grey.ravel() for grey in pixels))[0, 1]


def test_the_box_of_a_real_look_lies_on_the_pixels_that_the_model_got(browser, expect, lab):
    pytest.importorskip("transformers")
    done = lab.command("eval", "experiment=demo", "data.count=1", "output_dir=runs", "run_id=run", fresh=True)
    assert done.returncode == 0, done.stderr
    run = lab.saved()
    [result] = run.results()
    record = run.episodes.read(result.outcome.key)
    look = next(event for event in record.events if isinstance(event, Look))
    assert not look.picture.is_whole_page

    page = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    page.goto((run.path / "report.html").as_uri())
    page.locator(".row").click()
    expect(page.locator(".answer")).to_have_text(record.answer)
    page.get_by_label("Look 1", exact=True).click()
    expect(page.locator(".look.selected .reply")).to_have_text(look.reply)
    page.wait_for_selector(".viewport > .sheet > img")
    page.keyboard.press("z")
    assert page_pixels(page, ".box.selected", look.picture.page_size[0]) == look.box
    drawn = page.locator(".viewport > .sheet .box.selected").bounding_box()
    page.keyboard.press("b")
    server = address_of(lab.start("view", run.path))
    picture = page.request.get(server.replace("?", f"episodes/{result.item.id}/1/pictures/0?"))
    assert picture.headers["as-sent"] == "same"
    sent = Image.open(io.BytesIO(picture.body()))

    def likeness_at(across, down):
        clip = drawn | {"x": drawn["x"] + across, "y": drawn["y"] + down}
        return likeness(Image.open(io.BytesIO(page.screenshot(clip=clip))), sent)

    # The screen has only the page's preview, which is less sharp.
    beside = [likeness_at(*shift) for shift in ((-5, 0), (5, 0), (0, -5), (0, 5))]
    assert likeness_at(0, 0) > max(0.8, *beside)
    page.close()
