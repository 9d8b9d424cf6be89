# Retrieve pages with the question, then one call to the vision model with the best k.
_target_: docvqa.solvers.Direct
context:
  _target_: docvqa.solvers.RetrievedPages
  k: 5
  form: images  # text, images or both
  max_pixels: null
prompt: direct/question
prompt_file: null
role: vlm
