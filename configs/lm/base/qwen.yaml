defaults: [model, _self_]
temperature: 0.6
top_p: 0.95
top_k: 20
enable_thinking: false
fallback_max_tokens: 16384
