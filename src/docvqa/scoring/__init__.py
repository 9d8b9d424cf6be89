"""Scorers and metrics. They are pure, and need an `Item` but never its dataset. Runs store their names."""

from importlib import import_module

from docvqa.core.errors import SetupError
from docvqa.core.settings import allow_local_imports
from docvqa.scoring.base import Scorer
from docvqa.scoring.choice import ChoiceScorer
from docvqa.scoring.docvqa2026 import Docvqa2026Scorer
from docvqa.scoring.longdocurl import LongDocUrlScorer
from docvqa.scoring.madqa import MadqaScorer
from docvqa.scoring.matching import AnlsScorer, ExactScorer, VisualNeedleScorer
from docvqa.scoring.metrics import Metric, Scored, metric
from docvqa.scoring.mmlongbench import MmLongBenchScorer
from docvqa.scoring.value import JudgedValueScorer, ValueScorer

__all__ = ["Metric", "Scored", "Scorer", "metric", "scorer"]

_SCORERS: dict[str, Scorer] = {
    "anls": AnlsScorer(),
    "choice": ChoiceScorer(),
    "docvqa2026": Docvqa2026Scorer(),
    "exact": ExactScorer(),
    "financebench": JudgedValueScorer(),
    # Exact matches pass, and the judge decides the rest.
    "judge": ExactScorer(),
    "longdocurl": LongDocUrlScorer(),
    "madqa": MadqaScorer(),
    "mmlongbench": MmLongBenchScorer(),
    "mmlongbench-v2": JudgedValueScorer(),
    "value": ValueScorer(),
    "visualneedle": VisualNeedleScorer(),
}


def is_shipped(name: str) -> bool:
    return name in _SCORERS


def scorer(name: str) -> Scorer:
    """Returns a shipped scorer, or imports the user's own by the name that `name_of` gives it."""
    if name in _SCORERS:
        return _SCORERS[name]
    if "." not in name:
        raise SetupError(f"There is no scorer {name!r}. Choose from: {', '.join(sorted(_SCORERS))}.")
    target, _, settings = name.partition(" ")
    module, _, attribute = target.rpartition(".")
    allow_local_imports()
    try:
        kind = getattr(import_module(module), attribute)
        # The name may come from someone else's run, so only a scorer is called with its settings.
        if not (isinstance(kind, type) and issubclass(kind, Scorer)):
            raise TypeError("it is no subclass of docvqa.scoring.Scorer")
        return kind.model_validate_json(settings or "{}")
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise SetupError(
            f"Cannot load the scorer {target}: {' '.join(str(error).split())}. Work in the folder that holds "
            "it, or give the run another with `docvqa score RUN --scorer NAME`."
        ) from error


def name_of(own: Scorer) -> str:
    """Returns the name under which a run stores a user's scorer: its class, and then its settings as JSON."""
    return f"{type(own).__module__}.{type(own).__name__} {own.model_dump_json()}".removesuffix(" {}")
