# One call to the reasoner, with the text of every page.
_target_: docvqa.solvers.Direct
context:
  _target_: docvqa.solvers.WholePages
  form: text
prompt: direct/question
prompt_file: null
role: lm
