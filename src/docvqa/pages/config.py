"""The settings under `pages`."""

from pydantic import Field, PositiveInt

from docvqa.core.settings import Settings
from docvqa.util.machine import core_count


class PagesConfig(Settings):
    operational = frozenset(
        {
            "max_megapixels",
            "preview_megapixels",
            "stream_megapixels",
            "memory_cache_mb",
            "disk_cache_mb",
            "threads",
            "pdf_timeout",
            "pdf_memory_mb",
        }
    )

    max_megapixels: float = Field(500, gt=0)
    """A document with a larger page is refused."""
    pdf_look_megapixels: float = Field(2, gt=0)
    """A look at part of a PDF page is rendered afresh at up to this size."""
    preview_megapixels: float = Field(4, gt=0)
    stream_megapixels: float = Field(24, gt=0)
    """A larger page is decoded to disk, and never held whole in memory."""
    memory_cache_mb: float = Field(200, ge=0)
    disk_cache_mb: float = Field(4096, ge=0)
    threads: PositiveInt | None = None
    """By default one for each core, and at most 8."""
    pdf_timeout: float = Field(60, gt=0)
    """Seconds of CPU time for one rendering of a PDF page."""
    pdf_memory_mb: float = Field(2048, gt=0)
    """For each PDF worker."""

    @property
    def thread_count(self) -> int:
        return self.threads or min(8, core_count())

    @property
    def pdf_workers(self) -> int:
        """One more than a single file may use, so that a slow file leaves room for the others."""
        return self.thread_count + 1
