# Every key of a model, so that each can be overridden.

# These decide results, so a run does not resume if one changes. A sampling key that is null is not sent.
model: ???  # PROVIDER/NAME
temperature: null
top_p: null
top_k: null
presence_penalty: null
max_tokens: null
enable_thinking: null  # for GPT and Claude, true means reasoning_effort=medium unless you set it
reasoning_effort: null  # none, minimal, low, medium, high or xhigh, as far as the model has them
least_effort: null  # sent when thinking is off, for a model that has no switch
image_detail: null  # OpenAI's `detail` for each image
extra_body: {}  # further fields for the request's body

images:  # what the model accepts, to which each image is fitted
  format: jpeg  # or png
  quality: 92
  max_pixels: 16777216
  max_side: 65000
  min_side: 28
  max_aspect: 200
  multiple_of: 1
  max_bytes: null
  max_request_bytes: null
# How the model writes a box: xyxy_1000, yxyx_1000 or xyxy_pixels.
# The shipped values for Qwen 3.5 and 3.6, Gemma 4 and GPT are unconfirmed.
boxes: xyxy_1000
supports_logprobs: true  # if false, a solver's request for them is not sent
supports_temperature: true  # likewise
dtype: auto  # of the embedded model: bfloat16 where the hardware has it
do_image_splitting: null  # of the embedded model

# These may change when a run is resumed.
api_base: null  # a URL or a list of replicas; null is the provider's
api_key: null  # null is the provider's variable
api_version: null  # Azure's
extra_headers: {}  # their values are treated as secrets
client: auto  # auto calls your own servers directly and hosted providers through litellm; or litellm for all
image_links: false  # send images as S3 links
supports_n: true  # if false, or if the server cannot, several samples take several requests
max_in_flight: 64  # requests at once to each address; models on one address share the smaller limit
rpm: null  # requests a minute
prompt_caching: false  # mark the start of each request for the provider's own cache
timeout: 1200  # seconds for one attempt, without the wait in docvqa's own queue
fallback_max_tokens: null  # sent where max_tokens is null, to cut off a model that repeats itself
retry_seconds: 240  # how long a call is retried after its first failure
cache: false  # store this model's replies, and reuse them
device: auto  # of the embedded model: CUDA, else MPS, else the CPU

# USD for a million tokens. A token written to the provider's cache costs 1.25 times input_price.
input_price: null
cached_input_price: null
output_price: null
