"""The run directory. The episode files are the only source of truth; all else can be derived again."""

from docvqa.storage.directory import Run
from docvqa.storage.format import Manifest, Outcome, Record, Status
from docvqa.storage.results import Result

__all__ = ["Manifest", "Outcome", "Record", "Result", "Run", "Status"]
