# The keys of a retriever on your own server. Those from `images` on are as for any model.
model: hosted_vllm/  # hosted_vllm/NAME or infinity/NAME; for text, also ollama/NAME or custom_openai/NAME
form: text  # or images: what the model is given of a page
max_characters: 8000  # of a page's text; vLLM, Infinity and Ollama cut it further to the model's context
batch_size: 16  # pages in a request; vLLM embeds one image at a time

images:
  format: jpeg
  quality: 92
  max_pixels: 1048576
extra_body: {}
api_base: null  # null is HOSTED_VLLM_API_BASE, or INFINITY_API_BASE and then http://localhost:7997
api_key: null
extra_headers: {}
max_in_flight: 8
rpm: null
timeout: 1200
retry_seconds: 240
input_price: null
output_price: null
