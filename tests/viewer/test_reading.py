"""While one reads, nothing moves, nothing is lost, and every word agrees with the screen."""

import json
import signal
from urllib.parse import urlsplit

import pytest

from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.storage import Run
from docvqa.storage.locks import Shard, claim
from tests.support.lab import REASONER, agent, answer_at_once, code, submit_output, turn_of, write_pdf
from tests.support.runs import FAILED, item, record, write_run
from tests.support.server import Say, in_turn
from tests.viewer.samples import address_of, write_sample
from tests.viewer.screen import in_sight

pytestmark = pytest.mark.real
served = pytest.mark.parametrize("form", ["served"])
as_a_file = pytest.mark.parametrize("form", ["file"])
LOOK = code("print(batch_look(pages[0].crop((0, 0, 99, 99)), 'Colour?'))")


def save(run, *episode):
    run.episodes.file(episode[:2]).write_text(record(*episode).as_json())


@served
def test_a_question_that_was_asked_opens_on_its_answer_and_evidence(show, expect, lab):
    (lab.folder / "files").mkdir()
    write_pdf(lab.folder / "files/a.pdf", *"abc")
    write_pdf(lab.folder / "files/b.pdf", *"de")
    looks = code("batch_look(pages[1], 'Sum?'); batch_look(pages[4], 'Other?')")
    lab.server.respond = agent(looks, code("SUBMIT(42)"), eyes=lambda r: "42" if "Sum?" in r.text else "none")
    models = [one for one in lab.overrides() if one.startswith(("lm.", "vlm."))]
    for document, said, caption in [("files/a.pdf", "page 2", "Page 2 of 3"), ("files", "a.pdf, page 2", "")]:
        done = lab.command("ask", document, "Sum?", *models)
        assert f"\n  {said}\n" in done.stdout
        page = show(Run(lab.folder / done.stdout.split()[-1]))
        expect(page.locator(".answer")).to_have_text("42")
        expect(page.locator(".caption")).to_contain_text(f"{caption or said}  ·  pages[1]")
        expect(page.locator(".viewport > .sheet > .cited")).to_be_visible()
        expect(page.locator(".look header").first).to_contain_text(f"{said} (pages[1])")


@served
def test_nothing_that_is_being_read_moves_and_a_run_says_that_it_stopped(show, expect, lab):
    items = [item(f"q{n}", category=f"kind {n}") for n in range(60)]
    run = write_run(lab.folder / "live", {one.id: [None, "no"] for one in items}, items)
    with claim(run.path, Shard()):
        page = show(run)
        page.get_by_role("link", name="kind 59", exact=True).focus()
        scrolled = page.locator(".overview").evaluate("node => node.scrollTop")
        save(run, "q1", 1, "yes")
        expect(page.locator(".progress")).to_have_text("61 of 120 episodes")
        assert page.locator(".overview").evaluate("node => node.scrollTop") == scrolled > 0
        expect(page.locator(":focus")).to_have_text("kind 59")
        page.locator(".row").first.click()
        expect(page.locator(".answer")).to_have_text("no")
        save(run, "q0", 1, "yes")
        expect(page.locator(".tab[aria-current=true]")).to_have_text("2")
        expect(page.locator(".answer")).to_have_text("no")
    expect(page.locator(".progress")).to_have_text("Stopped at 62 of 120 episodes")


def test_the_page_recovers_from_a_lost_connection_and_says_when_the_token_is_new(browser, expect, lab):
    run, page = write_sample(lab.folder / "sample"), browser.new_page()
    page.goto(address := address_of(server := lab.start("view", run.path)))
    page.wait_for_selector(".row")
    page.context.set_offline(True)
    page.locator(".row").first.click()
    expect(page.locator("main .empty")).to_have_text("Failed to fetch")
    expect(page.locator(".progress")).to_contain_text("Not updating: no answer")
    page.context.set_offline(False)
    expect(page.locator(".answer")).to_have_text("green")
    expect(page.locator(".progress")).not_to_contain_text("Not updating")
    server.send_signal(signal.SIGTERM)
    server.wait()
    lab.start("view", run.path, "--port", urlsplit(address).port)
    expect(page.locator(".progress")).to_contain_text("open the new address")
    page.close()


@as_a_file
def test_tab_reaches_every_control_and_enter_keeps_the_focus(show, expect, lab):
    page, reached = show(write_run(lab.folder / "long", {f"q{n}": ["yes", "no"] for n in range(57)})), []
    while "Keys" not in reached[-1:] and len(reached) < 80:
        page.keyboard.press("Tab")
        page.evaluate("new Promise(requestAnimationFrame)")
        reached.append(page.locator(":focus").inner_text().partition("\n")[0])
    assert [text for text in reached if text.startswith("q")] == [f"q{n}" for n in range(57)]
    assert reached[-1] == "Keys"
    for control in (page.locator(".row").last, page.locator(".tab").nth(1), page.locator(".segments a").last):
        control.focus()
        page.keyboard.press("Enter")
        expect(control).to_have_attribute("aria-current", "true")
        expect(control).to_be_focused()


@as_a_file
@pytest.mark.parametrize(
    ("cell", "evidence", "why"),
    [
        ("batch_look(pages[0], 'What?')", [1, 3], "never looked at page 3"),
        ("batch_look(pages[2].crop((0, 700, 40, 740)), 'What?')", [3], "looked at only a part of page 3"),
        ("print(page_texts[2])", [3], "read text of page 3 and answered wrongly"),
        ("print(len(''.join(page_texts)))", [3], "never looked at page 3"),
    ],
)
def test_the_reason_for_a_miss_names_the_page_that_is_shown(show, expect, lab, cell, evidence, why):
    write_pdf(lab.folder / "a.pdf", "The first page says this", "The second says that", "The fee is 42 euros")
    lab.questions({"id": "q", "question": "Fee?", "document": "a.pdf", "answer": "42", "evidence": evidence})
    lab.run("solver=rvlm_full", "ocr=text-layer", respond=agent(code(cell), code("SUBMIT(7)")))
    page = show(lab.saved(), q="q")
    expect(page.locator(".why")).to_have_text(why)
    expect(page.locator(".caption")).to_contain_text("Page 3 of 3")
    expect(page.locator(".viewport > .sheet > .read")).to_have_count(int("read text" in why))


@as_a_file
@pytest.mark.parametrize("width", [900, 420])
def test_on_a_narrow_screen_a_box_and_its_reply_are_seen_together(show, expect, width):
    page = show(q="colour")
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_label("Look 2").click()
    expect(page.locator(".look.selected .reply")).to_have_text("It is blue.")
    page.locator("main").evaluate("node => node.scrollIntoView()")
    assert in_sight(page, ".look.selected .reply") and in_sight(page, ".viewport > .sheet > .box.selected")


@as_a_file
def test_a_filter_opens_a_trial_that_fits_it_and_failures_are_counted(show, expect, lab):
    forced = {"answer": "no", "status": "forced", "exhausted": "turns", "turns": 26, "turn_cap": 25}
    failed = FAILED | {"turns": 4, "turn_cap": 3}
    page = show(write_run(lab.folder / "run", {"a": ["yes", forced], "b": ["yes", failed]}))
    expect(page.locator(".figure", has_text="failed").locator("b")).to_have_text("1")
    page.locator(".segments a", has_text="Missed").click()
    page.locator(".row").first.click()
    expect(page.locator(".verdict")).to_have_text("Wrong")
    expect(page.locator(".spent")).to_contain_text("25 of 25 turns and a last call")
    page.locator(".segments a", has_text="Failed").click()
    expect(page.locator(".row .id")).to_have_text(["b"])
    page.locator(".row").click()
    expect(page.locator(".spent")).to_contain_text("3 of 3 turns and a last call")
    expect(page.locator(".verdict")).to_have_text("Failed")


@as_a_file
def test_a_tool_call_is_shown_once_and_the_chosen_candidate_first(show, expect, lab):
    call = ("crop", {"image": "page_0", "box": [0, 0, 400, 400]})
    steps = in_turn(Say("Closer.", tool_calls=[call]), "FINAL ANSWER: red")
    lab.run(
        "solver=crop_boed", respond=lambda request: steps(request) if request.model == REASONER else "Yes"
    )
    page = show(lab.saved(), q="q")
    expect(page.locator(".tried").first).to_contain_text("chosen")
    assert page.locator(".steps").inner_text().count("[0, 0, 400, 400]") == 1


@as_a_file
def test_each_child_has_its_task_and_result(show, expect, lab):
    def respond(request):
        if "Question: Which corner" in request.text:
            return code("SUBMIT('top' + ' left')")
        return code("batch_subagent([('Which corner?', pages[0])])" if turn_of(request) == 1 else "SUBMIT(1)")

    lab.run("solver=rvlm_recursive", respond=respond)
    page = show(lab.saved(), q="q")
    expect(page.locator(".agent :is(.task, .result)")).to_have_text(["Which corner?", "top left"])


@as_a_file
def test_a_contact_sheet_names_its_pages(show, expect, lab):
    write_pdf(lab.folder / "a.pdf", *"abcdef")
    lab.questions({"id": "q", "question": "What?", "document": "a.pdf", "answer": "a", "evidence": 3})
    lab.run(
        "solver=navigator",
        "ocr=text-layer",
        respond=agent(code("overview([0, 1, 2, 5], 'What?'); SUBMIT(1)")),
    )
    page = show(lab.saved(), q="q")
    expect(page.locator(".look header")).to_contain_text("contact sheet of pages 1–3, 6")
    expect(page.locator(".why")).to_have_text("looked at page 3, but too wide to read")


@as_a_file
def test_right_to_left_text_keeps_its_order(show, expect, lab):
    said = "المبلغ هو 120 USD فقط."
    lab.questions({"id": "q", "question": said, "answer": said})
    lab.run(respond=answer_at_once(said))
    page = show(lab.saved(), q="q")
    for selector in (".question h2", ".answer", ".expected b", ".row .text"):
        expect(page.locator(selector)).to_have_css("direction", "rtl")


@as_a_file
def test_a_long_question_does_not_hide_the_gold_answer(show, expect, lab):
    long = item("q", "blue", text="Which colour? " * 400, evidence=(Evidence(page=0, box=Box(0, 0, 9, 9)),))
    page = show(write_run(lab.folder / "run", {"q": ["blue"]}, [long]), q="q")
    page.wait_for_selector(".answer")
    assert in_sight(page, ".expected b")


def test_the_theme_and_page_are_kept_and_back_closes_a_crop(show, expect):
    page = show()
    page.keyboard.press("j")
    page.locator(".thumb").last.click()
    page.keyboard.press("t")
    page.reload()
    expect(page.locator(".caption")).to_contain_text("Page 4")
    expect(page.locator("body")).to_have_css("background-color", "rgb(23, 25, 29)")
    page.locator(".picture").first.click()
    expect(page.locator("dialog")).to_be_visible()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)


@served
@pytest.mark.parametrize(
    ("digests", "origin", "caption"),
    [
        (None, "as the model saw them", "As the model saw it"),
        (["0" * 16], "differs from what the model saw", "not what the model saw"),
        ([], "does not record", "does not record"),
    ],
)
def test_a_crop_is_said_to_be_as_seen_only_if_its_digest_matches(show, expect, lab, digests, origin, caption):
    lab.run(respond=agent(LOOK, submit_output))
    stored = json.loads((path := lab.saved().episodes.file(("q", 1))).read_text())
    for event in stored["events"]:
        if event.get("images") and digests is not None:
            event["images"] = digests
    path.write_text(json.dumps(stored))
    page = show(lab.saved(), q="q")
    expect(page.locator(".origin")).to_contain_text(origin)
    page.locator(".picture").click()
    expect(page.locator("figcaption")).to_contain_text(caption)
