"""The models of one run, and what they share: connections, limits and loaded weights."""

from collections import defaultdict
from typing import TYPE_CHECKING, Self

from docvqa.core.errors import SetupError, require_extra
from docvqa.core.models import Model
from docvqa.models.config import ModelConfig
from docvqa.models.embedded import EmbeddedModel, ModelProcess
from docvqa.models.endpoints import Endpoint, RateLimit, Replicas
from docvqa.models.litellm_client import LitellmClient
from docvqa.models.providers import ResolvedModel, resolve
from docvqa.models.retry import Client, RemoteModel
from docvqa.models.s3_links import ImageLinks

if TYPE_CHECKING:
    from docvqa.models.openai_client import OpenAiClient


class ModelPool:
    """Connects models, which share its connections and limits. It belongs to one event loop."""

    def __init__(self) -> None:
        self.links = ImageLinks()
        self._secrets: set[str] = set()
        self._endpoints: dict[str, Endpoint] = {}
        self._rates: defaultdict[tuple[str | None, ...], RateLimit] = defaultdict(RateLimit)
        self._plain: OpenAiClient | None = None
        self._litellm = LitellmClient()
        self._processes: dict[tuple[str, str, str], ModelProcess] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.links.aclose()
        for process in self._processes.values():
            await process.close()
        await self._litellm.close()
        if self._plain is not None:
            await self._plain.close()

    def connect(self, config: ModelConfig, role_name: str) -> Model:
        """Makes a model, after checking its variables and extras. Nothing is contacted or loaded yet."""
        if not config.name:
            raise SetupError(f"Name the model to use: {role_name}.model={config.provider}/NAME.")
        if config.provider == "embedded":
            return self._embedded(config, role_name)
        model = resolve(config, role_name)
        self._secrets |= model.secrets()
        endpoints = [self._endpoint(config, address) for address in model.addresses]
        if config.image_links:
            self.links.prepare(f"{role_name}.image_links=true")
        rate = self._rate(config, model.addresses)
        return RemoteModel(model, self._client(model), Replicas(endpoints), rate, self.links)

    def secrets(self) -> set[str]:
        """Returns the keys, passwords and header values of the models connected so far, for redaction."""
        return set(self._secrets)

    def _embedded(self, config: ModelConfig, role_name: str) -> Model:
        require_extra(f"{role_name} ({config.model})", "embedded", "torch", "torchvision", "transformers")
        process = self._processes.setdefault((config.name, config.device, config.dtype), ModelProcess())
        return EmbeddedModel(config, process, self._rate(config, ()))

    def _rate(self, config: ModelConfig, addresses: tuple[str | None, ...]) -> RateLimit:
        rate = self._rates[config.model, *addresses]
        rate.restrict(config.rpm)
        return rate

    def _endpoint(self, config: ModelConfig, address: str | None) -> Endpoint:
        name = address or config.provider
        endpoint = self._endpoints.setdefault(name, Endpoint(address, config.max_in_flight))
        endpoint.limit = min(endpoint.limit, config.max_in_flight)
        return endpoint

    def _client(self, model: ResolvedModel) -> Client:
        if model.config.client == "litellm" or model.provider.dialect != "plain":
            return self._litellm
        from docvqa.models.openai_client import OpenAiClient

        self._plain = self._plain or OpenAiClient()
        return self._plain
