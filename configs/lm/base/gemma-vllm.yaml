defaults: [gemma, _self_]
# The most tokens that an image can take, about 2.6 MP. By default it gets 280, about 0.65 MP.
# vLLM takes this only when it was started with --trust-request-mm-kwargs.
extra_body:
  mm_processor_kwargs:
    max_soft_tokens: 1120
