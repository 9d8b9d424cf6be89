"""What a retriever is given, and the default one."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from docvqa.core.documents import Hit
from docvqa.core.models import Reply, RetrievalRequest
from docvqa.core.questions import Question
from docvqa.core.settings import Settings
from docvqa.text import OpenText

Send = Callable[[RetrievalRequest], Awaitable[Reply]]


@dataclass(frozen=True)
class Search:
    """One search for the `k` best pages."""

    text: OpenText
    query: str
    k: int
    among: Collection[int] | None
    """The positions of the files to search, or None for all. `text.pages_in` gives their pages."""
    question: Question
    """The episode's own, which a query need not be."""
    doc_id: str
    """The question's own document, which in a collection is one of the files."""
    send: Send
    """Sends a request to the retriever's model, at the episode's expense."""


class Retriever(Settings):
    """Ranks a document's pages."""

    @abstractmethod
    async def rank(self, search: Search) -> list[Hit]:
        """Returns the best pages first. `search.text.hits_on` makes hits of their scores."""


class Bm25(Retriever):
    async def rank(self, search: Search) -> list[Hit]:
        return await search.text.by_words(search.query, search.k, search.among)
