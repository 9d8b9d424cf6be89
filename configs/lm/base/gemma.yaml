defaults: [model, _self_]
temperature: 1.0
top_p: 0.95
top_k: 64
enable_thinking: false
fallback_max_tokens: 16384
boxes: yxyx_1000
