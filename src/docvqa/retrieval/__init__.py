"""Retrievers, which decide what a search for pages returns. Each is a file in `configs/retriever/`."""

from docvqa.retrieval.base import Bm25, Retriever, Search
from docvqa.retrieval.embeddings import Embeddings
from docvqa.retrieval.rankings import Rankings
from docvqa.retrieval.rerank import Rerank
from docvqa.retrieval.served import Served

__all__ = ["Bm25", "Embeddings", "Rankings", "Rerank", "Retriever", "Search", "Served"]
