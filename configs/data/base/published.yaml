# The keys of a benchmark on the hub. Its `dataset` is a hub id, or the path of a local copy.
defaults:
  - common
  - _self_

subset: null
revision: null
page_cache_mb: 20000  # pages copied out of tables; past it, the least recently used go, except those of a running run
