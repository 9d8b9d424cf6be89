"""What the browser's screen shows, and the two ways in which a test goes through the viewer."""

import io

import pytest
from PIL import Image

from tests.support.lab import colour_of
from tests.viewer.samples import SIZE

both_ways = pytest.mark.parametrize(("form", "hand"), [("served", "mouse"), ("file", "keyboard")])


def colour_on_screen(locator):
    """On average, since lines are drawn over the page."""
    return colour_of(Image.open(io.BytesIO(locator.screenshot())).resize((1, 1), Image.Resampling.BOX))


def crop_colour(card):
    card.scroll_into_view_if_needed()
    return colour_on_screen(card.locator(".picture :is(img, canvas)"))


def page_pixels(page, selector, width=SIZE[0]):
    sheet = page.locator(".viewport > .sheet").bounding_box()
    box = page.locator(f".viewport > .sheet {selector}").bounding_box()
    scale = width / sheet["width"]
    x, y = box["x"] - sheet["x"], box["y"] - sheet["y"]
    return pytest.approx([side * scale for side in (x, y, x + box["width"], y + box["height"])], abs=1)


def in_sight(page, selector):
    """Whether its middle is on the screen, and not scrolled under something else."""
    return page.locator(selector).evaluate(
        """node => { const {x, y, width, height} = node.getBoundingClientRect();
        return node.contains(document.elementFromPoint(x + width / 2, y + height / 2)) }"""
    )
