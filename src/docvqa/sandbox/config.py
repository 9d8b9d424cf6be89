from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from docvqa.core.settings import Settings

MB = 1 << 20


class SandboxConfig(Settings):
    """The isolation and the limits of each REPL. configs/config.yaml says what happens past a limit."""

    isolation: Literal["auto", "required", "none"] = "required"
    cell_timeout: PositiveFloat = 120
    max_memory_mb: PositiveInt = 8192
    max_threads: PositiveInt = 256
    max_file_mb: PositiveInt = 1024
    max_scratch_mb: PositiveInt = 2048
    max_output_mb: PositiveInt = 256
    max_message_mb: PositiveInt = 8
    max_image_pixels: PositiveInt = 300_000_000
    max_edited_pixels: PositiveInt = 4_000_000_000
