"""Both forms of the viewer in Chromium. Every test also fails on a console error or an outside request."""

import pytest

from tests.support.lab import agent, code, quadrants, submit_output
from tests.support.runs import record, write_run
from tests.viewer.samples import (
    GOLD_BOX,
    GREEN_BOX,
    HOSTILE,
)
from tests.viewer.screen import colour_on_screen, crop_colour, page_pixels

pytestmark = pytest.mark.real


def test_filters(show, expect):
    page = show()
    ids = page.locator(".row .id")
    # The four questions score 1/2, 1, 0 and 0, and weigh the same although two lack their second trial.
    expect(page.locator(".score b")).to_have_text("37.5%")
    for label, wanted in [("Right", ["easy"]), ("Errors", ["down"]), ("Missed", ["colour", HOSTILE])]:
        page.locator(".segments a", has_text=label).click()
        expect(ids).to_have_text(wanted)
    page.get_by_label("Category").select_option("maps")
    expect(ids).to_have_text(["colour"])
    page.locator(".segments a", has_text="All").click()
    expect(ids).to_have_text(["colour", "easy"])
    page.get_by_label("Search").fill("EASY question")
    page.reload()
    expect(ids).to_have_text(["easy"])


def test_an_episode_shows_every_kind_of_event(show, expect):
    page = show()
    page.locator(".row", has_text="colour").click()
    expect(page.locator(".why")).to_have_text("saw the evidence on page 1 and answered wrongly")
    expect(page.locator(".origin")).to_contain_text("cut from stored previews")
    expect(page.locator(".code .keyword")).to_have_text(["for", "in"])
    expect(page.locator(".turn > .prose").first).to_have_text("I will crop.")
    expect(page.locator(".tried b")).to_have_text(["0.75", "0.25"])
    expect(page.locator(".turn .agent .reply")).to_have_text("It is blue.")
    expect(page.locator(".agent .code")).to_have_text('crop({"box": [1, 2, 3, 4]})')
    expect(page.locator(".failed")).to_have_text("NameError")
    for label, tucked in [("Opening prompt", "The opening words."), ("1 probe", "P(yes) = 0.25")]:
        expect(page.get_by_text(tucked)).to_have_count(0)
        page.get_by_text(label, exact=True).click()
        expect(page.get_by_text(tucked)).to_be_visible()
    cards = page.locator(".look:not(.probe)").all()
    assert [crop_colour(card) for card in cards] == ["green", "blue", "yellow"]


def test_boxes_land_on_their_pixels_and_link_both_ways(show, expect):
    page = show(q="colour")
    page.wait_for_selector(".viewport img")
    first, second = (page.locator(f'.viewport .box[data-look="{n}"]') for n in (1, 2))
    assert [colour_on_screen(box) for box in (first, second)] == ["green", "blue"]
    assert page_pixels(page, '.box[data-look="1"]') == GREEN_BOX
    assert page_pixels(page, ".gold") == GOLD_BOX
    first.click()
    expect(page.locator(".look.selected .reply")).to_have_text("It is green.")
    width = first.bounding_box()["width"]
    page.keyboard.press("z")
    assert first.bounding_box()["width"] > 1.2 * width
    assert page_pixels(page, '.box[data-look="1"]') == GREEN_BOX
    page.get_by_label("Look 3").click()
    expect(page.locator(".caption")).to_contain_text("Page 4 of 5  ·  pages[3]")
    page.reload()
    expect(page.locator(".viewport .box.selected")).to_have_text("3")


def test_keys_trials_and_themes(show, expect):
    page = show()
    for key, selector, text in [
        ("j", ".answer", "green"),
        ("ArrowRight", ".look.selected .reply", "It is green."),
        ("]", ".answer", "blue"),
        ("s", ".trial .answer", ["green", "blue"]),
        ("j", ".trial .answer", ["yes", "yes"]),
        ("Escape", ".overview h2", "sample"),
    ]:
        page.keyboard.press(key)
        expect(page.locator(selector)).to_have_text(text)
    page.go_back()
    expect(page.locator(".question h2")).to_have_text("Question easy?")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(23, 25, 29)")


@pytest.mark.parametrize("form", ["served"], indirect=True)
@pytest.mark.parametrize(("before", "after", "look"), [(1, [], "1"), (9, ["ArrowLeft"], "3")])
def test_an_arrow_pressed_while_the_episode_loads_counts(show, expect, before, after, look):
    page, held = show(), []
    page.route("**/episodes/colour/1?*", lambda route: held.append(route))
    with page.expect_request("**/episodes/colour/1?*"):
        page.keyboard.press("j")
    expect(page.locator(".stage .empty")).to_have_text("Loading…")
    for _ in range(before):
        page.keyboard.press("ArrowRight")
    held[0].continue_()
    page.wait_for_selector(".steps")
    for key in after:
        page.keyboard.press(key)
    expect(page.locator(".look.selected")).to_have_attribute("data-look", look)


def test_hostile_text_stays_text(show, expect):
    page = show()
    expect(page.locator("dd").last).to_have_text(HOSTILE)
    page.locator(".row").last.click()
    page.get_by_text("Opening prompt").click()
    for selector in (
        "h2",
        ".answer",
        ".failure",
        ".query",
        ".reply",
        ".observation",
        ".message pre",
        ".code",
    ):
        expect(page.locator(f"main {selector}")).to_have_text(HOSTILE)
    assert page.locator("[onerror], img[src=x]").count() == 0 and page.title() != "run"


def test_a_long_list_holds_only_the_rows_in_sight(show, expect, lab):
    page = show(write_run(lab.folder / "long", {f"q{n}": [None] for n in range(5000)}))
    page.locator(".list").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.locator(".row .id").last).to_have_text("q4999")
    assert page.locator(".row").count() < 40
    page.locator(".row").last.click()
    expect(page.locator("main .empty")).to_contain_text("not been run")


@pytest.mark.parametrize(("diagnostic", "colour"), [("none", "green"), ("crop_black", "black")])
def test_the_crops_of_a_real_run(show, expect, lab, form, diagnostic, colour):
    quadrants((2400, 1800)).save(lab.folder / "page.png")
    crop = code("print(batch_look(pages[0].crop((1800, 400, 1880, 440)), 'Colour?'))")
    lab.server.respond = agent(crop, submit_output)
    assert lab.eval(f"diagnostic={diagnostic}").returncode == 0
    page = show(lab.saved(), q="q")
    assert crop_colour(page.locator(".look")) == colour
    page.wait_for_selector(".lens img")
    assert colour_on_screen(page.locator(".lens")) == "green"
    origin = "as the model saw them" if form == "served" else "cut from stored previews"
    expect(page.locator(".origin")).to_contain_text(origin)


@pytest.mark.parametrize("form", ["served"])
def test_a_run_in_progress_refreshes(show, expect, lab):
    run = write_run(lab.folder / "live", {"q": [None]})
    page = show(run, q="q")
    expect(page.locator(".progress")).to_have_text("Stopped at 0 of 1 episode")
    run.episodes.file(("q", 1)).write_text(record("q", 1, "yes").as_json())
    expect(page.locator(".answer")).to_have_text("yes")
