import pytest

from tests.support.lab import write_pdf


@pytest.fixture
def folder(lab):
    """Two files of two pages, and a question whose words are on no page."""
    (folder := lab.folder / "all").mkdir()
    write_pdf(folder / "farm.pdf", "Tea is grown on hillsides", "Cows are milked at dawn")
    write_pdf(folder / "port.pdf", "The ferry leaves at nine", "The ferry company was founded in 1902")
    lab.questions({"id": "q", "question": "When does my boat depart?", "document": "all"})
    return folder
