"""Sets of questions with their gold answers. Each is a file in `configs/data/` and a row mapper."""

from docvqa.benchmarks.base import Benchmark, Listing, Selection
from docvqa.benchmarks.local import Local, OneQuestion
from docvqa.benchmarks.needles import Needles
from docvqa.benchmarks.published.docvqa import Docvqa, Docvqa2026, InfographicVqa, MpDocvqa
from docvqa.benchmarks.published.financebench import FinanceBench
from docvqa.benchmarks.published.longdocurl import LongDocUrl
from docvqa.benchmarks.published.madqa import Madqa
from docvqa.benchmarks.published.mmlongbench import MmLongBenchDoc, MmLongBenchDocV2
from docvqa.benchmarks.published.multiple_choice import CvBench, HrBench, MmeRealWorld, VStar
from docvqa.benchmarks.published.visualneedle import VisualNeedle
from docvqa.benchmarks.sources import Layout
from docvqa.benchmarks.table_files import Columns
from docvqa.benchmarks.tabular import Tabular

__all__ = [
    "Benchmark",
    "Columns",
    "CvBench",
    "Docvqa",
    "Docvqa2026",
    "FinanceBench",
    "HrBench",
    "InfographicVqa",
    "Layout",
    "Listing",
    "Local",
    "LongDocUrl",
    "Madqa",
    "MmLongBenchDoc",
    "MmLongBenchDocV2",
    "MmeRealWorld",
    "MpDocvqa",
    "Needles",
    "OneQuestion",
    "Selection",
    "Tabular",
    "VStar",
    "VisualNeedle",
]
