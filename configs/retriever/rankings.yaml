# Takes each question's pages from a file: retriever.path=rankings.jsonl
_target_: docvqa.retrieval.Rankings
path: null
