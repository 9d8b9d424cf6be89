"""Has a reranker order the pages that BM25 finds."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import PositiveInt

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Hit
from docvqa.core.errors import SetupError
from docvqa.core.models import EncodedImage
from docvqa.retrieval.base import Search, Send
from docvqa.retrieval.served import Served, request_for, trial_pictures


class Rerank(Served):
    depth: PositiveInt = 30
    """How many of BM25's pages it is given, or `k` if that is more."""

    async def rank(self, search: Search) -> list[Hit]:
        document = search.text.document
        found = await search.text.by_words(search.query, max(self.depth, search.k), search.among)

        async def scored(hits: Sequence[Hit]) -> list[Hit]:
            pages = [hit.page for hit in hits]
            inputs: Sequence[str | EncodedImage]
            if self.form == "images":
                inputs = await self.pictures_of(document, pages)
            else:
                texts = await search.text.aside().page_texts(pages)
                inputs = [text[: self.max_characters] or "(blank)" for text in texts]
            reply = await search.send(request_for(inputs, search.query))
            return [replace(hit, score=score) for hit, [score] in zip(hits, reply.numbers, strict=True)]

        batches = await gather_or_cancel(map(scored, self.batches(found)))
        return sorted((hit for batch in batches for hit in batch), key=lambda hit: -hit.score)[: search.k]

    async def examine(self, send: Send) -> str:
        texts = ["Tea is grown on hillsides.", "The ferry leaves the harbour at nine."]
        [[other], [right]] = (await send(request_for(texts, "When does the ferry leave?"))).numbers
        if right <= other:
            raise SetupError("It put a text about tea before one that answers the query. Is it a reranker?")
        if self.form == "images":
            [[blank], [marked]] = (await send(request_for(trial_pictures(), "a blue square"))).numbers
            if blank == marked:
                raise SetupError("It gave two unlike images one score. Use retriever.form=text.")
        return f"{self.model} ranks {self.form}"
