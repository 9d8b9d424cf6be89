# Ranks pages by their words. It needs no model.
_target_: docvqa.retrieval.Bm25
