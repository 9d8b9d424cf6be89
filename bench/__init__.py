"""Measurements of speed, memory and agreement, which are too slow or too noisy for tests."""
