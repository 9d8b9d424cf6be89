"""Whatever was read is shown where it lies, under its file and that file's own page, and nothing else is."""

import re
import time

import pytest
from reportlab.platypus import SimpleDocTemplate, Table

from docvqa.storage import Run
from tests.support.lab import EYES, REASONER, agent, code, turn_of, write_pdf
from tests.support.server import Fail, Say
from tests.viewer.screen import both_ways, colour_on_screen, in_sight, page_pixels

pytestmark = [pytest.mark.real, both_ways]
LONG = "Northwind Traders consolidated financial statements and notes for the year to 31 December 2022.pdf"
FEE = "The fee is 412 euros for each year"


def ask(lab, respond, *arguments, document="files"):
    """Asks a folder of three files, and returns the run and what was printed."""
    (lab.folder / "files").mkdir()
    write_pdf(
        lab.folder / "files/A.pdf", "No fee is named on this page", "Nor is one named on this", "The end"
    )
    write_pdf(lab.folder / "files" / LONG, "The yearly report of Northwind", FEE)
    rows = [["Region", "Units", "Price"], ["North", "120", "7"], ["South", "80", "9"], ["West", "55", "4"]]
    table = Table(rows, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    SimpleDocTemplate(str(lab.folder / "files/Sales.pdf")).build([table])
    lab.server.respond = respond
    models = [one for one in lab.overrides() if one.startswith(("lm.", "vlm."))]
    done = lab.command("ask", document, "What is the fee?", *models, "ocr=text-layer", *arguments)
    assert done.returncode == 0, done.stderr
    return Run(lab.folder / done.stdout.split()[-1]), done.stdout


def navigated(lab, cell, answer="412"):
    return ask(lab, agent(code(cell), code(f"SUBMIT({answer!r})"), eyes=lambda _: answer), "solver=navigator")


def cited(lab):
    return ask(lab, agent(code("batch_look(pages[1], 'Fee?'); SUBMIT(412, evidence=pages[4])")))


@pytest.mark.parametrize("width", [1400, 420])
def test_a_long_file_name_leaves_its_page_readable(show, expect, use, once, width):
    page = show(once(cited)[0])
    page.set_viewport_size({"width": width, "height": 800})
    expect(page.locator(".thumb")).to_have_text([re.compile("2$")] * 2)
    expect(page.locator(".strip .name")).to_have_text(["A.pdf", LONG])
    for name in ("A.pdf", LONG):
        use(page.get_by_label(f"{name}, page 2"))
        expect(page.locator(".caption")).to_contain_text(f"{name}, page 2")
    page.locator(".caption").scroll_into_view_if_needed()
    is_whole = "node => node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight"
    assert in_sight(page, ".caption") and page.locator(".caption").evaluate(is_whole)


@pytest.mark.parametrize("cell", ["print(search('fee in euros'))", "print(grep('fee|named'))"])
def test_an_answer_from_text_shows_that_text_on_its_page(show, expect, use, once, cell):
    run, printed = once(navigated, cell)
    assert f"the text that was read and holds the answer):\n  {LONG}, page 2, box" in printed
    page = show(run)
    expect(page.locator(".places.found button")).to_have_text([f"{LONG}, page 2"])
    expect(page.locator(".caption")).to_contain_text(f"{LONG}, page 2")
    page.wait_for_selector(".viewport > .sheet > img")
    left, top, *_ = page_pixels(page, ".cited", 600).expected
    assert 55 < left < 65 and 50 < top < 70
    expect(page.locator(".passage", has_text=f"{LONG}, page 2 (pages[4])").locator(".quote")).to_have_text(
        FEE
    )
    use(page.get_by_label("Show the text of A.pdf, page 1"))
    expect(page.locator(".caption")).to_contain_text("A.pdf, page 1")
    expect(page.locator(".passage.selected")).to_contain_text("No fee is named")


def test_a_page_that_was_read_is_drawn_by_the_server_from_its_own_file(show, expect, lab, form, hand):
    run, _ = navigated(lab, "print(grep('fee|named'))")
    (lab.folder / "files/Sales.pdf").unlink()
    page = show(run, q="question", page=2)
    expect(page.locator(".caption")).to_contain_text("A.pdf, page 2")
    expect(page.locator(f".viewport > .sheet > {'img' if form == 'served' else '.absent'}")).to_be_visible()


def test_a_table_is_shown_although_only_a_sum_of_it_was_printed(show, expect, use, once):
    page = show(once(navigated, "print(sum(int(row[1]) for row in table(5)[0]['rows']))", "255")[0])
    expect(page.locator(".passage")).to_contain_text("North | 120 | 7")
    use(page.get_by_label("Show the table of Sales.pdf, page 1"))
    expect(page.locator(".caption")).to_contain_text("Sales.pdf, page 1")
    expect(page.locator(".viewport > .sheet > :is(img, .read, .spot)")).to_have_count(3)


def test_an_answer_from_a_contact_sheet_shows_the_sheet(show, expect, use, once):
    run, printed = once(navigated, "print(overview([0, 1, 4], 'Fee?'))")
    assert "contact sheet whose reply holds the answer):\n  A.pdf, page 1\n" in printed
    page = show(run)
    use(page.get_by_label("Look 1"))
    expect(page.locator(".caption")).to_contain_text(f"Contact sheet of A.pdf, pages 1–2; {LONG}, page 2")
    expect(page.locator(".viewport > .sheet > img")).to_be_visible()
    expect(page.locator(".places.found")).to_contain_text(
        f"contact sheet of A.pdf, pages 1–2; {LONG}, page 2"
    )


@pytest.mark.parametrize("answer", ["No", "Unknown"])
def test_a_common_word_is_no_evidence(show, expect, use, once, answer):
    run, printed = once(navigated, "print(batch_look(pages[:2], 'Fee?'), grep('fee'))", answer)
    assert "Evidence: none" in printed
    page = show(run)
    use(page.get_by_label("Look 2"))
    expect(page.locator(".look.selected .reply")).to_have_text(answer)
    expect(page.locator(".cited, .of-cited, .places.found")).to_have_count(0)


def voted(lab):
    answers = iter(["7", "412", "9", "412", "412"])
    return ask(lab, lambda _: code(f"SUBMIT({next(answers)})"), "--trials", "5", "max_concurrency=1")


def test_several_trials_show_their_vote_and_open_on_its_winner(show, expect, use, once):
    page = show(once(voted)[0])
    expect(page.locator(".tally")).to_have_text(
        ["412 (3 of 5)", re.compile(r"[79] \(1 of 5"), re.compile("1 of 5")]
    )
    expect(page.locator(".answer")).to_have_text("412")
    use(page.locator(".home"))
    use(page.locator(".row"))
    expect(page.locator(".answer")).to_have_text("412")
    expect(page.locator(".tab[aria-current=true]")).to_have_text("2")


def missed(lab, cell, eyes=lambda _: "7", *settings):
    """The evidence is the second page, whose red square lies at 200, 300 to 400, 500."""
    write_pdf(lab.folder / "a.pdf", "One", "Two")
    lab.questions({"id": "q", "question": "Fee?", "document": "a.pdf", "answer": "42", "evidence": 2})
    lab.run(*settings, respond=agent(code(cell), code("SUBMIT(7)"), eyes=eyes))


def test_a_crop_of_a_rotated_page_has_its_true_box(show, expect, use, once):
    cell = "batch_look(pages[1].rotate(90, expand=True).crop((300, 250, 500, 400)), 'Fee?')"
    page = show(once(missed, cell), q="q")
    expect(page.locator(".why")).to_have_text("looked at only a part of page 2")
    use(page.get_by_label("Look 1"))
    page.wait_for_selector(".viewport > .sheet > img")
    assert page_pixels(page, ".box.selected", 600) == (200, 300, 350, 500)
    assert colour_on_screen(page.locator(".viewport > .sheet .box")) == "red"


def seven(request):
    return "7"


@pytest.mark.parametrize(
    ("picture", "setting", "size"),
    [
        ("pages[1].resize((200, 260))", "trials=1", "200 × 260"),
        ("pages[1]", "vlm.images.max_side=260", "195 × 260"),
    ],
)
def test_a_shrunken_page_is_too_wide_and_has_the_size_that_was_sent(
    show, expect, once, hand, picture, setting, size
):
    page = show(once(missed, f"batch_look({picture}, 'Fee?')", seven, setting), q="q")
    expect(page.locator(".why")).to_have_text("looked at page 2, but too wide to read")
    expect(page.locator(".look header")).to_contain_text(f"sent as {size}")


@pytest.mark.parametrize(
    ("eyes", "fault"),
    [
        (lambda _: Say("", finish_reason="content_filter"), "a content filter blocked the reply"),
        (lambda _: Fail(400, "This model's maximum context length is 99999 tokens."), "the request failed"),
        (lambda _: "", "the reply was empty"),
    ],
    ids=["blocked", "overflowed", "empty"],
)
def test_a_look_without_a_reply_has_a_card_and_is_the_reason(show, expect, use, once, eyes, fault):
    page = show(once(missed, "print(batch_look(pages[1], 'Fee? ' * 900))", eyes), q="q")
    expect(page.locator(".why")).to_have_text(f"looked at page 2, but {fault}")
    use(page.get_by_label("Look 1"))
    expect(page.locator(".look.selected .notice")).to_contain_text(fault)


def refuse(request):
    return Fail(400, "Unsupported image.")


def test_a_look_that_ends_the_episode_has_a_card_and_is_no_miss(show, expect, use, once):
    page = show(once(missed, "batch_look(pages[1], 'Fee?')", refuse), q="q")
    expect(page.locator(".verdict")).to_have_text("Error")
    expect(page.locator(".outcome")).to_contain_text("It was not measured")
    use(page.get_by_label("Look 1"))
    expect(page.locator(".look.selected .reply")).to_contain_text("Unsupported image.")


def batch(lab, *settings):
    """Of 14 looks, the first is answered last."""

    def respond(request):
        if request.model == REASONER:
            looks = "[(pages[0].crop((9 * n, 0, 9 * n + 99, 99)), f'Look {n}?') for n in range(1, 15)]"
            return code(f"batch_look({looks})" if turn_of(request) == 1 else "SUBMIT(1)")
        time.sleep((15 - int(re.search(r"Look (\d+)", request.text)[1])) / 50)
        return "Yes"

    lab.run(*settings, respond=respond)
    assert len(lab.sent_to(EYES)) >= 14


@pytest.mark.parametrize(
    ("settings", "spent"), [((), "14 looks  ·  "), (("policy=boed",), "14 looks  ·  42 probes  ·  ")]
)
def test_a_batch_is_numbered_as_it_was_asked_and_its_counts_agree(show, expect, use, once, settings, spent):
    page = show(once(batch, *settings), q="q")
    expect(page.locator(".look .query")).to_have_text([f"Look {n}?" for n in range(1, 15)])
    expect(page.locator(".look .badge")).to_have_text([str(n) for n in range(1, 15)])
    expect(page.locator(".spent")).to_contain_text(spent)
    expect(page.locator(".spent")).not_to_contain_text("budget")
    use(page.get_by_label("Look 3", exact=True))
    expect(page.locator(".look.selected .query")).to_have_text("Look 3?")
    if settings:
        use(page.get_by_text("42 probes", exact=True))
        expect(page.locator(".probe")).to_have_count(42)
