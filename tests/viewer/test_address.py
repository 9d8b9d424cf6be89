"""The address alone decides the screen, and nothing takes the reader's place away."""

from random import Random

import pytest

from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.storage.format import Preview
from tests.support.lab import quadrants
from tests.support.runs import item, record, write_run
from tests.viewer.samples import GOLD_BOX, SIZE, searching, seen, step
from tests.viewer.screen import both_ways, in_sight

pytestmark = pytest.mark.real
served = pytest.mark.parametrize("form", ["served"])
SHEET = ".viewport > .sheet"


def with_pages(path, episode, pages, evidence=()):
    previews = {page: Preview(file="page.png", page_size=SIZE) for page in pages}
    episode = {"answer": "no", "previews": previews, "page_count": max(pages) + 1} | episode
    run = write_run(path, {"q": [episode]}, [item("q", evidence=evidence)])
    run.images.mkdir()
    quadrants().save(run.images / "page.png")
    return run


@both_ways
@pytest.mark.parametrize(
    ("episode", "evidence"),
    [({"events": [seen(None)]}, ()), ({"cited": [Evidence(page=0)]}, ()), ({}, (Evidence(page=0),))],
    ids=["look", "cited", "gold"],
)
def test_a_whole_page_enlarges_and_zooms(show, lab, hand, episode, evidence):
    page = show(with_pages(lab.folder / "run", episode, [0], evidence), q="q")
    page.wait_for_selector(f"{SHEET} > img")

    def width_after(key):
        page.get_by_label(f"({key})").click() if hand == "mouse" else page.keyboard.press(key)
        return page.locator(SHEET).bounding_box()["width"]

    whole = page.locator(SHEET).bounding_box()["width"]
    assert width_after("z") >= 1.49 * whole and width_after("z") == whole
    assert [width_after(key) / whole for key in "++--"] == pytest.approx([1.5, 2.25, 1.5, 1], abs=0.01)
    left = page.locator(SHEET).bounding_box()["x"]
    page.keyboard.press("Shift+ArrowRight")
    assert page.locator(SHEET).bounding_box()["x"] < left


@both_ways
def test_a_look_that_is_chosen_again_brings_its_page_back(show, expect, use):
    page = show(q="colour")
    for control, caption in [("Look 1", "Page 1 of"), ("page 4", "Page 4 of"), ("Look 1", "Page 1 of")]:
        use(page.get_by_label(control))
        expect(page.locator(".caption")).to_contain_text(caption)
    expect(page.locator(f"{SHEET} .box.selected")).to_have_text("1")


@both_ways
def test_an_address_gives_one_screen_however_it_is_reached(show, expect, use, hand):
    page = show()

    def check(caption):
        expect(page.locator(".caption")).to_contain_text(caption)
        before = page.locator(".caption, .look.selected").all_inner_texts()
        page.reload()
        expect(page.locator(".caption, .look.selected")).to_have_text(before, use_inner_text=True)

    for _ in range(2):
        use(page.locator(".row").first)
        expect(page.locator(".caption")).to_contain_text("Page 1 of")
        use(page.get_by_label("page 4"))
        use(page.locator(".home")) if hand == "mouse" else page.keyboard.press("Escape")
    page.go_back()
    expect(page.locator(".caption")).to_contain_text("Page 4 of")
    use(page.locator(".tab").first)
    expect(page.locator(".caption")).to_contain_text("Page 1 of")
    page.go_back()
    check("Page 4 of")
    page.go_forward()
    check("Page 1 of")


@both_ways
def test_a_cell_of_the_summary_opens_its_own_trial(show, expect, use, hand):
    page = show()
    if hand == "mouse":
        page.get_by_title("colour, trial 2").click()
    else:
        use(page.get_by_title("colour, trial 1"), "ArrowRight")
        expect(page.get_by_title("easy, trial 1")).to_be_focused()
        for key in ("ArrowDown", "ArrowLeft", "Enter"):
            page.keyboard.press(key)
    expect(page.locator(".answer")).to_have_text("blue")
    expect(page.locator(".tab[aria-current=true]")).to_have_text("2")


@both_ways
def test_a_pair_stays_and_limits_the_disagreements(show, expect, use, lab, hand):
    answers = {"a": "yes yes yes yes", "b": "no yes no yes", "c": "no no yes yes"}
    runs = [
        write_run(
            lab.folder / "sweep" / name,
            {f"q{n}": [one] for n, one in enumerate(own.split())},
            labels={"solver": name},
        )
        for name, own in answers.items()
    ]
    page = show(*runs, q="q0", outcome="disagree")
    ids, sides = page.locator(".row .id"), page.locator(".half option:checked")
    expect(sides).to_have_text(["a", "b"])
    menu = page.get_by_label("Run on the right")
    menu.select_option("c") if hand == "mouse" else use(menu, "ArrowDown")
    use(page.locator(".row", has_text="q2"))
    expect(page.locator(".question h2")).to_have_text("Question q2?")
    expect(sides).to_have_text(["a", "c"])
    expect(ids).to_have_text(["q0", "q1", "q2"])
    use(page.get_by_label("Only between a and c"), "Space")
    expect(ids).to_have_text(["q0", "q1"])
    use(page.locator(".row", has_text="q1"))
    use(page.get_by_text("Open alone").last)
    expect(page.locator(".answer")).to_have_text(["no"])
    page.reload()
    expect(ids).to_have_text(["q0", "q1"])


@served
def test_no_verdict_stands_under_another_question_while_it_loads(show, expect, use):
    page, held = show(q="colour"), []
    expect(page.locator(".verdict")).to_contain_text("Wrong")
    page.route("**/episodes/easy/**", lambda route: held.append(route))
    use(page.locator(".row", has_text="easy"))
    expect(page.locator(".question h2")).to_have_text("Question easy?")
    assert page.locator(".verdict, .answer, main .empty, .look").all_inner_texts() == [
        "Loading…",
        "Right",
        "yes",
    ]
    use(page.locator(".row", has_text="down"))
    expect(page.locator(".failure")).to_be_visible()
    with page.expect_response("**/episodes/easy/**"):
        held[0].continue_()
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 100))")
    expect(page.locator(".verdict")).to_have_text("Error")


@both_ways
def test_the_strip_shows_the_page_that_is_open(show, expect, lab, hand):
    episode = {"events": [seen(None, page=n) for n in range(126)]}
    page = show(with_pages(lab.folder / "run", episode, range(126), (Evidence(page=111),)), q="q")
    expect(page.locator(".caption")).to_contain_text("Page 112 of 126")
    page.wait_for_selector(f"{SHEET} > img")
    assert in_sight(page, ".thumb[aria-current=true]")
    page.get_by_label("Look 1", exact=True).click() if hand == "mouse" else page.keyboard.press("ArrowRight")
    expect(page.locator(".caption")).to_contain_text("Page 1 of 126")
    assert in_sight(page, ".thumb[aria-current=true]")


@served
def test_the_chosen_row_stays_put_while_a_filtered_list_grows(show, expect, use, lab):
    run = write_run(lab.folder / "live", {f"q{n}": [None if n < 40 else "no"] for n in range(80)})
    page = show(run, outcome="missed")
    use(page.locator(".row", has_text="q44"))
    chosen = page.locator(".row[aria-current=true]")
    before = chosen.bounding_box()
    for n in range(40):
        run.episodes.file((f"q{n}", 1)).write_text(record(f"q{n}", 1, "no").as_json())
    expect(page.locator(".progress")).to_have_text("80 episodes")
    assert chosen.bounding_box() == before and in_sight(page, ".row[aria-current=true]")


@both_ways
def test_escape_leaves_a_menu_or_a_search_and_nothing_else(show, expect, use, hand):
    page = show(q="colour", text="o")
    for label in ("Search", "Category"):
        page.get_by_label(label).focus() if hand == "mouse" else use(page.get_by_label(label), "Shift")
        page.keyboard.press("Escape")
        expect(page.get_by_label(label)).not_to_be_focused()
        expect(page.locator(".answer")).to_have_text("green")
    expect(page.get_by_label("Search")).to_have_value("o")
    page.keyboard.press("]")
    expect(page.locator(".answer")).to_have_text("blue")


@served
def test_runs_that_join_a_sweep_appear(show, expect, use, lab):
    def start(name, answer):
        made = write_run(lab.folder / name, {"q": [answer]}, labels={"solver": name})
        made.path.rename(lab.folder / "sweep" / name)

    (lab.folder / "sweep").mkdir()
    start("m", "yes")
    page = show(lab.folder / "sweep", q="q")
    expect(page.locator(".answer")).to_have_text("yes")
    start("a", "no")
    expect(page.get_by_text("All runs")).to_be_visible()
    expect(page.locator(".answer")).to_have_text(["yes"])
    use(page.get_by_text("All runs"))
    expect(page.locator(".answer")).to_have_text(["no", "yes"])
    use(page.locator(".home"))
    start("z", "maybe")
    expect(page.locator(".runs tbody th > a")).to_have_text(["a", "m", "z"])


@pytest.mark.parametrize("form", ["file"])
def test_an_episode_that_was_left_out_keeps_its_answer_and_reason(show, expect, use, lab):
    long = searching("green")
    long["events"].append(step(Random(0).randbytes(200_000).hex()))
    asked = item("q", "blue", evidence=(Evidence(page=0, box=Box(*GOLD_BOX)),))
    page = show(write_run(lab.folder / "run", {"q": [long, long]}, [asked]), megabytes=0.2, q="q", trial=2)
    expect(page.locator("main .empty")).to_contain_text("were left out")
    expect(page.locator(".answer")).to_have_text("green")
    expect(page.locator(".why")).to_have_text("saw the evidence on page 1 and answered wrongly")
    use(page.get_by_text("Side by side"))
    expect(page.locator(".trial .answer")).to_have_text(["green", "green"])
