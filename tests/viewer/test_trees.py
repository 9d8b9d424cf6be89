"""Attempts, examiners, delegated tasks and outside programs, each as a node with its own name and result."""

import re
import time

import pytest

from docvqa.runner.blocking import run_blocking
from tests.agents.conftest import confinable, script  # noqa: F401
from tests.agents.test_mcp_server import find_and_view, over_stdio
from tests.support.lab import EYES, code, turn_of, write_pdf
from tests.viewer.screen import both_ways, colour_on_screen, crop_colour, page_pixels

pytestmark = [pytest.mark.real, both_ways]
ATTEMPTS = {"first": "111", "second": "222", "third": "333"}
LOOK = "batch_look(pages[0].crop((0, 0, 99, 99)), 'Sum?')"


def ensemble(lab, choice):
    """The first attempt is right and ends last. The third answers only in its last call."""

    def respond(request):
        if request.model == EYES:
            number = re.search(rf"(\d)\D+{choice}", request.text) if "VERDICT" in request.text else None
            return f"VERDICT: {number[1]}" if number else "I cannot tell."
        answer, turn = ATTEMPTS[request.model], turn_of(request)
        time.sleep(0.2 * (answer == "111"))
        return code(LOOK if turn and (turn == 1 or answer == "333") else f"SUBMIT('{answer}')")

    lab.questions({"id": "q", "question": "Sum?", "answer": "111"})
    settings = ["solver=ensemble", "solver.attempts.third.max_iterations=2"]
    for name in ATTEMPTS:
        settings += [f"solver@solver.attempts.{name}=rvlm", f"solver.attempts.{name}.role={name}"]
        settings += [f"+lm@models.{name}=custom-openai", f"models.{name}.model=hosted_vllm/{name}"]
        settings += [f"models.{name}.api_base={lab.server.url}"]
    lab.run(*settings, respond=respond)


def named(page, name):
    return page.locator(".agent").filter(has=page.locator("> summary > b", has_text=name))


def test_an_ensemble_shows_each_attempt_and_then_the_choice_by_name(show, expect, use, once):
    page = show(once(ensemble, "222"), q="q")
    expect(page.locator(".steps > .agent > summary > b")).to_have_text([*ATTEMPTS, "arbiter"])
    expect(page.locator(".agent .result")).to_have_text([*ATTEMPTS.values(), re.compile("VERDICT")])
    expect(page.locator(".agent .scored")).to_have_text(["Right", "Wrong", "Wrong"])
    expect(page.locator(".steps > :last-child")).to_have_text("The arbiter chose second.")
    number = named(page, "arbiter").locator(".result").inner_text()[-1]
    expect(named(page, "second").locator(".tag")).to_have_text(
        ["Wrong", "stands", f"answer {number} to the arbiter"]
    )
    expect(page.locator(".outcome")).to_contain_text("A right answer was overruled: that of first.")
    use(named(page, "first").locator("summary").first)
    use(named(page, "first").get_by_label("Look 1"))
    expect(page.locator(".viewport > .sheet .box.selected")).to_have_text("1")


def test_each_attempt_has_its_own_turns_and_last_call(show, expect, use, once):
    page = show(once(ensemble, "333"), q="q")
    expect(page.locator(".answer")).to_have_text("333")
    for name, spent, titles in [
        ("first", "2 of 25 turns  ·", ["Turn 1", "Turn 2"]),
        ("third", "2 of 2 turns and a last call", ["Turn 1", "Turn 2", "Last call"]),
    ]:
        use(named(page, name).locator("summary").first)
        expect(named(page, name).locator(".spent")).to_contain_text(spent)
        expect(named(page, name).locator("h3")).to_have_text(titles, use_inner_text=True)
    expect(page.locator(".forced")).to_have_text("forced: out of turns")
    expect(page.locator(".outcome .spent")).to_contain_text("3 attempts")
    expect(page.locator(".turn .agent")).to_have_count(0)


def test_an_ensemble_says_that_there_was_no_verdict(show, expect, once, hand):
    page = show(once(ensemble, "none of them"), q="q")
    expect(page.locator(".decision")).to_contain_text("The arbiter gave no verdict")
    expect(page.locator(".outcome")).to_contain_text("1 check without a verdict")
    expect(named(page, "first").locator(".stands")).to_be_visible()


def verified(lab, check):
    def respond(request):
        if request.model == EYES:
            return check if "VERDICT" in request.text else "It says 111."
        return code(LOOK if turn_of(request) == 1 else f"SUBMIT({222 if 'smudged' in request.text else 111})")

    lab.questions({"id": "q", "question": "Sum?", "answer": "111"})
    lab.run("solver=verified", "solver@solver.solver=rvlm", respond=respond)


@pytest.mark.parametrize(
    ("check", "names", "note"),
    [
        ("VERDICT: OBJECT It is smudged.", ["first", "checker", "retry"], "overruled: that of first"),
        ("Hard to say.", ["first", "checker"], "The checker gave no verdict"),
    ],
)
def test_a_check_and_its_retry(show, expect, use, once, check, names, note):
    page = show(once(verified, check), q="q")
    expect(page.locator(".steps > .agent > summary > b")).to_have_text(names)
    expect(page.locator(".agent .result")).to_have_text(["111", check, "222"][: len(names)])
    expect(page.locator(".outcome")).to_contain_text(note)
    use(named(page, "checker").locator("summary").first)
    assert crop_colour(named(page, "checker").locator(".look")) == "red"


LINES = "\n".join(f"line {n}" for n in range(1, 9))


def recursive(lab):
    def respond(request):
        if request.model == EYES:
            return "A square."
        if "Question: List it" in request.text:
            return code(LOOK if turn_of(request) else f"SUBMIT({LINES!r})")
        return code("batch_subagent([('List it.', [pages[36], pages[2]])]); SUBMIT(1)")

    write_pdf(lab.folder / "a.pdf", *map(str, range(40)))
    lab.questions({"id": "q", "question": "What?", "document": "a.pdf"})
    lab.run("solver=rvlm_recursive", "solver.tools.batch_subagent.solver.max_iterations=1", respond=respond)


def test_a_task_has_its_whole_result_and_its_own_names_for_pages(show, expect, use, once):
    page = show(once(recursive), q="q")
    task = page.locator(".turn .agent")
    expect(task.locator(".result")).to_have_text(LINES)
    assert task.locator(".result").evaluate("node => node.clientHeight > 120")
    expect(task.locator(".forced")).to_have_text("forced: out of turns")
    expect(task.locator(".given")).to_have_text(["pages[0] is page 37", "pages[1] is page 3"])
    expect(task.locator(".look header")).to_contain_text("page 37 (pages[0])")
    use(task.get_by_label("Look 1"))
    expect(page.locator(".caption")).to_contain_text("Page 37 of 40")


def write_report_pdf(lab):
    write_pdf(lab.folder / "report.pdf", "The yearly report of Acme", "Sales rose to 412 units in the year")


def check_the_square(page, expect, use):
    use(page.get_by_label("Look 1"))
    expect(page.locator(".caption")).to_have_text(re.compile(r"Page 2 of 2\s+·\s+600"))
    page.wait_for_selector(".viewport > .sheet > img")
    assert page_pixels(page, ".box.selected", 600) == (200, 300, 400, 500)
    assert colour_on_screen(page.locator(".viewport > .sheet .box.selected")) == "red"


def test_an_outside_program_is_a_node_with_its_steps(show, expect, use, lab, script):  # noqa: F811
    write_report_pdf(lab)
    lab.questions({"id": "q", "question": "Sales?", "answer": "412", "document": "report.pdf"})
    program = """
        import base64, io
        from PIL import Image
        tool("search", query="sales")
        _, square = tool("view_page", page=2, box=[1 / 3, 0.375, 2 / 3, 0.625])["content"]
        chat("Read it.", image(square["data"]))
        Image.new("RGB", (90, 60), "blue").save(own := io.BytesIO(), "PNG")
        print(chat("And mine?", image(base64.b64encode(own.getvalue()).decode())))
        """
    lab.run(*script(program, tools=True), respond=lambda request: "412")
    page = show(lab.saved(), q="q")
    expect(page.locator(".agent > summary > :is(b, .result)")).to_have_text(
        ["program.py (outside program)", "412"]
    )
    expect(page.locator(".agent .code")).to_contain_text(["search(", "view_page("])
    expect(page.locator(".agent h3")).to_have_text(["Turn 1", "Turn 2"])
    expect(page.locator(".passage")).to_contain_text("Sales rose to 412 units")
    first_turn = page.locator(".turn.opening").locator(".code, .passage, .look")
    expect(first_turn).to_contain_text(["search(", "Sales rose", "view_page(", "200 × 200"])
    check_the_square(page, expect, use)
    use(page.get_by_label("Look 2"))
    expect(page.locator(".caption")).to_contain_text("An untraced image")
    page.wait_for_selector(".viewport > .sheet > img")
    assert colour_on_screen(page.locator(".viewport > .sheet")) == "blue"


def session(lab):
    async def talk():
        async with over_stdio(lab, "report.pdf") as client:
            await find_and_view(client)

    write_report_pdf(lab)
    run_blocking(talk())


def test_an_mcp_session_opens_on_its_calls_and_draws_its_view(show, expect, use, once):
    page = show(once(session))
    expect(page.locator(".verdict")).to_have_text("MCP session")
    expect(page.locator(".answer")).to_have_count(0)
    expect(page.locator(".agent .code")).to_contain_text(["search(", "view_page("])
    expect(page.locator(".viewport > .sheet > .read")).to_have_count(1)
    check_the_square(page, expect, use)
