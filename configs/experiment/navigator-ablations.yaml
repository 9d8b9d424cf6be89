# @package _global_
# The navigator whole, and then without each of its parts in turn.
defaults:
  - override /solver: navigator
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +without: nothing,map,page-search,grep,figures,table,overview,locate,several-images,read,clipped-output,advice
