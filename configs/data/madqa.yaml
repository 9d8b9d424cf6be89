# data=madqa data.collection=FOLDER
defaults:
  - base/published@_here_
  - _self_

_target_: docvqa.benchmarks.Madqa
name: madqa
dataset: OxRML/MADQA
split: dev
scorer: madqa
answer_rules: rules/madqa
