"""A document of which the model can be shown nothing is an error, and no wrong answer."""

from pathlib import Path

import pikepdf
import pytest

from tests.pages.samples import noise
from tests.support.lab import agent, answer_at_once, code, write_pdf

SCAN = Path(__file__).parent / "files/scan-russian.png"
FORM = Path(__file__).parents[1] / "pages/files/xfa-form.pdf"


def ask_of(lab, document):
    lab.questions({"id": "q", "question": "How much?", "answer": "48250", "document": document})


def test_a_dynamic_form_ends_as_an_error_before_any_call(lab):
    ask_of(lab, str(FORM))
    record = lab.solve(answer_at_once("x"))
    assert record.status == "error" and "xfa-form.pdf is a dynamic XFA form" in record.error
    assert not lab.server.requests


@pytest.mark.parametrize("coding", ["/DCTDecode", "/JPXDecode", "/JBIG2Decode"])
def test_a_scan_that_cannot_be_decoded_is_an_error_and_a_white_one_is_not(lab, coding):
    noise((300, 400)).point(lambda _: 255).save(lab.folder / "white.pdf")
    with pikepdf.open(lab.folder / "white.pdf") as pdf:
        [picture] = pdf.pages[0].Resources.XObject.values()
        picture.write(b"not a picture" * 40, filter=pikepdf.Name(coding))
        pdf.save(lab.folder / "damaged.pdf")
    lab.questions(*({"question": "How much?", "document": name} for name in ("white.pdf", "damaged.pdf")))
    lab.run("solver=raw_vlm_multi_baseline", respond=answer_at_once("x"))
    white, damaged = lab.rows()
    assert (white["status"], damaged["status"]) == ("answered", "error")
    assert (
        "page 1 of" in damaged["error"] and "damaged.pdf: its scanned picture is damaged" in damaged["error"]
    )


@pytest.mark.real
def test_a_scan_that_ocr_cannot_read_is_an_error_only_where_nothing_else_can_be_shown(lab):
    reads = agent(code("SUBMIT(page_texts[0])"))
    ask_of(lab, str(SCAN))
    record = lab.solve(reads, "solver=rlm_ocr")
    assert record.status == "error" and "scan-russian.png" in record.error and "ocr.language" in record.error
    assert lab.solve(reads, "solver=rvlm_full", "run_id=sees").status == "answered"
    write_pdf(lab.folder / "cover.pdf", "A cover in English")
    ask_of(lab, [str(SCAN), "cover.pdf"])
    assert lab.solve(reads, "solver=rlm_ocr", "run_id=mixed").status == "answered"
