import sys

import pytest

from docvqa.core.errors import SetupError
from docvqa.text import Docling
from docvqa.text.docling import page_text
from tests.text.scans import inside, printed


def test_a_missing_extra_is_reported_before_the_run(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "docling", None)
    with pytest.raises(SetupError, match="uv sync --extra docling"):
        lab.run("solver=rvlm_ocr_ablation", "ocr=docling")
    assert not lab.server.requests and not (lab.folder / "runs").exists()


@pytest.mark.real
async def test_the_vlm_pipeline_reads_a_page_and_places_its_text(text_of, tmp_path):
    # On a nearly empty page the model guesses where a line stands, and its guess depends on the processor.
    lines = {
        "The harbour closes at noon.": (60, 224),
        "Notice to all ships and their crews": (60, 40),
        "Pilots board at the outer buoy from six in the morning.": (60, 132),
        "Fuel and fresh water are sold on the north quay.": (60, 316),
        "Dues must be paid at the office before sailing.": (60, 408),
    }
    image, boxes = printed((1024, 512), lines)
    image.save(tmp_path / "page.png")
    text = await text_of(tmp_path / "page.png", Docling(pipeline="vlm"))
    assert "harbour closes at noon" in (await text.page_texts())[0]
    (hit,) = await text.search("harbour", 5)
    assert inside(boxes[0], hit.box, slack=8) and hit.box.height < 80


@pytest.mark.real
def test_all_of_a_documents_text_is_kept_in_its_order():
    from docling_core.types import doc

    made = doc.DoclingDocument(name="page")
    made.add_text(doc.DocItemLabel.PAGE_HEADER, "Port & Harbour", content_layer=doc.ContentLayer.FURNITURE)
    cells = [
        doc.TableCell(
            text=text,
            start_row_offset_idx=row,
            end_row_offset_idx=row + 1,
            start_col_offset_idx=column,
            end_col_offset_idx=column + 1,
        )
        for text, row, column in [("Day", 0, 0), ("In", 0, 1), ("Out", 0, 2), ("May", 1, 0), ("250", 1, 2)]
    ]
    made.add_text(doc.DocItemLabel.TEXT, "Before")
    made.add_table(doc.TableData(table_cells=cells, num_rows=2, num_cols=3))
    made.add_text(doc.DocItemLabel.TEXT, "In the chart", parent=made.add_picture())
    made.add_list_item("R&D <5", parent=made.add_list_group())
    lines = page_text(made.export_to_dict(), (100, 100)).markdown.split("\n")
    wanted = ["Port & Harbour", "Before", "Day | In | Out", "May |  | 250", "In the chart", "- R&D <5"]
    assert list(filter(None, lines)) == wanted
