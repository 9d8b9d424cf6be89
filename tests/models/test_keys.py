"""A key goes only to its own provider, to the address in its own variable, or where the config names it."""

import pytest

from docvqa.core.errors import SetupError
from docvqa.models import ModelConfig
from docvqa.models.providers import resolve

KEY = "sk-of-the-real-provider"
ONE_CALL = "solver=raw_vlm_multi_baseline"


def sent_keys(lab):
    return [request for request in lab.server.requests if KEY in str(request.headers) + request.path]


@pytest.mark.parametrize("client", ["auto", "litellm"])
def test_someone_elses_server_does_not_get_openais_key(lab, monkeypatch, client):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    record = lab.solve(lambda request: "red", ONE_CALL, "vlm.model=custom_openai/m", f"vlm.client={client}")
    assert record.answer == "red" and not sent_keys(lab)


def test_the_address_in_the_keys_own_variable_gets_it(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", lab.server.url)
    lab.run(ONE_CALL, "vlm.model=custom_openai/m")
    assert len(sent_keys(lab)) == 1


def test_a_config_that_names_the_key_sends_it(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    lab.run(ONE_CALL, "vlm.model=custom_openai/m", "vlm.api_key=${oc.env:OPENAI_API_KEY}")
    assert len(sent_keys(lab)) == 1


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("openai/m", "OPENAI_API_KEY"),
        ("openrouter/org/m", "OPENROUTER_API_KEY"),
        ("gemini/m", "GEMINI_API_KEY"),
        ("anthropic/m", "ANTHROPIC_API_KEY"),
        ("azure/m", "AZURE_API_KEY"),
        ("together_ai/m", "TOGETHERAI_API_KEY"),
    ],
)
def test_a_hosted_provider_at_another_address_needs_its_key_named(lab, monkeypatch, model, variable):
    monkeypatch.setenv(variable, KEY)
    with pytest.raises(SetupError, match=r"gets no key unless you name one\. Set vlm\.api_key"):
        lab.run(ONE_CALL, f"vlm.model={model}")
    assert not lab.server.requests


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("https://api.openai.com/v1", KEY),
        ("https://eu.api.openai.com/v1", KEY),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example.org/v1", None),
        ("https://notopenai.com/v1", None),
        (["https://api.openai.com/v1", "https://example.org/v1"], None),
    ],
)
def test_only_the_providers_own_domain_counts_as_its_home(monkeypatch, address, key):
    """Nothing is sent here."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert resolve(ModelConfig(model="custom_openai/m", api_base=address), "lm").key == key


def test_the_key_of_one_own_server_does_not_go_to_another(monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_KEY", KEY)
    other = ModelConfig(model="hosted_vllm/m", api_base="http://second:8000/v1")
    assert resolve(other, "lm").key == KEY
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", "http://first:8000/v1")
    assert resolve(other, "lm").key is None
