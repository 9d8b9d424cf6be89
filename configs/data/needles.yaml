# Generated dense pages: labels are searchable text, and answers exist only as pixels.
defaults:
  - base/common@_here_
  - _self_

_target_: docvqa.benchmarks.Needles
name: needles
split: generated
scorer: exact
answer_rules: rules/short

count: 24  # questions, each with a PDF of its own; a larger count changes none of the first
seed: 0  # the same settings give the same pages
page_size: [4000, 3000]  # in page pixels, at most 28,800 a side
pages: 1  # of each document, which can hold 6 to 300,000 labels
# The size of the type. A value lies on its label's line, between 0.75 and 4.75 times this to its right,
# so by default the crop (x1 - 10, y1 - 10, x2 + 100, y2 + 10) round a search hit shows the two alone.
detail_size: 20
layouts: [table, drawing, shelf, map]  # by default each has 240 to 408 labels a page
kinds: [direct, two_hop, unanswerable]  # they take turns, and are the categories
