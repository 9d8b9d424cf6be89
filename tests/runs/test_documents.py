"""An episode's pixels, text and record come from one snapshot of its document, and text follows its file."""

import json
import re
from pathlib import Path

import pytest
from reportlab.lib.utils import ImageReader

from docvqa.core.errors import SetupError
from docvqa.pages import FileDocument, PagesConfig, PageStore, files
from docvqa.runner.runtime import Runtime
from docvqa.text import Auto, TextLayer
from tests.pages.samples import noise, pdf
from tests.support.lab import agent, code, quadrants, question_of, write_pdf

TEXT = ("solver=rlm_ocr", "ocr=text-layer")
TELLS_TEXTS = agent(code("SUBMIT(list(page_texts))"))


@pytest.fixture
def folder(lab):
    (folder := lab.folder / "letters").mkdir()
    for name in "bc":
        write_pdf(folder / f"{name}.pdf", f"Letter {name}")
    lab.questions({"id": "q", "question": "What?", "document": "letters"})
    return folder


def correct(lab, name):
    """Finds a file's text as the manual says, and edits its first page."""
    done = lab.command("ocr", *lab.overrides(*TEXT))
    contents = Path(re.search(r"^(.*) gives each file's folder", done.stdout, re.M)[1])
    [line] = [one for one in map(json.loads, contents.read_text().splitlines()) if one["file"].endswith(name)]
    (page := Path(line["text"], "page_0.md")).write_text("Corrected")
    return page


def test_a_record_names_the_pages_that_it_saw_when_its_folder_gains_a_file(lab, folder):
    row = {"question": "How many?", "answer": "3", "document": "letters"}
    lab.questions(*({"id": f"q{n}", **row} for n in range(6)))

    def count(request):
        if not (folder / "a.pdf").exists():
            write_pdf(folder / "a.pdf", "Letter a")
        return code("SUBMIT(len(pages))")

    lab.run("max_concurrency=1", respond=agent(count))
    records = [lab.saved().episodes.read((f"q{n}", 1)) for n in range(6)]
    assert [record.answer for record in records] == ["2", *"33333"]
    for record in records:
        assert len(record.files) == int(record.answer)
        assert record.document == FileDocument("d", list(map(Path, record.files))).snapshot().digest
    with pytest.raises(SetupError, match=r"has changed: q0\. Name them in redo"):
        lab.run()
    assert lab.run("redo=[q0]").summary.score == 1


def test_a_correction_stays_with_its_file_and_only_a_new_file_is_read(lab, folder, monkeypatch):
    correct(lab, "b.pdf")
    write_pdf(folder / "a.pdf", "Letter a")
    reads, read = [], TextLayer.read

    async def noting(self, document, page):
        reads.append(page)
        return await read(self, document, page)

    monkeypatch.setattr(TextLayer, "read", noting)
    assert lab.solve(TELLS_TEXTS, *TEXT).answer == "Letter a, Corrected, Letter c"
    (folder / "b.pdf").rename(lab.folder / "renamed.pdf")
    lab.questions({"id": "q", "question": "What?", "document": "renamed.pdf"})
    assert lab.solve(TELLS_TEXTS, *TEXT, "data.name=other", "run_id=moved").answer == "Corrected"
    assert reads == [0]


def test_a_new_version_of_a_corrected_file_has_its_own_text(lab, folder):
    page, original = correct(lab, "b.pdf"), (folder / "b.pdf").read_bytes()
    write_pdf(folder / "b.pdf", "Second version")
    assert lab.solve(TELLS_TEXTS, *TEXT).answer == "Second version, Letter c"
    assert page.read_text() == "Corrected"
    (folder / "b.pdf").write_bytes(original)
    assert lab.solve(TELLS_TEXTS, *TEXT, "run_id=back").answer == "Corrected, Letter c"


def test_a_large_glob_is_listed_once_and_stored_once(lab, monkeypatch):
    (lab.folder / "scans").mkdir()
    quadrants((8, 8)).save(lab.folder / "small.png")
    for number in range(200):
        (lab.folder / f"scans/{number}.png").hardlink_to(lab.folder / "small.png")
    lab.questions(*({"id": f"q{n}", "question": f"Say {n}", "document": "scans/*.png"} for n in range(3)))
    listings, listed = [], files.Entries
    monkeypatch.setattr(files, "Entries", lambda *given: listings.append(given) or listed(*given))
    lab.run(respond=agent(code("SUBMIT(len(pages), evidence=[pages[150]])")))
    assert len(listings) == 1
    run = lab.saved()
    assert [path.parent.name for path in run.path.rglob("*.json") if "199.png" in path.read_text()] == [
        "documents"
    ]
    for n in range(3):
        record = run.episodes.read((f"q{n}", 1))
        assert record.files[199] == str(lab.folder / "scans/199.png") and record.sources[199] == (
            "199.png",
            1,
        )
        assert record.cited_files == (("150.png", 1),)


async def test_a_warm_runtime_gives_a_new_episode_the_files_as_they_are_now(lab, folder):
    lab.server.respond = TELLS_TEXTS
    async with Runtime(lab.job(*TEXT).config) as runtime:
        [sample] = runtime.selection.samples
        assert (await runtime.run_episode(sample)).answer == "Letter b, Letter c"
        write_pdf(folder / "b.pdf", "Replaced")
        assert (await runtime.run_episode(sample)).answer == "Replaced, Letter c"
        (folder / "c.pdf").unlink()
        assert (await runtime.run_episode(sample)).answer == "Replaced"


async def test_a_pages_text_does_not_depend_on_the_file_before_it(tmp_path):
    """A picture that the page before also had is not read, but only within one file."""

    def page(canvas):
        canvas.drawImage(ImageReader(noise((60, 60))), 50, 300, 300, 300)
        canvas.drawString(50, 700, "A letterhead")

    paths = [pdf(tmp_path / "a.pdf", page, page), pdf(tmp_path / "b.pdf", page)]
    with PageStore(PagesConfig(), tmp_path, tmp_path) as store:
        document = await store.open(FileDocument("letters", paths))
        texts = [await Auto(min_layer_characters=1).without_ocr(document, n) for n in range(3)]
    assert [text is None for text in texts] == [True, False, True]


def test_a_child_has_the_text_of_the_pages_that_it_was_given(lab, folder):
    def reason(request):
        if question_of(request) == "What?":
            return code("SUBMIT(batch_subagent([('Inner', [pages[1]])])[0])")
        return code("SUBMIT([*page_texts, len(search('letter')), search('letter')[0]['page']])")

    tools = {"page_texts": "PageTexts", "search": "TextSearch"}
    child = "solver.tools.batch_subagent.solver.tools"
    added = [f"+{child}.{name}._target_=docvqa.tools.{kind}" for name, kind in tools.items()]
    record = lab.solve(agent(reason), "solver=rvlm_recursive", "ocr=text-layer", *added)
    assert record.answer == "Letter c, 1, 0"
