"""Ranks pages by the cosine between their vectors and the query's. A page is embedded once for each model."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docvqa.core.concurrency import gather_or_cancel
from docvqa.core.documents import Hit
from docvqa.core.errors import PageError, SetupError
from docvqa.core.fingerprint import describe
from docvqa.core.models import EncodedImage
from docvqa.pages.own_cache import writable
from docvqa.retrieval.base import Search, Send
from docvqa.retrieval.served import Served, request_for, trial_pictures
from docvqa.text import OpenText
from docvqa.text.queue import UnreadablePage
from docvqa.util.files import safe_name, short_hash
from docvqa.util.groups import group_by
from docvqa.util.strings import pluralise

if TYPE_CHECKING:
    from docvqa.retrieval.vectors import Vectors

log = logging.getLogger(__name__)

_FILES_AT_ONCE = 4
_SAME = 0.9999


class Embeddings(Served):
    query_prefix: str = ""
    page_prefix: str = ""

    async def rank(self, search: Search) -> list[Hit]:
        text, document = search.text, search.text.document
        if not search.query.strip():
            return []
        wanted = await asyncio.to_thread(text.pages_in, search.among)
        # A collection's vectors are kept file by file, and any other document's together.
        files = group_by(wanted, document.position_of) if document.is_collection else {0: list(wanted)}
        held = await self.vectors_of(text, sorted(files), search.send)
        [query] = (await search.send(request_for([self.query_prefix + search.query]))).numbers

        def best() -> dict[int, float]:
            scores: dict[int, float] = {}
            for file, vectors in held.items():
                if vectors.size not in (None, len(query)):
                    raise SetupError(
                        f"{self.model} now gives vectors of {len(query)} numbers, and gave {vectors.size}. "
                        f"If it is another model, delete {self._folder(text)}."
                    )
                scores |= vectors.cosines(query, document.starts[file])
            pages = sorted(wanted & scores.keys(), key=lambda page: (-scores[page], page))
            return {page: scores[page] for page in pages[: search.k]}

        return await text.hits_on(await asyncio.to_thread(best), search.query)

    async def vectors_of(
        self,
        text: OpenText,
        files: Iterable[int],
        send: Send,
        on_file: Callable[[int], None] = lambda _: None,
    ) -> dict[int, "Vectors"]:
        """Loads the vectors of those files, and embeds the pages that have none."""
        document, waiting, held = text.document, iter(files), {}
        folder, turns = self._folder(text), asyncio.Semaphore(self.max_in_flight)

        async def worker() -> None:
            for file in waiting:
                part = partial(text.aside, file if document.is_collection else None)
                update = partial(self._updated, part, folder, send, turns)
                held[file] = await document.state.get((folder, file), update)
                on_file(file)

        await gather_or_cancel(worker() for _ in range(_FILES_AT_ONCE))
        return held

    async def examine(self, send: Send) -> str:
        first, second = (
            await send(request_for(["The ferry leaves at nine.", "Tea grows on hills."]))
        ).numbers
        if _are_same(first, second):
            raise SetupError("It gave two unlike texts the same vector. Is it an embedding model?")
        if self.form == "images":
            await self._check_pictures(send)
        return f"{self.model} embeds {self.form} in {len(first):,} numbers"

    async def _check_pictures(self, send: Send) -> None:
        """A server that takes an image's address for text answers as if all were well."""
        blank, marked = trial_pictures()
        inputs: list[str | EncodedImage] = [blank, marked, marked.data_url]
        replies = [await send(request_for([one], is_shared=True)) for one in inputs]
        other, picture, address = (reply.numbers[0] for reply in replies)
        if _are_same(picture, address) or _are_same(picture, other):
            raise SetupError(
                f"{self.model} embeds an image's URL as text, and never sees the image. Serve a model that "
                "takes images, and start retriever.model with hosted_vllm/ for vLLM or infinity/ for "
                "Infinity. Or use retriever.form=text."
            )

    def _folder(self, text: OpenText) -> Path:
        own = [describe(self.images)] if self.form == "images" else [self.page_prefix, self.max_characters]
        identity = short_hash([self.model, self.form, self.extra_body, *own])
        return text.store.collections_folder / "vectors" / f"{safe_name(self.name)}-{identity}"

    async def _updated(
        self, part: Callable[[], OpenText], folder: Path, send: Send, turns: asyncio.Semaphore
    ) -> "Vectors":
        from docvqa.retrieval.vectors import Vectors

        text = part()
        document, name = text.document, f"{short_hash(text.document.snapshot.digests)}.npz"

        def stamp() -> str:
            stamps = [text.store.cache.stamp(file.digest) for file in document.files if self.form == "text"]
            return short_hash([len(document.views), text.store.identity, stamps])

        path = writable(folder) / name
        held = await asyncio.to_thread(Vectors.load, path if path.exists() else folder / name)
        if held.stamp == await asyncio.to_thread(stamp):
            return held
        texts: list[str] = []
        if self.form == "images":
            if not path.parent.exists():
                await self._check_pictures(send)
            keys = [document.page_key(view.page) for view in document.views]
        else:
            try:
                texts = [one[: self.max_characters] for one in await text.page_texts()]
            except UnreadablePage as error:
                text.failures[0] = error
            keys = [one and hashlib.sha256(one.encode(errors="replace")).hexdigest()[:32] for one in texts]
        known: dict[str, Any] = held.by_key()
        current = await asyncio.to_thread(stamp)
        missing = list({key: page for page, key in enumerate(keys) if key and key not in known}.values())

        async def picture(page: int) -> EncodedImage | None:
            try:
                return await document.encode(document.views[page], self.images)
            except PageError as error:
                text.failures[page] = error
                return None

        async def embed(pages: Sequence[int]) -> None:
            async with turns:
                inputs: Sequence[str | EncodedImage | None]
                if texts:
                    inputs = [self.page_prefix + texts[page] for page in pages]
                else:
                    inputs = await gather_or_cancel(map(picture, pages))
                if own := {keys[page]: one for page, one in zip(pages, inputs, strict=True) if one}:
                    reply = await send(request_for(list(own.values()), is_shared=True))
                    known.update(zip(own, reply.numbers, strict=True))

        is_whole = False
        # vLLM takes one image in a request.
        is_single = self.form == "images" and self.provider == "hosted_vllm"
        try:
            await gather_or_cancel(
                map(embed, ([page] for page in missing) if is_single else self.batches(missing))
            )
            is_whole = not text.failures
        finally:
            # What has been paid for is kept, however this ends.
            vectors = Vectors.of(keys, known, current if is_whole else "")
            if known:
                vectors.save(path)
        if text.failures:
            pages, cause = pluralise(len(text.failures), "page"), next(iter(text.failures.values()))
            log.warning("The retriever cannot find %s of %s. %s", pages, document.document.id, cause)
        return vectors


def _are_same(one: Sequence[float], other: Sequence[float]) -> bool:
    from docvqa.retrieval.vectors import Vectors

    return len(one) == len(other) and Vectors.of(["0"], {"0": one}, "").cosines(other, 0)[0] > _SAME
