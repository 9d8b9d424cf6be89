"""The navigator on a folder of files."""

import pytest

from tests.solvers.navigating import values, write_report
from tests.support.lab import EYES, REASONER, agent, answer_at_once, code, write_pdf

NAVIGATOR = ("solver=navigator", "ocr=text-layer")


@pytest.fixture(autouse=True)
def folder(lab):
    (folder := lab.folder / "all").mkdir()
    write_pdf(folder / "a letter.pdf", "Towage is dear", "Yours")
    write_report(folder / "report.pdf")
    lab.questions({"id": "q", "question": "What?", "document": "all"})
    return folder


def test_files_then_a_map_then_pages(lab, folder):
    (folder / "same.pdf").write_bytes((folder / "report.pdf").read_bytes())
    calls = "files('the report')[0]", "file_map('report')", "search('towage', files='a*')", "grep('1,430')"
    best, drawn, [hit], [row] = values(lab, calls)
    assert best == {"file": "report.pdf", "first_page": 2, "pages": 12, "copies": ["same.pdf"]}
    assert '\n9: "Part 7"\n' in drawn and '6: "Table 2. Fees"' in drawn and '4-13 as "1" to "10"' in drawn
    assert (hit["file"], hit["page"], row["file_page"], row["copies"]) == ("a letter.pdf", 0, 5, ["same.pdf"])
    assert {place.page for place in lab.saved().episodes.read(("q", 1)).read} == {0, 6}


def test_one_file_is_told_nothing_of_collections(lab):
    lab.questions({"id": "q", "question": "What?", "document": "all/report.pdf"})
    assert values(lab, ["files('x')", "len(grep('1,430', files='report.pdf'))"]) == [
        [{"file": "report.pdf", "first_page": 0, "pages": 12}],
        1,
    ]
    assert "files=" not in (told := lab.sent_to(REASONER)[0].text) and "file_map" not in told


def test_the_first_message_is_bounded_and_any_page_can_be_looked_at(lab, folder, monkeypatch):
    monkeypatch.setattr("docvqa.tools.look._PAGES_SENT_AT_ONCE", 10)
    for number in range(300):
        (path := folder / f"year {number % 3}" / f"letter {number}.pdf").parent.mkdir(exist_ok=True)
        path.write_bytes((folder / "a letter.pdf").read_bytes())
    cell = code("SUBMIT(look(pages[-1], 'Colour?') + str(len(pages)), evidence=[pages[613]])")
    record = lab.solve(agent(cell), *NAVIGATOR)
    message = lab.sent_to(REASONER)[0].messages[-1]["content"]
    assert len(message) < 4600 and '"year 1/" (100)' in message and "more, in `outline`" in message
    assert record.answer == "red614" and record.cited_files == (("year 2/letter 299.pdf", 2),)
    assert len(lab.sent_to(EYES)) == 1


def test_a_file_that_cannot_be_opened_is_named_and_the_answer_says_so(lab, folder):
    (folder / "broken.pdf").write_text("%PDF-1.4 and no more")
    lab.server.respond = answer_at_once("x")
    done = lab.command("ask", folder, "What?", *(o for o in lab.overrides(*NAVIGATOR) if "data" not in o[:4]))
    assert done.returncode == 0 and "Going on without 1 file" in done.stderr and "broken.pdf" in done.stderr
    assert "Caveat" in done.stdout and "could not be read" in done.stdout
