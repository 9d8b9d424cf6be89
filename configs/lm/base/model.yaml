# Every key of a model, so that each can be overridden. docs/model-settings.md explains them.
model: ???

temperature: null
top_p: null
top_k: null
presence_penalty: null
max_tokens: null
enable_thinking: null
reasoning_effort: null
least_effort: null
image_detail: null
extra_body: {}

images:
  format: jpeg
  quality: 92
  max_pixels: 16777216
  max_side: 65000
  min_side: 28
  max_aspect: 200
  multiple_of: 1
  max_bytes: null
  max_request_bytes: null
boxes: xyxy_1000
supports_n: true
supports_logprobs: true
supports_temperature: true

api_base: null
api_key: null
api_version: null
extra_headers: {}
client: auto
image_links: false
max_in_flight: 64
rpm: null
prompt_caching: false
timeout: 1200
fallback_max_tokens: null
retry_seconds: 240
cache: false

input_price: null
cached_input_price: null
output_price: null

device: auto
dtype: auto
do_image_splitting: null
