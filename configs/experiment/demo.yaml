# @package _global_
# A 500M model in both roles, on dense pages whose answers exist only as pixels.
defaults:
  - override /lm: smolvlm2-500m-embedded
  - override /vlm: smolvlm2-500m-embedded
  - override /solver: rvlm_small
  - override /data: needles
  - _self_

data:
  count: 6
  kinds: [direct]
solver:
  examples: examples/search_then_look
max_concurrency: 1
# The pages and the model are our own, so the demo also runs where code cannot be confined.
sandbox:
  isolation: auto
