"""Keeping keys out of everything that is written or printed, without changing a result."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

REDACTED = "[redacted]"
_SECRET_NAME = re.compile(
    r"(^|[._-])(key|apikey|token|secret|password|authorization|credentials|extra_headers\..+)$", re.I
)
# The variables that docvqa, its providers' libraries and its trace exporter read.
_OUR_VARIABLE = re.compile(
    r"(DOCVQA|LANGFUSE|OTEL|AWS|AZURE|RAY)_\w+|HF_TOKEN|\w+_(API_KEY|API_BASE|BASE_URL|PROXY)", re.I
)
# A password may hold / and @, but digits before a slash are a port. `${...}` is Hydra's, and no user name.
_PASSWORD = r"://([^/@\s:{,]*):(?!\d+[/,])((?:(?!://)\S)+)@"
# A password, a token as the user name, or a token in the query.
_IN_URL = re.compile(
    rf"{_PASSWORD}"
    r"|https?://([^/@\s:{?#,'\"]{8,}):?@"
    r"|[?&](?:[\w-]*key|token|sig|signature)=([^&\s'\",\]]+)",
    re.I,
)
# Keyless servers are given placeholders such as EMPTY and lm-studio, which also occur in ordinary text.
_WORD = re.compile(r".{0,7}|(?=.{,20}$)([A-Z]?[a-z]+([-_][a-z]+)*|[A-Z_-]+)", re.S)
_SHORTEST_IN_RESULTS = 16
_SIGNED = re.compile(r"(X-Amz-(?:Signature|Credential)(?:=|%3D))[\w%./+-]+", re.I)


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Replaces secrets in a text, the longest first. A word is left where it is part of a name."""
    for secret in sorted(secrets, key=len, reverse=True):
        if secret in text:
            whole = rf"(?<![\w-]){re.escape(secret)}(?![\w-])"
            text = (
                re.sub(whole, REDACTED, text) if _WORD.fullmatch(secret) else text.replace(secret, REDACTED)
            )
    return text


def is_placeholder(key: str) -> bool:
    """Whether a key only stands in for one, as at a keyless server. Redacting it would mangle messages."""
    return len(key) < 6 or key.lower() == "unused"


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_in_urls(text: str) -> list[str]:
    return ["".join(groups) for _, *groups in _IN_URL.findall(text)]


def _without_url_secrets(text: str) -> str:
    def hide(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        return text[found.start() : start] + REDACTED + text[end : found.end()]

    return _IN_URL.sub(hide, text)


def secrets_in(node: Any, name: str = "") -> Iterator[str]:
    """Finds the secrets in a config: under secret names, in URLs, and in the variables that it names."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from secrets_in(value, f"{name}.{key}")
    elif isinstance(node, list):
        for value in node:
            yield from secrets_in(value, name)
    elif isinstance(node, str) and name.endswith("key_env"):
        yield os.environ.get(node, "")
    elif isinstance(node, str) and is_secret_name(name):
        yield from (node, re.sub(r"^(Bearer|Basic) ", "", node))
    elif isinstance(node, str):
        yield from secrets_in_urls(node)
        for user, password, token, _ in _IN_URL.findall(node):
            if password or token:
                yield _basic(unquote(user or token), unquote(password))


def _basic(user: str, password: str) -> str:
    """Encodes a login as Basic authentication does, but without the padding, which an echo may lack."""
    return base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode().rstrip("=")


def _secrets_in_variables() -> Iterator[str]:
    ours = {name: value for name, value in os.environ.items() if _OUR_VARIABLE.fullmatch(name)}
    yield from secrets_in(ours)
    if secret := ours.get("LANGFUSE_SECRET_KEY"):
        yield _basic(ours.get("LANGFUSE_PUBLIC_KEY", ""), secret)


def spellings(secrets: Iterable[str]) -> set[str]:
    """Returns each secret as it is, and as a URL or JSON may spell it."""
    plain = {
        form for secret in secrets for form in (secret, unquote(secret), quote(secret, "", errors="replace"))
    }
    escaped = {json.dumps(form, ensure_ascii=ascii)[1:-1] for form in plain for ascii in (True, False)}
    return {*plain, *escaped, *(form.replace("/", "\\/") for form in escaped)} - {""}


class Redactor:
    """Removes the secrets of a config, `more`, and those in the variables that docvqa reads.

    One that is a plain word, or under 8 characters, is replaced only where it stands as a credential.
    """

    def __init__(self, config: Any = None, more: Iterable[str] = ()) -> None:
        used = spellings([*secrets_in(config), *more])
        known = used | spellings(_secrets_in_variables())
        words = {secret for secret in known if _WORD.fullmatch(secret)}
        self._anywhere = known - words
        self._in_results = {secret for secret in used - words if len(secret) >= _SHORTEST_IN_RESULTS}
        self._words = words
        one = "|".join(map(re.escape, words))
        self._as_credential = re.compile(rf"(Bearer |Basic |key=|token=)(?:{one})(?![\w-])|(:)(?:{one})(?=@)")

    def __call__(self, text: str) -> str:
        text = redacted(text, self._anywhere)
        return self._as_credential.sub(rf"\1\2{REDACTED}", text) if self._words else text

    def result(self, text: str) -> str:
        """Redacts an answer, which loses only a key in use that is too long to be there by chance."""
        return redacted(text, self._in_results)

    def config(self, node: Any, name: str = "") -> Any:
        if isinstance(node, dict):
            return {key: self.config(value, f"{name}.{key}") for key, value in node.items()}
        if isinstance(node, list):
            return [self.config(value, name) for value in node]
        if node is not None and is_secret_name(name):
            return REDACTED
        return self(_without_url_secrets(node)) if isinstance(node, str) else node


def without_signatures(text: str) -> str:
    """Removes the signatures of links, which a service may quote in whatever it says."""
    return _SIGNED.sub(rf"\1{REDACTED}", text)
