import pytest

from docvqa.api.dry_run import dry_run
from docvqa.cli.errors import Reported
from docvqa.cli.output.dry_run import print_dry_run
from docvqa.core.fingerprint import describe
from docvqa.util.secrets import Redactor
from tests.pages.samples import FILES as PAGE_FILES
from tests.support.lab import answer_at_once, solver_names, write_pdf


def test_the_command_counts_and_needs_no_key(lab):
    lab.questions(
        {"question": "Lost?", "document": "gone.pdf", "category": "a"},
        {"id": "q", "question": "Is [red] \x1b here?", "answer": "yes", "category": "b"},
        {"question": "And?", "answer": "no", "category": "b"},
    )
    overrides = ["solver=raw_vlm_multi_baseline", "vlm.model=openai/gpt-5", "vlm.api_key=null", "trials=4"]
    done = lab.eval("dry_run=true", *overrides, env={"OPENAI_API_KEY": ""})
    assert done.returncode == 1, done.stderr
    for expected in [
        "Questions: 3\nDocuments: 2\nWith gold answers: 2",
        "By category: b 2, a 1\nEpisodes wanted: 12",
        "Documents that cannot be found: 1\n  Cannot read",
        "The first request of q, to vlm (openai/gpt-5)",
        "[image 400x300]",
        "Is [red] \ufffd here?",
    ]:
        assert expected in done.stdout
    assert not lab.server.requests
    assert not (lab.folder / "runs").exists()


@pytest.mark.parametrize("solver", solver_names())
async def test_every_solver_reaches_its_first_request(lab, solver):
    write_pdf(lab.folder / "a.pdf", "The colour is red")
    lab.questions({"question": "Which colour is top left?", "document": "a.pdf"})
    rehearsal = await dry_run(lab.job(f"solver={solver}").config)
    assert rehearsal.failure is None
    assert any("Which colour is top left?" in message.text for message in rehearsal.first.request.messages)
    assert not lab.server.requests


@pytest.mark.parametrize("solver", ["rvlm", "ocr_bm25_baseline"])
def test_the_prompt_is_the_one_that_a_run_sends(lab, solver, capsys):
    write_pdf(lab.folder / "a.pdf", "The total of the invoice is 12 euros")
    lab.questions({"id": "q", "question": "What is the total?", "document": "a.pdf"})
    overrides = (f"solver={solver}", "ocr=text-layer")
    print_dry_run(lab.job(*overrides).config, Redactor())
    printed = capsys.readouterr().out.partition("\n--- ")[2].splitlines()[1:]
    lab.run(*overrides, respond=answer_at_once("12"))
    sent = lab.server.requests[0]
    images = ["[image {}x{}]".format(*image.size) for image in sent.images]
    assert [line for line in printed if line.startswith("[image")] == images
    text = [line for line in printed if line and not line.startswith(("--- ", "[image"))]
    assert text == list(filter(None, sent.text.splitlines()))


def test_no_ocr_is_run_and_nothing_is_cached_for_the_engine(lab, capsys):
    config = lab.job("solver=ocr_bm25_baseline", "ocr=docling-serve", f"ocr.url={lab.server.url}").config
    print_dry_run(config, Redactor())
    assert "runs no OCR" in capsys.readouterr().out
    assert not lab.server.requests
    assert not list((lab.folder / "cache").rglob("*docling*"))


def test_a_damaged_document_still_gives_the_counts(lab, capsys):
    (lab.folder / "page.png").write_bytes(b"not an image")
    with pytest.raises(Reported):
        print_dry_run(lab.job("solver=raw_vlm_multi_baseline").config, Redactor())
    printed = capsys.readouterr().out
    assert "Questions: 1" in printed
    assert "page.png" in printed.partition("No first request:")[2]


def test_it_is_not_in_the_fingerprint(lab):
    assert describe(lab.job("dry_run=true").config.setup) == describe(lab.job().config.setup)


def test_what_cannot_be_shown_is_listed_before_anything_is_paid(lab):
    (lab.folder / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    names = ["page.png", "broken.pdf", str(PAGE_FILES / "xfa-form.pdf")]
    lab.questions(*({"question": "What?", "document": name} for name in names))
    said = lab.eval("dry_run=true").stdout
    assert "Documents that cannot be shown in full: 2" in said
    assert "broken.pdf: the PDF is truncated" in said and "xfa-form.pdf is a dynamic XFA form" in said


def test_a_terminal_that_is_not_utf_8_gets_escapes(lab):
    lab.questions({"question": "Who is Müller?"})
    done = lab.eval("dry_run=true", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and r"Who is M\xfcller?" in done.stdout


def test_a_reader_that_stops_early_causes_no_traceback(lab):
    process = lab.start("eval", *lab.overrides("dry_run=true"), env={"PYTHONUNBUFFERED": "1"})
    process.stdout.close()
    assert process.wait(60) == 1 and "Traceback" not in process.stderr.read()
