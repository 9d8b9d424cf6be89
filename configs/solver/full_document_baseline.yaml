# One call to the vision model, with the image and the text of every page.
_target_: docvqa.solvers.Direct
context:
  _target_: docvqa.solvers.WholePages
  form: both  # text, images or both
  max_pixels: null
prompt: direct/question
prompt_file: null
role: vlm
