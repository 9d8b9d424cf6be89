"""Where an MCP server is. Nothing here can change a result."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from docvqa.core.settings import Settings
from docvqa.models.config import check_url


class McpServer(Settings):
    """How to reach an MCP server: at `server_url`, or by a `command` that starts one over stdio."""

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    server_url: str | None = Field(None, repr=False)
    api_key: str | None = Field(None, repr=False)
    command: tuple[str, ...] = ()
    env: dict[str, str] = Field({}, repr=False)
    max_in_flight: PositiveInt = 8
    timeout: PositiveFloat = 300
    retry_seconds: NonNegativeFloat = 60

    @property
    def label(self) -> str:
        if self.command:
            return f"The MCP server started by {self.command[0]}"
        return f"The MCP server at {urlsplit(self.server_url or '').netloc.rpartition('@')[2]}"

    @field_validator("server_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url:
            check_url(url)
        return url

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: str | None) -> str | None:
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise ValueError("the key holds a stray character")
        return key

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if not self.server_url and not self.command:
            raise ValueError("set its server_url (such as http://localhost:8000/mcp) or its command")
        return self
