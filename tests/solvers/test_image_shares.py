"""Conversations whose images come near `max_request_bytes`."""

import re
from itertools import pairwise
from random import Random

import pytest
from PIL import Image

from tests.reports.test_export import as_request, exported, received
from tests.support.lab import agent, code
from tests.support.server import Say, in_turn

MOST = 600_000
TIGHT = (f"lm.images.max_request_bytes={MOST}", "lm.boxes=xyxy_pixels")


@pytest.fixture(autouse=True)
def scans(lab):
    (lab.folder / "scans").mkdir()
    for page in range(10):
        noise = Image.frombytes("RGB", (400, 300), Random(page).randbytes(360_000))
        noise.save(lab.folder / f"scans/{page}.png")
    lab.questions({"id": "q", "question": "Which colour?", "answer": "red", "document": "scans"})


def top_left_quarter(request):
    width, height = request.images[0].size
    return Say(tool_calls=[("crop", {"image": "page_0", "box": [0, 0, width / 2, height / 2]})])


def each_extends_the_last(requests):
    pairs = pairwise(requests)
    return all(later.messages[: len(earlier.messages)] == earlier.messages for earlier, later in pairs)


def test_no_image_changes_and_a_box_is_read_at_the_size_that_was_sent(lab):
    def respond(request):
        return top_left_quarter(request) if len(lab.server.requests) < 4 else "FINAL ANSWER: red"

    record = lab.solve(respond, "solver=crop_react", *TIGHT)
    requests = lab.server.requests
    assert len(requests) == 4 and each_extends_the_last(requests)
    assert max(len(request.data) for request in requests) <= MOST
    sizes = [image.size for image in requests[-1].images]
    told = re.findall(r"(\d+) ?x ?(\d+) pixels", requests[-1].text)
    assert sizes[0] < (400, 300) and [(int(width), int(height)) for width, height in told] == sizes
    crops = [event.box for event in record.events if event.kind == "look" and event.purpose == "crop"]
    assert crops == [pytest.approx((0, 0, 200, 150), abs=1)] * 3
    assert sorted(as_request(lab, row) for row in exported(lab, "--per-turn")) == received(requests)


def test_the_model_is_told_when_no_further_image_fits(lab):
    crops = [("crop", {"image": f"page_{page}", "box": [0, 0, 1, 1]}) for page in range(8)]
    halves = [("crop", {"image": f"page_{page}", "box": [0, 0, 1, 0.9]}) for page in range(8)]
    replies = in_turn(
        *(Say(tool_calls=calls) for calls in (crops, halves, crops, halves)), "FINAL ANSWER: red"
    )
    assert lab.solve(replies, "solver=crop_react", *TIGHT).answer == "red"
    last = lab.server.requests[-1]
    assert "no room for more images" in last.text and each_extends_the_last(lab.server.requests)
    assert sum(len(image.fp.getvalue()) for image in last.images) * 4 / 3 <= MOST


def test_nor_do_the_images_that_a_chat_displays_change(lab):
    shows = [code(f"for page in pages[{start}:{start + 3}]: display(page)") for start in (0, 3, 6)]
    display = "+solver.tools.display={_target_:docvqa.tools.Display}"
    lab.solve(agent(*shows, code("SUBMIT('red')")), "solver=codeact_chat", display, *TIGHT)
    requests = lab.server.requests
    assert (
        len(requests[-1].images) == 9 and each_extends_the_last(requests) and len(requests[-1].data) <= MOST
    )
