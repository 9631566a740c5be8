from dataclasses import fields

import pytest

from ingle.errors import SettingsError
from ingle.server.http.body import checked
from ingle.server.routes.ollama.options import ReplyFields
from ingle.server.routes.openai.chat import ChatRequest
from ingle.settings import ModelOptions
from ingle.settings.sources import load_settings
from ingle.types import Completion, Request, Sampling
from ingle.worker.defaults import Defaults

SETTINGS = """
[models."qwen"]
temp = 0.6
top_p = 0.95
top_k = 20
min_p = 0.01
repetition_penalty = 1.1
repetition_context_size = 30
presence_penalty = 1.5
presence_context_size = 40
frequency_penalty = 0.2
frequency_context_size = 50
xtc_probability = 0.3
xtc_threshold = 0.15
logit_bias = { 7 = -3 }
seed = 9223372036854775807
stop = [", and", "\\n\\n"]
max_tokens = 99
"""
SET = Sampling(0.6, 0.95, 20, 0.01, 1.1, 30, 1.5, 40, 0.2, 50, 0.3, 0.15, {7: -3}, 2**63 - 1)


@pytest.fixture
def defaults(tmp_path):
    (tmp_path / "config.toml").write_text(SETTINGS)
    return Defaults(load_settings({}, tmp_path / "config.toml").for_model("qwen"), Sampling(0.1))


def from_openai(**body):
    [request] = checked(
        ChatRequest, {"messages": [{"role": "user", "content": "Hi"}], **body}
    ).requests()
    return request


def from_ollama(**options):
    return checked(ReplyFields, {"model": "qwen", "options": options}).request_for(Completion("Hi"))


@pytest.mark.parametrize("request_of", [from_openai, from_ollama])
def test_every_sampling_field_can_be_a_models_default(defaults, request_of):
    filled = defaults.fill(request_of())
    of_one_reply = {"ignore_eos", "min_tokens", "stop_token_ids", "allowed_token_ids"}
    for name in {field.name for field in fields(Sampling)} - {"usual_context_size", *of_one_reply}:
        assert getattr(filled.sampling, name) == getattr(SET, name) != getattr(Sampling(), name)
    assert (filled.stop, filled.max_tokens) == ((", and", "\n\n"), 99)


@pytest.mark.parametrize("request_of", [from_openai, from_ollama])
def test_a_request_can_turn_a_default_off(defaults, request_of):
    filled = defaults.fill(request_of(presence_penalty=0, seed=0, stop=["END"]))
    assert (filled.sampling.presence_penalty, filled.sampling.seed) == (0, 0)
    assert filled.stop == ("END",)


def test_ollamas_empty_window_turns_all_penalties_off(defaults):
    sampling = defaults.fill(from_ollama(repeat_last_n=0)).sampling
    penalties = sampling.repetition_penalty, sampling.presence_penalty, sampling.frequency_penalty
    assert penalties == (1, 0, 0)


@pytest.mark.parametrize(
    ("request_of", "sizes"), [(from_openai, [20, 0, 5]), (from_ollama, [64, 64, 5])]
)
def test_each_api_keeps_its_own_context_sizes_where_none_is_set(request_of, sizes):
    defaults = Defaults(ModelOptions(frequency_context_size=5), Sampling())
    sampling = defaults.fill(request_of()).sampling
    assert list(map(sampling.context_size, ["repetition", "presence", "frequency"])) == sizes


def test_the_settings_go_before_the_models_files_and_those_before_the_fallback():
    defaults = Defaults(ModelOptions(top_k=5), Sampling(temperature=0.2, top_k=40))
    assert defaults.fill(Request(Completion("Hi"))).sampling == Sampling(0.2, 0.9, 5)


@pytest.mark.parametrize("biases", ['{"the": 1}', '{"-1": 1}', '{"1": 101}', '{"1": null}', "[1]"])
def test_a_bad_logit_bias_in_the_settings_is_refused(biases):
    with pytest.raises(SettingsError, match="--logit-bias must be a JSON object of token ids"):
        load_settings({"logit_bias": biases})
