# Ranks pages by the cosine between their vectors and the query's: retriever.model=infinity/NAME
defaults: [base/served@_here_, _self_]
_target_: docvqa.retrieval.Embeddings
query_prefix: ""  # what the model wants before a query, such as "query: "
page_prefix: ""
