"""Run, score and compare methods for document question answering.

The names below are imported on first use, because the command and the sandbox's workers import this too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docvqa.api.public import Results, ask, evaluate, load_config, load_run
    from docvqa.core.errors import DocvqaError
    from docvqa.runner.ask import Asked, Place
    from docvqa.runner.runtime import Runtime
    from docvqa.training.env import Env

__all__ = [
    "Asked",
    "DocvqaError",
    "Env",
    "Place",
    "Results",
    "Runtime",
    "ask",
    "evaluate",
    "load_config",
    "load_run",
]
_ELSEWHERE = {
    "Place": "docvqa.runner.ask",
    "DocvqaError": "docvqa.core.errors",
    "Runtime": "docvqa.runner.runtime",
    "Env": "docvqa.training.env",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'docvqa' has no attribute {name!r}")
    return getattr(import_module(_ELSEWHERE.get(name, "docvqa.api.public")), name)


def __dir__() -> list[str]:
    return __all__
