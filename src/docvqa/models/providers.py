"""Where each provider is and what it needs. Variables are read here, so no key enters a config."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from docvqa.core.errors import SetupError, require_extra
from docvqa.models.config import Effort, ModelConfig, check_url
from docvqa.util.secrets import is_placeholder, is_secret_name, redacted, secrets_in, spellings

_ADDRESS = re.compile(r"_(API_BASE|BASE_URL|ENDPOINT)$")


@dataclass(frozen=True)
class Provider:
    """How to reach one provider of models, and how it behaves.

    `plain` servers speak OpenAI's protocol with vLLM's additions, and so need no litellm.
    One without `template_switch` thinks by `reasoning_effort`: `effort_off` and `effort_on` are what a
    config that names no effort sends. `secret_prefixes` start the names of further variables that hold keys.
    One that `serves_many` has several models at an address of the user's. `home` is the domain of the service
    that issues its keys. `cuts_prompts` says whether it shortens an overlong prompt instead of refusing it.
    One that `stops_at_context` ends a reply where the context is full, whatever `max_tokens` allows.
    """

    dialect: Literal["plain", "openrouter", "litellm"] = "litellm"
    base_variable: str | None = None
    default_base: str | None = None
    key_variable: str | None = None
    home: str | None = None
    adds_path: bool = False
    serves_many: bool = False
    needs_base: bool = False
    needs_key: bool = False
    needs_variables: tuple[str, ...] = ()
    secret_prefixes: tuple[str, ...] = ()
    credentials: str | None = None
    reasoning_fields: tuple[str, ...] = ("reasoning_content",)
    template_switch: bool = False
    effort_off: Effort | None = None
    effort_on: Effort | None = None
    takes_tool_choice: bool = True
    cuts_prompts: Literal["never", "sometimes", "always"] = "never"
    stops_at_context: bool = False
    max_images_in_turn: int | None = None
    free: bool = False


# vLLM has renamed the field, and each version ignores the name that it does not know.
_BOTH_NAMES = ("reasoning", "reasoning_content")
_PLAIN = Provider("plain", needs_base=True, reasoning_fields=_BOTH_NAMES, template_switch=True)


def _server(prefix: str, port: int) -> Provider:
    base, key, default = f"{prefix}_API_BASE", f"{prefix}_API_KEY", f"http://localhost:{port}/v1"
    return replace(
        _PLAIN,
        base_variable=base,
        key_variable=key,
        default_base=default,
        adds_path=True,
        stops_at_context=True,
    )


PROVIDERS = {
    "hosted_vllm": replace(_server("HOSTED_VLLM", 8927), adds_path=False),
    # It only embeds and reranks, and has no /v1 unless it is started with one.
    "infinity": replace(_server("INFINITY", 7997), default_base="http://localhost:7997", adds_path=False),
    "sglang": _server("SGLANG", 30000),
    "llama_cpp": replace(_server("LLAMA_CPP", 8080), cuts_prompts="sometimes"),
    "lm_studio": replace(
        _server("LM_STUDIO", 1234),
        template_switch=False,
        effort_off="none",
        effort_on="medium",
        cuts_prompts="sometimes",
        serves_many=True,
    ),
    # A model that can think does so unless told otherwise, and one that cannot refuses any other effort.
    "ollama": replace(
        _server("OLLAMA", 11434),
        template_switch=False,
        effort_off="none",
        cuts_prompts="always",
        free=True,
        serves_many=True,
    ),
    "custom_openai": replace(
        _PLAIN,
        base_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        home="openai.com",
        cuts_prompts="sometimes",
        serves_many=True,
    ),
    "openai": Provider(
        base_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        home="openai.com",
        needs_key=True,
        reasoning_fields=(),
        effort_on="medium",
    ),
    "openrouter": Provider(
        "openrouter",
        key_variable="OPENROUTER_API_KEY",
        home="openrouter.ai",
        needs_key=True,
        reasoning_fields=("reasoning",),
    ),
    "gemini": Provider(
        key_variable="GEMINI_API_KEY", home="generativelanguage.googleapis.com", needs_key=True
    ),
    "vertex_ai": Provider(
        needs_variables=("VERTEXAI_PROJECT", "VERTEXAI_LOCATION"),
        home="googleapis.com",
        credentials="your application default credentials (gcloud auth application-default login)",
    ),
    # These three also take tokens and roles, so whether a key is needed is left to litellm.
    "anthropic": Provider(key_variable="ANTHROPIC_API_KEY", home="anthropic.com", effort_on="medium"),
    "azure": Provider(
        base_variable="AZURE_API_BASE",
        needs_base=True,
        key_variable="AZURE_API_KEY",
        home="azure.com",
        serves_many=True,
        reasoning_fields=(),
        effort_on="medium",
    ),
    "bedrock": Provider(
        secret_prefixes=("AWS_",),
        home="amazonaws.com",
        credentials="your AWS credentials, or AWS_BEARER_TOKEN_BEDROCK",
        effort_on="medium",
        takes_tool_choice=False,
        max_images_in_turn=20,
    ),
}


@dataclass(frozen=True)
class ResolvedModel:
    """A model's config with its variables filled in. An address of None is the provider's own."""

    config: ModelConfig
    role: str
    provider: Provider
    addresses: tuple[str | None, ...] = field(repr=False)
    key: str | None = field(repr=False)

    @property
    def label(self) -> str:
        return f"{self.role} ({self.config.model})"

    @property
    def address_setting(self) -> str:
        return " or ".join(filter(None, [self.provider.base_variable, f"{self.role}.api_base"]))

    @property
    def key_setting(self) -> str:
        if not self.may_use_variables:
            return self._naming_a_key
        places = filter(None, [self.provider.key_variable, f"{self.role}.api_key"])
        return self.provider.credentials or " or ".join(places)

    @property
    def _naming_a_key(self) -> str:
        variable = self.provider.key_variable or "VARIABLE"
        return f"{self.role}.api_key, such as '{self.role}.api_key=${{oc.env:{variable}}}'"

    @property
    def may_use_variables(self) -> bool:
        """Whether the provider's keys in the environment were meant for this model's addresses."""
        if not self.config.api_base:
            return True
        provider = self.provider
        names = [name for name in os.environ if name.startswith(self._prefixes) and _ADDRESS.search(name)]
        listed = " ".join(map(_variable, [*names, provider.base_variable])).replace(",", " ").split()
        if not listed and provider.default_base:
            # The key of a server that users run themselves has no other owner than the address given.
            return True
        servers = set(map(_server_of, listed))
        return all(
            _server_of(url) in servers or _is_under(url, provider.home) for url in self.addresses if url
        )

    @property
    def has_other_credentials(self) -> bool:
        """Whether litellm finds the provider's own credentials, when it is given no key."""
        if self.provider.dialect == "plain":
            return False
        return self.config.provider in PROVIDERS or bool(self._read_by_litellm())

    @property
    def _prefixes(self) -> tuple[str, ...]:
        """How the names of litellm's variables for this provider start, as TOGETHER does for together_ai."""
        if self.provider.dialect == "plain":
            return ()
        return self.config.provider.partition("_")[0].upper(), *self.provider.secret_prefixes

    def secrets(self) -> set[str]:
        settings = {
            "api_key": [self.key, *self._read_by_litellm()],
            "api_base": list(self.addresses),
            "extra_headers": self.config.extra_headers,
        }
        return {secret for secret in secrets_in(settings) if not is_placeholder(secret)}

    def _read_by_litellm(self) -> list[str]:
        names = [name for name in os.environ if name.startswith(self._prefixes) and is_secret_name(name)]
        return list(filter(None, map(_variable, names)))

    def redact(self, text: str) -> str:
        return redacted(text, spellings(self.secrets()))


def resolve(config: ModelConfig, role: str) -> ResolvedModel:
    provider = PROVIDERS.get(config.provider, Provider())
    key = (config.api_key or "").strip() or None
    model = ResolvedModel(config, role, provider, _addresses(config, provider), key)
    if not key and model.may_use_variables:
        key = _variable(provider.key_variable) or None
        model = replace(model, key=key)
    elif not key and (provider.needs_key or model.has_other_credentials):
        raise SetupError(
            f"{model.label}: {role}.api_base is not the provider's own address, so it gets no key unless "
            f"you name one. Set {model.key_setting}, or any word if the server needs none."
        )
    if provider.needs_base and model.addresses == (None,):
        raise SetupError(f"{model.label} needs an address: set {model.address_setting}.")
    if provider.needs_key and not key:
        raise SetupError(f"{model.label} needs a key: set {provider.key_variable}, in .env or the shell.")
    has_user = any(urlsplit(address).username is not None for address in model.addresses if address)
    if has_user and "authorization" in map(str.lower, config.extra_headers):
        raise SetupError(f"{model.label}: give a user in the address or an Authorization header, not both.")
    if key and not (key.isascii() and key.isprintable()):
        raise SetupError(f"{model.label}: the key holds a stray character. Check {model.key_setting}.")
    if missing := [name for name in provider.needs_variables if not _variable(name)]:
        raise SetupError(f"{model.label} needs {' and '.join(missing)}: set in .env or the shell.")
    if config.provider == "vertex_ai":
        require_extra(model.label, "vertex", "google", "google.auth")
    return model


def _server_of(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def _is_under(url: str, domain: str | None) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and domain is not None and f".{parts.hostname}".endswith(f".{domain}")


def _variable(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _addresses(config: ModelConfig, provider: Provider) -> tuple[str | None, ...]:
    if config.api_base:
        urls = [config.api_base] if isinstance(config.api_base, str) else list(config.api_base)
    else:
        urls = (_variable(provider.base_variable) or provider.default_base or "").replace(",", " ").split()
        try:
            for url in urls:
                check_url(url)
        except ValueError as error:
            raise SetupError(f"{provider.base_variable}: {error}.") from None
    bases = [url.rstrip("/").removesuffix("/chat/completions") for url in urls]
    if provider.adds_path:
        # Such servers announce their address without the path of their OpenAI interface.
        bases = [base if urlsplit(base).path else f"{base}/v1" for base in bases]
    return tuple(dict.fromkeys(bases)) or (None,)
