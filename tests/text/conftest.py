import pytest

from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.text import OpenText, TextLayer, TextStore


@pytest.fixture
def text_of(tmp_path):
    """Each call is a new run over the same cache folder."""
    stores = []

    async def text(path, engine=None, id="Doc 1", cache_key=None):
        stores.append(PageStore(PagesConfig(), tmp_path / "cache", tmp_path / "images"))
        document = await stores[-1].open(FileDocument(id, [path]))
        return OpenText(TextStore(engine or TextLayer(), tmp_path / "cache"), document, cache_key)

    yield text
    for store in stores:
        store.__exit__()
