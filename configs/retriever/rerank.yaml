# Has a reranker order the best pages of BM25: retriever.model=infinity/NAME
defaults: [base/served@_here_, _self_]
_target_: docvqa.retrieval.Rerank
depth: 30  # how many pages it is given
