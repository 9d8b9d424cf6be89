"""Plumbing that knows nothing of documents or models: files, strings, caches and secrets."""
