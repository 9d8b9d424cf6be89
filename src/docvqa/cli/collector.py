"""The garbage collector's settings for a command."""

import atexit
import gc


def collect_rarely() -> None:
    """Imports and records make many objects that last, and the collector would search them in vain."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
