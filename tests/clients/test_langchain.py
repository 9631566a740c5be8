"""LangChain's structured output, on the real model."""

from typing import Literal

import pydantic
import pytest

pytestmark = pytest.mark.clients


class Fact(pydantic.BaseModel):
    """A country's capital."""

    capital: Literal["Berlin", "Paris", "Rome"]
    in_europe: bool


@pytest.mark.parametrize("use_responses_api", [False, True])
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_structured_output(machine, smol_server, monkeypatch, method, use_responses_api):
    for name, value in machine.variables.items():
        monkeypatch.setenv(name, value)
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        base_url=f"{smol_server.url}/v1",
        api_key="none",
        model="default_model",
        max_completion_tokens=64,
        use_responses_api=use_responses_api,
    )
    asker = model.with_structured_output(Fact, method=method)
    fact = asker.invoke("What is the capital of France?")
    assert fact.capital == "Paris"
    assert list(asker.stream("What is the capital of France?"))[-1].capital == "Paris"
